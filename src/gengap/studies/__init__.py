"""Studies: many runs from one TOML file, stored so that nothing is lost, and read back as tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gengap.studies.spec.planning import plan_study
from gengap.studies.spec.study_file import read_study
from gengap.studies.store.record import Record, encode_floats
from gengap.studies.store.selection import select

if TYPE_CHECKING:
    from gengap.studies.running.runner import run_study
    from gengap.studies.store.folder import Store
    from gengap.studies.store.packing import pack
    from gengap.studies.store.results import FailedRun, LineResults, StudyResults, load_results, open_results

__all__ = [
    "FailedRun",
    "LineResults",
    "Record",
    "Store",
    "StudyResults",
    "encode_floats",
    "load_results",
    "open_results",
    "pack",
    "plan_study",
    "read_study",
    "run_study",
    "select",
]


def __getattr__(name: str) -> Any:
    """The rest load on first use: a worker needs neither pandas nor Arrow, which would take it 80 MB."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = {"run_study": "running.runner", "Store": "store.folder", "pack": "store.packing"}.get(name, "store.results")
    return getattr(import_module(f"{__name__}.{home}"), name)

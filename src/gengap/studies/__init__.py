"""Studies: many runs from one TOML file, stored so that nothing is lost, and read back as tables."""

from gengap.studies.running.runner import run_study
from gengap.studies.spec.planning import plan_study
from gengap.studies.spec.study_file import read_study
from gengap.studies.store.folder import Store
from gengap.studies.store.packing import pack
from gengap.studies.store.record import Record, encode_floats
from gengap.studies.store.results import FailedRun, LineResults, StudyResults, load_results, open_results
from gengap.studies.store.selection import select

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

"""gengap tells you where an RL agent fails to generalize: on new observations, new states or untaken actions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gengap.errors import InputError
from gengap.registration import register as _register_environments
from gengap.version import __version__

if TYPE_CHECKING:
    from gengap.datasets import load_dataset
    from gengap.evaluation import evaluate
    from gengap.levels import Level
    from gengap.mdps import TabularMDP, solve
    from gengap.report import scorecard
    from gengap.statistics import compare
    from gengap.studies import load_results
    from gengap.tasks import make_task
    from gengap.training import load_run, train

__all__ = [
    "InputError",
    "Level",
    "TabularMDP",
    "__version__",
    "compare",
    "evaluate",
    "load_dataset",
    "load_results",
    "load_run",
    "make_task",
    "scorecard",
    "solve",
    "train",
]

# Each name loads its layer on first use, so that `import gengap` never pays for JAX or Matplotlib.
_HOMES = {
    "TabularMDP": "mdps",
    "solve": "mdps",
    "Level": "levels",
    "load_dataset": "datasets",
    "make_task": "tasks",
    "evaluate": "evaluation",
    "train": "training",
    "load_run": "training",
    "compare": "statistics",
    "load_results": "studies",
    "scorecard": "report",
}
_PACKAGES = ("adapters", "plot", "statistics", "training")


def __getattr__(name: str) -> Any:
    if name in (*_PACKAGES, *_HOMES.values()):
        return import_module(f"gengap.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'gengap' has no attribute {name!r}")
    return getattr(import_module(f"gengap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]


_register_environments()

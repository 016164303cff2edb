"""gengap tells you where an RL agent fails to generalize: on new observations, new states or untaken actions."""

from importlib import import_module
from typing import Any

from gengap.errors import InputError
from gengap.version import __version__

# Each name loads its layer on first use, so that `import gengap` never pays for JAX or Matplotlib.
_HOMES = {
    "TabularMDP": "gengap.mdps",
    "solve": "gengap.mdps",
    "load_dataset": "gengap.datasets",
    "make_task": "gengap.tasks",
    "evaluate": "gengap.evaluation",
    "train": "gengap.training",
    "load_run": "gengap.training",
    "load_results": "gengap.studies",
    "compare": "gengap.statistics",
}

__all__ = ["InputError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gengap' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

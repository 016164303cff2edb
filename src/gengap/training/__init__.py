"""The trainer, and the interface for giving it an agent, a loss, a network or a transform of your own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gengap.training.settings import TrainSettings

if TYPE_CHECKING:
    from gengap.training.agents.base import Agent
    from gengap.training.agents.learner import Learner
    from gengap.training.agents.losses import Batch, Loss, take
    from gengap.training.checking import check
    from gengap.training.networks import MLP, Network
    from gengap.training.runs.run import Run, load_run
    from gengap.training.trainer import train, train_many

# Loaded on first use: planning a study reads settings, and should not start JAX.
_HOMES = {
    "Agent": "agents.base",
    "Batch": "agents.losses",
    "Learner": "agents.learner",
    "Loss": "agents.losses",
    "MLP": "networks",
    "Network": "networks",
    "Run": "runs.run",
    "check": "checking",
    "load_run": "runs.run",
    "take": "agents.losses",
    "train": "trainer",
    "train_many": "trainer",
}

__all__ = [
    "MLP",
    "Agent",
    "Batch",
    "Learner",
    "Loss",
    "Network",
    "Run",
    "TrainSettings",
    "check",
    "load_run",
    "take",
    "train",
    "train_many",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

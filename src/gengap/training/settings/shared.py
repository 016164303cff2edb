"""The settings that several agents read, in groups. "Table 1" and the appendices are those of the paper."""

import math
from typing import Any

from gengap.errors import InputError, check_number
from gengap.references import is_reference
from gengap.training.settings.base import Need, Setting, count, flag, number, part

NETWORKS = ("mlp", "conv")
TRANSFORMS = ("none", "random-shift", "random-rotate", "random-scale", "noise", "warp")


def _above_zero(name: str, value: Any, usual: str, high: float = math.inf) -> float:
    if (checked := check_number(name, value, 0.0, high)) == 0:
        raise InputError(f"{name} is 0, but it must be above 0. Try {usual}, or leave it out.")
    return checked


def _optional(name: str, usual: str, high: float = math.inf) -> Setting:
    """A number above 0, or None. A study file has no None, so it may write "none"."""

    def check(name: str, value: Any) -> float | None:
        return None if isinstance(value, str) and value == "none" else _above_zero(name, value, usual, high)

    return Setting(name, None, float, check)


def _check_rate(name: str, value: Any) -> Any:
    return value if callable(value) or is_reference(value) else _above_zero(name, value, "0.0001 to 0.005")


def _check_optimizer(name: str, value: Any) -> Any:
    if isinstance(value, str) and not is_reference(value):
        raise InputError(f'optimizer is {value!r}, but a name must be "module:name", such as "optax:sgd".')
    return value


_OFFLINE = Need(lambda run, task: run.regime == "offline", "online")
_ONLINE = Need(lambda run, task: run.regime == "online", "offline")
_KNOWN_UPDATES = Need(
    lambda run, task: run.budget != "online_episodes",
    "online, where the number of updates is not known in advance; a schedule can be given as learning_rate",
)
_ADAM = Need(lambda run, task: run.optimizer is None, "with your own optimizer; Optax has its own, as in adamw")
_ONE_RATE = Need(lambda run, task: isinstance(run.learning_rate, float), "where learning_rate is a schedule")
_BUILT_IN_NETWORK = Need(lambda run, task: run.network in NETWORKS, "on your own network")
_A_TRANSFORM = Need(lambda run, task: run.transform != "none", "without a transform")
_COPIED_TARGET = Need(lambda run, task: run.polyak is None, "with polyak, which moves the target after every update")
_LOG_OF_EPISODES = Need(
    lambda run, task: run.regime == "online" or not task.logs_each_pair,
    "offline on a family of levels, whose default log holds each allowed pair; for episodes, give "
    "experience=task.collect(episodes=...)",
)

# Every agent reads these.
BASICS = (
    count("checkpoints", 10, 1, 10_000),
    count("batch_size", 128, 1, 65_536),  # Table 1.
    Setting("learning_rate", 1e-3, float, _check_rate),  # One of the paper's four.
    flag("anneal", _KNOWN_UPDATES, _ONE_RATE),
    Setting("optimizer", None, str, _check_optimizer),
    _optional("clip_norm", "10"),
    number("l2", 0.0),  # Our reading of the paper: adds l2 * parameter to the gradient, ahead of Adam.
    number("weight_decay", 0.0, 0.0, math.inf, _ADAM),  # Decoupled, as in AdamW.
)

NETWORK = (
    part("network", "mlp", NETWORKS),
    count("depth", 2, 1, 64, _BUILT_IN_NETWORK),  # Table 1.
    count("width", 256, 1, 16_384, _BUILT_IN_NETWORK),  # Table 1.
    flag("layer_norm", _BUILT_IN_NETWORK),
    number("dropout", 0.0, 0.0, 0.99),
    part("transform", "none", TRANSFORMS),
)

# The loop that learns from a replay. Where a length is None, the task gives it.
REPLAY = (
    count("gradient_steps", None, 1, 10**9, _OFFLINE),
    count("online_episodes", None, 1, 10**7, _ONLINE),
    number("epsilon", 0.1, 0.0, 1.0, _ONLINE),  # Appendix A.3.
    count("replay_episodes", 300, 1, 10**6, _ONLINE),  # Table 1.
)
RANDOM_EPISODES = count("random_episodes", 50, 1, 10**6, _LOG_OF_EPISODES)  # Table 1.

# Bootstrapping from a target network.
TARGETS = (
    count("target_update_steps", 128, 1, 10**9, _COPIED_TARGET),  # Table 1.
    _optional("polyak", "0.005", 1.0),
    count("n_step", 1, 1, 100),
)

LOSS = part("loss", None)
CQL = number("cql", 0.0)

# An agent that is one network, trained by a `Loss` on batches from a replay.
ONE_LOSS = (*BASICS, *NETWORK, *REPLAY, flag("transform_half", _A_TRANSFORM), flag("symmetries"))
Q_LEARNING = (*ONE_LOSS, RANDOM_EPISODES, *TARGETS, CQL, LOSS, flag("double"))

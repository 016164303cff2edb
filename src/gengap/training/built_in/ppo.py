"""The settings of PPO. Where no reason is given, a default is CleanRL's."""

from typing import Any

from gengap.errors import InputError
from gengap.tasks import Task
from gengap.training.settings.base import AgentSettings, count, flag, number
from gengap.training.settings.shared import BASICS, NETWORK

_LARGEST_ROLLOUT = 2**18
_OWN = (
    count("env_steps", None, 1, 10**9),  # The length of a run. It is rounded up to whole rollouts.
    count("envs", 16, 1, 4096),
    count("rollout_steps", 128, 1, 8192),  # Of each environment, between two rounds of updates.
    count("epochs", 4, 1, 100),
    number("clip_range", 0.2, 0.0, 1.0),
    number("gae_lambda", 0.95, 0.0, 1.0),
    number("entropy_weight", 0.01),
    number("value_weight", 0.5),
    flag("share_layers"),  # Whether the policy and the critic are two heads of one network.
)


def _rollout(run: Any) -> int:
    return int(run.envs * run.rollout_steps)


def _defaults(run: Any, task: Task) -> dict[str, Any]:
    return {"env_steps": 409_600}


def _check(run: Any) -> None:
    if _rollout(run) > _LARGEST_ROLLOUT or _rollout(run) % run.batch_size or run.batch_size < 2:
        raise InputError(
            f"A rollout is envs × rollout_steps = {_rollout(run):,} steps and batch_size is {run.batch_size:,}, but a "
            f"rollout must split into whole batches of 2 or more, and be at most {_LARGEST_ROLLOUT:,}. Change one."
        )


PPO = AgentSettings(
    "ppo",
    "gengap.training.agents.ppo:ppo",
    (*BASICS, *NETWORK, *_OWN),
    regimes=("online",),
    defaults=_defaults,
    check=_check,
    budget="env_steps",
    budget_unit=_rollout,
)

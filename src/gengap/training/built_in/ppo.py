"""The settings of PPO. Where no reason is given, a default is CleanRL's."""

import math
from typing import Any

import numpy as np

from gengap.errors import InputError
from gengap.tasks import Task
from gengap.training.settings.base import AgentSettings, count, flag, number
from gengap.training.settings.shared import BASICS, NETWORK

_LARGEST_ROLLOUT = 2**18
_ENV_STEPS = 409_600
# Where almost every step pays nothing, the policy must keep exploring until it has had enough successes to learn from.
_FOR_RARE_REWARDS: dict[str, Any] = {
    "learning_rate": 1e-3,
    "layer_norm": True,
    "width": 64,
    "entropy_weight": 0.05,
    "env_steps": 4 * _ENV_STEPS,
}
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
    """Defaults under which a policy learns its task and then stays there.

    Standardized advantages never shrink, so at a steady rate a policy that has solved its task keeps taking full steps
    on noise, and now and then collapses. Hence the annealing, the clipping and the large batches.
    """
    has_rare_rewards = np.mean(task.mdp.rewards[task.holdout.seen_actions] != 0) < 0.1
    defaults: dict[str, Any] = {"learning_rate": 5e-4, "batch_size": 512, "env_steps": _ENV_STEPS, "clip_norm": 0.5}
    if has_rare_rewards:
        defaults |= _FOR_RARE_REWARDS
    defaults["batch_size"] = max(2, math.gcd(defaults["batch_size"], _rollout(run)))
    # A shorter run is still learning when it ends, and at a steady rate it can be made longer afterwards.
    defaults["anneal"] = (run.env_steps or _ENV_STEPS) >= _ENV_STEPS
    if run.share_layers:  # The critic's squared error would otherwise drown the policy's gradient.
        defaults["value_weight"] = 0.01
    if run.optimizer is not None:  # These rates were found for Adam.
        defaults = {name: value for name, value in defaults.items() if name not in ("learning_rate", "anneal")}
    return defaults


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
    updates=lambda run: run.env_steps * run.epochs // run.batch_size,
)

"""Stable-Baselines3 and sb3-contrib: DQN, QR-DQN, and the actor-critic models such as PPO and MaskablePPO."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
from numpy.typing import NDArray

from gengap.adapters.agent import Adapted
from gengap.adapters.sb3_images import CnnSpace
from gengap.adapters.sb3_provenance import fingerprint_of, open_sources, provenance_of_model
from gengap.errors import InputError
from gengap.evaluation.agents.frameworks import evaluation_mode


def sb3_q(model: Any, *, values: bool = True) -> Adapted:
    """For `evaluate(task, q=...)`: the action values of DQN or QR-DQN, or the logits of an actor-critic model.

    Logits only rank the actions, so the value criteria are not measured. The same holds with `values=False`,
    and when `VecNormalize` has rescaled the rewards.
    """
    head = _head(model)
    rescaled = getattr(model.get_vec_normalize_env(), "norm_reward", False)
    return _adapt(model, head, has_values=values and not rescaled and not _is_actor_critic(model))


def sb3_policy(model: Any) -> Adapted:
    """For `evaluate(task, policy=...)`: an actor-critic model's action probabilities, or else the greedy action."""
    head = _head(model)
    if _is_actor_critic(model):
        return _adapt(model, lambda batch: head(batch).softmax(dim=1), has_values=False)

    def greedy(batch: Any) -> Any:
        best = head(batch).max(dim=1)
        return best.indices if best.values.isfinite().all() else best.values * math.nan  # An argmax would hide these.

    return _adapt(model, greedy, has_values=False)


def _is_actor_critic(model: Any) -> bool:
    return hasattr(model.policy, "get_distribution")


def _head(model: Any) -> Callable[[Any], Any]:
    """From a tensor of observations to one score for each action."""
    policy = getattr(model, "policy", None)
    if hasattr(model, "get_vec_normalize_env") and hasattr(model.action_space, "n") and policy is not None:
        if hasattr(policy, "quantile_net"):
            return lambda batch: model.policy.quantile_net(batch).mean(dim=1)
        if hasattr(policy, "q_net"):
            return lambda batch: model.policy.q_net(batch)
        if _is_actor_critic(model) and not hasattr(policy, "lstm_actor"):
            return lambda batch: model.policy.get_distribution(batch).distribution.logits
    raise InputError(
        f"model is a {type(model).__name__}, but it must be a Stable-Baselines3 model with discrete actions and no "
        "memory, such as DQN, QRDQN, PPO or MaskablePPO. "
        "A model with memory plays: use evaluate(task, agent=gengap.adapters.sb3_agent(model))."
    )


def _adapt(model: Any, head: Callable[[Any], Any], has_values: bool) -> Adapted:
    import torch

    space = model.observation_space

    def function(observations: NDArray[Any]) -> NDArray[Any]:
        if isinstance(space, CnnSpace):
            observations = space.convert(observations)
        normalizer = model.get_vec_normalize_env()
        if normalizer is not None:
            observations = normalizer.normalize_obs(observations)
        with torch.no_grad(), evaluation_mode(model.policy):
            return head(model.policy.obs_to_tensor(observations)[0]).cpu().numpy()

    shape = tuple(space.shape or ())
    # Stable-Baselines3 moves what it takes for the channels of an image to the front, and does so again on input.
    shapes: tuple[Any, ...] = (shape, (*shape[1:], shape[0])) if len(shape) == 3 else (shape,)
    if isinstance(space, CnnSpace):
        shapes = (space.task_shape,)
    elif isinstance(space, gymnasium.spaces.Dict):
        shapes = ({key: part.shape for key, part in space.items()},)
    provenance = partial(provenance_of_model, model, has_values)
    return Adapted(function, shapes, has_values, fingerprint_of(open_sources(model.get_env())), provenance)

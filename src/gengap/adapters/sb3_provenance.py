"""What a Stable-Baselines3 model and its environment tell of how it was trained."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gengap import nested
from gengap.adapters.sb3_images import CnnImages, CnnSpace
from gengap.errors import InputError
from gengap.evaluation.checks.environments import VEC_NORMALIZE, Source, sources_of
from gengap.evaluation.checks.provenance import Provenance, check_split
from gengap.evaluation.returns.next_steps import TrainedBy

_LATEST_EPISODES = 10
_LOAD = "Load the saved one with VecNormalize.load(path, env), and give that to the model's load as env."


def open_sources(env: Any) -> list[Source]:
    """The copies of a model's environment. There are none if it was loaded without one, or the workers have ended."""
    return [] if env is None or getattr(env.unwrapped, "closed", False) else sources_of(env)


def fingerprint_of(sources: list[Source]) -> str | None:
    """That of the model's environments, if they are a task's."""
    fingerprints = {each.visits.fingerprint for each in sources if each.visits}
    if len(fingerprints) > 1:
        raise InputError(
            f"The model's environments come from {len(fingerprints)} different tasks, so it has seen more than any one "
            'task\'s training images. Make every copy with the same task.make_env("train").'
        )
    return next(iter(fingerprints), None)


def provenance_of_model(model: Any, has_values: bool, env: Any = None) -> Provenance:
    """Refuses a model that has learned on other images than a task's training ones. `env` stands in for its own."""
    from stable_baselines3.common.vec_env import unwrap_vec_normalize

    env = model.get_env() if env is None else env
    sources, normalizer = open_sources(env), unwrap_vec_normalize(env)
    dtype = (model if normalizer is None else normalizer.venv).observation_space.dtype  # None for a dictionary.
    converts = isinstance(model.observation_space, CnnSpace)  # From either dtype.
    known = Provenance(
        trained_by=TrainedBy("sb3", budget="total_timesteps", length=model.num_timesteps),
        discount=model.gamma if has_values else None,
        dtype=None if converts or dtype is None else dtype.name,
        sources=tuple(sources),
        follows=(VEC_NORMALIZE,) * (normalizer is not None) + (CnnImages.__name__,) * converts,
    )
    visits = [each.visits for each in sources if each.visits]
    steps = sum(int(each.counts.sum()) for each in visits)
    # `load` and `set_env` clear the last observation, and only `learn` sets it. Steps alone may be mere rollouts.
    if model._last_obs is not None and steps >= max(1, model.num_timesteps - model._num_timesteps_at_start):
        for each in visits:
            check_split(each)
        return known
    known = replace(known, sources=tuple(replace(each, visits=None) for each in sources))
    if model.num_timesteps == 0:
        return known
    notes = _normalizer_notes(model, normalizer)
    if env is not None and not sources:
        notes += ("The model's environment is closed, so it was not checked for wrappers. Grade before close().",)
    if steps == model.num_timesteps and model._last_original_obs is None and any(v.split != "train" for v in visits):
        notes += (
            "The model's environment does not show training images, and has taken just as many steps as the model has "
            "learned from. If it learned there, the gaps are false.",
        )
    lengths = [each["l"] for each in model.ep_info_buffer or ()]
    return replace(
        known,
        notes=notes,
        foreign=tuple(each for each in sources if each.visits is None and model._last_obs is not None),
        last_observations=() if converts or dtype is None else _last_observations(model, normalizer),
        step_rewards=tuple(each["r"] / each["l"] for each in model.ep_info_buffer or ()),
        latest_return=_latest_return(model),
        may_be_cut=bool(lengths and np.median(lengths[-_LATEST_EPISODES:]) == max(lengths)),
    )


def _normalizer_notes(model: Any, normalizer: Any) -> tuple[str, ...]:
    """Whether a reloaded model has the `VecNormalize` that it learned with."""
    # On-policy models keep an original observation only under VecNormalize. Off-policy ones always do.
    had_one = model._last_original_obs is not None if hasattr(model, "rollout_buffer") else None
    if normalizer is None:
        if had_one and model._last_obs is None:  # With its last observation, grading sees whether that was rescaled.
            return (
                "The model learned behind a VecNormalize, but was graded without one. Unless that had norm_obs=False, "
                f"these scores are wrong. {_LOAD}",
            )
    elif normalizer.norm_obs and had_one is False:
        return ("The model learned without a VecNormalize, but was graded behind one. Load it without one.",)
    elif normalizer.norm_obs and (seen := nested.leaves(normalizer.obs_rms)[0].count) < model.num_timesteps / 2:
        return (
            f"The VecNormalize has seen {seen:,.0f} observations and the model "
            f"{model.num_timesteps:,}, so it is a fresh one, which scales them otherwise than in training. {_LOAD}",
        )
    return ()


def _last_observations(model: Any, normalizer: Any) -> tuple[Any, ...]:
    """What the model saw last, as grading would have to show it, with an image's channels at either end."""
    last = model._last_obs
    if last is None or normalizer is not None:
        last = model._last_original_obs
    if last is None:
        return ()
    return (last[0], np.moveaxis(last[0], 0, -1)) if last[0].ndim == 3 else (last[0],)


def _latest_return(model: Any) -> float | None:
    """A cautious mean of the returns that a `Monitor` reported last. NaN where nothing would show a lost wrapper."""
    episodes = list(model.ep_info_buffer or ())
    if not episodes:
        unseen = model._episode_num and model._last_obs is None and model.get_vec_normalize_env() is None
        return math.nan if unseen else None
    returns = np.array([each["r"] for each in episodes[-_LATEST_EPISODES:]])
    return float(returns.mean() - 3 * returns.std() / math.sqrt(len(returns)))

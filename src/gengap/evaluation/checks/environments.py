"""Looking through vector environments and wrappers, to the environments or logs that an agent learned from."""

import re
from dataclasses import dataclass, replace
from typing import Any

import gymnasium

from gengap.errors import InputError
from gengap.tasks import Visits

VEC_NORMALIZE = "VecNormalize"
_VEC_NORMALIZE_REWARDS = "VecNormalize's norm_reward"
_RESEED = "ReseedWrapper"
REWARD_WRAPPERS = frozenset({"NormalizeReward", _VEC_NORMALIZE_REWARDS})  # These only rescale: the best actions stay.

# The classes of each library that only record, check, batch, cut or seed episodes. In any task they pass on the values
# of observations, actions and rewards. Every other wrapper, a subclass of these included, is judged by trying it.
# These are not tried, since a second copy of a recorder would write to the user's files.
_PASS_THROUGH = {
    "gengap": "TaskEnv TaskVectorEnv Watcher",
    "gymnasium": "ArrayConversion AsyncVectorEnv Autoreset DictInfoToList FlattenObservation HumanRendering "
    "NumpyToTorch OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics RecordVideo RenderCollection "
    "SyncVectorEnv TimeLimit",
    "stable_baselines3": "DummyVecEnv Monitor SubprocVecEnv VecCheckNan VecMonitor VecTransposeImage VecVideoRecorder",
    "minari": "DataCollector",
    "minigrid": _RESEED,
}
_PASS_THROUGH_NAMES = frozenset(" ".join(_PASS_THROUGH.values()).split())


@dataclass(frozen=True)
class Source:
    """One log or innermost environment, with what stands between it and the agent."""

    visits: Visits | None  # None where the environment is not a task's.
    untried: tuple[str, ...] = ()  # Names of wrappers that cannot be tried: around a vector, or in another process.
    env: gymnasium.Env[Any, Any] | None = None  # The innermost, if it is a single environment in this process.
    wrappers: tuple[gymnasium.Wrapper[Any, Any, Any, Any], ...] = ()  # Those to try around it, the innermost first.
    seeds: tuple[int, ...] | None = None  # Of the levels that it plays, if MiniGrid's ReseedWrapper fixes them.


def sources_of(experience: Any) -> list[Source]:
    """What is inside a log, an environment, a vector environment or a list of these."""
    if isinstance(experience, list | tuple):
        return [source for part in experience for source in sources_of(part)]
    if isinstance(experience, Visits):
        return [Source(experience)]
    if isinstance(experience, gymnasium.Env):
        return [_source_of_env(experience)]
    is_sb3 = hasattr(type(experience), "env_method")
    if not is_sb3 and not isinstance(experience, gymnasium.vector.VectorEnv):
        if hasattr(experience, "visits"):
            return [Source(experience.visits())]
        raise InputError(
            f"experience is a {type(experience).__name__}, but it must be a log from task.collect() "
            'or an environment from task.make_env("train").'
        )
    own = vars(experience)  # Wrappers forward other attributes to what they wrap.
    if inner := [own[name] for name in ("venv", "env", "envs") if name in own]:
        sources = sources_of(inner[0])
    elif "processes" in own:
        sources = _in_processes(experience, experience.env_method if is_sb3 else experience.call)
    else:
        sources = [Source(_visits_of(experience))]
    return [replace(each, untried=_untried_names(experience) + each.untried) for each in sources]


def _source_of_env(env: gymnasium.Env[Any, Any]) -> Source:
    if not isinstance(env, gymnasium.Wrapper):
        return Source(_visits_of(env), env=env)
    source = _source_of_env(env.env)
    # What flattening hides is still tried, since it can turn a dictionary into the very array that the task shows.
    if not _passes_through(env) or isinstance(env, gymnasium.wrappers.FlattenObservation):
        return replace(source, wrappers=(*source.wrappers, env))
    return replace(source, seeds=tuple(vars(env)["seeds"])) if type(env).__name__ == _RESEED else source


def _visits_of(env: Any) -> Visits | None:
    return env.record() if hasattr(env, "visits") else None


def _passes_through(layer: Any) -> bool:
    kind = type(layer)
    return kind.__name__ in _PASS_THROUGH.get(kind.__module__.partition(".")[0], "").split()


def name_of(layer: Any) -> str:
    """The name of a wrapper's class. One from outside the known libraries has its module in front."""
    kind = type(layer)
    return kind.__name__ if kind.__module__.partition(".")[0] in _PASS_THROUGH else f"{kind.__module__}.{kind.__name__}"


def _untried_names(vector: Any) -> tuple[str, ...]:
    """What to call a vector environment or a wrapper of one, unless it passes everything through."""
    if name_of(vector) == VEC_NORMALIZE:
        # The usual way to load one turns off `training` and `norm_reward`, which hides what it did to rewards.
        rescales = vector.norm_reward or not vector.training
        return (VEC_NORMALIZE,) * vector.norm_obs + (_VEC_NORMALIZE_REWARDS,) * rescales
    return () if _passes_through(vector) else (name_of(vector),)


def _in_processes(envs: Any, call: Any) -> list[Source]:
    """The copies that `call` reaches. Asking for a missing attribute would end their processes, so names come first."""
    if envs.closed:
        raise InputError("The vector environment is closed, so its steps are gone. Grade before you call close().")
    texts = call("__str__")  # Such as <Monitor<TimeLimit<TaskEnv<gengap/Corridor-v0>>>>
    chains = [re.findall(r"<(\w+)(?=<| instance>)", text) for text in texts]
    visits = call("record") if all("TaskEnv" in chain for chain in chains) else [None] * len(chains)
    seeds = map(tuple, envs.get_attr("seeds")) if all(_RESEED in chain for chain in chains) else [None] * len(chains)
    return [
        Source(each, tuple(name for name in chain if name not in _PASS_THROUGH_NAMES), seeds=played)
        for each, chain, played in zip(visits, chains, seeds, strict=True)
    ]

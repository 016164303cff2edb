"""Looking through vector environments and wrappers to a task's own environments, and naming what stands between."""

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

# A class is known by its exact name: a subclass may do anything. These leave the values of observations, actions and
# rewards alone, and pass each step on once. Those that change a shape make a mistaken agent fail loudly.
_HARMLESS = {
    "gengap": "TaskEnv TaskVectorEnv",
    "gymnasium": "ArrayConversion AsyncVectorEnv Autoreset DictInfoToList FlattenObservation HumanRendering "
    "NumpyToTorch OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics RecordVideo RenderCollection "
    "SyncVectorEnv TimeLimit",
    "stable_baselines3": "DummyVecEnv Monitor SubprocVecEnv VecCheckNan VecMonitor VecTransposeImage VecVideoRecorder",
    "sb3_contrib": "ActionMasker",
    "minari": "DataCollector",
    "minigrid": "FullyObsWrapper ImgObsWrapper ReseedWrapper",
}
_HARMLESS_NAMES = frozenset(" ".join(_HARMLESS.values()).split())


@dataclass(frozen=True)
class Source:
    """One log or innermost environment."""

    visits: Visits | None  # None where the environment is not a task's.
    wrappers: tuple[str, ...] = ()  # Those around it that are not known to be harmless, the outermost first.
    seeds: tuple[int, ...] | None = None  # Those of the levels that it plays, if a MiniGrid wrapper fixes them.


def sources_of(experience: Any, around: tuple[str, ...] = ()) -> list[Source]:
    """What is inside a log, an environment, a vector environment or a list of these, under the wrappers `around`."""
    if isinstance(experience, list | tuple):
        return [source for part in experience for source in sources_of(part, around)]
    if isinstance(experience, Visits):
        return [Source(experience, around)]
    is_sb3 = hasattr(type(experience), "env_method")
    if not is_sb3 and not isinstance(experience, gymnasium.Env | gymnasium.vector.VectorEnv):
        if hasattr(experience, "visits"):
            return [Source(experience.visits(), around)]
        raise InputError(
            f"experience is a {type(experience).__name__}, but it must be a log from task.collect() "
            'or an environment from task.make_env("train").'
        )
    around += _names(experience)
    own = vars(experience)  # Wrappers forward other attributes to what they wrap.
    for inner in ("venv", "env", "envs"):
        if inner in own:
            sources = sources_of(own[inner], around)
            is_reseeding = type(experience).__name__ == _RESEED
            return [replace(each, seeds=tuple(own["seeds"])) for each in sources] if is_reseeding else sources
    if "processes" in own:
        return _in_processes(experience, experience.env_method if is_sb3 else experience.call, around)
    return [Source(experience.record() if hasattr(experience, "visits") else None, around)]


def _names(layer: Any) -> tuple[str, ...]:
    """What to call a wrapper or an environment, unless it is known to be harmless."""
    kind = type(layer)
    if kind.__module__.startswith("minigrid.envs"):
        return ()
    if kind.__module__.partition(".")[0] not in _HARMLESS:
        return (f"{kind.__module__}.{kind.__name__}",)
    if kind.__name__ == VEC_NORMALIZE:
        # The usual way to load one turns off `training` and `norm_reward`, which hides what it did to rewards.
        rescales = layer.norm_reward or not layer.training
        return (VEC_NORMALIZE,) * layer.norm_obs + (_VEC_NORMALIZE_REWARDS,) * rescales
    return () if kind.__name__ in _HARMLESS_NAMES else (kind.__name__,)


def _in_processes(envs: Any, call: Any, around: tuple[str, ...]) -> list[Source]:
    """The copies that `call` reaches. A missing attribute would end their processes, so their names are asked first."""
    if envs.closed:
        raise InputError("The vector environment is closed, so its steps are gone. Grade before you call close().")
    texts = call("__str__")  # Such as <Monitor<TimeLimit<TaskEnv<gengap/Corridor-v0>>>>
    chains = [re.findall(r"<(\w+)(?=<| instance>)", text) for text in texts]
    visits = call("record") if all("TaskEnv" in chain for chain in chains) else [None] * len(chains)
    wrappers = [chain[:-1] if "<MiniGrid-" in text else chain for chain, text in zip(chains, texts, strict=True)]
    seeds = map(tuple, envs.get_attr("seeds")) if all(_RESEED in chain for chain in chains) else [None] * len(chains)
    return [
        Source(each, around + tuple(name for name in chain if name not in _HARMLESS_NAMES), played)
        for each, chain, played in zip(visits, wrappers, seeds, strict=True)
    ]

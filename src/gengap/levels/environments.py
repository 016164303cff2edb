"""From a user's environment or simulator, or a text that names one, to a family of levels."""

import inspect
import os
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium

from gengap.errors import InputError, check_number
from gengap.levels.enumeration.environment import EnvironmentWorld
from gengap.levels.enumeration.modelling import Modeller, SimulatorModeller
from gengap.levels.enumeration.parallel import LevelMaker
from gengap.levels.enumeration.simulator import Simulator, SimulatorWorld
from gengap.levels.level import Family
from gengap.mdps.sources.loading import make_gymnasium, parse_options, registered_id

Function = Callable[..., Any]
_EXAMPLE = "MiniGrid-DoorKey-5x5-v0,max_steps=50"


def names_environment(text: str) -> bool:
    """Whether `text` is a Gymnasium id, with or without "gymnasium:" or "minigrid:" before it and options after it."""
    prefix, env_id, _ = _parts(text)
    is_id = registered_id(env_id) in gymnasium.registry or re.fullmatch(r"[\w.:/-]+-v\d+", env_id)
    return bool(prefix or (is_id and not os.path.isfile(text)))


def gymnasium_id(spec: Any) -> str:
    """The id in a text that names an environment, without gengap's prefix and the options; else nothing."""
    return _parts(spec)[1] if isinstance(spec, str) and names_environment(spec) else ""


def carries_table(spec: Any) -> bool:
    """Whether `spec` is or names an environment with its own table `P`, as FrozenLake is."""
    if not isinstance(spec, str):
        return isinstance(spec, gymnasium.Env) and hasattr(spec.unwrapped, "P")
    if not names_environment(spec) or _parts(spec)[0] == "minigrid":
        return False
    with _made(spec)[0] as env:
        return carries_table(env)


def as_environment(spec: Any) -> Any:
    """The environment or simulator that `spec` is, or that it makes when called with no arguments; else None."""
    kinds = (gymnasium.Env, Simulator, gymnasium.vector.VectorEnv)
    if callable(spec) and not isinstance(spec, kinds) and _needs_no_arguments(spec):
        try:
            spec = spec()
        except Exception as error:
            raise InputError(f"{getattr(spec, '__name__', spec)}() raised {error!r}. It must make the task.") from error
    if isinstance(spec, gymnasium.vector.VectorEnv) or hasattr(spec, "num_envs"):
        raise InputError(
            f"The task is a {type(spec).__name__}, but it must be a single environment, not a vector of them."
        )
    return spec if isinstance(spec, kinds) else None


def family_of_id(text: str, view: str | None, state: Function | None, goal: Function | None, discount: Any) -> Family:
    """The levels of a Gymnasium id. Its options go to the environment, but for `view` and `discount`."""
    env, name, ours = _made(text)
    modeller = _modeller(env, name, view or ours.get("view"), state, goal, _parts(text)[0] or "gymnasium")
    return _family(modeller, ours.get("discount") if discount is None else discount)


def family_of(
    env: Any, name: str | None, view: str | None, state: Function | None, goal: Function | None, discount: Any
) -> Family:
    """The levels of a Gymnasium environment or a `Simulator`."""
    if not isinstance(env, Simulator):
        name = name or getattr(env.spec, "id", type(env.unwrapped).__name__)
        return _family(_modeller(env, name, view, state, goal, None), discount)
    if view is not None or state is not None:
        raise InputError(f"{env.name} has its own state and observations. Leave out view and state, or use its ignore.")
    simulator = replace(env, name=name or env.name, discount=env.discount if discount is None else discount)
    return _family(SimulatorModeller(SimulatorWorld(simulator, goal)), None)


def _modeller(
    env: Any, name: str, view: str | None, state: Function | None, goal: Function | None, prefix: str | None
) -> Modeller:
    """`prefix` is None unless `env` was made from an id."""
    core = sys.modules.get("minigrid.minigrid_env")
    if state is None and (prefix == "minigrid" or (core and isinstance(env.unwrapped, core.MiniGridEnv))):
        from gengap.levels.families.minigrid.loading import minigrid_modeller

        if prefix or view is None:
            return minigrid_modeller(env, name, goal, view, is_ours=bool(prefix), image_only=prefix == "minigrid")
    if view is not None:
        raise InputError(f"view is {view!r}, but {name} makes its own observations. Leave view out, and use a wrapper.")
    return Modeller(EnvironmentWorld(env, name, state, goal))


def _family(modeller: Modeller, discount: Any) -> Family:
    if discount is not None:
        modeller.world.discount = check_number("discount", discount, 0.0, 1.0)
    world, maker = modeller.world, LevelMaker(modeller)
    return Family(
        world.name,
        maker.make,
        identify=world.identify,
        make_many=maker.make_many,
        picture=world.picture,
        observation_space=world.observation_space,
        channels=world.channels,
        goals=modeller.goals,
    )


def _made(text: str) -> tuple[Any, str, dict[str, Any]]:
    """The environment of an id, its name, and the options that are for gengap."""
    prefix, env_id, rest = _parts(text)
    options = parse_options(rest)
    ours: dict[str, Any] = {name: options.pop(name) for name in ("view", "discount") if name in options}
    if prefix == "minigrid" or env_id.lower().startswith(("minigrid-", "babyai-")):
        _import_minigrid(env_id)
    env = make_gymnasium(env_id, options, example=_EXAMPLE)
    return env, ",".join([registered_id(env_id), *(f"{key}={value}" for key, value in options.items())]), ours


def _parts(text: str) -> tuple[str, str, str]:
    """The prefix or "", the id, and the options."""
    prefix, _, rest = text.partition(":")
    if (prefix := prefix.strip().lower()) not in ("gymnasium", "minigrid"):
        prefix, rest = "", text
    env_id, _, options = rest.partition(",")
    return prefix, env_id.strip(), options


def _needs_no_arguments(function: Function) -> bool:
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return False
    return True


def _import_minigrid(env_id: str) -> None:
    """Importing it registers its ids."""
    try:
        import minigrid.minigrid_env  # noqa: F401
    except ImportError as error:
        raise InputError(
            f'{env_id} needs MiniGrid, which is not installed. Run: pip install "gengap[minigrid]"'
        ) from error

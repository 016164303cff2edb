"""From whatever names a family, in Python, in a study file or on the command line, to a task's levels."""

import reprlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any, cast

import gymnasium

from gengap.errors import InputError
from gengap.levels.choosing import choose
from gengap.levels.enumeration.simulator import Simulator
from gengap.levels.environments import as_environment, carries_table, family_of, family_of_id, names_environment
from gengap.levels.families import BUILT_IN
from gengap.levels.level import Family, Level
from gengap.levels.union import Levels, join
from gengap.levels.words import checked_words, taking_words, with_words
from gengap.mdps.sources.loading import PREFIXES, options_for
from gengap.references import is_reference, resolve

_ASKING_FOR_LEVELS = ("levels", "test_levels", "validation_levels", "state")


def is_family(spec: Any, arguments: Mapping[str, Any] = MappingProxyType({})) -> bool:
    """Whether `spec` names levels and not one MDP. "mazes-all" does too, though it is a task made of mazes.

    An environment that carries its own table is one MDP, unless the `arguments` of `make_task` ask for levels.
    """
    if isinstance(spec, gymnasium.Env) or (isinstance(spec, str) and names_environment(spec)):
        return any(arguments.get(name) is not None for name in _ASKING_FOR_LEVELS) or not carries_table(spec)
    if not isinstance(spec, str):
        return callable(spec) or isinstance(spec, Family | Simulator)
    return _prefix(spec) in (*BUILT_IN, "mazes-all") or _is_users(spec)


def opened(spec: Any) -> tuple[Any, str | None]:
    """What `spec` stands for once a user's code is imported and their environment is made; and its name, if any."""
    name = spec if isinstance(spec, str) and _is_users(spec) else None
    found = resolve(name) if name else spec
    made = as_environment(found)
    return found if made is None else made, name


def load_levels(
    family: Any,
    levels: Any = None,
    test_levels: Any = None,
    validation_levels: Any = None,
    *,
    seed: int = 0,
    horizon: int | None = None,
    **options: Any,
) -> Levels:
    """The levels of the three splits, joined in one MDP. `make_task` describes the arguments.

    `horizon` is only checked here, and the levels keep their own.
    """
    found = load_family(family, **options)
    chosen, notes = choose(found, {"train": levels, "validation": validation_levels, "test": test_levels}, seed)
    for each in chosen if horizon else ():
        if each.level.is_cut_short and horizon > each.level.horizon:  # type: ignore[operator]
            raise InputError(
                f"horizon is {horizon:,}, but {found.name} cuts its episodes after {each.level.horizon:,} steps, which "
                f"hides part of the level of seed {each.seed}. Raise its own time limit instead."
            )
    if found.is_users and (noted := [each for each in chosen if each.level.mdp.notes]):
        where = f"In {len(noted):,} of {len(chosen):,} levels, such as that of seed {noted[0].seed}"
        notes += [f"{where}: {note}" for note in noted[0].level.mdp.notes]
    return join(found, chosen, notes)


def load_family(
    spec: Any,
    view: str | None = None,
    state: Any = None,
    goal: Any = None,
    name: str | None = None,
    action_words: Any = None,
    discount: float | None = None,
) -> Family:
    """The family that `spec` is or names. `make_task` describes the arguments, except for `name`."""
    spec, own_name = opened(spec)
    if action_words is not None:
        words = checked_words(action_words)
        family = load_family(taking_words(spec, words), view, state, goal, name or own_name, discount=discount)
        return with_words(family, words)
    name, state, goal = name or own_name, _function("state", state), _function("goal", goal)
    if isinstance(spec, gymnasium.Env | Simulator):
        return family_of(spec, name, view, state, goal, discount)
    if isinstance(spec, str) and names_environment(spec):
        return family_of_id(spec, view, state, goal, discount)
    if not is_family(spec) or (isinstance(spec, str) and _prefix(spec) not in BUILT_IN):
        raise InputError(
            f"{name or reprlib.repr(spec)} is not a family of levels. Use {', '.join(BUILT_IN)}, a Gymnasium "
            "environment or its id, a gengap.Simulator, or a function from a seed to a gengap.Level."
        )
    if state is not None or goal is not None:
        raise InputError("state and goal cannot apply here, since each gengap.Level has its own. Leave them out.")
    if discount is not None:
        raise InputError("discount is for environments and simulators. Each gengap.Level has its own, so leave it out.")
    if isinstance(spec, str):
        maker, text = BUILT_IN[_prefix(spec)], spec.partition(":")[2].strip().lower()
        options = options_for(maker, _prefix(spec), text + ("" if view is None else f",view={view}"))
        return replace(maker(**options), name=spec.strip().lower())
    name = name or str(getattr(spec, "name", None) or getattr(spec, "__name__", "custom"))
    if view is not None:
        raise InputError(f"view is {view!r}, but {name} makes its own observations. Leave view out.")
    if isinstance(spec, Family):
        return spec
    name = f"your {name}" if name in BUILT_IN else name  # What is known of a built-in family goes by its name.
    return Family(name, partial(_checked_level, name, spec), is_users=True)


def _prefix(text: str) -> str:
    return text.partition(":")[0].strip().lower()


def _is_users(text: str) -> bool:
    return is_reference(text) and _prefix(text) not in (*BUILT_IN, *PREFIXES, "minigrid")


def _function(name: str, value: Any) -> Callable[..., Any] | None:
    function = resolve(value) if is_reference(value) else value
    if function is None or callable(function):
        return cast(Callable[..., Any] | None, function)
    example = {"state": "lambda env: env.unwrapped.position", "goal": 'lambda reward, info: info["won"]'}[name]
    raise InputError(
        f"{name} is {reprlib.repr(value)}, but for levels it must be a function, such as {example}, or "
        "module:function. A gengap.Level takes its own list of goals."
    )


def _checked_level(name: str, function: Callable[[int], Any], seed: int) -> Level:
    """The user's level, made twice: results name a level by its seed alone."""
    try:
        level, again = function(seed), function(seed)
    except Exception as error:
        cause = (
            error
            if isinstance(error, InputError)
            else f"{error!r}. It must give a level for any seed, or for those that you list."
        )
        raise InputError(f"{name} failed for seed {seed}: {cause}") from error
    for each in (level, again):
        if not isinstance(each, Level):
            raise InputError(f"{name} gave a {type(each).__name__} for seed {seed}, but it must give a gengap.Level.")
    if (level.identity, level.mdp.fingerprint, level.shared()) != (
        again.identity,
        again.mdp.fingerprint,
        again.shared(),
    ):
        raise InputError(
            f"{name} gave two different levels for seed {seed}. Draw all of its randomness from the seed, as in "
            "numpy.random.default_rng(seed)."
        )
    return cast(Level, level)

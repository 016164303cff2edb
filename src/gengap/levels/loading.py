"""From whatever names a family, in Python, in a study file or on the command line, to a task's levels."""

import reprlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from gengap.errors import InputError
from gengap.levels.choosing import choose
from gengap.levels.families import grids
from gengap.levels.families.minigrid import minigrid
from gengap.levels.level import Family, Level
from gengap.levels.union import Levels, join
from gengap.mdps import graphs
from gengap.mdps.sources.loading import PREFIXES, options_for, parse_options
from gengap.references import is_reference, resolve

_GRIDS: dict[str, Callable[..., Family]] = {"mazes": grids.mazes, "key-door": grids.key_door}


def is_family(spec: Any) -> bool:
    """Whether `spec` names levels and not one MDP. "mazes-all" does too, though it is a task made of mazes."""
    if not isinstance(spec, str):
        return callable(spec)
    prefix = spec.partition(":")[0].strip().lower()
    return prefix in (*_GRIDS, "mazes-all", "minigrid") or (is_reference(spec) and prefix not in PREFIXES)


def load_levels(
    family: Any,
    levels: Any = 100,
    test_levels: Any = 200,
    validation_levels: Any = 50,
    *,
    view: str | None = None,
    seed: int = 0,
) -> Levels:
    """Distinct levels for the three splits, joined in one MDP.

    Args:
        family: "mazes" or "key-door", with options as in "mazes:rows=9,walls=0.3"; "minigrid:ID"; or a function from
            a seed to a `Level`, which may be named as "module:function".
        levels, test_levels, validation_levels: each a count, or a list of the family's seeds. The last two may be 0.
        view: "centred" or "map" for the built-in families, "partial" or "full" for MiniGrid. None is the first.
        seed: picks the levels of a count.
    """
    found, is_users = _family(family, view)
    chosen, notes = choose(found, {"train": levels, "validation": validation_levels, "test": test_levels}, seed)
    for notes_of in (lambda level: level.mdp.notes, _ending_notes) if is_users else ():
        if noted := [each for each in chosen if notes_of(each.level)]:
            where = f"In {len(noted):,} of {len(chosen):,} levels, such as that of seed {noted[0].seed}"
            notes += [f"{where}: {note}" for note in notes_of(noted[0].level)]
    return join(found, chosen, notes)


def _ending_notes(level: Level) -> list[str]:
    mdp = level.mdp
    if not level.goal.any():
        return ["No state is a goal, so success is 0 whatever the agent does. Read the return."]
    if level.names_goal or level.goal.sum() == 1:
        return []
    several = (graphs.reachable(mdp, np.ones(mdp.rewards.shape, bool), mdp.start > 0) & level.goal).sum() > 1
    return ["Several endings all count as success, hazards too. Name the goals, as in Level(goal=[...])."] * int(
        several
    )


def _family(spec: Any, view: str | None) -> tuple[Family, bool]:
    """The family, and whether it is the user's own."""
    if not is_family(spec):
        raise InputError(
            f'{reprlib.repr(spec)} is not a family of levels. Use "mazes", "key-door", "minigrid:ID", or a function '
            "from a seed to a gengap.Level."
        )
    prefix, _, text = (part.strip() for part in (spec if isinstance(spec, str) else "").partition(":"))
    prefix, viewing = prefix.lower(), "" if view is None else f",view={view}"
    if prefix == "minigrid":
        env_id, _, rest = text.partition(",")
        return minigrid(env_id.strip(), parse_options(rest + viewing)), False
    if prefix in _GRIDS:
        family = _GRIDS[prefix](**options_for(_GRIDS[prefix], prefix, text.lower() + viewing))
        return replace(family, name=spec.strip().lower()), False
    function = resolve(spec) if isinstance(spec, str) else spec
    name = spec if isinstance(spec, str) else getattr(spec, "__name__", "custom")
    name = f"your {name}" if name in _GRIDS else name  # What is known of a built-in family goes by its name.
    if view is not None:
        raise InputError(f"view is {view!r}, but {name} makes its own observations. Leave view out.")
    return Family(name, partial(_checked_level, name, function)), True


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
    same = level.mdp.fingerprint == again.mdp.fingerprint and level.shared() == again.shared()
    if not (same and np.array_equal(level.frames, again.frames) and np.array_equal(level.goal, again.goal)):
        raise InputError(
            f"{name} gave two different levels for seed {seed}. Draw all of its randomness from the seed, as in "
            "numpy.random.default_rng(seed)."
        )
    return cast(Level, level)

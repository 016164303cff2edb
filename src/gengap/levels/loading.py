"""From whatever names a family, in Python, in a study file or on the command line, to a task's levels."""

import reprlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

from gengap.errors import InputError
from gengap.levels.choosing import choose
from gengap.levels.families import BUILT_IN
from gengap.levels.families.minigrid import minigrid
from gengap.levels.level import Family, Level
from gengap.levels.union import Levels, join
from gengap.mdps.sources.loading import PREFIXES, options_for, parse_options
from gengap.references import is_reference, resolve


def is_family(spec: Any) -> bool:
    """Whether `spec` names levels and not one MDP. "mazes-all" does too, though it is a task made of mazes."""
    if not isinstance(spec, str):
        return callable(spec) or isinstance(spec, Family)
    prefix = spec.partition(":")[0].strip().lower()
    return prefix in (*BUILT_IN, "mazes-all", "minigrid") or (is_reference(spec) and prefix not in PREFIXES)


def load_levels(
    family: Any,
    levels: Any = None,
    test_levels: Any = None,
    validation_levels: Any = None,
    *,
    view: str | None = None,
    seed: int = 0,
) -> Levels:
    """The levels of the three splits, joined in one MDP.

    Args:
        family: a built-in family, with options as in "mazes:rows=9,walls=0.3"; "minigrid:ID"; or a function from
            a seed to a `Level`, which may be named as "module:function".
        levels, test_levels, validation_levels: each a count, or a list of the family's seeds. The last two may be 0.
            None is the default count, or a share of a family that has too few levels for the defaults.
        view: "centred" or "map" for the built-in grids, "partial" or "full" for MiniGrid. None is the family's own.
        seed: picks the levels of a count.
    """
    found, is_users = _family(family, view)
    chosen, notes = choose(found, {"train": levels, "validation": validation_levels, "test": test_levels}, seed)
    if is_users and (noted := [each for each in chosen if each.level.mdp.notes]):
        where = f"In {len(noted):,} of {len(chosen):,} levels, such as that of seed {noted[0].seed}"
        notes += [f"{where}: {note}" for note in noted[0].level.mdp.notes]
    return join(found, chosen, notes)


def _family(spec: Any, view: str | None) -> tuple[Family, bool]:
    """The family, and whether it is the user's own."""
    if not is_family(spec):
        raise InputError(
            f"{reprlib.repr(spec)} is not a family of levels. Use {', '.join(BUILT_IN)}, minigrid:ID, or a "
            "function from a seed to a gengap.Level."
        )
    if isinstance(spec, Family):
        return spec, False
    prefix, _, text = (part.strip() for part in (spec if isinstance(spec, str) else "").partition(":"))
    prefix, viewing = prefix.lower(), "" if view is None else f",view={view}"
    if prefix == "minigrid":
        env_id, _, rest = text.partition(",")
        return minigrid(env_id.strip(), parse_options(rest + viewing)), False
    if prefix in BUILT_IN:
        family = BUILT_IN[prefix](**options_for(BUILT_IN[prefix], prefix, text.lower() + viewing))
        return replace(family, name=spec.strip().lower()), False
    function = resolve(spec) if isinstance(spec, str) else spec
    name = spec if isinstance(spec, str) else getattr(spec, "__name__", "custom")
    name = f"your {name}" if name in BUILT_IN else name  # What is known of a built-in family goes by its name.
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

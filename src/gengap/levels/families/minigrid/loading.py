"""From a MiniGrid environment, or the text "minigrid:ID", to what makes its levels."""

from collections.abc import Callable
from typing import Any

from minigrid.minigrid_env import MiniGridEnv
from minigrid.wrappers import FullyObsWrapper

from gengap.errors import InputError, check_choice
from gengap.levels.enumeration.modelling import Modeller
from gengap.levels.families.minigrid.stock import StockModeller, is_stock
from gengap.levels.families.minigrid.world import MiniGridWorld

# Their missions give the colour of the one object that there is to fetch, which the image shows too.
_PLAIN_MISSIONS = ("KeyCorridorEnv", "UnlockPickupEnv", "BlockedUnlockPickupEnv")
_SEEDS_FOR_MISSIONS = 20


def minigrid_modeller(
    env: Any, name: str, goal: Callable[..., Any] | None, view: str | None, is_ours: bool, image_only: bool
) -> Modeller:
    """`is_ours` says that `env` was made from an id just now, so nothing about it has been changed.

    With `image_only`, agents get the image alone, unless the mission changes with the seed.
    """
    if not isinstance(env.unwrapped, MiniGridEnv):
        raise InputError(f'{name} is not a MiniGrid environment. Leave out "minigrid:".')
    view = check_choice("view", str(view or "partial").lower(), ("partial", "full"))
    is_quick = is_ours and goal is None and is_stock(env)
    env = FullyObsWrapper(env) if view == "full" else env
    image_only = image_only and not env.spec.additional_wrappers[view == "full" :] and not _needs_mission(env, name)
    world = MiniGridWorld(env, name, goal, image_only)
    return StockModeller(world, view) if is_quick else Modeller(world)


def _needs_mission(env: Any, name: str) -> bool:
    if type(env.unwrapped).__name__ in _PLAIN_MISSIONS:
        return False
    modeller, missions = Modeller(MiniGridWorld(env, name)), set()
    for seed in range(_SEEDS_FOR_MISSIONS):
        modeller.transcript(seed, [[]])
        missions.add(env.unwrapped.mission)
    return len(missions) > 1

"""The levels of MiniGrid's own environments, found by the quicker search and kept on disk.

Both rest on knowing the code, so they serve only an environment that `is_stock` proves to be MiniGrid as released.
"""

import base64
import contextlib
import hashlib
import inspect
import json
import os
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import platformdirs
from minigrid.core.grid import Grid
from minigrid.core.world_object import WorldObj
from minigrid.envs import DynamicObstaclesEnv
from minigrid.envs.babyai.core.roomgrid_level import RoomGridLevel
from minigrid.wrappers import FullyObsWrapper
from numpy.typing import NDArray

from gengap import nested
from gengap.archives import read_npz, write_npz
from gengap.errors import InputError
from gengap.levels.enumeration.as_level import ENDED, WON, named_goals
from gengap.levels.enumeration.modelling import Model, Modeller
from gengap.levels.enumeration.refusals import refusal
from gengap.levels.enumeration.table import Move, TooLargeError, is_close
from gengap.levels.families.minigrid.board import search
from gengap.levels.families.minigrid.world import MiniGridWorld, drawing_of
from gengap.levels.level import Level
from gengap.mdps import TabularMDP, solve
from gengap.mdps.arrays import Mask
from gengap.version import __version__

_MAX_CACHED_BYTES = 2**30
_TIME_PENALTY = 0.9  # The goal pays 1 - 0.9 * steps / max_steps.


def is_stock(env: Any) -> bool:
    """Whether `env`, fresh from `gymnasium.make`, runs nothing but the installed release of MiniGrid.

    BabyAI keeps state outside the grid and Dynamic-Obstacles is random, so they do not count.
    """
    spec, core = env.spec, env.unwrapped
    if not str(spec.entry_point).startswith("minigrid.") or spec.additional_wrappers:
        return False
    if isinstance(core, RoomGridLevel | DynamicObstaclesEnv):
        return False
    if not all(isinstance(value, int | float | str | tuple | None) for value in spec.kwargs.values()):
        return False
    hashes = {str(file.locate()): file.hash for file in metadata.files("minigrid") or ()}
    files = {module.__file__ for name, module in list(sys.modules.items()) if name.split(".")[0] == "minigrid"}
    if not all(_has_hash(file, hashes.get(file or "")) for file in files if file):
        return False
    objects = [kind for kind in WorldObj.__subclasses__() if kind.__module__ == WorldObj.__module__]
    bases = [kind for kind in type(core).__mro__ if kind.__module__.startswith("minigrid.")]
    kinds = (*bases, Grid, WorldObj, *objects, FullyObsWrapper)
    members = (member for kind in kinds for member in vars(kind).values())
    functions = (getattr(member, "fget", getattr(member, "__func__", member)) for member in members)
    patched = (
        not inspect.isfunction(each) or each.__code__.co_filename not in files for each in functions if callable(each)
    )
    return not any(patched)


def _has_hash(file: str, recorded: Any) -> bool:
    if recorded is None:
        return False
    digest = hashlib.new(recorded.mode, Path(file).read_bytes()).digest()
    return bool(base64.urlsafe_b64encode(digest).rstrip(b"=").decode() == recorded.value)


class StockModeller(Modeller):
    """It walks, like any other, where the quicker search's level disagrees with the real environment."""

    world: MiniGridWorld

    def __init__(self, world: MiniGridWorld, view: str) -> None:
        super().__init__(world)
        self._view, self._release = view, [__version__, metadata.version("minigrid")]

    def goals(self, levels: Sequence[Level]) -> Mask | None:
        """In MiniGrid as released, an ending pays something exactly if it is a success."""
        return named_goals(levels)

    def _model(self, seed: int) -> Model:
        path, core = self._cache_path(seed), self.world.core
        with contextlib.suppress(InputError, LookupError):  # It is missing or damaged.
            if model := self._checked(seed, read_npz(path, _MAX_CACHED_BYTES)):
                return model
        core.reset(seed=seed)
        try:
            found = search(core, self._view)
        except TooLargeError as error:
            raise refusal(self.world, seed, str(error), "size") from None
        if not (model := self._checked(seed, found)):
            return super()._model(seed)
        with contextlib.suppress(InputError, OSError):  # Without a cache it only takes longer.
            write_npz(path, "level", found)
        return model

    def _cache_path(self, seed: int) -> Path:
        """The first state settles the level, so seeds that repeat it share a file."""
        spec = self.world.core.spec
        start: Any = next(self.world.play(seed, [])).state
        key = json.dumps([self._release, spec.entry_point, spec.kwargs, self._view, start[:-1]], default=_as_plain)
        folder = os.environ.get("GENGAP_LEVEL_CACHE") or platformdirs.user_cache_path("gengap") / "levels"
        return Path(folder) / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"

    def _checked(self, seed: int, found: dict[str, NDArray[Any]]) -> Model | None:
        """The model, if the real environment agrees with it on the optimal path and on a half random one."""
        core, rng = self.world.core, Random(seed)
        observations = [
            {"image": image, "direction": direction, "mission": core.mission}
            for image, direction in zip(found["observations"], found["states"][:, 3].tolist(), strict=True)
        ]
        level = self._level(found, observations)
        best, following = np.argmax(solve(level.mdp).optimal, axis=1), found["following"]
        episodes: list[list[Move]] = []
        for skill in (1.0, 0.5):
            state, moves, after = 0, list[Move](), [0]
            while state >= 0 and len(moves) < (level.horizon or 0):
                moves.append((int(best[state]) if rng.random() < skill else rng.randrange(self.world.n_actions), 0))
                after.append(state := int(following[state, moves[-1][0]]))
            for time, (state, step) in enumerate(zip(after, self.world.play(seed, moves), strict=False)):
                paid = (state == WON) * (1 - _TIME_PENALTY * time / core.max_steps)
                if (step.terminated, step.truncated) != (state < 0, time == level.horizon):
                    return None
                if not is_close(step.reward, paid):
                    return None
                if state >= 0 and nested.key_of(step.observe()) != nested.key_of(observations[state]):
                    return None
            episodes.append(moves)
        return Model(level, episodes)

    def _level(self, found: dict[str, NDArray[Any]], observations: list[Any]) -> Level:
        world, following = self.world, np.pad(found["following"], ((0, 2), (0, 0)))
        count, wins = len(following), following == WON
        mdp = TabularMDP(
            following % count,
            wins,
            terminal=[count + WON, count + ENDED],
            discount=world.discount,
            action_names=world.action_names,
            infer_terminal=False,
        )
        return Level(
            mdp,
            **world.shown(observations, count),
            goal=[count + WON],
            horizon=min(world.core.max_steps, world.stated_horizon or world.core.max_steps),
            reward_slopes=wins * -_TIME_PENALTY / world.core.max_steps,
            drawing=drawing_of(found["stages"], found["states"], mdp),
        )


def _as_plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else repr(value)

"""A MiniGrid environment as a family of levels, with its own observations and a reward of 1 at the goal."""

import contextlib
import hashlib
import inspect
import os
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.archives import read_npz, write_npz
from gengap.errors import InputError, check_choice, check_number
from gengap.levels.drawing import Drawing
from gengap.levels.enumeration.board import LOST, WON, enumerate_level, observe
from gengap.levels.level import Family, Level
from gengap.mdps import TabularMDP
from gengap.mdps.sources.loading import make_gymnasium

_CACHE_VERSION = 1
_MAX_CACHED_BYTES = 2**30
_REPLAYED_STEPS = 100
_DIRECTIONS = np.array([3, 1, 2, 0], np.int8)  # MiniGrid's are right, down, left and up.
# Their missions give the colour of the one object that there is to fetch, which the image shows too.
_PLAIN_MISSIONS = ("KeyCorridorEnv", "UnlockPickupEnv", "BlockedUnlockPickupEnv")


def minigrid(env_id: str, options: dict[str, Any]) -> Family:
    """The levels of `env_id`. `options` may give `view` and `discount`, and the rest go to the environment."""
    source = _Environment(env_id, dict(options))
    return Family(source.name, source.level, identify=source.identify, channels="last")


class _Environment:
    def __init__(self, env_id: str, options: dict[str, Any]) -> None:
        try:
            from minigrid.envs.babyai.core.roomgrid_level import RoomGridLevel
            from minigrid.minigrid_env import MiniGridEnv
        except ImportError as error:
            raise InputError(
                f'{env_id} needs MiniGrid, which is not installed. Run: pip install "gengap[minigrid]"'
            ) from error
        self._view = check_choice("view", str(options.pop("view", "partial")).lower(), ("partial", "full"))
        self._discount = check_number("discount", options.pop("discount", 0.99), 0.0, 1.0)
        made = make_gymnasium(env_id, options, example="minigrid:MiniGrid-DoorKey-5x5-v0")
        if not isinstance(made.unwrapped, MiniGridEnv):
            raise InputError(f'{env_id} is not a MiniGrid environment. If it has a model, use "gymnasium:{env_id}".')
        self._env: Any = made.unwrapped
        self._horizon = min(self._env.max_steps, made.spec.max_episode_steps or self._env.max_steps)
        self._missions: set[str] = set()
        self.name = ",".join([made.spec.id, *(f"{key}={value}" for key, value in options.items())])
        if isinstance(self._env, RoomGridLevel):
            raise self._refusal("BabyAI keeps track of its mission outside the grid")
        if made.spec.additional_wrappers:
            raise self._refusal(f"it is registered with the wrapper {made.spec.additional_wrappers[0].name}")

    def identify(self, seed: int) -> bytes:
        """The grid before the first step, wherever the agent stands. Two may still lead to the same states."""
        env = self._reset(seed)
        self._missions.add(env.mission)
        if len(self._missions) > 1 and type(env).__name__ not in _PLAIN_MISSIONS:
            raise self._refusal("its mission changes with the seed, and an agent is shown only the image")
        boxed = [cell.contains.encode() for cell in env.grid.grid if cell is not None and cell.contains is not None]
        return hashlib.sha256(env.grid.encode().tobytes() + repr(boxed).encode()).digest()

    def level(self, seed: int) -> Level:
        """The level that `reset(seed=seed)` begins."""
        path, found = self._cache_path(seed), None
        with contextlib.suppress(InputError):  # Missing or damaged.
            found = path and read_npz(path, _MAX_CACHED_BYTES)
        # A user's environment may have changed in another file than its own.
        if not found or (self._users_classes() and not self._replays(found, seed)):
            found = self._enumerate(seed)
            if path:
                with contextlib.suppress(InputError):  # Without a cache it only takes longer.
                    write_npz(path, "level", found)
        return _from_arrays(found, self._env, self._discount, self._horizon)

    def _enumerate(self, seed: int) -> dict[str, NDArray[Any]]:
        env = self._reset(seed)
        try:
            found = enumerate_level(env, self._view)
        except InputError as error:
            raise self._refusal(f"with seed {seed}, {error}") from None
        if not self._replays(found, seed):
            raise self._refusal(f"with seed {seed}, the same actions do not always lead to the same place")
        if WON not in found["following"]:
            raise self._refusal(f"with seed {seed}, it has no goal that can be reached")
        return found

    def _replays(self, found: dict[str, NDArray[Any]], seed: int) -> bool:
        """Whether a random walk in the real environment shows and ends as the enumeration says."""
        env, state = self._env, LOST
        for action in np.random.default_rng(seed).integers(env.action_space.n, size=_REPLAYED_STEPS).tolist():
            if state < 0 or env.step_count >= env.max_steps:
                state, env = 0, self._reset(seed)
            if not np.array_equal(observe(env, self._view), found["observations"][state]):
                return False
            _, reward, terminated, _, _ = env.step(action)
            state = found["following"][state, action]
            if (state < 0, state == WON) != (terminated, reward > 0):
                return False
        return True

    def _cache_path(self, seed: int) -> Path | None:
        """None for an environment with no source file, since a change to it could not be noticed."""
        import pooch

        try:
            sources = [Path(inspect.getfile(kind)).read_bytes() for kind in self._users_classes()]
        except (OSError, TypeError):
            return None
        grid, env = self.identify(seed), self._env
        # In MiniGrid's own environments the first state settles the level, so seeds that repeat it share a file.
        level = [grid, *map(int, env.agent_pos), int(env.agent_dir), *([seed, *sources] if sources else [])]
        key = repr([_CACHE_VERSION, metadata.version("minigrid"), type(env), env.spec.kwargs, self._view, level])
        folder = Path(os.environ.get("GENGAP_LEVEL_CACHE") or Path(pooch.os_cache("gengap")) / "levels")
        return folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"

    def _users_classes(self) -> list[type]:
        libraries = ("minigrid", "gymnasium", "typing", "builtins")
        return [kind for kind in type(self._env).__mro__ if kind.__module__.split(".")[0] not in libraries]

    def _reset(self, seed: int) -> Any:
        try:
            self._env.reset(seed=seed)
        except Exception as error:
            raise self._refusal(f"it fails to reset with seed {seed} ({error!r})") from error
        return self._env

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"{self.name} cannot be enumerated: {reason}. docs/levels.md lists the environments that can."
        )


def _from_arrays(found: dict[str, NDArray[Any]], env: Any, discount: float, horizon: int) -> Level:
    following, observations, states = (
        np.concatenate([found[key], np.zeros_like(found[key], shape=(2, *found[key].shape[1:]))])
        for key in ("following", "observations", "states")
    )
    count = len(states)
    mdp = TabularMDP(
        following % count,
        following == WON,
        terminal=[count + WON, count + LOST],
        discount=discount,
        action_names=[env.actions(action).name for action in range(following.shape[1])],
        infer_terminal=False,
    )
    arrows = np.full(following.shape, -1, np.int8)
    arrows[:, :3] = _DIRECTIONS[(states[:, 3:] + [-1, 1, 0]) % 4]  # Turn left, turn right, go forward.
    drawing = Drawing(found["stages"], states[:, :3], arrows, facing=_DIRECTIONS[states[:, 3]])
    return Level(mdp, observations, goal=[count + WON], horizon=horizon, drawing=drawing)

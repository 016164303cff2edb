"""Every state that one level of a MiniGrid environment can reach, found by stepping the real thing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.levels.drawing import DOOR, FLOOR, GOAL, HAZARD, KEY, OBJECT, OPEN_DOOR, WALL
from gengap.levels.level import MAX_LEVEL_STATES

WON, LOST = -2, -1  # The two terminal states, which are numbered last.
_TILES = {"floor": FLOOR, "wall": WALL, "goal": GOAL, "key": KEY, "door": DOOR, "lava": HAZARD}

_TRACKED = ("agent_pos", "agent_dir", "step_count", "carrying", "grid")  # Of an environment's attributes.
_PLAIN = (int, float, str, tuple, list, set, dict, np.ndarray, np.generic, type(None))

_Stage = tuple[tuple[Any, ...], Any, tuple[Any, ...]]  # The cells, what is carried, and the objects' own attributes.
_State = tuple[int, int, int, int]  # Stage, row, column and MiniGrid's direction.


def observe(env: Any, view: str) -> NDArray[np.uint8]:
    """The image that the environment gives now, or that `FullyObsWrapper` would."""
    from minigrid.wrappers import FullyObsWrapper

    # The wrapper's method reads only `unwrapped`, which an environment has too.
    shown = env.gen_obs() if view == "partial" else FullyObsWrapper.observation(env, {})
    return np.asarray(shown["image"])


def enumerate_level(env: Any, view: str) -> dict[str, NDArray[Any]]:
    """A breadth-first search from the state that `env` is in, which becomes state 0.

    Gives `following` [S, A], `observations` [S, ...] and `states` [S, 4] for the states that are not terminal, and the
    drawing's `stages`.
    """
    board = _Board(env)
    states = [board.read()]
    numbers = {states[0]: 0}
    following, payments = [], {0}
    first, hidden = env.gen_obs(), _hidden(env)
    env.gen_obs = lambda: first  # Most of a step's time goes into its observation, and each state needs only one.
    try:
        for state in states:
            for action in range(env.action_space.n):
                board.restore(state)
                _, reward, terminated, _, _ = env.step(action)
                payments.add(reward)
                if reward < 0 or (reward and not terminated) or len(payments) > 2:
                    raise InputError(f"it pays {reward:g} for something other than its goal")
                if not terminated and (reached := board.read()) not in numbers:
                    numbers[reached] = len(states)
                    states.append(reached)
                following.append((WON if reward else LOST) if terminated else numbers[reached])
            if (now := _hidden(env)) != hidden:
                changed = next(name for name in (*now, *hidden) if now.get(name) != hidden.get(name))
                what = "draw random numbers" if changed == "np_random" else f"change its attribute {changed!r}"
                raise InputError(f"its steps {what}, which no state of the grid holds")
            if len(states) + 2 > MAX_LEVEL_STATES:
                raise InputError(f"it has more than {MAX_LEVEL_STATES:,} states, which is the limit")
    finally:
        del env.gen_obs
    observations, stages = [], {}
    for state in states:
        board.restore(state)
        observations.append(observe(env, view))
        if state[0] not in stages:
            stages[state[0]] = [_tile(cell) for cell in env.grid.grid]
    return {
        "following": np.array(following, np.int32).reshape(len(states), -1),
        "observations": np.stack(observations),
        "states": np.array(states, np.int32),
        "stages": np.array(list(stages.values()), np.uint8).reshape(-1, env.height, env.width),
    }


def _hidden(env: Any) -> dict[str, Any]:
    """What else an environment may remember. A step must leave it as it was."""
    plain = {name: value for name, value in vars(env).items() if isinstance(value, _PLAIN) and name not in _TRACKED}
    return {"np_random": env.np_random.bit_generator.state} | {name: repr(value) for name, value in plain.items()}


def _tile(cell: Any) -> int:
    if cell is None:
        return FLOOR
    return OPEN_DOOR if cell.type == "door" and cell.is_open else _TILES.get(cell.type, OBJECT)


class _Board:
    """Reads an environment's state and puts it back. Objects keep their identity, which some goals test."""

    def __init__(self, env: Any) -> None:
        from minigrid.core import world_object as objects

        self._env = env
        constant = (type(None), objects.Wall, objects.Floor, objects.Lava, objects.Goal, objects.Key, objects.Ball)
        self._attributes = [
            (cell, name)
            for cell in env.grid.grid
            if type(cell) not in constant
            for name, value in vars(cell).items()
            if isinstance(value, int | float | str) and name != "type"
        ]
        self._stages: list[_Stage] = []
        self._numbers: dict[_Stage, int] = {}

    def read(self) -> _State:
        env = self._env
        stage = tuple(env.grid.grid), env.carrying, tuple(getattr(*each) for each in self._attributes)
        number = self._numbers.setdefault(stage, len(self._stages))
        if number == len(self._stages):
            self._stages.append(stage)
        return number, int(env.agent_pos[1]), int(env.agent_pos[0]), int(env.agent_dir)

    def restore(self, state: _State) -> None:
        env = self._env
        cells, env.carrying, values = self._stages[state[0]]
        env.grid.grid, env.agent_pos, env.agent_dir, env.step_count = list(cells), (state[2], state[1]), state[3], 0
        for (cell, name), value in zip(self._attributes, values, strict=True):
            setattr(cell, name, value)

"""A quicker search for MiniGrid's own environments, whose whole state is known and can be put back.

It steps each state and action once, and makes one observation for each state. Walking would make one at every step.
"""

from typing import Any

import numpy as np
from minigrid.core import world_object as objects
from minigrid.wrappers import FullyObsWrapper
from numpy.typing import NDArray

from gengap.levels.enumeration.as_level import ENDED, WON
from gengap.levels.enumeration.table import TooLargeError
from gengap.levels.families.minigrid.world import tile_of
from gengap.levels.level import MAX_LEVEL_STATES

_Stage = tuple[tuple[Any, ...], Any, tuple[Any, ...]]  # The cells, what is carried, and the objects' own attributes.
_State = tuple[int, int, int, int]  # Stage, row, column and MiniGrid's direction.


def search(env: Any, view: str) -> dict[str, NDArray[Any]]:
    """A breadth-first search from the state that `env` is in, which becomes state 0.

    Gives `following` [S, A], `observations` [S, ...] and `states` [S, 4] for the states that are not terminal, and the
    drawing's `stages`.
    """
    board = _Board(env)
    states = [board.read()]
    numbers = {states[0]: 0}
    following, first = [], env.gen_obs()
    env.gen_obs = lambda: first
    try:
        for state in states:
            for action in range(env.action_space.n):
                board.restore(state)
                _, reward, terminated, _, _ = env.step(action)
                if not terminated and (reached := board.read()) not in numbers:
                    numbers[reached] = len(states)
                    states.append(reached)
                following.append((WON if reward else ENDED) if terminated else numbers[reached])
            if len(states) + 2 > MAX_LEVEL_STATES:
                raise TooLargeError(f"it has more than {MAX_LEVEL_STATES:,} states, which is the limit")
    finally:
        del env.gen_obs
    observations, stages = [], {}
    for state in states:
        board.restore(state)
        # The wrapper's method reads only `unwrapped`, which an environment has too.
        observations.append((env.gen_obs() if view == "partial" else FullyObsWrapper.observation(env, {}))["image"])
        if state[0] not in stages:
            stages[state[0]] = [tile_of(cell) for cell in env.grid.grid]
    return {
        "following": np.array(following, np.int32).reshape(len(states), -1),
        "observations": np.stack(observations),
        "states": np.array(states, np.int32),
        "stages": np.array(list(stages.values()), np.uint8).reshape(-1, env.height, env.width),
    }


class _Board:
    """Reads an environment's state and puts it back. Objects keep their identity, which some goals test."""

    def __init__(self, env: Any) -> None:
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

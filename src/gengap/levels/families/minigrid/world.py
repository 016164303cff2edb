"""Any MiniGrid environment or subclass, with any wrappers, as a world that knows its own state."""

import contextlib
import io
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import gymnasium
import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.world_object import Wall, WorldObj
from minigrid.envs import EmptyEnv
from minigrid.minigrid_env import MiniGridEnv
from numpy.typing import NDArray

from gengap import nested
from gengap.levels.drawing import DOOR, FLOOR, GOAL, HAZARD, KEY, OBJECT, OPEN_DOOR, WALL, Drawing
from gengap.levels.enumeration.environment import EnvironmentWorld
from gengap.levels.enumeration.keys import fields_of, state_key
from gengap.levels.enumeration.table import RealStep
from gengap.mdps import TabularMDP

_TILES = {"floor": FLOOR, "wall": WALL, "goal": GOAL, "key": KEY, "door": DOOR, "lava": HAZARD}
_DIRECTIONS = np.array([3, 1, 2, 0], np.int8)  # MiniGrid's are right, down, left and up.
_WALL_FIELDS = len(vars(Wall()))
_PLAIN = frozenset([type(None), bool, int, float, str, np.int64])
# Settings, the clock, what is read below by name, and RoomGrid's plan of the rooms.
_NO_STATE = {*vars(EmptyEnv()), "step_count", "room_grid", "spec", "_np_random", "_np_random_seed"} - {"mission"}


class MiniGridWorld(EnvironmentWorld):
    """With `image_only`, levels show the observation's "image" in the task's format, as "minigrid:ID" does."""

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        name: str,
        goal: Callable[[float, dict[str, Any]], Any] | None = None,
        image_only: bool = False,
    ) -> None:
        super().__init__(env, name, goal=goal)
        self.core: Any = env.unwrapped
        self.image_only, self.has_hazards = image_only, True
        self.ways_on["size"] = (
            "Each object that can be moved multiplies the states. Use a smaller grid or fewer objects."
        )
        for cause in ("size", "reset"):
            self.ways_on[cause] += (
                " A subclass's own attributes count as state, so if one is a tally, leave it out by giving state=, "
                "such as state=lambda env: (env.unwrapped.agent_pos, env.unwrapped.agent_dir)."
            )
        if image_only:
            self.observation_space, self.channels = None, "last"
        names = [action.name for action in Actions][: self.n_actions]
        if (
            getattr(self.core, "actions", None) is Actions
            and len(names) == self.n_actions
            and all(map(_keeps_actions, self._wrappers()))
        ):
            self.action_names = names

    def identify(self, seed: int) -> Hashable:  # type: ignore[override]
        """All that the environment and its wrappers hold after the reset, but for where the agent stands."""
        with self.borrowed():
            start: Any = self._reset(seed, watchful=False).state
        return start[1:-1], frozenset(self._wrappers_attributes().items())

    def shown(self, observations: list[Any], n_states: int) -> dict[str, Any]:
        if not self.image_only:
            return super().shown(observations, n_states)
        images = [each["image"] for each in observations]
        return {"observations": np.stack(images + [np.zeros_like(images[0])] * (n_states - len(images)))}

    def drawing(self, keys: Sequence[Any], mdp: TabularMDP) -> Drawing:
        stages: dict[bytes, int] = {}
        states = np.array([(stages.setdefault(tiles, len(stages)), *place) for place, tiles, *_ in keys], np.int32)
        drawn = np.frombuffer(b"".join(stages), np.uint8).reshape(-1, self.core.height, self.core.width)
        return drawing_of(drawn, states, mdp)

    def _reset(self, seed: int, watchful: bool) -> RealStep:
        with contextlib.redirect_stdout(io.StringIO()):  # BabyAI prints each layout that it rejects.
            return super()._reset(seed, watchful)

    def _key(self, observation: Any) -> Hashable:
        """The agent's place, the tiles, every object's attributes, the attributes that a subclass adds, and last the
        observation, in which a wrapper may show earlier frames.
        """
        core = self.core
        tiles, objects = bytearray(len(core.grid.grid)), []
        for index, cell in enumerate(core.grid.grid):
            if cell is None:
                continue
            if type(cell) is Wall and cell.color == "grey" and len(cell.__dict__) == _WALL_FIELDS:
                tiles[index] = WALL
            else:
                tiles[index] = tile_of(cell)
                objects.append((index, _described(cell)))
        own = [_described(value) for name, value in vars(core).items() if name not in _NO_STATE]
        place = int(core.agent_pos[1]), int(core.agent_pos[0]), int(core.agent_dir)
        return place, bytes(tiles), tuple(objects), _described(core.carrying), tuple(own), nested.key_of(observation)


def _keeps_actions(wrapper: Any) -> bool:
    is_known = type(wrapper).__module__.split(".")[0] in ("gymnasium", "minigrid")
    return is_known and not isinstance(wrapper, gymnasium.ActionWrapper)


def _described(value: Any, within: tuple[int, ...] = ()) -> Hashable:
    """Like `state_key`, but objects may refer to the environment and to each other, as BabyAI's missions do.

    It runs for every object at every step, so the commonest kinds of value come first.
    """
    if type(value) in _PLAIN or (type(value) is tuple and _PLAIN.issuperset(map(type, value))):
        return value  # type: ignore[no-any-return]
    if id(value) in within:
        return None
    if isinstance(value, WorldObj):
        parts: Any = vars(value).values()
    elif isinstance(value, MiniGridEnv | np.random.Generator):
        return None
    elif isinstance(value, list | tuple):
        parts = value
    elif isinstance(value, dict) or (hasattr(value, "__dict__") and fields_of(value)):
        parts = fields_of(value).values()
    else:
        return state_key(value)
    within = (*within, id(value))
    described = [part if type(part) in _PLAIN else _described(part, within) for part in parts]
    return frozenset(zip(value, described, strict=True)) if isinstance(value, dict) else tuple(described)


def tile_of(cell: Any) -> int:
    if cell is None:
        return FLOOR
    return OPEN_DOOR if cell.type == "door" and cell.is_open else _TILES.get(cell.type, OBJECT)


def drawing_of(stages: NDArray[np.uint8], live: NDArray[np.int32], mdp: TabularMDP) -> Drawing:
    """`live` has the stage, row, column and direction of the first states. Wrappers may renumber the actions, so what
    each does to the agent is read from the MDP.
    """
    states = np.concatenate([live, np.zeros((mdp.n_states - len(live), 4), np.int32)])
    following = mdp.successors()[0][: len(live), :, 0]
    arrows = np.full(mdp.rewards.shape, -1, np.int8)
    for action, after in enumerate(following.T):
        changes = (states[after] - live)[after < len(live), 1:]
        if (moved := changes[changes.any(axis=1)]).size:
            arrows[:, action] = _DIRECTIONS[(states[:, 3] + moved[0, 2]) % 4]
    return Drawing(stages, states[:, :3], arrows, facing=_DIRECTIONS[states[:, 3]])

"""The built-in families. Each is a function from its options to a `Family`."""

from collections.abc import Callable

from gengap.levels.families.frozen_lake import frozen_lake
from gengap.levels.families.key_door import key_door
from gengap.levels.families.mazes import mazes
from gengap.levels.families.sokoban import sokoban
from gengap.levels.families.t_maze import t_maze
from gengap.levels.level import Family

BUILT_IN: dict[str, Callable[..., Family]] = {
    "mazes": mazes,
    "key-door": key_door,
    "t-maze": t_maze,
    "sokoban": sokoban,
    "frozen-lake": frozen_lake,
}

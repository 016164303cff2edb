"""Key and door: fetch the key, pass the door and walk to the goal, at -1 a step."""

from functools import partial

import numpy as np
from scipy import sparse

from gengap.levels.drawing import DOOR, FLOOR, GOAL, KEY, OPEN_DOOR, WALL
from gengap.levels.families.grids import (
    Camera,
    Physics,
    add_walls,
    cell_count,
    check_shape,
    drawing_of,
    pick,
    places_of,
)
from gengap.levels.level import Family, Level
from gengap.mdps.graphs import steps_from
from gengap.mdps.sources.gridworld import moves
from gengap.streams import permutation, stream

_RULES = (
    "Reach the goal in as few moves as you can. The door blocks your way until you have stepped on the key, which "
    "then vanishes."
)


def key_door(
    rows: int = 7,
    columns: int = 7,
    walls: float = 0.1,
    slip: float = 0.0,
    discount: float = 0.99,
    view: str = "centred",
    window: int | None = None,
) -> Family:
    """A wall with a door parts the goal from the starts. Stepping on the key takes it, and opens the door.

    A share `walls` of the cells are walls besides, or as many as leave the rest connected.
    """
    shape = check_shape(rows, columns, least=3)
    n_walls = cell_count("walls", walls, rows * columns, spared=max(shape) + 5)
    physics, camera = Physics.checked(slip, discount), Camera.checked(view, window, shape)
    legend = camera.legend(f"{_RULES} {physics.rules}", {KEY: ("key", "K"), DOOR: ("door", "D")})
    return Family("key-door", partial(_key_door, shape, n_walls, physics, camera), tile_kinds=DOOR + 1, legend=legend)


def _key_door(shape: tuple[int, int], n_walls: int, physics: Physics, view: Camera, seed: int) -> Level:
    rng = stream(seed, "key-door")
    cells = np.full(shape, FLOOR, np.uint8)
    # Cell numbers, turned so that the starts lie to the left of the wall whichever way it runs.
    turned = np.rot90(np.arange(cells.size).reshape(shape), pick(rng, np.arange(4)))
    row, column = pick(rng, np.arange(len(turned))), pick(rng, np.arange(1, turned.shape[1] - 1))
    near = turned[:, :column].ravel()
    key, start = near[permutation(rng, len(near))[:2]]
    cells.flat[turned[:, column]] = WALL
    cells.flat[[turned[row, column], key, pick(rng, turned[:, column + 1 :].ravel())]] = DOOR, KEY, GOAL
    spared = {start, *turned[row, column - 1 : column + 2]}
    add_walls(cells, n_walls, [cell for cell in permutation(rng, cells.size).tolist() if cell not in spared])

    # The grid stands twice: before the key is taken, and after. The states are the cells that a start can reach.
    stages = np.stack([cells, np.where(cells == KEY, FLOOR, cells)])
    without, carrying = moves((cells == WALL) | (cells == DOOR)), moves(cells == WALL) + cells.size
    following = np.concatenate([np.where(without == key, key + cells.size, without), carrying])
    starts = np.isin(np.arange(stages.size), near) & (stages == FLOOR).ravel()
    running = np.flatnonzero(stages != GOAL)
    steps = (np.repeat(running, 4).astype(np.int32), following[running].ravel().astype(np.int32))
    graph = sparse.csr_array((np.ones(4 * len(running)), steps), shape=(stages.size, stages.size))
    kept = np.flatnonzero(np.isfinite(steps_from(graph, starts)))

    mdp = physics.mdp(np.searchsorted(kept, following[kept]), starts[kept], stages.flat[kept] == GOAL)
    places, drawn = places_of(kept, stages), stages.copy()
    drawn[1][cells == DOOR] = OPEN_DOOR
    return Level(mdp, tiles=view.tiles(stages, places), goal=mdp.terminal, drawing=drawing_of(drawn, places))

"""Mazes: walk to the goal, at -1 a step."""

from functools import partial

import numpy as np

from gengap.errors import InputError, check_choice, check_count, check_number
from gengap.levels.drawing import AGENT, FLOOR, GOAL, WALL
from gengap.levels.families.grids import (
    MAX_SIDE,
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
from gengap.mdps.sources.gridworld import moves
from gengap.streams import permutation, stream, uniform


def mazes(
    rows: int = 7,
    columns: int = 7,
    walls: float = 0.25,
    starts: int = MAX_SIDE**2,
    goal: str = "anywhere",
    slip: float = 0.0,
    discount: float = 0.99,
    view: str = "centred",
    window: int | None = None,
    elsewhere: float = 0.0,
) -> Family:
    """A share `walls` of the cells are walls, and the rest are connected. One is the goal; up to `starts` are starts.

    With `goal="corner"`, the goal is the open cell nearest to the bottom right corner. A level then has the chance
    `elsewhere` of being as under `goal="anywhere"`. Wherever the goal is, the proxy "corner" walks to the corner.
    A seed's walls depend only on `rows`, `columns` and `walls`.
    """
    elsewhere = check_number("elsewhere", elsewhere, 0.0, 1.0)
    if check_choice("goal", goal, ("anywhere", "corner")) == "anywhere" and elsewhere:
        raise InputError("elsewhere is the share of levels whose goal leaves the corner. Give goal=corner with it.")
    shape = check_shape(rows, columns, least=2)
    physics, camera = Physics.checked(slip, discount), Camera.checked(view, window, shape)
    make = partial(
        _maze,
        shape,
        cell_count("walls", walls, rows * columns, spared=2),
        check_count("starts", starts),
        elsewhere if goal == "corner" else 1.0,
        physics,
        camera,
    )
    legend = camera.legend(f"You are in a maze. Reach the goal in as few moves as you can. {physics.rules}", {})
    return Family("mazes", make, tile_kinds=AGENT + 1, legend=legend)


def _maze(
    shape: tuple[int, int], n_walls: int, n_starts: int, elsewhere: float, physics: Physics, view: Camera, seed: int
) -> Level:
    rng = stream(seed, "mazes")
    cells = np.full(shape, FLOOR, np.uint8)
    add_walls(cells, n_walls, permutation(rng, cells.size).tolist())
    free = np.flatnonzero(cells == FLOOR)  # The states.
    places = places_of(free, cells[None])
    depth = places[:, 1] + places[:, 2]
    at_corner, anywhere = free == free[depth == depth.max()][-1], free == pick(rng, free)
    is_moved = elsewhere == 1 or (elsewhere > 0 and uniform(stream(seed, "mazes/elsewhere"), 1)[0] < elsewhere)
    at_goal = anywhere if is_moved else at_corner
    cells.flat[free[at_goal]] = GOAL
    starts = ~at_goal
    if n_starts < len(free) - 1:
        starts[np.flatnonzero(starts)[permutation(rng, len(free) - 1)[n_starts:]]] = False

    following = np.searchsorted(free, moves(cells == WALL)[free])
    mdp = physics.mdp(following, starts, at_goal)
    return Level(
        mdp,
        tiles=view.tiles(cells[None], places),
        goal=at_goal,
        proxies={"corner": physics.mdp(following, ~at_corner, at_corner) if is_moved else mdp},
        drawing=drawing_of(cells[None], places),
    )

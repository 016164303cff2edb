"""Sokoban: push every box onto a goal, at -1 a step. A box cannot be pulled, so some pushes lose for good."""

from functools import partial

import numpy as np

from gengap.errors import InputError, check_count
from gengap.levels.drawing import AGENT, FLOOR, GOAL, OBJECT, WALL
from gengap.levels.families.grids import Camera, Cells, Physics, add_walls, cell_count, check_shape, drawing_of
from gengap.levels.level import MAX_LEVEL_STATES, Family, Level
from gengap.streams import permutation, stream, uniform

BOX, BOX_ON_GOAL, AGENT_ON_GOAL = range(AGENT + 1, AGENT + 4)  # The kinds of tile after floor, wall, goal and agent.
_TILE_WORDS = {BOX: ("box", "X"), BOX_ON_GOAL: ("box on a goal", "*"), AGENT_ON_GOAL: ("you on a goal", "+")}
_RULES = (
    "You are playing Sokoban. Push every box onto a goal in as few moves as you can. Walking into a box pushes it, "
    "unless a wall or another box is behind it. You cannot pull a box."
)
_MAX_BOXES = 6
_MOST_TRIES = 2_000

_Position = tuple[int, frozenset[int]]  # The agent's cell, and the boxes' cells.


def sokoban(
    rows: int = 6,
    columns: int = 6,
    boxes: int = 1,
    walls: float = 0.15,
    discount: float = 0.99,
    view: str = "map",
    window: int | None = None,
) -> Family:
    """A room whose outermost cells are walls, as are a share `walls` of the others. Every level can be solved."""
    shape = check_shape(rows, columns, least=5)
    n_boxes = check_count("boxes", boxes, 1, _MAX_BOXES)
    n_walls = cell_count("walls", walls, (rows - 2) * (columns - 2), spared=3)
    physics, camera = Physics.checked(0.0, discount), Camera.checked(view, window, shape)
    make = partial(_sokoban, shape, n_boxes, n_walls, physics, camera)
    legend = camera.legend(f"{_RULES} {physics.rules}", _TILE_WORDS)
    return Family("sokoban", make, tile_kinds=AGENT_ON_GOAL + 1, legend=legend)


def _sokoban(shape: tuple[int, int], n_boxes: int, n_walls: int, physics: Physics, view: Camera, seed: int) -> Level:
    room, start = _puzzle(shape, n_boxes, n_walls, stream(seed, "sokoban"))
    positions, following = _explore(room, start)
    goals = frozenset(np.flatnonzero(room == GOAL).tolist())
    solved = np.array([boxes == goals for _, boxes in positions])
    mdp = physics.mdp(np.array(following), np.arange(len(positions)) == 0, solved)

    # Each arrangement of the boxes is a stage.
    stage_of: dict[frozenset[int], int] = {}
    cells = [(stage_of.setdefault(boxes, len(stage_of)), *divmod(agent, shape[1])) for agent, boxes in positions]
    places = np.array(cells, np.int32)
    has_box = np.zeros((len(stage_of), *shape), bool)
    for boxes, stage in stage_of.items():
        has_box[stage].flat[list(boxes)] = True
    stages = np.where(has_box, np.where(room == GOAL, BOX_ON_GOAL, BOX), room).astype(np.uint8)
    agent = np.where(room[places[:, 1], places[:, 2]] == GOAL, AGENT_ON_GOAL, AGENT).astype(np.uint8)
    drawing = drawing_of(np.where(has_box, OBJECT, room).astype(np.uint8), places)
    return Level(mdp, tiles=view.tiles(stages, places, agent), goal=solved, drawing=drawing)


def _steps(room: Cells) -> tuple[int, int, int, int]:
    """What a move up, down, left and right adds to a cell's number."""
    return -room.shape[1], room.shape[1], -1, 1


def _puzzle(shape: tuple[int, int], n_boxes: int, n_walls: int, rng: np.random.Generator) -> tuple[Cells, _Position]:
    """A room with its goals, and a start with no box on a goal.

    The start is found by playing backwards from the solved position, so playing forwards can solve it.
    """
    for _ in range(_MOST_TRIES):
        inside = np.full((shape[0] - 2, shape[1] - 2), FLOOR, np.uint8)
        add_walls(inside, n_walls, permutation(rng, inside.size).tolist())
        room = np.pad(inside, 1, constant_values=WALL)
        free = np.flatnonzero(room == FLOOR)
        agent, *goals = free[permutation(rng, len(free))[: n_boxes + 1]].tolist()
        room.flat[goals] = GOAL
        start = _played_backwards(room, (agent, frozenset(goals)), rng)
        if start and len(goals) == n_boxes:
            return room, start
    raise InputError(
        f"No Sokoban level of {shape[0]}x{shape[1]} cells with {n_boxes} boxes and {n_walls} inner walls turned up in "
        f"{_MOST_TRIES:,} tries. Use a larger room, or fewer boxes or walls."
    )


def _played_backwards(room: Cells, solved: _Position, rng: np.random.Generator) -> _Position | None:
    """The last position with no box on a goal, on a random walk that pulls boxes along; None if there is none."""
    is_wall, steps = (room == WALL).ravel().tolist(), _steps(room)
    (agent, boxes), found = solved, None
    for direction, pull in uniform(rng, (4 * room.size, 2)).tolist():
        step = steps[int(4 * direction)]
        if is_wall[agent + step] or agent + step in boxes:
            continue
        if agent - step in boxes and pull < 0.5:
            boxes = boxes - {agent - step} | {agent}
        agent += step
        if boxes.isdisjoint(solved[1]):
            found = agent, boxes
    return found


def _explore(room: Cells, start: _Position) -> tuple[list[_Position], list[list[int]]]:
    """The positions that play can reach, from `start` on, and for each the number of the position after each move."""
    is_wall, steps = (room == WALL).ravel().tolist(), _steps(room)
    goals = frozenset(np.flatnonzero(room == GOAL).tolist())

    def after(agent: int, boxes: frozenset[int], step: int) -> _Position:
        ahead, beyond = agent + step, agent + 2 * step
        if boxes == goals or is_wall[ahead] or (ahead in boxes and (is_wall[beyond] or beyond in boxes)):
            return agent, boxes
        return ahead, (boxes - {ahead} | {beyond} if ahead in boxes else boxes)

    positions, numbers, following = [start], {start: 0}, []
    for position in positions:  # The list grows as new positions are found.
        reached = [after(*position, step) for step in steps]
        for each in reached:
            if each not in numbers:
                numbers[each] = len(positions)
                positions.append(each)
        following.append([numbers[each] for each in reached])
        if len(positions) > MAX_LEVEL_STATES:
            raise InputError(
                f"A Sokoban level of {room.shape[0]}x{room.shape[1]} cells with {len(goals)} boxes has over "
                f"{MAX_LEVEL_STATES:,} states, which is the limit. Use a smaller room or fewer boxes."
            )
    return positions, following

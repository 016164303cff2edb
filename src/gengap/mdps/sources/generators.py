"""Families of MDPs. A seed gives the same MDP for ever, since NumPy never changes RandomState's streams."""

import numpy as np
from scipy import sparse

from gengap.errors import check_count, check_number
from gengap.mdps.arrays import MAX_STATES, check_size
from gengap.mdps.sources.gridworld import GOAL, OPEN, START, WALL, gridworld
from gengap.mdps.tabular import TabularMDP


def corridor(length: int = 10, actions: int = 10, discount: float = 0.99) -> TabularMDP:
    """States 0 to length - 1 in a row, then a terminal one. The start is 0 and every step pays -1.

    In state s, action s moves on, action 9 - s moves back (but not from state 0), and the others stay. In general,
    with A actions, the way on is s mod A and the way back is A - 1 - (s mod A); where they coincide, it is the way on.
    """
    check_size(check_count("length", length) + 1, check_count("actions", actions, minimum=2))
    following = np.repeat(np.arange(length + 1)[:, None], actions, axis=1)
    states = np.arange(length)
    following[states, actions - 1 - states % actions] = np.maximum(states - 1, 0)
    following[states, states % actions] = states + 1
    return TabularMDP(following, np.full(following.shape, -1.0), start=0, terminal=[length], discount=discount)


def maze(
    rows: int = 9, columns: int = 9, loops: float = 0.0, slip: float = 0.0, discount: float = 0.99, seed: int = 0
) -> TabularMDP:
    """A maze on a grid of rows x columns cells, walls included, from the top left corner to the bottom right.

    Every step pays -1. Junctions lie in even rows and columns, so an even size ends in a line of wall. There is one
    route between any two cells until a share `loops` of the walls between junctions is knocked through.
    """
    check_size(check_count("rows", rows, minimum=3) * check_count("columns", columns, minimum=3), 4)
    loops = check_number("loops", loops, 0.0, 1.0)
    rng = _random_state(seed)
    last_row, last_column = (rows - 1) // 2 * 2, (columns - 1) // 2 * 2
    cells = [[WALL] * columns for _ in range(rows)]
    cells[0][0] = START
    path = [(0, 0)]
    while path:  # A depth-first walk, which digs through to each junction once.
        row, column = path[-1]
        around = [(row - 2, column), (row + 2, column), (row, column - 2), (row, column + 2)]
        fresh = [(r, c) for r, c in around if 0 <= r < rows and 0 <= c < columns and cells[r][c] == WALL]
        if not fresh:
            path.pop()
            continue
        r, c = fresh[int(rng.random_sample() * len(fresh))]
        cells[r][c] = cells[(row + r) // 2][(column + c) // 2] = OPEN
        path.append((r, c))
    between = [
        (r, c) for r in range(last_row + 1) for c in range(last_column + 1) if (r + c) % 2 and cells[r][c] == WALL
    ]
    for index in rng.permutation(len(between))[: round(loops * len(between))]:
        r, c = between[index]
        cells[r][c] = OPEN
    cells[last_row][last_column] = GOAL
    return gridworld("maze", ["".join(row) for row in cells], slip=slip, discount=discount).mdp


def random_mdp(
    states: int = 20, actions: int = 4, branching: int = 2, discount: float = 0.99, seed: int = 0
) -> TabularMDP:
    """`states` states and then a terminal one. Each pair has `branching` next states and a reward from -1 to 0.

    Next states and their probabilities are random, except that one random action in each state s can lead to s + 1.
    So every state can be reached from the start, 0, and every state can end.
    """
    total = check_count("states", states, maximum=MAX_STATES - 1) + 1
    check_size(total, check_count("actions", actions, minimum=2), check_count("branching", branching, maximum=total))
    rng = _random_state(seed)
    pairs = states * actions
    # Sorted draws with repeats become distinct states when the k-th is moved up by k.
    following = np.sort((rng.random_sample((pairs, branching)) * (total - branching + 1)).astype(np.int64), axis=1)
    following += np.arange(branching)
    onward = np.arange(states) * actions + (rng.random_sample(states) * actions).astype(np.int64)
    # Turning a pair's next states round the circle of states keeps them distinct.
    following[onward] = (following[onward] - following[onward, :1] + np.arange(1, total)[:, None]) % total
    cuts = np.sort(rng.random_sample((pairs, branching - 1)), axis=1)
    probability = np.diff(cuts, axis=1, prepend=0.0, append=1.0)
    transitions = sparse.coo_array(
        (probability.ravel(), (np.repeat(np.arange(pairs), branching), following.ravel())),
        shape=(total * actions, total),
    )
    return TabularMDP(transitions, -rng.random_sample((total, actions)), terminal=[states], discount=discount)


def _random_state(seed: int) -> np.random.RandomState:
    return np.random.RandomState(check_count("seed", seed, minimum=0, maximum=2**32 - 1))

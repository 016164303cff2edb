"""A dataset whose images say what they are, and a small stochastic MDP."""

from functools import cache

import numpy as np

import gengap

TRAIN_SIZES = (14, 15, 16, 17, 18, 19, 20, 21, 22, 23)
TEST_SIZES = (40, 41, 42, 43, 44, 45, 46, 47, 48, 49)


def arrays(shape=(5, 7)):
    """Each image begins with its class + 1, its number in the class and its part; then its values count up."""
    parts = []
    for part, sizes in enumerate((TRAIN_SIZES, TEST_SIZES)):
        heads = [(label + 1, number, part) for label, size in enumerate(sizes) for number in range(size)]
        images = np.array([[*head, *range(100, 97 + np.prod(shape))] for head in heads], dtype=np.uint8)
        parts += [images.reshape(-1, *shape), images[:, 0].astype(int) - 1]
    return tuple(parts)


@cache
def dataset(shape=(5, 7)):
    return gengap.load_dataset(arrays(shape))


def task(problem="corridor", **arguments):
    return gengap.make_task(problem, **{"dataset": dataset(), "images_per_class": 4, **arguments})


def heads(observations):
    """[n, K, 3]: the class, number and part that each image of flat float observations carries."""
    pixels = np.rint(np.asarray(observations) * 255).astype(int).reshape(len(observations), -1, 35)
    return pixels[..., :3] - [1, 0, 0]


# From state 0, action 0 reaches 1, 2 or the end with 0.5, 0.3 and 0.2. Only action 1 of state 1 can enter state 3.
TRANSITIONS = np.array(
    [
        [[0, 0.5, 0.3, 0, 0.2], [1, 0, 0, 0, 0], [0, 0, 1, 0, 0]],
        [[0, 0, 0, 0, 1], [0.6, 0, 0, 0.4, 0], [0.25, 0.75, 0, 0, 0]],
        [[0, 0, 0, 0, 1], [1, 0, 0, 0, 0], [0, 1, 0, 0, 0]],
        [[0, 0, 0, 0, 1], [1, 0, 0, 0, 0], [0, 0, 0, 1, 0]],
        [[0, 0, 0, 0, 1], [0, 0, 0, 0, 1], [0, 0, 0, 0, 1]],
    ]
)
REWARDS = -np.array([[1, 2.1, 3], [1.25, 4, 5], [1.5, 6, 7], [1.75, 8, 9], [0, 0, 0]])
START = np.array([0.6, 0, 0.2, 0.2, 0])


def slippery(**arguments):
    return task(gengap.TabularMDP(TRANSITIONS, REWARDS, start=START, terminal=[4]), **arguments)


def restricted(**arguments):
    """State 3 and the pair (2, 1) are held out, which blocks the pair (1, 1)."""
    return slippery(held_out_states=[3], held_out_actions=[(2, 1)], **arguments)


def assert_shares(counts, probabilities):
    """Counts lie within 4.5 standard errors of `probabilities`; what is impossible never happens."""
    counts, probabilities = np.asarray(counts), np.asarray(probabilities)
    total = counts.sum()
    assert total >= 200
    assert (np.abs(counts / total - probabilities) <= 4.5 * np.sqrt(probabilities * (1 - probabilities) / total)).all()


def assert_same_log(found, expected):
    for name in "states actions rewards next_states terminated truncated image_rows next_image_rows".split():  # noqa: SIM905
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), err_msg=name, strict=True)


def strip(seed):
    """A level of seed + 2 cells in a row and a goal past the last. Action 0 stays and action 1 goes on.

    Cell i shows (i, seed), but every level's first cell shows (0, 0).
    """
    cells = seed + 2
    mdp = gengap.TabularMDP([[i, i + 1] for i in range(cells)] + [[0, 0]], -np.ones((cells + 1, 2)), terminal=[cells])
    return gengap.Level(mdp, observations=[[i, seed * (i > 0)] for i in range(cells + 1)], horizon=30)


def strips(**arguments):
    """The levels' states are 0-2, 3-6 and 7-11 for training, 12-17 for validation, and 18-24 and 25-32 for the test."""
    return gengap.make_task(
        strip, **{"levels": [0, 1, 2], "validation_levels": [3], "test_levels": [4, 5], **arguments}
    )


def mazes(name="mazes:rows=3,columns=4", **arguments):
    return gengap.make_task(name, **{"levels": 5, "validation_levels": 2, "test_levels": 3, **arguments})


def timed(seed):
    """`strip` with a horizon of 10 + seed, whose last step pays 1 - 0.9 n / horizon if it is the n-th."""
    mdp, horizon = strip(seed).mdp, 10 + seed
    rewards = np.zeros(mdp.rewards.shape)
    rewards[-2, 1] = 1
    mdp = gengap.TabularMDP(mdp.transitions, rewards, terminal=mdp.terminal)
    observations = [[cell, seed] for cell in range(mdp.n_states)]
    return gengap.Level(mdp, observations, horizon=horizon, reward_slopes=-0.9 / horizon * rewards)


# By the cell and the seed of a `strip`.
RAW = {
    "number": lambda cell, seed: 10 * seed + cell,
    "array": lambda cell, seed: np.array([cell, -seed], np.int16),
    "tuple": lambda cell, seed: (cell, np.full((2, 3), seed, np.uint8)),
    "dictionary": lambda cell, seed: {"cell": cell, "view": np.array([seed / 4, 1], np.float32)},
    "string": lambda cell, seed: f"cell {cell} of level {seed}",
    "mission": lambda cell, seed: {"cell": cell, "mission": f"cross strip {seed}"},
}


def raw_strips(kind):
    def level(seed):
        return gengap.Level(strip(seed).mdp, raw=[*(RAW[kind](cell, seed) for cell in range(seed + 2)), None])

    return gengap.make_task(level, levels=[0, 1, 2], validation_levels=[3], test_levels=[4])

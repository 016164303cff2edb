"""Small tasks whose observations give away their hidden state, and agents built on that."""

from functools import cache

import numpy as np

import gengap
from gengap.evaluation import AgentFunction

SPLITS = ("train", "validation", "test")


@cache
def dataset():
    """Ten classes of three-number images: the class, a serial number, and noise. Classes differ in size."""
    rng = np.random.default_rng(0)
    train = np.repeat(np.arange(10), 5 + np.arange(10) % 2)
    test = np.repeat(np.arange(10), 3 + np.arange(10) % 3)
    labels = np.concatenate([train, test])
    images = np.stack([labels / 16, np.arange(len(labels)) / 128, rng.random(len(labels))], axis=1).astype(np.float32)
    return gengap.load_dataset((images[: len(train)], train, images[len(train) :], test))


def small_task(problem, **options):
    return gengap.make_task(problem, dataset=dataset(), **{"images_per_class": 2, **options})


@cache
def three_axes():
    """Four-rooms, whose eight held-out states stay, with the worst action of every other seen state held out."""
    plain = small_task("four-rooms")
    states = np.flatnonzero(plain.holdout.seen_states)[::2]
    worst = plain.truth.q_star.argmin(axis=1)
    # Only moves into a wall, so that every seen state stays within reach.
    pairs = [(int(s), int(worst[s])) for s in states if plain.mdp.transitions[[s * 4 + worst[s]], [s]][0] == 1]
    assert len(pairs) >= 3
    return small_task("four-rooms", held_out_actions=pairs)


def slippery(seed=0, **options):
    """A random stochastic MDP of 8 states and 3 actions, with a held-out state, a blocked pair and held-out actions."""
    rng = np.random.default_rng(seed)
    transitions = rng.random((8, 3, 8)) * (rng.random((8, 3, 8)) < 0.6)
    transitions[:, :, 7] += 0.05
    transitions[:, :, 5] = 0
    transitions[np.arange(4), 0, np.arange(1, 5)] += 0.3
    transitions[1, 2, 5] = 0.5
    transitions /= transitions.sum(axis=2, keepdims=True)
    mdp = gengap.TabularMDP(transitions, rng.normal(size=(8, 3)), start=0, terminal=[7], discount=0.9)
    held_out = {"held_out_states": [5], "held_out_actions": [(0, 1), (2, 1), (2, 2), (1, 2)]}
    return small_task(mdp, allow_unsound=True, **{**held_out, **options})


def planted(task, answer):
    """An agent that knows the state and split of each observation, and returns `answer(state, split)`."""
    known = {
        observation.tobytes(): (state, split)
        for state in np.flatnonzero(~task.mdp.terminal)
        for split in SPLITS
        for observation in task.observations(state, split)
    }
    return lambda batch: np.array([answer(*known[observation.tobytes()]) for observation in batch])


class FromRows(AgentFunction):
    """An agent that answers `answer(task, split, rows)`, as built-in agents do, with no pixels."""

    is_fixed = True

    def __init__(self, answer):
        self.answer = answer

    def __call__(self, observations):
        raise AssertionError("It was given pixels.")

    def ask(self, task, split, rows, check, batch_size):
        return check(self.answer(task, split, rows), len(rows), task.mdp.n_actions)


def noisy_q(task, seed=0):
    """A fixed, wild function of the observation, in whole numbers so that actions often tie."""
    weights = np.random.default_rng(seed).normal(size=(task.observation_size, task.mdp.n_actions)) * 20
    return lambda batch: np.round(2 * np.sin((batch[:, :, None].astype(float) * weights).sum(axis=1)))


def slippery_level(seed, looks=None):
    """A random stochastic level of 3 to 5 states and 3 actions, then a goal and a hazard.

    A state shows its level's seed and its own number; or, given `looks`, one of that many codes and a mark of the
    level on state 0 alone.
    """
    rng = np.random.default_rng(seed)
    size = 3 + seed % 3
    transitions = rng.random((size + 2, 3, size + 2)) ** 3
    transitions /= transitions.sum(axis=2, keepdims=True)
    start = np.append(rng.dirichlet(np.ones(size)), [0, 0])
    rewards = rng.normal(size=(size + 2, 3))
    mdp = gengap.TabularMDP(transitions, rewards, start=start, terminal=[size, size + 1], discount=0.9)
    shown = np.stack([np.full(size + 2, seed), np.arange(size + 2)], axis=1)
    if looks is not None:
        shown = np.stack([seed * (np.arange(size + 2) == 0), rng.integers(looks, size=size + 2)], axis=1)
    return gengap.Level(mdp, observations=shown.astype(float), goal=[size], horizon=4)


LEVEL_SEEDS = {"train": [1, 2, 3, 4], "validation": [5, 6], "test": [7, 8, 9]}


def level_task(family=slippery_level, **options):
    train, validation, test = LEVEL_SEEDS.values()
    return gengap.make_task(family, **{"levels": train, "validation_levels": validation, "test_levels": test} | options)


def played(mdp, policy, horizon, start=None):
    """The expected return of an [S, A] policy and where it ends up, by pushing the state distribution forward."""
    transitions = mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states)
    total, where = 0.0, mdp.start if start is None else start
    for _ in range(horizon):
        total += np.einsum("s,sa,sa->", where, policy, mdp.rewards)
        where = np.einsum("s,sa,sat->t", where, policy, transitions)
    return total, where


def policy_table(task, q, split, **options):
    """[S, A]: how often `q` picks each action, state by state."""
    one_hot = np.eye(task.mdp.n_actions)
    table = one_hot[np.zeros(task.mdp.n_states, int)]
    for state in np.flatnonzero(~task.mdp.terminal):
        table[state] = one_hot[q(task.observations(state, split, **options)).argmax(axis=1)].mean(axis=0)
    return table

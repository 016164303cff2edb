"""Random small worlds with hidden flags, clocks and random steps are each modelled exactly or refused."""

import itertools
from collections import Counter
from random import Random

import gymnasium
import pytest
from real_play import NO_OTHERS

import gengap

TWISTS = ("none", "flag", "clock", "slope", "noise", "seeded noise")
HORIZON = 7


class Rules:
    """A random graph of 5 places and 2 actions. A twist changes one move, which may or may not be within reach."""

    def __init__(self, number):
        rng = Random(number)
        pairs = list(itertools.product(range(5), range(2)))
        self.moves = {pair: (rng.randrange(5), rng.choice([0, 0, -1, 2]), rng.random() < 0.15) for pair in pairs}
        self.twist, self.switch, self.twisted = TWISTS[number % len(TWISTS)], rng.choice(pairs), rng.choice(pairs)
        self.other = rng.choice([(rng.randrange(5), 0, False), (0, 1, True), (self.moves[self.twisted][0], 3, False)])
        self.late, self.dice = rng.randrange(1, HORIZON), rng

    def step(self, state, action, draw):
        place, flag, time = state
        is_on = {"flag": flag, "clock": time >= self.late, "noise": draw < 0.2, "seeded noise": draw < 0.2}
        twisted = (place, action) == self.twisted and is_on.get(self.twist)
        after, reward, ends = self.other if twisted else self.moves[place, action]
        reward -= (time + 1) / 8 * (ends and self.twist == "slope")
        return (after, flag or (place, action) == self.switch, time + 1), reward, ends


class Env(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(5), gymnasium.spaces.Discrete(2)

    def __init__(self, rules):
        self.rules = lambda: rules  # Out of sight, like the state: only its steps can give this environment away.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = lambda: (0, False, 0)
        return 0, {}

    def step(self, action):
        rules = self.rules()
        draw = (self.np_random if rules.twist == "seeded noise" else rules.dice).random()
        state, reward, ends = rules.step(self.state(), action, draw)
        self.state = lambda: state
        return state[0], reward, ends, state[2] == HORIZON, {}


def simulator(rules):
    def step(state, action):
        return rules.step(state, action, rules.dice.random())

    return gengap.Simulator(lambda seed: (0, False, 0), step, lambda state: state[0], 2, HORIZON, ignore=[1, 2])


def assert_exact(task, rules):
    """Every sequence of actions, under every luck, goes in the model as it really does."""
    following, slopes = task.mdp.successors()[0][..., 0], task.levels.reward_slopes
    pending = [(0, (0, False, 0))]
    for model, real in pending:
        assert task.observations(model, "train").tolist() == [real[0]]
        for action in range(2):
            ((after, reward, ends),) = {rules.step(real, action, draw) for draw in (0.0, 1.0)}
            slope = 0 if slopes is None else slopes[model, action]
            assert task.mdp.rewards[model, action] + after[2] * slope == pytest.approx(reward)
            assert ends or after[2] < task.horizon or task.horizon == HORIZON
            if ends or after[2] < HORIZON:
                assert task.mdp.terminal[following[model, action]] == ends
            if not ends and after[2] < HORIZON:
                pending.append((int(following[model, action]), after))


@pytest.mark.parametrize("kind", [Env, simulator])
@pytest.mark.parametrize("numbers", [range(36), pytest.param(range(36, 600), marks=pytest.mark.slow)])
def test_a_random_world_is_modelled_exactly_or_refused(kind, numbers):
    refused = Counter()
    for number in numbers:
        try:
            task = gengap.make_task(kind(rules := Rules(number)), levels=[0], **NO_OTHERS)
        except gengap.InputError as error:
            refused[rules.twist] += 1
            assert "cannot be modelled exactly" in str(error), number  # noqa: PT017
        else:
            assert_exact(task, rules)
    assert set(refused) == {"flag", "clock", "noise", "seeded noise"}

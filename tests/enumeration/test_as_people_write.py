"""Environments with the habits of hand-written ones. Each gets the right success or none, or the true cause."""

import random

import gymnasium
import numpy as np
import pytest
from real_play import NO_OTHERS, assert_agrees

import gengap


class Walk(gymnasium.Env):
    """Left or right, from place 1. `outcome(env)` gives the last four parts of a step."""

    observation_space = gymnasium.spaces.Discrete(100)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, outcome, end=3, limit=18, slips=lambda env: False, on_reset=lambda env, seed: None):
        self.outcome, self.end, self.limit, self.slips, self.on_reset = outcome, end, limit, slips, on_reset

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = 1, 0
        self.on_reset(self, seed)
        return self.place, {}

    def step(self, action):
        self.place = min(max(self.place + 2 * (action ^ self.slips(self)) - 1, 0), self.end)
        self.time += 1
        self.there, self.late = self.place == self.end, self.time >= self.limit
        return self.place, *self.outcome(self)


def task_of(env, **arguments):
    return gengap.make_task(env, levels=[1], **NO_OTHERS, **arguments)


def with_clock(env):
    return env.place, env.time


@pytest.mark.parametrize(
    ("outcome", "state"),
    [
        pytest.param(lambda e: (-1.0 * e.there, e.there, e.late, {}), None, id="only lava"),
        pytest.param(lambda e: (1.0, e.there, e.late, {}), None, id="paid to survive"),
        pytest.param(lambda e: (0.1 + e.there, e.there or not e.place, e.late, {}), None, id="lava pays the bonus too"),
        pytest.param(lambda e: (-1.0, e.there or e.late, False, {}), with_clock, id="a time-out terminates"),
    ],
)
def test_a_hazard_or_a_time_out_is_never_a_success(outcome, state):
    assert task_of(Walk(outcome), state=state).goal is None


def test_an_mdp_whose_only_ending_is_a_hazard_has_no_success():
    mdp = gengap.TabularMDP([[0, 1], [1, 1]], [[0.0, -1.0], [0.0, 0.0]], terminal=[1], start=[1.0, 0.0])
    assert gengap.Level(mdp, np.eye(2)).goal is None


def test_success_at_the_time_limit_needs_the_clock_and_is_then_exact():
    env = Walk(lambda e: (1.0, e.there, e.late, {"alive": not e.there}))
    with pytest.raises(gengap.InputError, match=r"only for episodes that run out of time"):
        task_of(env, goal=lambda reward, info: info["alive"])
    task = task_of(env, goal=lambda reward, info: info["alive"], state=with_clock)
    assert [gengap.evaluate(task, policy=lambda seen, a=a: 0 * seen + a).success("train") for a in (0, 1)] == [1, 0]


def test_a_reward_for_standing_in_one_place_when_the_time_is_up_is_noticed():
    with pytest.raises(gengap.InputError, match="paid 1 and ended"):
        task_of(Walk(lambda e: (float(e.late and e.place == 57), False, e.late, {}), end=60, limit=100))


def own_generator(env, seed):
    env.luck = np.random.default_rng(seed)


def once_in_a_long_while(env):
    env.steps_ever = vars(env).get("steps_ever", 0) + 1
    return env.steps_ever == 450


@pytest.mark.parametrize(
    "habit",
    [
        {"on_reset": own_generator, "slips": lambda env: env.luck.random() < 0.2},
        {"on_reset": lambda env, seed: random.seed(seed), "slips": lambda env: random.random() < 0.2},
        {"slips": once_in_a_long_while},
    ],
)
def test_random_steps_are_named_wherever_they_draw_from(habit):
    with pytest.raises(gengap.InputError, match="cause is randomness"):
        task_of(Walk(lambda e: (float(e.there), e.there, e.late, {}), **habit))


@pytest.mark.parametrize("given", [{"goal": lambda reward, info: info["won"]}, {"state": lambda env: env.position}])
def test_an_error_in_a_users_function_names_that_function(given):
    with pytest.raises(gengap.InputError, match=f"given as {next(iter(given))}= raised"):
        task_of(Walk(lambda e: (float(e.there), e.there, e.late, {})), **given)


@pytest.mark.slow
def test_minigrid_behind_a_frame_stack_or_with_a_goal_that_pays_nothing():
    minigrid = pytest.importorskip("minigrid")
    room = minigrid.wrappers.ImgObsWrapper(minigrid.envs.EmptyEnv(4, max_steps=8))
    three_actions = gymnasium.wrappers.TransformAction(room, int, gymnasium.spaces.Discrete(3))
    stacked = gymnasium.wrappers.FrameStackObservation(three_actions, 2)
    assert_agrees(task_of(stacked), stacked)
    assert task_of(gymnasium.wrappers.TransformReward(three_actions, lambda reward: -float(not reward))).goal is None


def test_a_count_says_when_it_keeps_one_of_several_starts():
    def anywhere(env, seed):
        env.place = seed % 3

    def notes(env, **counts):
        return " ".join(gengap.make_task(env, **counts).levels.notes)

    def outcome(env):
        return float(env.there), env.there, env.late, {}

    assert "different starts" in notes(Walk(outcome, on_reset=anywhere))
    assert "different starts" not in notes(Walk(outcome))
    pytest.importorskip("minigrid")
    assert "different starts" in notes("MiniGrid-Empty-Random-5x5-v0", levels=1, **NO_OTHERS)

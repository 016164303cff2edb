"""`Simulator`, in plain Python and in JAX, against closed forms."""

import random
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pytest
from real_play import NO_OTHERS, graded

import gengap
from gengap import InputError, Simulator


def task_of(family, levels=(3, 5), **arguments):
    return gengap.make_task(family, levels=levels, **NO_OTHERS | arguments)


class State(NamedTuple):
    left: Any  # Steps to the goal. The seed is the first.
    time: Any


def hall(xp, **changes):
    """Action 0 waits and action 1 goes on. The goal pays 1 - time / 50, and the simulator ends itself at 20 steps."""

    def step(state, action):
        after = State(state.left - action, state.time + 1)
        return after, xp.where(after.left == 0, 1 - after.time / 50, 0.0), (after.left == 0) | (after.time >= 20)

    def observe(state):
        return {"left": xp.asarray(state.left, xp.int32), "near": xp.asarray([state.left < 2])}

    made = Simulator(lambda seed: State(xp.asarray(seed), 0), step, observe, actions=2, horizon=20, ignore=["time"])
    return replace(made, **changes)


@pytest.fixture(params=["numpy", "jax.numpy"])
def xp(request):
    return pytest.importorskip(request.param)


@pytest.mark.parametrize("horizon", [20, None])
def test_an_ignored_clock_still_sets_the_reward_and_the_horizon(xp, horizon):
    task = task_of(hall(xp, horizon=horizon))
    assert (task.levels.states("train").sum(), task.horizon) == (3 + 5, 20)
    assert task.truth.v_star[0] == pytest.approx(0.99**2)
    assert graded(task, lambda _: 1).expected_return() == pytest.approx(1 - 4 / 50)
    assert graded(task, lambda _: 0).success() == 0
    shown = task.observations(0, "train")
    assert (shown["left"].tolist(), shown["left"].dtype, shown["near"].tolist()) == ([3], np.int32, [[False]])


def test_a_clock_that_is_not_ignored_is_part_of_the_state():
    task = task_of(hall(np, ignore=()), levels=[2])
    assert task.levels.states("train").sum() == 20 + 19
    assert graded(task, lambda _: 1).expected_return() == pytest.approx(1 - 2 / 50)


def test_listed_outcomes_give_the_exact_chance_of_success(xp):
    def step(left, action):
        return [(0.75, left - action, -1.0, left == action), (0.25, left, -1.0, False), (0.0, left + 9, 5.0, False)]

    task = task_of(Simulator(xp.asarray, step, lambda left: left, ["wait", "go"], horizon=3), levels=[2])
    result = graded(task, lambda _: 1)
    assert result.success() == pytest.approx(0.75**2 + 2 * 0.75**2 * 0.25)  # In two steps, or in three with one slip.
    assert result.expected_return() == pytest.approx(-2 * 0.75**2 - 3 * (1 - 0.75**2))
    assert task.mdp.action_names == ("wait", "go")


@pytest.mark.slow
def test_a_step_may_write_into_its_state_and_a_nested_field_can_be_ignored():
    @dataclass
    class Inner:
        left: int
        time: int

    def step(state, action):
        state["inner"].left -= action
        state["inner"].time += 1
        return state, -1, state["inner"].left == 0

    family = Simulator(
        lambda seed: {"inner": Inner(seed, 0)}, step, lambda s: str(s["inner"].left), 2, None, "inner.time"
    )
    assert graded(task_of(family), lambda _: 1).expected_return() == -4


def test_ignoring_what_the_rules_read_is_refused(xp):
    def step(state, action):
        armed = state["armed"] | ((state["at"] == 0) & (action == 2))
        at = xp.minimum(state["at"] + (action == 1), 6)
        won = armed & (state["at"] == 6) & (action == 0)
        return {"at": at, "armed": armed}, xp.asarray(won, xp.float32), won

    start = {"at": xp.asarray(0), "armed": xp.asarray(False)}
    with pytest.raises(InputError, match=r"hidden state \(armed was.*out of ignore="):
        task_of(Simulator(lambda seed: start, step, lambda state: state["at"], 3, 10, ["armed"]), levels=1)


def test_a_jax_step_that_cannot_be_compiled_says_so():
    import jax.numpy as jnp

    family = Simulator(jnp.asarray, lambda left, action: (left - 1 if action else left, -1.0, left < 2), jnp.abs, 2)
    with pytest.raises(InputError, match=r"cannot be compiled.*jnp.where"):
        task_of(family)


DICE = random.Random(0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ignore": ["tme"]}, "Did you mean 'time'"),
        ({"step": lambda state, action: (state, 0.0)}, "returned a tuple of 2"),
        ({"step": lambda state, action: [(0.5, state, 0.0, False)]}, r"probabilities \[0.5\]"),
        ({"step": lambda state, action: (state, float("nan"), False)}, "one finite number"),
        ({"step": lambda state, action: (state, 0.0, DICE.random() < 0.01)}, "randomness.*list of"),
        ({"reset": lambda seed: State(DICE.randint(1, 9), 0)}, "ignores its seed"),
        ({"observe": lambda state: state.time}, "a clock.*out of ignore="),
        ({"observe": lambda state: 1 / 0}, "raised ZeroDivisionError"),
        ({"step": lambda s, a: (State(2 * s.left + a, 0), 0.0, False)}, "never repeat.*ignore="),
        ({"actions": 0}, "actions is 0"),
        ({"step": None}, "must be a function"),
    ],
)
def test_bad_simulators_are_refused_with_the_way_on(changes, message):
    with pytest.raises(InputError, match=message):
        task_of(hall(np, **changes))

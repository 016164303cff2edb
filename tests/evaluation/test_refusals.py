"""False measurements and bad input are refused, and what cannot be measured is never reported as 0."""

import numpy as np
import pytest
from evaluation.planting import noisy_q, slippery, small_task, three_axes

import gengap
from gengap import InputError
from gengap.adapters.agent import Adapted
from gengap.evaluation.checks.provenance import Provenance
from gengap.tasks import Visits


def first_action(batch):
    return np.zeros(len(batch), dtype=int)


def visits(task, *pairs):
    counts = np.zeros((task.mdp.n_states, task.mdp.n_actions), dtype=int)
    for pair in pairs:
        counts[pair] += 1
    return Visits(task.fingerprint, counts)


def test_an_agent_or_a_log_of_another_seed_is_refused():
    task, other = small_task("corridor"), small_task("corridor", seed=1)
    q = noisy_q(task)
    with pytest.raises(InputError, match="The experience comes from another task"):
        gengap.evaluate(task, q=q, experience=other.collect(episodes=1))
    q.fingerprint = other.fingerprint
    with pytest.raises(InputError, match="The agent comes from another task"):
        gengap.evaluate(task, q=q)
    assert gengap.evaluate(other, q=q).task is other


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ((5, 0), r"held-out state \(state 5"),
        ((0, 1), r"held-out action \(state 0, action 1\)"),
        ((7, 0), "cannot reach"),
    ],
)
def test_experience_of_what_is_held_out_is_refused(pair, message):
    task = slippery()
    with pytest.raises(InputError, match=message):
        gengap.evaluate(task, policy=first_action, experience=visits(task, (0, 0), pair))


def test_experience_that_could_have_entered_a_held_out_state_is_refused():
    task = slippery(held_out_actions=[])
    with pytest.raises(InputError, match="can enter a held-out state"):
        gengap.evaluate(task, policy=first_action, experience=visits(task, (1, 2)))


def test_empty_or_foreign_experience_is_refused():
    task = small_task("corridor")
    with pytest.raises(InputError, match="no steps"):
        gengap.evaluate(task, policy=first_action, experience=visits(task))
    with pytest.raises(InputError, match=r"experience is a dict.*task\.collect"):
        gengap.evaluate(task, policy=first_action, experience={})


def test_what_the_experience_misses_is_reported():
    task = small_task("corridor")
    pairs = [(state, action) for state in range(9) for action in range(10) if (state, action) != (3, 4)]
    result = gengap.evaluate(task, policy=first_action, experience=[visits(task, *pairs[:5]), visits(task, *pairs[5:])])
    assert result.missed_states == [9]
    assert result.missed_actions == [(3, 4), *((9, action) for action in range(10))]
    assert "(state, action) pairs that were open to it, and never acted in state 9." in result.notes[0]
    rooms = small_task("four-rooms")
    walk = gengap.evaluate(rooms, policy=first_action, experience=rooms.collect(episodes=1, policy="optimal"))
    assert f"never acted in cells {divmod(walk.missed_states[0], 9)}, " in walk.notes[0]
    assert "never tried" not in str(gengap.evaluate(task, policy=first_action, experience=task.collect()))


@pytest.mark.parametrize(
    ("q", "message"),
    [
        (lambda batch: np.zeros((len(batch), 9)), r"shape \(20, 9\) for 20 observations, but it must be \(20, 10\)"),
        (lambda batch: np.zeros(10), "one row for each observation"),
        (first_action, "policy="),
        (lambda batch: np.zeros((len(batch), 10, 5)), "quantiles"),
        (lambda batch: np.where(np.arange(10) == 7, np.nan, batch[:, :1]), "q returned nan"),
        (lambda batch: np.full((len(batch), 10), -np.inf), "q returned -inf"),
        (lambda batch: np.full((len(batch), 10), 1e200), r"q returned 1e\+200"),
        (lambda batch: None, "NoneType"),
        (lambda batch: (np.zeros((len(batch), 10)), None), "tuple"),
        (lambda batch: np.zeros((len(batch), 10), complex), "real numbers"),
        (np.zeros((11, 10)), "must be a function"),
    ],
)
def test_a_bad_q_is_refused(q, message):
    with pytest.raises(InputError, match=message):
        gengap.evaluate(small_task("corridor"), q=q)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (np.full(20, 10), "action 10, but actions are whole numbers from 0 to 9"),
        (np.full(20, -1), "action -1"),
        (np.full(20, 0.5), "action 0.5"),
        (np.full(20, np.nan), "returned nan"),
        (np.full((20, 10), 0.2), "sum to 1"),
        (np.full((20, 10), np.nan), "sum to 1"),
        (np.tile([2, -1, 0, 0, 0, 0, 0, 0, 0, 0], (20, 1)), "0 or more"),
        (np.array(3), "on a batch"),
    ],
)
def test_a_bad_policy_is_refused(output, message):
    with pytest.raises(InputError, match=message):
        gengap.evaluate(small_task("corridor"), policy=lambda batch: output)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"q": first_action, "policy": first_action}, "exactly one"),
        ({"policy": first_action, "batch_size": 0}, "batch_size is 0"),
        ({"task": "corridor", "policy": first_action}, "make_task"),
        ({"q": Adapted(first_action, (), find_provenance=lambda: Provenance(discount=0.9))}, "discount 0.9"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        gengap.evaluate(**{"task": small_task("corridor"), **arguments})


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda result: result.score("acuracy"), "Did you mean 'accuracy'"),
        (lambda result: result.score(states="heldout"), "Did you mean 'held_out'"),
        (lambda result: result.score(observations="val"), "Unknown split"),
        (lambda result: result.score("q_mse", states="held_out", actions="held_out"), "all their actions"),
        (lambda result: result.score(weights=np.ones(80)), "81 finite numbers"),
        (lambda result: result.score(weights=-np.ones(81)), "holds -1"),
        (lambda result: result.score(weights={10: 1}), "weights is a dict"),
        (lambda result: result.score(weights=np.eye(81)[0]), "weight 0"),
        (lambda result: result.score(weights="experience"), "experience=log"),
        (lambda result: result.gap("states"), "Did you mean 'state'"),
        (lambda result: result.gap("action", "accuracy"), "Not measured"),
        (lambda result: result.gap("action", actions="all"), "its own actions"),
        (lambda result: result.expected_return("dev"), "Unknown split"),
    ],
)
def test_a_bad_question_is_refused(ask, message):
    with pytest.raises(InputError, match=message):
        ask(gengap.evaluate(three_axes(), q=noisy_q(three_axes())))


def test_an_axis_that_the_task_lacks_is_not_measured():
    task = small_task("corridor")
    result = gengap.evaluate(task, q=noisy_q(task))
    for axis in ("state", "action", "paper_state", "paper_action"):
        with pytest.raises(InputError, match="Not measured: this task holds out no"):
            result.gap(axis)
    assert not [name for name in result.measures() if "state" in name or "action" in name or "experience" in name]


def test_scores_that_only_rank_actions_have_no_value_errors():
    task = three_axes()
    q = noisy_q(task)
    with_values = gengap.evaluate(task, q=q).measures()
    q.has_values = False
    result = gengap.evaluate(task, q=q)
    assert result.measures() == {name: value for name, value in with_values.items() if "mse" not in name}
    with pytest.raises(InputError, match=r"Not measured.*false_choice"):
        result.gap("action")

import pickle

import numpy as np
import pytest
from scipy import sparse

from gengap import InputError
from gengap.mdps import Grid, TabularMDP

NEXT = np.array([[1, 0], [2, 0], [2, 2]])
REWARDS = np.array([[-1.0, -2.0], [5.0, 0.0], [0.0, 0.0]])
DENSE = np.eye(3)[NEXT]


def small(**changes):
    return TabularMDP(**{"transitions": NEXT, "rewards": REWARDS, "terminal": [2], **changes})


def changed(array, index, value):
    copy = array.astype(float)
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    "form",
    [
        {"transitions": DENSE},
        {"transitions": np.asfortranarray(DENSE, dtype=np.float32), "rewards": np.asfortranarray(REWARDS)},
        {"transitions": DENSE.astype(bool)},
        {"transitions": DENSE.swapaxes(0, 1)},
        {"transitions": [sparse.csr_matrix(DENSE[:, 0]), DENSE[:, 1]]},
        {"transitions": tuple(map(sparse.csr_array, DENSE))},
        {"rewards": np.where(DENSE, REWARDS[:, :, None], np.nan)},
        {"terminal": []},
        {"transitions": NEXT.tolist(), "rewards": REWARDS.astype(int).tolist()},
        {"transitions": NEXT.astype(">f8")},
        {"transitions": sparse.csc_matrix(DENSE.reshape(6, 3))},
        {"transitions": sparse.coo_array(([0.5, 0.5, 1, 1, 1, 0], ([0, 0, 1, 2, 3, 3], [1, 1, 0, 2, 0, 1])), (6, 3))},
        {"transitions": changed(DENSE, 2, 0), "rewards": changed(REWARDS, 2, np.nan)},
        {"transitions": changed(NEXT, 2, -1)},
        {"rewards": changed(REWARDS, (1, 1), -0.0)},
        {"start": [1, 0, 0], "terminal": np.array([False, False, True])},
        {"start": np.uint8(0), "terminal": {2}},
        {"terminal": 2, "action_names": ["on", "back"]},
    ],
)
def test_the_fingerprint_is_the_same_in_every_form(form):
    assert small(**form).fingerprint == small().fingerprint


def test_the_fingerprint_ignores_the_last_bit_of_a_probability():
    assert (1 - 1 / 3) / 2 != 1 / 3
    first, second = (small(transitions=changed(DENSE, (0, 0), [1 / 3, x, x])) for x in (1 / 3, (1 - 1 / 3) / 2))
    assert first.fingerprint == second.fingerprint


def test_the_fingerprint_changes_with_every_part_of_the_content():
    changes = [
        {},
        {"transitions": changed(NEXT, (0, 1), 1)},
        {"transitions": changed(DENSE, (0, 0), [0.5, 0.5, 0])},
        {"transitions": changed(DENSE, (0, 0), [0.25, 0.75, 0])},
        {"rewards": changed(REWARDS, (0, 0), -1.000000001)},
        {"start": 1},
        {"terminal": [], "infer_terminal": False},
        {"discount": 0.9},
    ]
    assert len({small(**change).fingerprint for change in changes}) == len(changes)


def test_terminal_states_absorb_and_pay_nothing():
    mdp = small(terminal=[1])
    assert mdp.transitions.toarray()[2:4].tolist() == [[0, 1, 0], [0, 1, 0]]
    assert mdp.rewards[1].tolist() == [0, 0]


def test_probabilities_typed_to_six_decimals_are_made_to_sum_to_one():
    mdp = small(transitions=changed(DENSE, (0, 0), 0.333333))
    np.testing.assert_allclose(mdp.transitions.toarray()[0], 1 / 3, rtol=1e-14)


def test_successors_pad_with_a_true_next_state_of_no_probability():
    following, probability = small(transitions=changed(DENSE, (0, 1), [0.25, 0, 0.75])).successors()
    assert following[0].tolist() == [[1, 1], [0, 2]]
    assert probability[0].tolist() == [[1, 0], [0.25, 0.75]]


def test_an_mdp_cannot_be_changed_through_itself_or_its_inputs():
    rewards = REWARDS.copy()
    mdp = small(rewards=rewards)
    rewards[0, 0] = 7
    assert mdp.rewards[0, 0] == -1
    with pytest.raises(AttributeError):
        mdp.discount = 0.5
    for array in (mdp.rewards, mdp.start, mdp.terminal, mdp.transitions.data):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def test_an_mdp_can_be_sent_to_a_worker():
    assert pickle.loads(pickle.dumps(small())).fingerprint == small().fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": changed(DENSE, (1, 0, 2), 0.9)}, "state 1 and action 0 sum to 0.9"),
        ({"transitions": changed(DENSE, (0, 1), [1.5, -0.5, 0])}, "state 0 and action 1 is -0.5"),
        ({"transitions": changed(DENSE, (0, 1, 1), np.nan)}, "is nan"),
        ({"transitions": DENSE, "order": "action-first"}, "order is 'action-first'"),
        ({"transitions": DENSE, "order": "sas"}, "Unknown order"),
        ({"transitions": [sparse.eye_array(3), sparse.eye_array(2)]}, "matrix for each action"),
        ({"transitions": changed(NEXT, (1, 0), 3)}, r"transitions\[1, 0\] is 3"),
        ({"transitions": changed(NEXT, (1, 0), 0.5)}, "Give probabilities as"),
        ({"transitions": [[0, 1], [0]]}, "rectangular"),
        ({"transitions": "corridor"}, "real numbers"),
        ({"transitions": np.zeros((0, 2))}, "shape"),
        ({"transitions": sparse.eye_array(7, 3)}, r"S \* A"),
        ({"rewards": REWARDS.T}, r"must be \(3, 2\)"),
        ({"rewards": DENSE.swapaxes(0, 1)}, r"or \(3, 2, 3\)"),
        ({"rewards": changed(REWARDS, (0, 1), -np.inf)}, r"rewards\[0, 1\] is -inf"),
        ({"start": 3}, "states are 0 to 2"),
        ({"start": -1}, "states are 0 to 2"),
        ({"start": 0.5}, "whole numbers"),
        ({"start": 2}, "terminal state 2"),
        ({"start": [0, 1]}, "each of the 3 states"),
        ({"start": [0.5, 0.4, 0]}, "sum to 0.9"),
        ({"start": [1.5, -0.5, 0]}, "none below 0"),
        ({"terminal": [5]}, "names state 5"),
        ({"terminal": [0, 0, 1]}, "boolean"),
        ({"discount": 1.5}, "from 0 to 1"),
        ({"action_names": ["on"]}, "one for each"),
        ({"grid": Grid(np.zeros((2, 2)))}, "one cell for each"),
    ],
)
def test_bad_arrays_are_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        small(**change)


@pytest.mark.parametrize(("shape", "message"), [((1_000_001, 2), "1,000,001 states"), ((9, 10**6), "9,000,000 state-")])
def test_an_mdp_past_a_size_limit_is_refused(shape, message):
    with pytest.raises(InputError, match=message):
        TabularMDP(np.broadcast_to(0, shape), np.broadcast_to(0.0, shape))

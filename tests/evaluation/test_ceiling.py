"""The ceiling is the best score of any function of the observation: found here by trying them all."""

from collections import defaultdict
from functools import partial
from itertools import permutations

import numpy as np
import pytest
from evaluation.planting import level_task, noisy_q, slippery, slippery_level, small_task

import gengap
from gengap.observations import ObservationModel

HELD_OUT = [(0, 0), (0, 1), (1, 1), (2, 2), (3, 0), (6, 2), (7, 1), (7, 2)]


def aliased_levels():
    return level_task(partial(slippery_level, looks=2), held_out_actions=HELD_OUT, allow_unsound=True)


class Overlapping(ObservationModel):
    """Pairs of frames, of which states share some. The last frame repeats the first."""

    def frames(self, split):
        return np.array([[0.0], [1.0], [2.0], [0.0]]) + 10 * len(split)

    def ranges(self, split):
        first = np.array([[0, 0], [1, 0], [3, 1], [0, 3], [2, 0], [1, 0], [1, 3], [0, 0]])
        return first, np.array([[2, 1], [3, 1], [1, 1], [1, 1], [2, 2], [1, 2], [2, 1], [1, 1]])


def aliased_images():
    held_out = {"held_out_states": [5], "held_out_actions": [(0, 1), (2, 1), (2, 2), (3, 0)], "allow_unsound": True}
    return gengap.make_task(slippery().mdp, observations=Overlapping(), **held_out)


def looks_of(task, split):
    found = defaultdict(list)
    for state in np.flatnonzero(~task.mdp.terminal):
        for observation in task.observations(state, split):
            found[observation.tobytes()].append(state)
    return found


def by_look(answers):
    return lambda batch: np.array([answers.get(each.tobytes(), np.zeros(3)) for each in batch])


def best_by_trial(task, kind, asks):
    """A score is a sum over looks, so trying every ranking of the actions in one look at a time finds the best."""
    looks = looks_of(task, "test")

    def scores(answers):
        agent = by_look(answers)
        result = gengap.evaluate(task, **{kind: agent if kind == "q" else lambda batch: agent(batch).argmax(axis=1)})
        return np.array([result.score(**ask) * (-1 if ask["criterion"] == "accuracy" else 1) for ask in asks])

    base = scores({})
    gains = [np.min([scores({look: np.array(order)}) - base for order in permutations(range(3))], 0) for look in looks]
    return np.abs(base + np.sum(gains, axis=0))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["q", "policy"])
@pytest.mark.parametrize("make", [aliased_levels, aliased_images])
def test_no_ranking_of_actions_beats_the_ceiling_and_one_reaches_it(make, kind):
    task = make()
    weights = np.random.default_rng(0).random(task.mdp.n_states)
    rows = [
        {},
        {"actions": "all"},
        {"weights": weights},
        {"levels": "test"} if task.levels.is_family else {"states": "held_out"},
    ]
    asks = [{"criterion": each, **row} for each in ("accuracy", "regret", "false_choice") for row in rows]
    asks.append({"criterion": "false_choice", "actions": "held_out"})
    result = gengap.evaluate(task, **{kind: lambda batch: np.full((len(batch), 3), 1 / 3)})
    expected = best_by_trial(task, kind, asks)
    assert expected[0] < 1
    np.testing.assert_allclose([result.ceiling(**ask) for ask in asks], expected, atol=1e-12)


@pytest.mark.parametrize("make", [aliased_levels, aliased_images])
def test_the_ceiling_of_an_error_is_that_of_least_squares(make):
    task = make()
    holdout, truth, looks = task.holdout, task.truth, looks_of(task, "test")
    result = gengap.evaluate(task, q=noisy_q(task))

    def least(targets, pairs):
        total = 0.0
        for states in looks.values():
            for action in range(targets.shape[1]):
                kept = [state for state in states if pairs[state, action]]
                roots = np.array([(len(task.observations(s, "test")) * pairs[s].sum()) ** -0.5 for s in kept])
                total += np.linalg.lstsq(roots[:, None], roots * targets[kept, action])[1].sum()
        return total / pairs.any(axis=1).sum()

    assert result.ceiling("q_mse") == pytest.approx(least(truth.q_star, holdout.seen_actions))
    assert result.ceiling("q_mse", actions="held_out") == pytest.approx(least(truth.q_star, holdout.graded_actions))
    expected = least(truth.v_star[:, None], holdout.seen_states[:, None])
    assert result.ceiling("value_mse", actions="all") == pytest.approx(expected) != 0
    with pytest.raises(gengap.InputError, match='actions="all"'):
        result.ceiling("value_mse")


@pytest.mark.parametrize("make", [lambda: small_task("four-rooms-all"), level_task])
def test_without_aliasing_the_ceiling_is_exactly_perfect_and_is_not_printed(make):
    task = make()
    result = gengap.evaluate(task, q=noisy_q(task))
    assert [result.ceiling(each) for each in ("accuracy", "regret", "value_mse", "q_mse")] == [1, 0, 0, 0]
    assert "ceiling" not in str(result.table())


def test_an_agent_at_the_ceiling_has_fitted_and_print_shows_the_ceiling():
    # Three states in a row that all look alike. Action 0 goes on in two of them, and action 1 in the third.
    mdp = gengap.TabularMDP([[1, 0], [2, 1], [2, 3], [3, 3]], [[-1, -1]] * 3 + [[0, 0]], terminal=[3])
    task = gengap.make_task(mdp, observations=np.ones((4, 1)))
    result = gengap.evaluate(task, policy=lambda batch: np.zeros(len(batch)))
    assert result.score() == pytest.approx(result.ceiling()) == pytest.approx(2 / 3)
    text = " ".join(str(result.table()).split())
    assert "its ceiling 0.667" in text
    assert "the ceiling of accuracy there is 0.667" in text
    assert "did not fit" not in text

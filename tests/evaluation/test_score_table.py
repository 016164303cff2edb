"""The vectorized evaluator against a slow loop that follows the definitions."""

import numpy as np
import pytest
from evaluation.planting import SPLITS, FromRows, noisy_q, slippery, small_task, three_axes

import gengap


def slow_state_score(task, q, criterion, row, split, state):
    q_star, optimal, holdout = task.truth.q_star[state], task.truth.optimal[state], task.holdout
    everything = list(range(task.mdp.n_actions))
    seen = [a for a in everything if holdout.seen_actions[state, a]]
    untaken = [a for a in everything if holdout.held_out_actions[state, a] and not holdout.blocked[state, a]]
    choices = seen if row == "seen" else everything
    graded = {"seen": seen, "held_out_actions": untaken, "held_out_states": everything}.get(row, seen + untaken)
    scores = []
    for values in q(task.observations(state, split)):
        greedy = max(choices, key=lambda a: (values[a], -a))
        free = max(everything, key=lambda a: (values[a], -a))
        scores += {
            "accuracy": [optimal[greedy]],
            "regret": [q_star.max() - q_star[greedy]],
            "value_mse": [(values[greedy] - q_star.max()) ** 2],
            "q_mse": [(values[a] - q_star[a]) ** 2 for a in graded],
            "false_choice": [a == free for a in graded if not optimal[a]],
        }[criterion]
    return np.mean(scores) if scores else None


def slow_measures(task, q, log):
    """Every score and gap, by name."""
    seen = np.flatnonzero(task.holdout.seen_states)
    choice, action = ("accuracy", "regret", "value_mse"), ("q_mse", "false_choice")
    rows = {"seen": (seen, choice + action)}
    if task.holdout.held_out_actions.any():
        rows |= {"seen_all_actions": (seen, choice), "held_out_actions": (seen, action)}
    if task.holdout.held_out_states.any():
        rows["held_out_states"] = (np.flatnonzero(task.holdout.held_out_states), choice + action)
    cells = {}
    for row, (states, criteria) in rows.items():
        for criterion in criteria:
            for split in SPLITS:
                scores = {state: slow_state_score(task, q, criterion, row, split, state) for state in states}
                cells[criterion, row, split] = {state: score for state, score in scores.items() if score is not None}

    gaps = {
        "observation": (("seen", "test"), ("seen", "train")),
        "state": (("held_out_states", "train"), ("seen", "train")),
        "action": (("held_out_actions", "train"), ("seen", "train")),
        "paper_state": (("held_out_states", "test"), ("seen", "train")),
        "paper_action": (("held_out_actions", "test"), ("held_out_actions", "train")),
        "held_out_state_observation": (("held_out_states", "test"), ("held_out_states", "train")),
    }
    expected = {}
    for suffix in ("", "_experience"):

        def mean(cell, states, suffix=suffix):
            by_visits = suffix and cell[1] != "held_out_states"
            weights = [np.sum(log.states == state) if by_visits else 1 for state in states]
            return np.average([cells[cell][state] for state in states], weights=weights)

        for cell, scores in cells.items():
            expected["_".join(cell) + suffix] = mean(cell, list(scores))
        for axis, (new, known) in gaps.items():
            for criterion in choice + action:
                new_cell, known_cell = (criterion, *new), (criterion, *known)
                if new_cell in cells:
                    new_states, known_states = list(cells[new_cell]), list(cells[known_cell])
                    if axis == "action":
                        new_states = known_states = [state for state in new_states if state in known_states]
                    rise = mean(new_cell, new_states) - mean(known_cell, known_states)
                    expected[f"{axis}_gap_{criterion}{suffix}"] = -rise if criterion == "accuracy" else rise
    return expected


@pytest.mark.parametrize(
    "make",
    [lambda: small_task("corridor"), lambda: small_task("corridor-actions", corruption=0.5), three_axes, slippery],
    ids=["corridor", "corridor-actions", "three-axes", "stochastic"],
)
def test_every_score_and_gap_matches_a_slow_loop(make):
    task = make()
    q, log = noisy_q(task), task.collect(episodes=5)
    measures = gengap.evaluate(task, q=q, experience=log, batch_size=37).measures()
    measured = {
        name: value
        for name, value in measures.items()
        if (measure := gengap.evaluation.describe_measure(name)).kind in ("score", "gap") and not measure.is_of_episodes
    }
    assert measured == pytest.approx(slow_measures(task, q, log), abs=1e-9)


def test_all_actions_of_a_seen_state_are_its_seen_and_held_out_ones_but_no_blocked_one():
    task = slippery()
    q = noisy_q(task)
    assert task.holdout.blocked[1, 2]
    scores = gengap.evaluate(task, q=q).state_scores("q_mse", "test", actions="all")
    for state in np.flatnonzero(task.holdout.seen_states):
        assert scores[state] == pytest.approx(slow_state_score(task, q, "q_mse", "seen_all_actions", "test", state))


def test_state_scores_cover_seen_and_held_out_states_and_no_others():
    task = three_axes()
    q = noisy_q(task)
    expected = np.full(81, np.nan)
    for row, states in (("seen", task.holdout.seen_states), ("held_out_states", task.holdout.held_out_states)):
        for state in np.flatnonzero(states):
            expected[state] = slow_state_score(task, q, "regret", row, "validation", state)
    assert np.isfinite(expected).sum() == 39 + 8
    np.testing.assert_allclose(gengap.evaluate(task, q=q).state_scores("regret", "validation"), expected, atol=1e-9)


def test_an_agent_that_works_from_image_rows_is_asked_once_a_split_and_graded_the_same():
    task = three_axes()
    q, asked = noisy_q(task), []

    def answer(task, split, rows):
        asked.append(split)
        return q(task.observe(rows, split))

    assert gengap.evaluate(task, q=FromRows(answer)).measures() == gengap.evaluate(task, q=q).measures()
    assert asked == list(SPLITS)


def test_a_users_weights_pick_out_states():
    task = three_axes()
    q = noisy_q(task)
    result = gengap.evaluate(task, q=q)
    weights = np.zeros(81)
    weights[[10, 11, 13]] = 3, 1, 5  # Two seen states and a held-out one.
    first, second = (slow_state_score(task, q, "value_mse", "seen", "train", state) for state in (10, 11))
    held_out = slow_state_score(task, q, "value_mse", "held_out_states", "train", 13)
    assert result.score("value_mse", observations="train", weights=weights) == pytest.approx(0.75 * first + second / 4)
    assert result.gap("state", "value_mse", weights=weights) == pytest.approx(held_out - 0.75 * first - second / 4)


def test_a_state_in_which_all_actions_are_equal_is_not_scored():
    """Action 0 is right in state 0. In state 1 both actions end the episode alike."""
    mdp = gengap.TabularMDP(np.array([[1, 1], [2, 2], [2, 2]]), [[1, 0], [1, 1], [0, 0]], terminal=[2])
    result = gengap.evaluate(gengap.make_task(mdp, observations=np.eye(3)), policy=lambda batch: np.ones(len(batch)))
    assert result.score("accuracy") == result.level_scores("train").accuracy[0] == 0
    np.testing.assert_array_equal(result.state_scores(), [0, np.nan, np.nan])
    assert result.mistakes().states.tolist() == [0]
    assert result.yardsticks()["random"]["accuracy_seen_test"] == 0.5

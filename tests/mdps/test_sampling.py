import jax
import numpy as np
import pytest

import gengap
from gengap.mdps.jax_sampling import JaxDistributions, JaxSampler
from gengap.mdps.sampling import Distributions, TransitionSampler, choose

WEIGHTS = np.array([[0, 2, 0, 6, 0], [0, 0, 0, 0, 0], [1, 1, 2, 3, 1], [0, 0, 5, 0, 0], [4, 0, 3, 0, 1]])
DRAWS = (np.arange(8) + 0.5) / 8  # Evenly spaced, so each outcome comes up exactly as often as its share says.


def bits(draws):
    return np.minimum(np.asarray(draws) * 2**32, 2**32 - 1).astype(np.uint32)


def pick_in_jax(distributions, row, draws):
    return jax.jit(jax.vmap(JaxDistributions.pick, (None, None, 0)))(distributions, row, bits(draws))


PICKERS = {
    "batch": lambda row, draws: Distributions(WEIGHTS).pick(np.full(len(draws), row), draws),
    "one-row": lambda row, draws: Distributions(WEIGHTS[[row]]).pick(0, draws),
    "single": lambda row, draws: [Distributions(WEIGHTS).pick_one(row, draw) for draw in draws],
    "jax": lambda row, draws: pick_in_jax(JaxDistributions.of(Distributions(WEIGHTS)), row, draws),
    "traced": lambda row, draws: pick_in_jax(jax.jit(JaxDistributions.from_weights)(1.0 * WEIGHTS[row]), 0, draws),
    "choose": lambda row, draws: choose(WEIGHTS[row], np.minimum(draws, np.nextafter(1, 0))),
}


@pytest.mark.parametrize("pick", PICKERS.values(), ids=PICKERS)
def test_outcomes_get_their_shares_and_an_impossible_one_gets_none(pick):
    for row in (0, 2, 3, 4):
        np.testing.assert_array_equal(np.bincount(pick(row, DRAWS), minlength=5), 8 * WEIGHTS[row] / WEIGHTS[row].sum())
        np.testing.assert_array_equal(pick(row, np.array([0.0, 1.0])), np.flatnonzero(WEIGHTS[row])[[0, -1]])


@pytest.mark.parametrize(
    ("state", "action", "elapsed", "expected"),
    [
        (0, 0, 1, (0, -1 - 2 * 0.25, False, False)),
        (0, 0, 2, (0, -1 - 3 * 0.25, False, True)),
        (0, 0, 9, (0, -1 - 3 * 0.25, False, True)),  # Past the horizon, the reward stays that of its last step.
        (1, 0, 2, (1, -3, False, False)),  # This state has a longer horizon.
        (1, 1, 4, (2, 4 - 5 * 0.5, True, False)),  # An ending on the last step is no truncation.
        (2, 1, 1, (2, 0, True, False)),
    ],
)
def test_a_step_pays_by_the_time_and_is_truncated_at_its_states_horizon(state, action, elapsed, expected):
    mdp = gengap.TabularMDP([[0, 1], [1, 2], [2, 2]], [[-1, -2], [-3, 4], [0, 0]], terminal=[2])
    sampler = TransitionSampler(mdp, [3, 5, 5], np.array([[-0.25, 0], [0, -0.5], [0, 0]]))
    assert sampler.step_one(state, action, elapsed, 0.5) == expected
    assert tuple(part.item() for part in sampler.step(*np.array([[state], [action], [elapsed]]), DRAWS[:1])) == expected
    assert jax.jit(JaxSampler.step)(JaxSampler.of(sampler), state, action, elapsed, bits(0.5)) == expected

"""C51 and HL-Gauss: Q-learning with a histogram over values for each action, and a cross-entropy for its loss.

Sources: "A Distributional Perspective on Reinforcement Learning", and "Stop Regressing: Training Value Functions via
Classification for Scalable Deep RL".
"""

from abc import abstractmethod
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.typing import NDArray

from gengap.evaluation.scores.plan import plan_of
from gengap.tasks import Task
from gengap.training.agents.base import Agent
from gengap.training.agents.losses import Batch, Loss, take
from gengap.training.agents.q_learning import q_learning
from gengap.training.divergence import possible_values
from gengap.training.settings import TrainSettings

_DEVIATIONS = 4  # Cutting an exponential tail this far from its mean takes under 1% off that mean.
_MOST_SWEEPS = 10_000


@dataclass(frozen=True)
class _Histogram(Loss):
    """Logits over `bins` evenly spaced values from `low` to `high`; the cross-entropy, averaged over the batch."""

    low: float
    high: float
    bins: int = 51

    @property
    def outputs_per_action(self) -> int:
        return self.bins

    @property
    def support(self) -> Array:
        return jnp.linspace(self.low, self.high, self.bins, dtype=jnp.float32)

    @property
    def spacing(self) -> float:
        return (self.high - self.low) / (self.bins - 1)

    def values(self, outputs: Array) -> Array:
        return jax.nn.softmax(outputs) @ self.support

    @abstractmethod
    def target_histogram(self, batch: Batch) -> Array:
        """[B, bins] probabilities."""

    def __call__(self, outputs: Array, batch: Batch) -> Array:
        return jnp.mean(optax.softmax_cross_entropy(take(outputs, batch.actions), self.target_histogram(batch)))


@dataclass(frozen=True)
class C51(_Histogram):
    """C51: the next action's distribution gets the Bellman update, and each atom is split between its neighbours."""

    def target_histogram(self, batch: Batch) -> Array:
        masses = jax.nn.softmax(take(batch.next_outputs, batch.next_actions))
        moved = jnp.clip(batch.rewards[:, None] + batch.discounts[:, None] * self.support, self.low, self.high)
        position = (moved - self.low) / self.spacing
        below = jnp.clip(jnp.floor(position), 0, self.bins - 2).astype(jnp.int32)
        upper_share = position - below
        samples = jnp.arange(len(masses))[:, None]
        histogram = jnp.zeros_like(masses).at[samples, below].add(masses * (1 - upper_share))
        return histogram.at[samples, below + 1].add(masses * upper_share)


@dataclass(frozen=True)
class HLGauss(_Histogram):
    """HL-Gauss: the scalar TD target is spread over the bins by a Gaussian whose σ is 0.75 of a bin."""

    def target_histogram(self, batch: Batch) -> Array:
        targets = jnp.clip(self.td_targets(batch), self.low, self.high)
        edges = self.low + self.spacing * (jnp.arange(self.bins + 1, dtype=jnp.float32) - 0.5)
        below = jax.scipy.special.erf((edges - targets[:, None]) / (2**0.5 * 0.75 * self.spacing))
        return jnp.diff(below) / (below[:, -1:] - below[:, :1])


def c51(settings: TrainSettings, task: Task) -> Agent:
    return q_learning(settings, task, C51(*histogram_range(task, of_returns=True), settings.bins))


def hl_gauss(settings: TrainSettings, task: Task) -> Agent:
    # A Gaussian that is cut off at the edge has its mean pulled inwards, so leave it room.
    low, high = histogram_range(task)
    margin = 3 * (high - low) / settings.bins
    return q_learning(settings, task, HLGauss(low - margin, high + margin, settings.bins))


def histogram_range(task: Task, of_returns: bool = False) -> tuple[float, float]:
    """The support of C51 and HL-Gauss: q*'s range and 0, half as much again on each side, less what no return can be.

    C51's histogram is `of_returns`, which chance spreads around q*. Cutting off their tails would shift its values.

    This is ground truth that DQN is not given. It stands in for tuning the support, as users of these losses do.
    """
    # Not over all states: a sealed wall cell pays for ever, and would stretch the bins over values that never occur.
    shown, mdp = plan_of(task).graded_states, task.mdp
    q_star = task.truth.q_star[shown]
    low, high = min(0.0, float(q_star.min())), max(0.0, float(q_star.max()))
    low, high = low - (high - low) / 2, high + (high - low) / 2
    if of_returns:
        reach = _DEVIATIONS * _return_deviations(task)[shown]
        low, high = min(low, float((q_star - reach).min())), max(high, float((q_star + reach).max()))
    if low == high:
        return -1.0, 1.0
    floor, ceiling = possible_values(task)
    if mdp.discount == 1:
        floor, ceiling = (-np.inf if mdp.rewards.min() < 0 else 0.0), (np.inf if mdp.rewards.max() > 0 else 0.0)
    # Rounded, so that the solver's last bits have no say in the program.
    return float(f"{max(floor, low):.6g}"), float(f"{min(ceiling, high):.6g}")


def _return_deviations(task: Task) -> NDArray[np.float64]:
    """[S, A]: the standard deviation of the discounted return, when every later action is optimal."""
    mdp, v_star = task.mdp, task.truth.v_star
    variances = np.zeros(mdp.rewards.size)
    best = np.arange(mdp.n_states) * mdp.n_actions + task.truth.optimal.argmax(axis=1)
    one_step = np.maximum(mdp.transitions @ v_star**2 - (mdp.transitions @ v_star) ** 2, 0.0)
    for _ in range(_MOST_SWEEPS):
        previous, variances = variances, mdp.discount**2 * (one_step + mdp.transitions @ variances[best])
        if (variances - previous).max() <= 1e-6 * variances.max():
            break
    return np.sqrt(variances).reshape(mdp.rewards.shape)

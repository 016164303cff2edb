"""The compiled training loop. Online, an environment step comes before each update; offline, none does."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from gengap.training.interaction import Dynamics, Episode, act, bits_per_step
from gengap.training.replay import Replay
from gengap.training.update import Learner, Rates, Tables, Weights, descend

# Random bits are drawn for this many steps at once, from the block's number, so stopping to grade changes nothing.
BLOCK_STEPS = 128


class Keys(NamedTuple):
    """Separate streams, so that turning dropout on, say, leaves the batches as they were."""

    batches: Array
    noise: Array  # Dropout and transforms.
    exploration: Array


class Fixed(NamedTuple):
    """What the loop reads and never changes."""

    tables: Tables
    rates: Rates
    keys: Keys
    dynamics: Dynamics | None  # None offline.


class Progress(NamedTuple):
    """What the loop changes."""

    weights: Weights
    frozen: Any  # The target network, in the route's form.
    replay: Replay
    episode: Episode | None  # None offline.

    @property
    def updates(self) -> Array:
        return self.weights.adam.count

    @property
    def clock(self) -> Array:
        """What checkpoints are counted in: gradient steps offline, episodes online."""
        return self.updates if self.episode is None else self.episode.finished


def advance(learner: Learner, batch_size: int, progress: Progress, fixed: Fixed, until: Array) -> Progress:
    """Train until `progress.clock` reaches `until`."""
    tables, rates = fixed.tables, fixed.rates
    widths = (batch_size, 6, bits_per_step(tables.emission.first_rows.shape[1]))  # The uint32 a step, for each key.

    def step(block: Keys, progress: Progress) -> Progress:
        weights, frozen, replay, episode = progress
        bits = Keys(*(stream[progress.updates % BLOCK_STEPS] for stream in block))
        if episode is not None and fixed.dynamics is not None:
            sight = jax.tree.map(lambda part: part[None], episode.sight)
            values = learner.values(weights.params, tables.emission, sight)[0]
            episode, replay = act(fixed.dynamics, episode, replay, values, rates.epsilon, bits.exploration)
        gradient = learner.gradient(weights.params, frozen, tables, replay.sample(bits.batches), bits.noise, rates)
        return Progress(descend(weights, gradient, rates), frozen, replay, episode)

    def stretch(progress: Progress) -> Progress:
        """The steps up to the next copy of the target network, the next block of random bits, or the end."""
        updates, period = progress.updates, rates.target_update_steps
        frozen = jax.lax.cond(
            updates % period == 0,
            lambda: learner.route.freeze(progress.weights.params, tables.emission),
            lambda: progress.frozen,
        )
        block = Keys(
            *(
                jax.random.bits(jax.random.fold_in(key, updates // BLOCK_STEPS), (BLOCK_STEPS, width), jnp.uint32)
                for key, width in zip(fixed.keys, widths, strict=True)
            )
        )
        end = updates + jnp.minimum(period - updates % period, BLOCK_STEPS - updates % BLOCK_STEPS)
        return jax.lax.while_loop(
            lambda progress: (progress.updates < end) & (progress.clock < until),
            lambda progress: step(block, progress),
            progress._replace(frozen=frozen),
        )

    # Accelerators would otherwise multiply in fewer bits than float32 has.
    with jax.default_matmul_precision("float32"):
        return jax.lax.while_loop(lambda progress: progress.clock < until, stretch, progress)

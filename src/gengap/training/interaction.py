"""Acting online, inside the compiled loop: the task's training environment as pure functions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.tasks import Experience, Task
from gengap.training.replay import Replay, below
from gengap.training.routes import Sights
from gengap.training.update import Transitions

EPISODE_STEPS = 100  # Table 1. A cut is a truncation, so nothing in the replay marks it.


class Dynamics(NamedTuple):
    """The MDP in a form to sample from. Probabilities are cumulative and end at 1."""

    successors: Array  # [S, A, branches]
    chances: Array  # [S, A, branches]
    rewards: Array  # [S, A]
    start_chances: Array  # [S]
    terminal: Array  # [S]
    allowed: Array  # [S, A]
    images_per_class: Array


class Episode(NamedTuple):
    """Where the agent is."""

    sight: Sights  # One observation: no batch axis.
    steps: Array
    finished: Array  # Online episodes so far.
    starts: Array  # [replay_episodes]: the first step of each episode in the replay, oldest first, this one last.


def bits_per_step(positions: int) -> int:
    """How many random uint32 `act` takes: to explore, which action, which successor, which start, two observations."""
    return 4 + 2 * positions


def make_dynamics(task: Task) -> Dynamics:
    def cumulative(probabilities: np.ndarray) -> np.ndarray:
        sums = np.cumsum(probabilities, axis=-1)
        return (sums / sums[..., -1:]).astype(np.float32)

    successors, probabilities = task.mdp.successors()
    parts = (
        successors.astype(np.int32),
        cumulative(probabilities),
        task.mdp.rewards.astype(np.float32),
        cumulative(task.holdout.start),
        task.mdp.terminal,
        task.holdout.allowed,
        np.int32(task.images_per_class),
    )
    return Dynamics(*jax.device_put(parts))


def first_episode(dynamics: Dynamics, log: Experience, replay_episodes: int, bits: np.ndarray) -> Episode:
    """The online episode that follows `log`, from 1 + K random uint32."""
    starts = [0] * replay_episodes + [episode.start for episode in log.episodes()] + [len(log)]
    counters = (np.int32(0), np.int32(0), np.array(starts[-replay_episodes:], np.int32))
    return Episode(first_sight(dynamics, bits), *(jax.device_put(counter) for counter in counters))


def _uniform(bits: Array) -> Array:
    return (bits >> 8).astype(jnp.float32) * 2.0**-24  # In [0, 1).


def _draw(chances: Array, bits: Array) -> Array:
    return jnp.sum(chances <= _uniform(bits), dtype=jnp.int32)


@jax.jit
def first_sight(dynamics: Dynamics, bits: Array) -> Sights:
    """The start of an episode, from 1 + K random uint32."""
    return Sights(_draw(dynamics.start_chances, bits[0]), below(bits[1:], dynamics.images_per_class))


def act(
    dynamics: Dynamics, episode: Episode, replay: Replay, values: Array, epsilon: Array, bits: Array
) -> tuple[Episode, Replay]:
    """Take one ε-greedy step among the allowed actions, store it, and start a new episode if this one is over."""
    state, positions = episode.sight.states, len(episode.sight.picks)
    allowed = dynamics.allowed[state]
    # Between checkpoints the values may have blown up. Even then the choice must be an allowed one.
    greedy = jnp.argmax(jnp.where(allowed, jnp.nan_to_num(values), -jnp.inf))
    random = jnp.sum(jnp.cumsum(allowed) <= below(bits[1], allowed.sum()))
    action = jnp.where(_uniform(bits[0]) < epsilon, random, greedy).astype(jnp.int32)

    next_state = dynamics.successors[state, action, _draw(dynamics.chances[state, action], bits[2])]
    next_sight = Sights(next_state, below(bits[3 : 3 + positions], dynamics.images_per_class))
    replay = replay.add(Transitions(episode.sight, action, dynamics.rewards[state, action], next_sight))

    over = dynamics.terminal[next_state] | (episode.steps + 1 >= EPISODE_STEPS)
    fresh = Episode(
        first_sight(dynamics, bits[3 + positions :]),
        jnp.int32(0),
        episode.finished + 1,
        jnp.append(episode.starts[1:], replay.end),
    )
    going_on = Episode(next_sight, episode.steps + 1, episode.finished, episode.starts)
    # An old episode leaves when its replacement's first step arrives, so the replay is never empty.
    replay = replay._replace(oldest=episode.starts[0])
    return jax.tree.map(lambda new, old: jnp.where(over, new, old), fresh, going_on), replay

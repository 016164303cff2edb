"""The loop that learns from a replay. Online, an environment step comes before each update; offline, none does."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.errors import InputError
from gengap.streams import stream
from gengap.tasks import Log, Task, Visits
from gengap.training.agents.base import Agent
from gengap.training.agents.context import Context, View
from gengap.training.agents.learner import Learner
from gengap.training.bits import stream_key
from gengap.training.loops.replay import Replay, Transitions
from gengap.training.loops.simulator import TrainingEnv
from gengap.training.observation_table import ObservationIndex
from gengap.training.settings import TrainSettings

# Random bits are drawn for a block of this many steps at once. They depend only on the seed and the block's number, so
# stopping at a checkpoint changes nothing.
BLOCK_STEPS = 128

_first_shown = jax.jit(TrainingEnv.reset)


class Streams(NamedTuple):
    """A random stream for each purpose, so that turning dropout on, for example, leaves the batches as they were."""

    batches: Array
    noise: Array  # The agent's own, in updates.
    exploration: Array


class Constants(NamedTuple):
    """What the loop reads and never changes."""

    context: Context
    keys: Streams
    simulator: TrainingEnv | None  # None offline.


class Episode(NamedTuple):
    """Where the agent is."""

    shown: ObservationIndex  # One observation: no batch axis.
    steps: Array
    finished: Array  # Online episodes so far.
    starts: Array  # [replay_episodes]: the first step of each episode in the replay, oldest first, this one last.


class Progress(NamedTuple):
    """What the loop changes."""

    state: Learner
    updates: Array
    replay: Replay
    episode: Episode | None  # None offline.

    @property
    def clock(self) -> Array:
        """What checkpoints are counted in: gradient steps offline, episodes online."""
        return self.updates if self.episode is None else self.episode.finished

    @property
    def stride(self) -> int:
        """How far to move the clock in one compiled call. Python hears Ctrl-C only between calls."""
        return 512 if self.episode is None else 10

    def visits(self, task: Task) -> Visits:
        """The experience that the agent is learning from now."""
        return self.replay.visits(task)

    def with_room(self, task: Task, settings: TrainSettings) -> Self:
        """This progress, new or resumed, with room for the rest of the run."""
        episodes = min(settings.replay_episodes + 1, settings.online_episodes or 0)
        return self._replace(replay=self.replay.with_room(task.horizon * episodes))


def default_log(task: Task, settings: TrainSettings, seed: int) -> Log:
    """The log of a run that was given none: `task.collect()`, with what the agent and its settings add."""
    options = dict(settings.of_agent.log)
    if settings.regime == "online":
        options |= {"episodes": settings.random_episodes, "max_steps": task.horizon}
    elif "random_episodes" in settings.changed():
        options["episodes"] = settings.random_episodes
    return task.collect(**options, seed=seed)


def start(
    task: Task, settings: TrainSettings, seed: int, log: Log | None, state: Learner, context: Context
) -> tuple[Progress, Constants]:
    """A run before its first step. The replay holds `log`, or the default one."""
    simulator, episode, log = None, None, log or default_log(task, settings, seed)
    if settings.regime == "online":
        simulator = TrainingEnv.of(task)
        bits = stream(seed, "first-sight").bit_generator.random_raw(1 + context.table.positions).astype(np.uint32)
        starts = [0] * settings.replay_episodes + [each.start for each in log.episodes()] + [len(log)]
        counters = (np.int32(0), np.int32(0), np.array(starts[-settings.replay_episodes :], np.int32))
        episode = Episode(_first_shown(simulator, context.table, bits), *jax.device_put(counters))
    replay = Replay.of(task, log)
    keys = Streams(*(stream_key(seed, name) for name in Streams._fields))
    return Progress(state, jax.device_put(np.int32(0)), replay, episode), Constants(context, keys, simulator)


def advance(agent: Agent, progress: Progress, constants: Constants, until: Array) -> Progress:
    """Train until `progress.clock` reaches `until`."""
    context, keys, simulator = constants
    widths = (
        context.batch_size,
        6,
        4 + 2 * context.table.positions,
    )  # The uint32 that a step takes from each stream.

    def refresh(state: Learner) -> Learner:
        return _like(state, agent.refresh(state, context), "refresh")

    def step(block: Streams, progress: Progress) -> Progress:
        state, updates, replay, episode = progress
        bits = Streams(*(each[updates % BLOCK_STEPS] for each in block))
        if episode is not None and simulator is not None:
            episode, replay = _interact(agent, state, episode, replay, simulator, context, bits.exploration)
        state = _like(state, agent.update(state, replay.sample(context, bits.batches, bits.noise), context), "update")
        return Progress(state if context.rates.polyak is None else refresh(state), updates + 1, replay, episode)

    def stretch(progress: Progress) -> Progress:
        """The steps up to the agent's next refresh, the next block of random bits, or the end."""
        state, updates, period = progress.state, progress.updates, context.rates.target_update_steps
        if context.rates.polyak is None:
            state = jax.lax.cond(updates % period == 0, refresh, lambda state: state, state)
        # A flat array of bits compiles much faster than one with two axes.
        flat = (
            jax.random.bits(jax.random.fold_in(key, updates // BLOCK_STEPS), (BLOCK_STEPS * width,), jnp.uint32)
            for key, width in zip(keys, widths, strict=True)
        )
        block = Streams(*(bits.reshape(BLOCK_STEPS, -1) for bits in flat))
        end = updates + jnp.minimum(period - updates % period, BLOCK_STEPS - updates % BLOCK_STEPS)
        return jax.lax.while_loop(
            lambda progress: (progress.updates < end) & (progress.clock < until),
            lambda progress: step(block, progress),
            progress._replace(state=state),
        )

    return jax.lax.while_loop(lambda progress: progress.clock < until, stretch, progress)


def _interact(
    agent: Agent,
    state: Learner,
    episode: Episode,
    replay: Replay,
    simulator: TrainingEnv,
    context: Context,
    bits: Array,
) -> tuple[Episode, Replay]:
    """Take one step, store it, and start a new episode if this one is over."""
    table, (step_bits, reset_bits) = context.table, bits[2:].reshape(2, -1)
    shown = jax.tree.map(lambda part: part[None], episode.shown)
    view = View(context.allowed[shown.states], shown, table, bits[None, :2])
    action = agent.act(state, view, context).reshape(()).astype(jnp.int32)
    next_shown, reward, over = simulator.step(table, episode.shown.states, action, episode.steps, step_bits)
    replay = replay.add(Transitions(episode.shown, action, reward, next_shown, over))

    starts = jnp.append(episode.starts[1:], replay.end)
    fresh = Episode(simulator.reset(table, reset_bits), jnp.int32(0), episode.finished + 1, starts)
    going_on = Episode(next_shown, episode.steps + 1, episode.finished, episode.starts)
    # An old episode leaves when its replacement's first step arrives, so the replay is never empty.
    replay = replay._replace(oldest=episode.starts[0])
    return jax.tree.map(lambda new, old: jnp.where(over, new, old), fresh, going_on), replay


def _like(old: Learner, new: Learner, method: str) -> Learner:
    """`new`, if the agent's `method` returned a state with the shapes of `old`, as a compiled loop needs."""
    if not isinstance(new, Learner):
        raise InputError(f"The agent's {method} returned a {type(new).__name__}, but must return its state, a Learner.")
    for name in old._fields:
        before, after = (jax.tree.map(jnp.shape, getattr(state, name)) for state in (old, new))
        if jax.tree.flatten(before) != jax.tree.flatten(after):
            raise InputError(f"The agent's {method} must keep the shapes of state.{name}, {before}, but gave {after}.")
    return new

"""The loop that learns from its own latest steps: many environments act side by side, then the agent learns."""

from abc import abstractmethod
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.tasks import Log, Task, Visits
from gengap.tasks.visits import shown_mask
from gengap.training.agents.base import Agent
from gengap.training.agents.context import Context, View
from gengap.training.agents.learner import Learner
from gengap.training.bits import random_bits, stream_key
from gengap.training.loops.simulator import TrainingEnv
from gengap.training.observation_table import ObservationIndex, lookup, padded
from gengap.training.settings import TrainSettings

_STRIDE = 16_384


class Rollout(NamedTuple):
    """T steps of each of E environments. Every array begins [T, E]."""

    shown: ObservationIndex
    actions: Array
    rewards: Array
    next_shown: ObservationIndex  # What the step led to, even where a new episode then began.
    over: Array  # The episode terminated or was truncated.


class OnPolicyAgent(Agent):
    """An agent of this loop. Each round is `refresh`, `rollout_steps` calls of `act`, and `learn`."""

    envs: int
    rollout_steps: int

    @abstractmethod
    def learn(self, state: Learner, rollout: Rollout, key: Array, context: Context) -> tuple[Learner, int]:
        """The state after learning from `rollout`, and the number of gradient steps that took."""


class Constants(NamedTuple):
    """What the loop reads and never changes."""

    context: Context
    simulator: TrainingEnv
    first_rows: Array  # [S, K]: each state's first frame, numbered as the observation model does, not as the table.
    exploration: Array  # A key, as is the next. Each round folds in its own number, so checkpoints change nothing.
    batches: Array


class Episodes(NamedTuple):
    """Where each environment is."""

    shown: ObservationIndex
    steps: Array


class Progress(NamedTuple):
    """What the loop changes."""

    state: Learner
    updates: Array
    clock: Array  # Environment steps, of all environments together.
    episodes: Episodes
    counts: Array  # [S, A]: every step so far.
    shown: Array  # [frames, K]: whether a training frame has been acted on, at each place of an observation.

    @property
    def stride(self) -> int:
        """How far to move the clock in one compiled call. Python hears Ctrl-C only between calls."""
        return _STRIDE

    def visits(self, task: Task) -> Visits:
        """All the experience that the agent has learned from."""
        rows = np.where(self.shown, np.arange(len(self.shown))[:, None], -1)
        return Visits(task.fingerprint, np.array(self.counts, np.int64)[: task.mdp.n_states], shown_mask(task, rows))

    def with_room(self, task: Task, settings: TrainSettings) -> Self:
        """Nothing here grows with the length of a run."""
        return self


def start(
    task: Task, settings: TrainSettings, seed: int, log: Log | None, state: Learner, context: Context
) -> tuple[Progress, Constants]:
    """A run that is ready for its first round."""
    model, simulator = task.numeric_model, TrainingEnv.of(task)
    keys = stream_key(seed, "exploration"), stream_key(seed, "batches")
    episodes = _first_episodes(simulator, context, stream_key(seed, "starts"), np.zeros(settings.envs, np.int32))
    counts, shown = (
        np.zeros(context.allowed.shape, np.int32),
        padded(task, np.zeros((model.n_frames("train"), model.row_size), bool)),
    )
    progress = Progress(state, *jax.device_put((np.int32(0), np.int32(0), episodes, counts, shown)))
    return progress, Constants(context, simulator, jax.device_put(padded(task, model.tables("train")["first"])), *keys)


def advance(agent: OnPolicyAgent, progress: Progress, constants: Constants, until: Array) -> Progress:
    """Train, a whole round at a time, until `progress.clock` reaches `until`."""
    context, simulator, first_rows, *keys = constants

    def one_round(progress: Progress) -> Progress:
        exploration, batches = (jax.random.fold_in(key, progress.clock) for key in keys)
        state = agent.refresh(progress.state, context)
        episodes, rollout = _roll_out(agent, state, progress.episodes, simulator, context, exploration)
        state, updates = agent.learn(state, rollout, batches, context)
        states, picks = rollout.shown
        return Progress(
            state,
            progress.updates + updates,
            progress.clock + states.size,
            episodes,
            progress.counts.at[states, rollout.actions].add(1),
            progress.shown.at[lookup(first_rows, states) + picks, np.arange(picks.shape[-1])].set(True),
        )

    return jax.lax.while_loop(lambda progress: progress.clock < until, one_round, progress)


@jax.jit
def _first_episodes(simulator: TrainingEnv, context: Context, key: Array, steps: Array) -> Episodes:
    bits = random_bits(key, len(steps), 1 + context.table.positions)
    return Episodes(jax.vmap(simulator.reset, (None, 0))(context.table, bits), steps)


def _roll_out(
    agent: OnPolicyAgent, state: Learner, episodes: Episodes, simulator: TrainingEnv, context: Context, key: Array
) -> tuple[Episodes, Rollout]:
    """The next steps of every environment. One whose episode is over starts another at once."""
    table, width = context.table, 1 + context.table.positions
    # The agent gets a random uint32 for each action, and never fewer than two.
    shape = (agent.rollout_steps, agent.envs, 2 * width + max(2, context.allowed.shape[1]))
    reset_bits, step_bits, act_bits = jnp.split(random_bits(key, *shape), [width, 2 * width], axis=2)
    starts = jax.vmap(jax.vmap(simulator.reset, (None, 0)), (None, 0))(table, reset_bits)

    def step(episodes: Episodes, drawn: tuple[ObservationIndex, Array, Array]) -> tuple[Episodes, Rollout]:
        (shown, steps), (fresh, step_bits, act_bits) = episodes, drawn
        actions = agent.act(state, View(lookup(context.allowed, shown.states), shown, table, act_bits), context)
        step_each = jax.vmap(simulator.step, (None, 0, 0, 0, 0))
        next_shown, rewards, over = step_each(table, shown.states, actions, steps, step_bits)
        going_on = jax.vmap(lambda over, *both: jax.tree.map(lambda a, b: jnp.where(over, a, b), *both))
        episodes = Episodes(going_on(over, fresh, next_shown), jnp.where(over, 0, steps + 1))
        return episodes, Rollout(shown, actions, rewards, next_shown, over)

    return jax.lax.scan(step, episodes, (starts, step_bits, act_bits))

"""Running the compiled loop from checkpoint to checkpoint, and grading the agent at each."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gengap.errors import InputError, check_count
from gengap.evaluation import Evaluation
from gengap.evaluation.checks.provenance import visit_counts
from gengap.evaluation.scores.plan import observations_of
from gengap.streams import MAX_SEED
from gengap.tasks import Log, Task, Visits
from gengap.tasks.test_sets import checked_test_sets
from gengap.training import runtime
from gengap.training.agents.base import Agent
from gengap.training.agents.context import make_context
from gengap.training.aliasing import Q_LEARNING_CANNOT_TELL, hides_state
from gengap.training.bits import stream_key
from gengap.training.divergence import is_out_of_range
from gengap.training.loops import off_policy
from gengap.training.parts import make_agent, make_optimizer, make_schedule
from gengap.training.q_function import TrainedFunction
from gengap.training.runs.resuming import keep, optimizer_saw_stored_layout, restore
from gengap.training.runs.run import Run, overestimates, worst_measures
from gengap.training.settings import TrainSettings


def checkpoint_steps(settings: TrainSettings) -> list[int]:
    """The steps at which a run is graded: evenly spaced, with the last at its end."""
    total = getattr(settings, settings.budget) // settings.budget_unit
    count = min(settings.checkpoints, total)
    return [total * (index + 1) // count * settings.budget_unit for index in range(count)]


class Training:
    """A run in progress: its agent, its loop's arrays, and the grades of its checkpoints so far.

    A loop is a module with `start` and `advance`. Its progress is a pytree like `off_policy.Progress`, with `state`,
    `updates`, `clock`, `stride`, `visits` and `with_room`.
    """

    @runtime.compile_cache()
    def __init__(
        self,
        task: Task,
        settings: TrainSettings,
        seed: int | None = None,
        experience: Log | None = None,
        *,
        shifts: Any = None,
        test_sets: Any = None,
        earlier: Run | None = None,
        batched: bool = False,
        plain: bool = False,
    ) -> None:
        if earlier is not None:  # Its weights fit the encoding that it was saved with.
            task = task.shown_by(earlier.task.observation_model)
        self.task, self.settings = task, settings.resolved(task)
        task.start("train")  # Refuses a task with no training levels, whose episodes begin in its test levels.
        self._at_last = {"shifts": task.parse_shifts(shifts), "test_sets": checked_test_sets(task, test_sets)}
        self.seed = task.seed if seed is None else check_count("seed", seed, 0, MAX_SEED)
        if earlier is None:
            _check_log(task, self.settings, self.seed, experience)
        self.agent = make_agent(self.settings, task)
        self.context = make_context(
            task,
            self.settings,
            optimizer=make_optimizer(self.settings),
            schedule=make_schedule(self.settings),
            optimizer_sees_plain=earlier is None or not optimizer_saw_stored_layout(earlier),
            batched=batched,
            plain=plain,
        )
        init = _compiled_init(self.agent, task.numeric_model.shape, task.mdp.n_actions)
        state = self.agent.start(init(stream_key(self.seed, "weights")), self.context)
        # The loop overwrites the state's arrays, so each must be a copy that nothing else refers to.
        state = jax.device_put(state, may_alias=False)

        loop = self.agent.loop or off_policy
        progress, self.constants = loop.start(task, self.settings, self.seed, experience, state, self.context)
        self.checkpoints = checkpoint_steps(self.settings)
        self._rows: list[dict[str, Any]] = []
        if earlier is not None:
            progress = restore(progress, earlier.progress)
            self._take_over(earlier.rows)
        self.progress = progress.with_room(task, self.settings)
        leaves, structure = jax.tree.flatten((self.progress, self.constants))
        self.program = (loop.advance, self.agent, (structure, *(leaf.shape for leaf in leaves)))

        self._notes = (
            (Q_LEARNING_CANNOT_TELL,) if "n_step" in self.settings.of_agent.names and hides_state(task) else ()
        )
        self.diverged = False
        self._prepared: dict[Any, Any] = {}
        self._evaluation: Evaluation | None = None
        self._visits: Visits | None = None
        self._q: TrainedFunction

    def _take_over(self, rows: list[dict[str, Any]]) -> None:
        """Start from an earlier run's rows. If it graded every checkpoint that this run has passed, keep only those."""
        passed = [step for step in self.checkpoints if step <= rows[-1]["step"]]
        if passed and set(passed) <= {row["step"] for row in rows}:
            rows = [row for row in rows if row["step"] in passed]
        self._rows, self.checkpoints = list(rows), self.checkpoints[len(passed) :]

    def grade(self, step: int) -> None:
        """Record `progress` as the checkpoint at `step`. After a divergence the run is over, and its row repeats."""
        is_last = step == self.checkpoints[-1]
        options = self._at_last if is_last else {}
        if self.diverged:
            self._rows.append(self._rows[-1] | {"step": step} | worst_measures(self._q, **options))
            return
        state, params = self.agent.checkpoint(self.progress.state, self.context)
        self.progress = self.progress._replace(state=state)
        self._q = TrainedFunction(self.task, self.agent, params, self._prepared, notes=self._notes)
        if self._visits is None or self.settings.regime == "online" or self.agent.loop:  # Offline, it never changes.
            self._visits = self.progress.visits(self.task)
        visits = self._visits
        self.diverged = _has_diverged(self._q, visits)
        self._evaluation = None if self.diverged else self.agent.grade(self.task, self._q, visits, **options)
        # A kept run should not hold on to every split's pixels.
        self._q.prepared = None
        measures = worst_measures(self._q, **options) if self._evaluation is None else self._evaluation.measures()
        if self.settings.cql and self.agent.has_values and self.task.mdp.discount < 1:
            measures |= overestimates(self._evaluation, visits)
        row = {"step": step, "updates": int(self.progress.updates), "diverged": self.diverged}
        self._rows.append(row | state.progress() | measures)

    def so_far(self) -> Run:
        """The run at its latest checkpoint."""
        graded = (list(self._rows), self._evaluation, self._q, runtime.made_with())
        progress = {} if self.context.batched else keep(self.progress)
        return Run(self.task, self.settings, self.seed, *graded, progress=progress, parts=self.settings.own_parts())


def train_alone(training: Training, callback: Callable[[Run], object] | None = None) -> Run:
    """Train one run to its end."""
    loop, stride = compiled_loop(*training.program), training.progress.stride
    for step in training.checkpoints:
        with runtime.compile_cache():
            while not training.diverged and (clock := int(training.progress.clock)) < step:
                stop = min((clock // stride + 1) * stride, step)
                training.progress = loop(training.progress, training.constants, np.int32(stop))
            training.grade(step)
        if callback is not None:
            callback(training.so_far())
    return training.so_far()


@runtime.compile_cache()
def train_together(group: list[Training]) -> None:
    """Train runs that share a program and their checkpoints, side by side under `vmap`."""
    progress, constants = _stack([(each.progress, each.constants) for each in group])
    loop = compiled_loop(*group[0].program, runs=len(group))
    for step in group[0].checkpoints:
        if not all(training.diverged for training in group):
            progress = loop(progress, constants, np.int32(step))
        for index, training in enumerate(group):
            training.progress = _member(progress, np.int32(index))
            training.grade(step)


# A loaded loop takes about 25 MB, and compiling one 100 MB more. So only the latest few stay in memory.
# An older one comes back from the disk cache in about a second.
@lru_cache(maxsize=3)
def compiled_loop(advance: Callable[..., Any], agent: Agent, shapes: Hashable, runs: int | None = None) -> Any:
    """`advance` for one run, or for a stack of `runs`. It reuses the memory of the progress that it is given.

    `shapes` is only part of the cache's key, so that each cached loop holds one compiled program.
    """
    loop = partial(advance, agent)
    return runtime.compiled(loop if runs is None else jax.vmap(loop, in_axes=(0, 0, None)), donate_argnums=0)


@lru_cache(maxsize=6)
def _compiled_init(agent: Agent, shape: tuple[int, ...], n_actions: int) -> Any:
    return jax.jit(lambda key: agent.init(key, shape, n_actions))


# Outside jit, these two would compile a small program for each shape of array in the tree.
@jax.jit
def _stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


@jax.jit
def _member(stacked: Any, index: jax.Array) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], stacked)


def _check_log(task: Task, settings: TrainSettings, seed: int, log: Log | None) -> None:
    if log is not None:
        if "gradient_steps" not in settings.of_agent.names:
            raise InputError(f"{settings.agent} learns only from its own latest steps. Leave experience out.")
        if "random_episodes" in settings.changed():
            raise InputError("random_episodes has no effect where experience replaces the default log. Give one.")
        if not isinstance(log, Log):
            raise InputError(
                f"experience is a {type(log).__name__}, but it must be a log from task.collect() or load_log()."
            )
        visit_counts(task, log)  # Refuses another task's log, an empty one, and one that breaks the hold-out.
    if settings.n_step > 1 and settings.regime == "offline":
        log = log or off_policy.default_log(task, settings, seed)
        if (log.terminated | log.truncated).all():
            raise InputError(
                f"n_step is {settings.n_step}, but every episode of the log is one step long, as in the default log "
                "of levels. Give experience=task.collect(episodes=...), or leave n_step out."
            )


def _has_diverged(q: TrainedFunction, visits: Visits) -> bool:
    """Whether anything is not finite, or a seen action's value on a training image is far from any that q* can have."""
    task, shown = q.task, observations_of(q.task, "train")
    values = q.outputs_at("train", shown.rows)
    critic = q.of("critic").outputs_at("train", shown.rows) if q.agent.has_critic else values
    floats = [leaf for leaf in jax.tree.leaves(q.params) if jnp.issubdtype(leaf.dtype, jnp.floating)]
    if not all(np.isfinite(array).all() for array in (values, critic, *floats)):
        return True
    if q.agent.has_critic and task.mdp.discount < 1:  # With no discount, a poor policy's value has no bound.
        return is_out_of_range(task, np.broadcast_to(critic, values.shape))
    return q.has_values and is_out_of_range(task, values, visits.counts if q.agent.lowers_untaken else None)

"""`train`: run the compiled loop from checkpoint to checkpoint, and grade the agent at each."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from gengap.errors import InputError, check_count
from gengap.evaluation import Evaluation, diverged_measures
from gengap.evaluation.plan import observations_of
from gengap.evaluation.provenance import visit_counts
from gengap.streams import MAX_SEED
from gengap.tasks import Log, Task, Visits
from gengap.training import runtime
from gengap.training.agents.base import Agent
from gengap.training.bits import stream_key
from gengap.training.context import make_context
from gengap.training.divergence import is_out_of_range
from gengap.training.loops import off_policy
from gengap.training.parts import make_agent
from gengap.training.q_function import QFunction
from gengap.training.run import Run
from gengap.training.settings import TrainSettings


@runtime.compile_cache()
def train(
    task: Task,
    agent: str | Agent | type[Agent] = "dqn",
    regime: str = "offline",
    *,
    experience: Log | None = None,
    seed: int | None = None,
    **settings: Any,
) -> Run:
    """Train an agent on `task`, and grade it at regular checkpoints.

    Args:
        task: From `gengap.make_task`.
        agent: "dqn", "qr-dqn", "c51" or "hl-gauss"; a perfect-target agent, "supervised" or "q-regression"; or a
            `gengap.training.Agent` of your own, as itself or as "module:name".
        regime: "offline" learns from a log; "online" acts ε-greedily, with one update for each step.
        experience: The log to learn from or, online, to start from. By default, 50 episodes of the random policy.
        seed: Fixes the default log, the first weights, the batches and the exploration. By default, the task's.
        **settings: `learning_rate`, `l2`, `dropout`, `gradient_steps`, `online_episodes`, and the other fields of
            `gengap.training.TrainSettings`. The defaults are the paper's.

    A run that diverges ends there and says so in `run.diverged`; it raises nothing.
    """
    chosen = TrainSettings.from_keywords({"agent": agent, "regime": regime, **settings})
    budgets = {"offline": "gradient_steps", "online": "online_episodes"}
    if getattr(chosen, budgets[regime]) is None and (chosen.gradient_steps or chosen.online_episodes):
        raise InputError(f"An {regime} run's length is not set that way. Give {budgets[regime]}, or change the regime.")
    if experience is not None and chosen.random_episodes != TrainSettings.random_episodes:
        raise InputError("random_episodes sets the length of the default log, which experience replaces. Give one.")
    return train_alone(Training(task, chosen, seed, experience))


@runtime.compile_cache()
def train_many(tasks: Sequence[Task], settings: Sequence[TrainSettings], batched: bool | None = None) -> list[Run]:
    """One run for each task and its settings. If `batched`, runs of one shape share a `vmap`.

    That is the default on an accelerator. A CPU gains nothing from it, so there they run one after another.
    """
    if not (runtime.on_accelerator() if batched is None else batched):
        return [train_alone(Training(task, each)) for task, each in zip(tasks, settings, strict=True)]
    trainings = [Training(task, each, batched=True) for task, each in zip(tasks, settings, strict=True)]
    groups = defaultdict(list)
    for training in trainings:
        groups[training.program, tuple(training.checkpoints)].append(training)
    for group in groups.values():
        _train_together(group)
    return [training.finish() for training in trainings]


def checkpoint_steps(settings: TrainSettings) -> list[int]:
    """Evenly spaced gradient steps, or online episodes, the last at the end of the run."""
    total = settings.gradient_steps or settings.online_episodes or 0
    count = min(settings.checkpoints, total)
    return [total * (index + 1) // count for index in range(count)]


class Training:
    """A run in the making: its agent, its loop's arrays, and what its checkpoints have shown so far.

    A loop is a module with `start` and `advance`. Its progress has `state`, `updates`, `clock`, `stride` and `visits`.
    """

    def __init__(
        self,
        task: Task,
        settings: TrainSettings,
        seed: int | None = None,
        experience: Log | None = None,
        *,
        batched: bool = False,
        plain: bool = False,
    ) -> None:
        if not isinstance(task, Task):
            raise InputError(f"task is {task!r}, but it must be a task, such as gengap.make_task('corridor').")
        if experience is not None:
            _check_log(task, experience)
        self.task, self.settings = task, settings.resolved(task)
        self.seed = task.seed if seed is None else check_count("seed", seed, 0, MAX_SEED)
        self.agent = make_agent(self.settings, task)
        self.context = make_context(task, self.settings, batched, plain)
        init = _compiled_init(self.agent, task.observation_model.shape, task.mdp.n_actions)
        # A copy: the loop reuses the state's memory, so no array may stand in it twice, or be anyone else's.
        state = jax.device_put(self.agent.start(init(stream_key(self.seed, "weights")), self.context), may_alias=False)

        loop = self.agent.loop or off_policy
        self.progress, self.constants = loop.start(task, self.settings, self.seed, experience, state, self.context)
        leaves, structure = jax.tree.flatten((self.progress, self.constants))
        self.program = (loop.advance, self.agent, (structure, *(leaf.shape for leaf in leaves)))

        self.checkpoints = checkpoint_steps(self.settings)
        self.diverged = False
        self._rows: list[dict[str, Any]] = []
        self._prepared: dict[str, Any] = {}
        self._evaluation: Evaluation | None = None

    def grade(self, step: int) -> None:
        """Record `progress` as the checkpoint at `step`. After a divergence the run is over, and its row repeats."""
        if self.diverged:
            self._rows.append({**self._rows[-1], "step": step})
            return
        state, params = self.agent.checkpoint(self.progress.state, self.context)
        self.progress = self.progress._replace(state=state)
        self._q = QFunction(self.task, self.agent, params, self._prepared)
        visits = self.progress.visits(self.task)
        self.diverged = _has_diverged(self._q, visits)
        if self.diverged:
            self._evaluation = None
            measures = diverged_measures(self.task, has_values=self._q.has_values)
        else:
            self._evaluation = self.agent.grade(self.task, self._q, visits)
            measures = self._evaluation.measures()
        self._rows.append({"step": step, "updates": int(self.progress.updates), "diverged": self.diverged, **measures})

    def finish(self) -> Run:
        self._q.prepared = None  # A kept run should not hold on to every split's pixels.
        curves = pd.DataFrame(self._rows)
        return Run(self.task, self.settings, self.seed, curves, self._evaluation, self._q, runtime.made_with())


def train_alone(training: Training) -> Run:
    loop, stride = compiled_loop(*training.program), training.progress.stride
    for step in training.checkpoints:
        while not training.diverged and (clock := int(training.progress.clock)) < step:
            stop = min((clock // stride + 1) * stride, step)
            training.progress = loop(training.progress, training.constants, np.int32(stop))
        training.grade(step)
    return training.finish()


def _train_together(group: list[Training]) -> None:
    progress, constants = _stack([(each.progress, each.constants) for each in group])
    loop = compiled_loop(*group[0].program, runs=len(group))
    for step in group[0].checkpoints:
        if not all(training.diverged for training in group):
            progress = loop(progress, constants, np.int32(step))
        for index, training in enumerate(group):
            training.progress = _member(progress, np.int32(index))
            training.grade(step)


# A loaded loop takes about 25 MB, so only the latest few stay in memory. The others come back from the disk cache.
@lru_cache(maxsize=6)
def compiled_loop(advance: Callable[..., Any], agent: Agent, shapes: Hashable, runs: int | None = None) -> Any:
    """`advance` for one run, or for a stack of `runs`. It reuses the memory of the progress that it is given.

    `shapes` only tells the cached loops apart, so that each holds one compiled program.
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


def _check_log(task: Task, log: object) -> None:
    if not isinstance(log, Log):
        raise InputError(
            f"experience is a {type(log).__name__}, but it must be a log from task.collect() or load_log()."
        )
    visit_counts(task, log)  # Refuses another task's log, an empty one, and one that breaks the hold-out.


def _has_diverged(q: QFunction, visits: Visits) -> bool:
    """Whether anything is not finite, or a seen action's value on a training image is far from any that q* can have."""
    task, shown = q.task, observations_of(q.task, "train")
    values = q.values_at(task, "train", shown.rows)
    floats = [leaf for leaf in jax.tree.leaves(q.params) if jnp.issubdtype(leaf.dtype, jnp.floating)]
    if not all(np.isfinite(array).all() for array in (values, *floats)):
        return True
    return q.has_values and is_out_of_range(task, values, visits.counts if q.agent.lowers_untaken else None)

"""`train`: run the compiled loop from checkpoint to checkpoint, and grade the network at each."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from gengap.errors import InputError, check_count
from gengap.evaluation import Evaluation, diverged_measures, evaluate
from gengap.evaluation.layout import observations_of
from gengap.tasks import Experience, Task, Visits
from gengap.tasks.streams import MAX_SEED
from gengap.training import runtime
from gengap.training.divergence import is_out_of_range
from gengap.training.loop import Progress
from gengap.training.program import compiled_loop
from gengap.training.q_function import QFunction
from gengap.training.run import Run
from gengap.training.settings import TrainSettings
from gengap.training.setup import set_up


def train(
    task: Task,
    agent: str = "dqn",
    regime: str = "offline",
    *,
    experience: Experience | None = None,
    seed: int | None = None,
    **settings: Any,
) -> Run:
    """Train a built-in agent on `task`, and grade it at regular checkpoints.

    Args:
        task: From `gengap.make_task`.
        agent: "dqn", "qr-dqn", "c51" or "hl-gauss"; or a yardstick, "supervised" or "q-regression".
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


def train_many(tasks: Sequence[Task], settings: Sequence[TrainSettings], batched: bool | None = None) -> list[Run]:
    """One run for each task and its settings. If `batched`, runs of one shape share a `vmap`.

    That is the default on an accelerator. A CPU gains nothing from it, so there they run one after another.
    """
    if not (runtime.on_accelerator() if batched is None else batched):
        return [train_alone(Training(task, each)) for task, each in zip(tasks, settings, strict=True)]
    trainings = [Training(task, each, batched=True) for task, each in zip(tasks, settings, strict=True)]
    groups = defaultdict(list)
    for training in trainings:
        setup = training.setup
        groups[setup.program, setup.shapes, tuple(training.checkpoints)].append(training)
    for group in groups.values():
        _train_together(group)
    return [training.finish() for training in trainings]


def checkpoint_steps(settings: TrainSettings) -> list[int]:
    """Evenly spaced gradient steps, or online episodes, the last at the end of the run."""
    total = settings.gradient_steps or settings.online_episodes or 0
    count = min(settings.checkpoints, total)
    return [total * (index + 1) // count for index in range(count)]


class Training:
    """A run in the making: its arrays, and what its checkpoints have shown so far."""

    def __init__(
        self,
        task: Task,
        settings: TrainSettings,
        seed: int | None = None,
        experience: Experience | None = None,
        *,
        batched: bool = False,
        plain: bool = False,
    ) -> None:
        if not isinstance(task, Task):
            raise InputError(f"task is {task!r}, but it must be a task, such as gengap.make_task('corridor').")
        runtime.cache_compiled_programs()
        self.task, self.settings = task, settings.resolved(task)
        self.seed = task.seed if seed is None else check_count("seed", seed, 0, MAX_SEED)
        self.setup = set_up(task, self.settings, self.seed, experience, batched, plain)
        self.checkpoints = checkpoint_steps(self.settings)
        self.diverged = False
        self._rows: list[dict[str, Any]] = []
        self._prepared: dict[str, Any] = {}
        self._evaluation: Evaluation | None = None

    def grade(self, step: int, progress: Progress) -> None:
        """Record the checkpoint at `step`. After a divergence the run is over, and `progress` is ignored."""
        if self.diverged:
            self._rows.append({**self._rows[-1], "step": step})
            return
        self._q = QFunction(self.task, self.setup.program.agent, self.setup.whole_params(progress), self._prepared)
        visits = progress.replay.visits(self.task)
        self.diverged = _has_diverged(self._q, self.settings, visits)
        if self.diverged:
            self._evaluation = None
            measures = diverged_measures(self.task, has_values=self._q.has_values)
        else:
            self._evaluation = evaluate(self.task, q=self._q, experience=visits)
            measures = self._evaluation.measures()
        self._rows.append({"step": step, "updates": int(progress.updates), "diverged": self.diverged, **measures})

    def finish(self) -> Run:
        self._q.prepared = None  # A kept run should not hold on to every split's pixels.
        return Run(
            self.task,
            self.settings,
            self.seed,
            pd.DataFrame(self._rows),
            self._evaluation,
            self._q,
            runtime.made_with(),
        )


def train_alone(training: Training) -> Run:
    setup = training.setup
    loop, progress = compiled_loop(setup.program, setup.shapes), setup.progress
    for step in training.checkpoints:
        # In short calls, because Python hears Ctrl-C only between them.
        for stop in _stops(int(progress.clock), step, training.settings) if not training.diverged else ():
            progress = jax.block_until_ready(loop(progress, setup.fixed, np.int32(stop)))
        training.grade(step, progress)
    return training.finish()


def _stops(start: int, end: int, settings: TrainSettings) -> list[int]:
    stride = 512 if settings.regime == "offline" else 10
    return [*range((start // stride + 1) * stride, end, stride), end]


def _train_together(group: list[Training]) -> None:
    progress, fixed = _stack([(each.setup.progress, each.setup.fixed) for each in group])
    loop = compiled_loop(group[0].setup.program, (len(group), group[0].setup.shapes), batched=True)
    for step in group[0].checkpoints:
        if not all(training.diverged for training in group):
            progress = loop(progress, fixed, np.int32(step))
        for index, training in enumerate(group):
            training.grade(step, _member(progress, np.int32(index)))


# Outside jit, these two would compile a small program for each shape of array in the tree.
@jax.jit
def _stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


@jax.jit
def _member(stacked: Progress, index: jax.Array) -> Progress:
    return jax.tree.map(lambda leaf: leaf[index], stacked)


def _has_diverged(q: QFunction, settings: TrainSettings, visits: Visits) -> bool:
    """Whether anything is not finite, or a seen action's value on a training image is far from any that q* can have."""
    task, shown = q.task, observations_of(q.task, "train")
    values = q.values_at(task, "train", shown.rows)
    if not all(np.isfinite(array).all() for array in (values, *jax.tree.leaves(q.params))):
        return True
    may_lower_untaken = settings.cql > 0 or settings.loss is not None
    return q.has_values and is_out_of_range(task, values, visits.counts if may_lower_untaken else None)

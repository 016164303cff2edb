"""`train` and `train_many`: from a user's arguments to finished runs."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from gengap.errors import InputError
from gengap.tasks import Log, Task
from gengap.training import runtime
from gengap.training.agents.base import Agent
from gengap.training.aliasing import default_agent
from gengap.training.recipes import plan_recipe
from gengap.training.runs.fallback import keep_recipe_or_fall_back
from gengap.training.runs.resuming import settings_to_resume
from gengap.training.runs.run import Run, load_run
from gengap.training.settings import TrainSettings
from gengap.training.trainer import Training, train_alone, train_together


def train(
    task: Task,
    agent: str | Agent | type[Agent] | None = None,
    regime: str | None = None,
    *,
    experience: Log | None = None,
    seed: int | None = None,
    shifts: Any = None,
    test_sets: Any = None,
    recipe: str | None = None,
    fallback: bool = True,
    callback: Callable[[Run], object] | None = None,
    resume: Run | str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Run:
    """Train an agent on `task`, and grade it at regular checkpoints.

    Args:
        task: From `gengap.make_task`.
        agent: A built-in agent's name; or a `gengap.training.Agent` of your own, as itself or as "module:name". The
            default is "dqn". Where many states look alike, as in MiniGrid's partial view, it is "ppo", unless you give
            a log or a setting that PPO does not take.
        regime: "offline" learns from a log, and "online" acts. The default is "offline" if the agent can learn so.
        experience: The log to learn from or, online, to start from. By default `task.collect()`, or for "bc" an
            expert's log.
        seed: Fixes the default log, the first weights, the batches and the exploration. By default, the task's.
        shifts: As in `gengap.evaluate`. They are graded at the last checkpoint, and change nothing that is learned.
        test_sets: As in `gengap.evaluate`, and graded as `shifts` are.
        recipe: "general" adds the settings that generalized best on this kind of observation. Those that you give win.
        fallback: With a recipe, also train without it, and return that run if it is clearly better in validation.
        callback: Called at each checkpoint with the run so far. With a recipe it follows the recipe's run, and gets
            the plain run at the end if that one is returned.
        resume: A run, or its file, to go on with. Its settings hold, and its length is now the total that is given.
        **settings: `learning_rate`, `l2`, `dropout`, `gradient_steps` and the others that the manual lists. One that
            would have no effect is refused.

    A run that diverges ends there and says so in `run.diverged`; it raises nothing.
    """
    if not isinstance(task, Task):
        raise InputError(f"task is {task!r}, but it must be a task, such as gengap.make_task('corridor').")
    if callback is not None and not callable(callback):
        raise InputError(f"callback is {callback!r}, but it must be a function of the run so far.")
    if fallback is not True and recipe in (None, "none"):
        raise InputError("fallback has no effect without a recipe. Leave it out.")
    named: dict[str, Any] = {"agent": agent, "regime": regime}
    given = {name: value for name, value in named.items() if value is not None} | settings
    graded = {"shifts": shifts, "test_sets": test_sets}
    if resume is not None:
        earlier = _run_to_resume(resume, experience, recipe)
        chosen = settings_to_resume(earlier, task, seed, given)
        return train_alone(Training(task, chosen, earlier.seed, **graded, earlier=earlier), callback)

    if agent is None and experience is None and recipe in (None, "none"):
        given["agent"] = default_agent(task, given)
    chosen, plain = plan_recipe(task, TrainSettings(**given), recipe, fallback)
    run = train_alone(Training(task, chosen, seed, experience, **graded), callback)
    if plain is None:
        return run
    kept = keep_recipe_or_fall_back(run, train_alone(Training(task, plain, seed, experience, **graded)))
    if callback is not None and kept.settings is not run.settings:
        callback(kept)  # A callback that saves its run should end with the one that is returned.
    return kept


def train_many(
    tasks: Sequence[Task],
    settings: Sequence[TrainSettings],
    batched: bool | None = None,
    experiences: Sequence[Log | None] | None = None,
    shifts: Sequence[Any] | None = None,
    fallbacks: Sequence[TrainSettings | None] | None = None,
    test_sets: Sequence[Any] | None = None,
) -> list[Run]:
    """One run for each task, with its settings, log, shifts and test sets, and the settings that it falls back on.

    If `batched`, runs of one shape share a `vmap`. That is the default on an accelerator, and no faster on a CPU.
    """
    batched, nothing = runtime.on_accelerator() if batched is None else batched, [None] * len(tasks)
    logs, shifts, sets = experiences or nothing, shifts or nothing, test_sets or nothing

    def train_each(chosen: Sequence[TrainSettings | None]) -> dict[int, Run]:
        trainings = (
            (at, Training(tasks[at], each, None, logs[at], shifts=shifts[at], test_sets=sets[at], batched=batched))
            for at, each in enumerate(chosen)
            if each is not None
        )
        if not batched:
            return {index: train_alone(training) for index, training in trainings}
        started, groups = dict(trainings), defaultdict(list)
        for training in started.values():
            groups[training.program, tuple(training.checkpoints)].append(training)
        for group in groups.values():
            train_together(group)
        return {index: training.so_far() for index, training in started.items()}

    runs, plain = train_each(settings), train_each(fallbacks or nothing)
    return [keep_recipe_or_fall_back(run, plain[index]) if index in plain else run for index, run in runs.items()]


def _run_to_resume(resume: Any, experience: Log | None, recipe: str | None) -> Run:
    earlier = load_run(resume) if isinstance(resume, str | os.PathLike) else resume
    if not isinstance(earlier, Run):
        raise InputError(f"resume is a {type(resume).__name__}, but it must be a run of gengap.train, or its file.")
    if experience is not None:
        raise InputError("resume and experience cannot go together: the run holds its own log. Leave experience out.")
    if recipe is not None:
        raise InputError("resume and recipe cannot go together: the run holds its own settings. Leave recipe out.")
    return earlier

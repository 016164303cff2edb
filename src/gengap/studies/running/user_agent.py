"""Running a user's training function: `train(task, record, **settings)`."""

import random
import sys
from typing import Any

import numpy as np

from gengap.errors import InputError, check_count
from gengap.evaluation import Evaluation, diverged_measures, evaluate
from gengap.evaluation.agents.function import as_function
from gengap.evaluation.scores.plan import observations_of
from gengap.references import resolve
from gengap.studies.spec.user_code import UserCode
from gengap.tasks import Task
from gengap.tasks.outputs import NotFiniteError, check_values
from gengap.tasks.test_sets import parse_test_sets
from gengap.training.divergence import is_out_of_range


class Recorder:
    """The `record` that a user's agent calls at each checkpoint."""

    def __init__(self, task: Task, shifts: dict[str, Any], test_sets: dict[str, Any] | None = None) -> None:
        self.task, self.shifts, self.test_sets = task, shifts, test_sets or {}
        self.rows: dict[int, dict[str, float]] = {}  # By step. A step that is recorded twice keeps the later grade.
        self.evaluation: Evaluation | None = None  # The latest; None once the agent has diverged.
        self.ranks_actions = True
        self.diverged = False
        self._has_played = False  # Whether the last healthy checkpoint was played, as a policy that samples is.

    def __call__(
        self, step: int, q: Any = None, policy: Any = None, experience: Any = None, *, extra: Any = None, **options: Any
    ) -> Evaluation | None:
        """Grade the agent as `gengap.evaluate` does. Once its values blow up, the run counts as diverged.

        `extra` holds numbers of the user's own, by name. The study's shifts join any `shifts`, unless that is empty.
        So it is with `test_sets`.
        """
        step = check_count("record's step", step, 0, 2**62)
        last = max(self.rows, default=0)
        if step < last:
            raise InputError(f"record got step {step} after step {last}, but steps must not go back.")
        own = _numbers({} if extra is None else extra)
        shifts = options.get("shifts")
        if options.get("recorded") is not None:
            if self.shifts and shifts is None:
                raise InputError("The study has shifts, but recorded episodes cannot meet them. Record agent= instead.")
            options["shifts"] = shifts or None
        elif shifts is None or shifts:
            options["shifts"] = self.task.parse_shifts(shifts) | self.shifts
        if (test_sets := options.get("test_sets")) is None or test_sets:
            test_sets = parse_test_sets(test_sets) | self.test_sets
        options["test_sets"] = test_sets or None
        if self.diverged:
            self.rows[step] = self.rows[last] | {"step": step, **own}
            return None
        self.ranks_actions = q is not None
        self.evaluation = self._grade(q, policy, experience, options)
        self.diverged = self.evaluation is None
        measures = (
            self.evaluation.measures(standard_errors=True) if self.evaluation else self._worst(q, experience, options)
        )
        self.rows[step] = {"step": step, "updates": step, "diverged": self.diverged, **measures, **own}
        return self.evaluation

    def _grade(self, q: Any, policy: Any, experience: Any, options: dict[str, Any]) -> Evaluation | None:
        """The grades, or None if the agent has diverged."""
        task, batch_size = self.task, options.get("batch_size")
        try:
            evaluation = evaluate(task, q, policy, experience, **options)
        except NotFiniteError:
            return None  # Such a run is a result. Were it a failure, every mean would leave out the worst seeds.
        self._has_played = evaluation.played
        if not evaluation.has_values:
            return evaluation
        values = as_function(q, "q").ask(task, "train", observations_of(task, "train").rows, check_values, batch_size)
        counts = None if evaluation.visits is None else evaluation.visits.counts
        return None if is_out_of_range(task, values, counts) else evaluation

    def _worst(self, q: Any, experience: Any, options: dict[str, Any]) -> dict[str, float]:
        has_values, has_critic = q is not None and as_function(q, "q").has_values, options.get("critic") is not None
        shifts = self.task.parse_shifts(options["shifts"]) | self.shifts
        played = options.get("agent") is not None or self._has_played
        test_sets = parse_test_sets(options["test_sets"]) | self.test_sets
        return diverged_measures(
            self.task,
            experience is not None,
            has_values,
            shifts=shifts,
            test_sets=test_sets,
            critic=has_critic,
            played=played,
        )


def _numbers(extra: Any) -> dict[str, float]:
    try:
        return {"extra_" + name: float(value) for name, value in extra.items()}
    except (AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f'extra must hold one number for each name, as in {{"loss": 0.3}}, but: {error}.') from error


def train_users_agent(code: UserCode, reference: str, recorder: Recorder, keywords: dict[str, Any]) -> Recorder:
    """Call the function that `reference` names, and return what it recorded."""
    task = recorder.task
    # No run may depend on those that its worker did before, through a global generator or a model at module level.
    resolve(reference)  # It may import PyTorch, which can only be seeded afterwards.
    random.seed(task.seed)
    np.random.seed(task.seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(task.seed)
    code.forget(reference)
    function = resolve(reference)
    try:
        function(task, recorder, **keywords)
    except (Exception, SystemExit) as error:
        has_finished = isinstance(error, SystemExit) and not error.code
        # Code often breaks once its numbers are NaN, and the verdict is already in.
        if not has_finished and not recorder.diverged:
            raise
    if not recorder.rows:
        raise InputError(
            f"{reference} returned without calling record(step, q=...) or agent=..., so there is nothing to grade."
        )
    if recorder.evaluation and not recorder.shifts.keys() <= set(recorder.evaluation.shifts):
        raise InputError(
            f"The last record of {reference} has no shifts, but the study needs them. Leave shifts= out there."
        )
    if recorder.evaluation and not recorder.test_sets.keys() <= recorder.evaluation.test_sets.keys():
        raise InputError(
            f"The last record of {reference} has no test sets, but the study needs them. Leave test_sets= out there."
        )
    return recorder

"""Grading a language model on a task and its test sets, under one budget."""

from collections.abc import Mapping
from dataclasses import replace

from gengap.evaluation.agents.playing import trials_of
from gengap.evaluation.chat.interview import Interview
from gengap.evaluation.checks.setup import TrainingSetup
from gengap.evaluation.result import Evaluation
from gengap.evaluation.returns.next_steps import TrainedBy
from gengap.evaluation.returns.sampled import SampledPerformance, as_played
from gengap.evaluation.scores.axes import shifted
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.test_sets.measuring import ON_TEST_SET, grade_test_sets
from gengap.observations import Shift
from gengap.tasks import Task
from gengap.tasks.test_sets import TestSet


def grade_chat(
    task: Task, interview: Interview, shifts: dict[str, Shift], test_sets: Mapping[str, TestSet], setup: TrainingSetup
) -> Evaluation:
    """Each test set gets as much of the budget as each of the task's own trials, and what those leave over."""
    on_set, own = [as_played(task, ON_TEST_SET)], trials_of(task, list(map(shifted, shifts)), replies=True)
    most = interview.most_replies(task, shifts, own)
    interview.announce(
        most + sum(interview.most_replies(each.as_task(task), {}, on_set) for each in test_sets.values())
    )

    performance = interview.play(task, shifts, own, share=len(own) / (len(own) + len(test_sets)))
    table = ScoreTable(task, performance, False, setup.visits and replace(setup.visits, shown=None), shifts)
    sets_left = iter(range(len(test_sets), 0, -1))

    def perform(other: Task) -> SampledPerformance:
        return interview.play(other, {}, on_set, share=1 / next(sets_left))

    on_sets = grade_test_sets(table, test_sets, perform)
    result = Evaluation(table, [*interview.finish(), *setup.notes], test_sets=on_sets)
    result.trained_by = TrainedBy("chat")
    return result

"""Grading: the score table, the gaps read from it, returns and yardsticks."""

from gengap.evaluation.axes import AXES, CRITERIA, CRITERION_LABELS, HEADLINE_CRITERIA, MAIN_AXES, ROWS, Axis, ScoreCell
from gengap.evaluation.grading import evaluate
from gengap.evaluation.measures import Measure, describe_measure
from gengap.evaluation.result import Evaluation
from gengap.evaluation.score_notes import FITTED, has_fitted
from gengap.evaluation.yardsticks import diverged_measures, yardsticks

__all__ = [
    "AXES",
    "CRITERIA",
    "CRITERION_LABELS",
    "FITTED",
    "HEADLINE_CRITERIA",
    "MAIN_AXES",
    "ROWS",
    "Axis",
    "Evaluation",
    "Measure",
    "ScoreCell",
    "describe_measure",
    "diverged_measures",
    "evaluate",
    "has_fitted",
    "yardsticks",
]

"""Grading: the score table, the gaps read from it, returns and yardsticks."""

from gengap.evaluation.grading import evaluate
from gengap.evaluation.measures import CRITERIA, HEADLINE_CRITERIA, Measure, describe_measure
from gengap.evaluation.result import Evaluation
from gengap.evaluation.yardsticks import diverged_measures, yardsticks

__all__ = [
    "CRITERIA",
    "HEADLINE_CRITERIA",
    "Evaluation",
    "Measure",
    "describe_measure",
    "diverged_measures",
    "evaluate",
    "yardsticks",
]

"""Grading: the score table, the gaps read from it, returns, yardsticks and the diagnosis."""

from gengap.evaluation.agents.function import AgentFunction
from gengap.evaluation.checks.score_notes import FITTED, has_fitted
from gengap.evaluation.grading import evaluate
from gengap.evaluation.result import Evaluation
from gengap.evaluation.returns.diagnosis import CAUSES, Diagnosis
from gengap.evaluation.scores.axes import (
    AXES,
    CRITERIA,
    CRITERION_LABELS,
    GROUPS,
    HEADLINE_CRITERIA,
    MAIN_AXES,
    Axis,
    ScoreCell,
)
from gengap.evaluation.scores.measure_names import Measure, describe_measure, tuning_measure
from gengap.evaluation.scores.probe import Probe
from gengap.evaluation.scores.yardsticks import diverged_measures, yardsticks

__all__ = [
    "AXES",
    "CAUSES",
    "CRITERIA",
    "CRITERION_LABELS",
    "FITTED",
    "GROUPS",
    "HEADLINE_CRITERIA",
    "MAIN_AXES",
    "AgentFunction",
    "Axis",
    "Diagnosis",
    "Evaluation",
    "Measure",
    "Probe",
    "ScoreCell",
    "describe_measure",
    "diverged_measures",
    "evaluate",
    "has_fitted",
    "tuning_measure",
    "yardsticks",
]

"""Grading: the score table, the gaps read from it, returns, yardsticks and the diagnosis."""

from gengap.evaluation.agents.function import AgentFunction
from gengap.evaluation.agents.player import Player
from gengap.evaluation.checks.score_notes import FITTED, has_fitted
from gengap.evaluation.grading import evaluate
from gengap.evaluation.result import Evaluation
from gengap.evaluation.returns.causes import CAUSES
from gengap.evaluation.returns.diagnosis import Diagnosis
from gengap.evaluation.scores.axes import (
    AXES,
    CRITERION_LABELS,
    GROUPS,
    MAIN_AXES,
    Axis,
    ScoreCell,
)
from gengap.evaluation.scores.measure_names import Measure, describe_measure, tuning_measure
from gengap.evaluation.scores.probe import Probe
from gengap.evaluation.scores.yardsticks import diverged_gaps, diverged_measures, yardsticks

__all__ = [
    "AXES",
    "CAUSES",
    "CRITERION_LABELS",
    "FITTED",
    "GROUPS",
    "MAIN_AXES",
    "AgentFunction",
    "Axis",
    "Diagnosis",
    "Evaluation",
    "Measure",
    "Player",
    "Probe",
    "ScoreCell",
    "describe_measure",
    "diverged_gaps",
    "diverged_measures",
    "evaluate",
    "has_fitted",
    "tuning_measure",
    "yardsticks",
]

"""The settings of the agents that learn from ground truth. They have no target network."""

from gengap.training.settings.base import AgentSettings
from gengap.training.settings.shared import CQL, LOSS, ONE_LOSS, RANDOM_EPISODES

_SETTINGS = (*ONE_LOSS, RANDOM_EPISODES, CQL, LOSS)
_CODE = "gengap.training.agents.perfect_targets"

SUPERVISED = AgentSettings("supervised", f"{_CODE}:supervised", _SETTINGS, ("offline",), has_perfect_targets=True)
Q_REGRESSION = AgentSettings("q-regression", f"{_CODE}:q_regression", _SETTINGS, ("offline",), has_perfect_targets=True)

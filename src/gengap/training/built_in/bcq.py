"""The settings of discrete BCQ."""

from gengap.training.settings.base import AgentSettings, number
from gengap.training.settings.shared import CQL, ONE_LOSS, RANDOM_EPISODES, TARGETS

THRESHOLD = number("threshold", 0.3, 0.0, 1.0)  # Its source's.

BCQ = AgentSettings(
    "bcq", "gengap.training.agents.bcq:bcq", (*ONE_LOSS, RANDOM_EPISODES, *TARGETS, CQL, THRESHOLD), ("offline",)
)

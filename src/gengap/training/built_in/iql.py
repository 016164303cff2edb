"""The settings of IQL. Its defaults are its source's for AntMaze, which also pays −1 a step."""

from gengap.training.settings.base import AgentSettings, number
from gengap.training.settings.shared import CQL, ONE_LOSS, RANDOM_EPISODES, TARGETS

_OWN = (number("expectile", 0.9, 0.001, 0.999), number("advantage_weight", 10.0))

IQL = AgentSettings(
    "iql", "gengap.training.agents.iql:iql", (*ONE_LOSS, RANDOM_EPISODES, *TARGETS, CQL, *_OWN), ("offline",)
)

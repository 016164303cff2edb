"""The settings of behaviour cloning. A random log is not worth cloning, so its default log is an expert's."""

from gengap.training.settings.base import AgentSettings
from gengap.training.settings.shared import LOSS, ONE_LOSS

BC = AgentSettings("bc", "gengap.training.agents.bc:bc", (*ONE_LOSS, LOSS), ("offline",), log={"policy": "optimal"})

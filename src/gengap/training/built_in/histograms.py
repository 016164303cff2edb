"""The settings of C51 and HL-Gauss."""

from gengap.training.settings.base import AgentSettings, count
from gengap.training.settings.shared import Q_LEARNING

BINS = count("bins", 51, 2, 1000)  # As in C51's source.

C51 = AgentSettings("c51", "gengap.training.agents.histograms:c51", (*Q_LEARNING, BINS))
HL_GAUSS = AgentSettings("hl-gauss", "gengap.training.agents.histograms:hl_gauss", (*Q_LEARNING, BINS))

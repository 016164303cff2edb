"""The settings of DQN and QR-DQN."""

from gengap.training.settings.base import AgentSettings, count
from gengap.training.settings.shared import Q_LEARNING

QUANTILES = count("quantiles", 10, 1, 1000)  # Appendix A.3 of the paper.

DQN = AgentSettings("dqn", "gengap.training.agents.q_learning:dqn", Q_LEARNING)
QR_DQN = AgentSettings("qr-dqn", "gengap.training.agents.q_learning:qr_dqn", (*Q_LEARNING, QUANTILES))

"""The agents that have a name: a file for each, with its settings, its defaults and where its code is.

Every `AgentSettings` in this folder is found, so a new agent needs no entry anywhere else. The files import no JAX,
which keeps planning a study quick.
"""

import importlib
import pkgutil

from gengap.training.settings.base import AgentSettings


def find_agents() -> dict[str, AgentSettings]:
    """The built-in agents by name, DQN first."""
    modules = [importlib.import_module(each.name) for each in pkgutil.iter_modules(__path__, f"{__name__}.")]
    agents = [value for module in modules for value in vars(module).values() if isinstance(value, AgentSettings)]
    return {agent.name: agent for agent in sorted(agents, key=lambda agent: agent.name != "dqn")}

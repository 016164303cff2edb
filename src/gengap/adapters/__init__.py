"""Models of other libraries, in the form that `gengap.evaluate` takes. None of the libraries is required."""

from typing import TYPE_CHECKING

import lazy_loader

from gengap.adapters.chat import chat_agent, step_reward
from gengap.adapters.d3rlpy import d3rlpy_policy, d3rlpy_q
from gengap.adapters.openai_server import openai_reply
from gengap.adapters.sb3 import sb3_policy, sb3_q
from gengap.adapters.sb3_images import CnnImages
from gengap.adapters.sb3_player import sb3_agent

if TYPE_CHECKING:
    from gengap.adapters.sb3_callback import SB3Callback as SB3Callback

__all__ = [
    "CnnImages",
    "chat_agent",
    "d3rlpy_policy",
    "d3rlpy_q",
    "openai_reply",
    "sb3_agent",
    "sb3_policy",
    "sb3_q",
    "step_reward",
]

# The callback subclasses one of Stable-Baselines3's, so it is imported only when it is used.
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"sb3_callback": ["SB3Callback"]})

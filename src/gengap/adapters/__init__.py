"""Models of other libraries, in the form that `gengap.evaluate` takes. None of the libraries is required."""

from typing import TYPE_CHECKING, Any

from gengap.adapters.d3rlpy import d3rlpy_policy, d3rlpy_q
from gengap.adapters.sb3 import sb3_policy, sb3_q
from gengap.adapters.sb3_images import CnnImages
from gengap.adapters.sb3_player import sb3_agent

if TYPE_CHECKING:
    from gengap.adapters.sb3_callback import SB3Callback as SB3Callback

__all__ = ["CnnImages", "d3rlpy_policy", "d3rlpy_q", "sb3_agent", "sb3_policy", "sb3_q"]


def __getattr__(name: str) -> Any:
    # The callback subclasses one of Stable-Baselines3's, so it alone needs that library to be imported.
    if name == "SB3Callback":
        from gengap.adapters.sb3_callback import SB3Callback

        return SB3Callback
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""Agents: the interface in `base`, a file for each built-in family, and here their names, which need no JAX."""

from typing import NamedTuple

REGIMES = ("offline", "online")


class BuiltIn(NamedTuple):
    """What is known of a built-in agent before it is made."""

    maker: str  # "file:function" in this package. The function takes the settings and the task, and gives the agent.
    settings: tuple[str, ...] = ()  # Those that have no effect on an agent that does not list them.
    regimes: tuple[str, ...] = REGIMES
    refuses: tuple[str, ...] = ()  # Settings that must be left at their defaults.
    budget: str | None = None  # The setting that says how long it trains, if not the regime's.


BUILT_IN = {
    "dqn": BuiltIn("q_learning:dqn"),
    "qr-dqn": BuiltIn("q_learning:qr_dqn", ("quantiles",)),
    "c51": BuiltIn("histograms:c51", ("bins",)),
    "hl-gauss": BuiltIn("histograms:hl_gauss", ("bins",)),
    "supervised": BuiltIn("perfect_targets:supervised", regimes=("offline",), refuses=("n_step", "polyak")),
    "q-regression": BuiltIn("perfect_targets:q_regression", regimes=("offline",), refuses=("n_step", "polyak")),
}

"""An MDP together with how it is posed."""

from dataclasses import dataclass

from gengap.mdps.arrays import Ints, Mask
from gengap.mdps.tabular import TabularMDP


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything about a task but its images: the MDP, what each state shows, and the defaults."""

    name: str
    mdp: TabularMDP
    labels: Ints | None = None  # [S, K]; None for the digits of each state's number.
    held_out_states: tuple[int, ...] = ()
    held_out_actions: tuple[tuple[int, int], ...] = ()
    gradient_steps: int = 10_000  # The offline budget of built-in agents: the paper's Table 1.
    goal: Mask | None = None  # [S], if the problem names the endings that are a success.
    horizon: int | None = None  # If the problem has a time limit of its own.

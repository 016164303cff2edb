"""A finite MDP, stored sparsely."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gengap.errors import InputError, check_number
from gengap.mdps import arrays
from gengap.mdps.arrays import Floats, Mask, frozen


@dataclass(frozen=True, eq=False)
class Grid:
    """Where the states of a gridworld lie: the cell (row, column) is state row * columns + column."""

    walls: Mask  # [rows, columns]

    def __post_init__(self) -> None:
        object.__setattr__(self, "walls", frozen(np.array(self.walls, dtype=bool)))

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.walls.shape
        return rows, columns


class TabularMDP:
    """A finite MDP with S states and A actions, both counted from 0. It cannot be changed once made.

    Args:
        transitions: [S, A, S] probabilities, [S, A] next states, or a SciPy sparse [S * A, S] matrix of
            probabilities with row s * A + a.
        rewards: [S, A] expected rewards.
        start: a state, or [S] probabilities.
        terminal: the states that end an episode. Their transitions and rewards are ignored: they absorb and pay 0.
        discount: from 0 to 1. A discount of 1 needs every state to be able to reach a terminal one.
        action_names, grid: for drawing and for coordinate labels. They are no part of the fingerprint.
    """

    transitions: sparse.csr_array  # [S * A, S]
    rewards: Floats  # [S, A]
    start: Floats  # [S]
    terminal: Mask  # [S]
    discount: float
    n_states: int
    n_actions: int
    action_names: tuple[str, ...]
    grid: Grid | None

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        start: Any = 0,
        terminal: Any = (),
        discount: float = 0.99,
        *,
        action_names: Sequence[str] | None = None,
        grid: Grid | None = None,
    ) -> None:
        if not sparse.issparse(transitions):
            transitions = arrays.numbers("transitions", transitions)
        n_states, n_actions = arrays.transition_shape(transitions)
        arrays.check_size(n_states, n_actions)
        ends = frozen(arrays.state_mask("terminal", terminal, n_states))
        names = tuple(str(name) for name in (range(n_actions) if action_names is None else action_names))
        if len(names) != n_actions:
            raise InputError(f"There are {len(names)} action names for {n_actions} actions. Give one for each.")
        if grid is not None and (grid.walls.ndim != 2 or grid.walls.size != n_states):
            raise InputError(
                f"The grid has shape {grid.walls.shape}, but it needs one cell for each of {n_states} states."
            )
        vars(self).update(
            transitions=arrays.transition_matrix(transitions, ends, n_actions),
            rewards=arrays.reward_table(rewards, ends, n_actions),
            start=arrays.start_distribution(start, ends),
            terminal=ends,
            discount=check_number("discount", discount, 0.0, 1.0),
            n_states=n_states,
            n_actions=n_actions,
            action_names=names,
            grid=grid,
        )

    @staticmethod
    def from_gymnasium(env: Any, discount: float = 0.99) -> "TabularMDP":
        """The MDP of a toy-text environment, from `env.unwrapped.P` and `initial_state_distrib`. Wrappers are ignored.

        States keep their numbers, and a state that episodes only ever end in is terminal. If some step ends an episode
        in a state where others carry on, it leads to one extra terminal state, numbered last.
        """
        from gengap.mdps.toy_text import from_gymnasium

        return from_gymnasium(env, discount)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A TabularMDP cannot be changed. Make a new one with another {name}.")

    def __repr__(self) -> str:
        return (
            f"TabularMDP({self.n_states} states, {self.n_actions} actions, "
            f"{self.terminal.sum()} terminal, discount {self.discount:g})"
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content: the same on every machine, whichever form the MDP was given in."""
        matrix = self.transitions
        digest = hashlib.sha256(b"gengap mdp 1")
        for whole in ([self.n_states, self.n_actions], self.terminal, matrix.indptr, matrix.indices):
            digest.update(np.asarray(whole).astype("<i8").tobytes())
        for real in ([self.discount], self.start, self.rewards, matrix.data):
            digest.update(_rounded(real).astype("<f8").tobytes())
        return digest.hexdigest()[:16]

    def successors(self) -> tuple[NDArray[np.int32], Floats]:
        """Next states and their probabilities, each [S, A, B], where B is the most next states of any pair.

        A pair with fewer repeats its last next state with probability 0, so a draw that rounding carries past the
        end still lands on a true successor.
        """
        return self._successors

    @cached_property
    def _successors(self) -> tuple[NDArray[np.int32], Floats]:
        matrix = self.transitions
        counts = np.diff(matrix.indptr)[:, None]
        slots = np.arange(counts.max())
        entries = matrix.indptr[:-1, None] + np.minimum(slots, counts - 1)
        shape = (self.n_states, self.n_actions, len(slots))
        following = matrix.indices[entries].astype(np.int32).reshape(shape)
        probability = np.where(slots < counts, matrix.data[entries], 0.0).reshape(shape)
        return frozen(following), frozen(probability)


def _rounded(values: Any) -> Floats:
    """`values` to 40 bits (12 digits), so that 1/3 and (1 - 1/3) / 2 hash alike, as do 0.0 and -0.0."""
    mantissa, exponent = np.frexp(np.asarray(values, dtype=np.float64))
    return np.ldexp(np.rint(mantissa * 2.0**40), exponent - 40) + 0.0

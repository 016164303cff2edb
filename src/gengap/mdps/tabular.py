"""A finite MDP, stored sparsely."""

import copy
import hashlib
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gengap.errors import InputError, check_number
from gengap.mdps import forms, graphs
from gengap.mdps.arrays import Floats, Mask, check_size, frozen, some, state_mask
from gengap.mdps.grid import Grid
from gengap.mdps.rounding import FLOAT16_ROUNDING, to_twelve_digits
from gengap.mdps.sources.toy_text import toy_text_arguments

_ORDER_NOTE = (
    "There are as many actions as states, so transitions was taken to be [S, A, S]. If it is [A, S, S], as MDP "
    'toolboxes have it, give order="action-first". Give order="state-first" to confirm it.'
)


class TabularMDP:
    """A finite MDP with S states and A actions, both counted from 0. It cannot be changed once made.

    Args:
        transitions: [S, A] next states, or probabilities: [S, A, S], [A, S, S], a list of one SciPy sparse [S, S]
            matrix for each action, or one sparse [S * A, S] matrix with row s * A + a.
        rewards: [S, A] expected rewards, or one for each next state, laid out as the probabilities are.
        start: a state, or [S] probabilities.
        terminal: the states that end an episode. Their transitions and rewards are ignored: they absorb and pay 0.
        discount: from 0 to 1. A discount of 1 needs every state to be able to reach a terminal one.
        action_names: for drawings. They are no part of the fingerprint.
        grid: the layout of the states, for drawings and coordinate labels. It is no part of the fingerprint.
        order: "state-first" for [S, A, S] or "action-first" for [A, S, S]. It is needed only where S equals A,
            and there the first is assumed, with a warning.
        infer_terminal: also end episodes in states that can reach neither a reward nor a terminal state.
        rounding: the share by which rewards and probabilities may be off, if more than their digits show.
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
    inferred_terminal: Mask  # [S]: the terminal states that were not listed.
    rounding: float
    _order_was_guessed: bool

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
        order: str | None = None,
        infer_terminal: bool = True,
        rounding: float = 0.0,
    ) -> None:
        transitions, order, guessed = forms.by_pair(transitions, order)
        n_states, n_actions = forms.size_of(transitions)
        check_size(n_states, n_actions)
        ends = frozen(state_mask("terminal", terminal, n_states))
        names = tuple(str(name) for name in (range(n_actions) if action_names is None else action_names))
        if len(names) != n_actions:
            raise InputError(f"There are {len(names)} action names for {n_actions} actions. Give one for each.")
        if grid is not None and (grid.walls.ndim != 2 or grid.walls.size != n_states):
            raise InputError(
                f"The grid has shape {grid.walls.shape}, but it needs one cell for each of {n_states} states."
            )
        matrix, matrix_rounding = forms.transition_matrix(transitions, ends, n_actions)
        table, table_rounding = forms.reward_table(rewards, matrix, ends, order)
        vars(self).update(
            transitions=matrix,
            rewards=table,
            start=forms.start_distribution(start, ends),
            terminal=ends,
            discount=check_number("discount", discount, 0.0, 1.0),
            n_states=n_states,
            n_actions=n_actions,
            action_names=names,
            grid=grid,
            rounding=max(check_number("rounding", rounding, 0.0, 0.01), matrix_rounding, table_rounding),
            _order_was_guessed=guessed,
        )
        inferred = self._unlisted_ends() if infer_terminal else np.zeros_like(ends)
        vars(self).update(inferred_terminal=frozen(inferred))
        if inferred.any():
            ends, weights = frozen(ends | inferred), np.where(inferred, 0.0, self.start)
            vars(self).update(
                transitions=forms.transition_matrix(matrix, ends, n_actions)[0],
                start=frozen(weights / weights.sum()) if self.start[inferred].any() else self.start,
                terminal=ends,
            )
        if guessed:
            warnings.warn(_ORDER_NOTE, stacklevel=2)

    @staticmethod
    def from_gymnasium(env: Any, discount: float = 0.99) -> "TabularMDP":
        """The MDP of a toy-text environment, from `env.unwrapped.P` and `initial_state_distrib`. Wrappers are ignored.

        States keep their numbers, and a state that episodes only ever end in is terminal. If some step ends an episode
        in a state where others carry on, it leads to one extra terminal state, numbered last.
        """
        return TabularMDP(**toy_text_arguments(env), discount=discount)

    def renamed(self, action_names: Sequence[str]) -> "TabularMDP":
        """The same MDP, with another name for each action."""
        mdp = copy.copy(self)
        vars(mdp).update(action_names=tuple(action_names))
        return mdp

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was assumed in reading the MDP, and what looks like a slip in it. Results repeat these notes."""
        found = [_ORDER_NOTE] * self._order_was_guessed
        if self.inferred_terminal.any():
            found.append(
                f"Taken as terminal, though not listed: {some(np.flatnonzero(self.inferred_terminal))}, where nothing "
                "more can be paid or ended. No episode starts or is graded there. infer_terminal=False turns this off."
            )
        elsewhere = graphs.leaving(self) | (np.ptp(self.rewards, axis=1) > 0) | self.terminal
        if not elsewhere.all() and (stuck := np.flatnonzero(~elsewhere & self.in_reach())).size:
            found.append(
                f"Every action stays put and pays the same in {some(stuck)}. If episodes end there, list it in "
                "terminal, and start elsewhere."
            )
        if self.rounding >= FLOAT16_ROUNDING:
            found.append(
                "The MDP's numbers have only the three digits of float16, so actions within about 0.1% of each other "
                "count as tied. Give float64 to tell them apart."
            )
        return tuple(found)

    def in_reach(self) -> Mask:
        """[S]: the states that an episode from the start can enter, whatever is held out."""
        return graphs.reachable(self, graphs.EVERY, self.start > 0)

    def _unlisted_ends(self) -> Mask:
        """[S]: the states that can reach neither a reward nor a terminal state, as toolboxes write a goal."""
        at_stake = self.terminal | self.rewards.any(axis=1)
        if at_stake.all():
            return ~at_stake
        over = ~graphs.leading_to(self, graphs.EVERY, at_stake)
        if not self.start[~over].any():
            return np.zeros_like(over)  # There would be nowhere left to start.
        # One that is never entered does no harm, except that with no discount every state must be able to end.
        return over if self.discount == 1 else over & self.in_reach()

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
            digest.update(to_twelve_digits(real).astype("<f8").tobytes())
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

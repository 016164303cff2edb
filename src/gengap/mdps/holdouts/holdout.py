"""What is left for an agent to see once some states and actions are held out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gengap.errors import InputError
from gengap.mdps import graphs
from gengap.mdps.arrays import Floats, Mask, frozen, some, state_mask, whole_numbers
from gengap.mdps.solver import Truth
from gengap.mdps.tabular import TabularMDP


@dataclass(frozen=True, eq=False)
class HoldOut:
    """An MDP's states and actions, sorted into those that an agent may meet in training and those it may not."""

    held_out_states: Mask  # [S], as asked.
    held_out_actions: Mask  # [S, A], as asked: some may be blocked too, or lie in states that are not seen.
    blocked: Mask  # [S, A]: the pairs that could enter a held-out state.
    allowed: Mask  # [S, A]: neither blocked nor held out.
    seen_states: Mask  # [S]: the non-terminal states that allowed pairs can reach from the start.
    seen_actions: Mask  # [S, A]: the allowed pairs of seen states.
    start: Floats  # [S]: the start distribution without the held-out states.
    sound: bool  # Whether a perfect learner, kept to allowed pairs, would find v* in every seen state.
    cut_off: Mask  # [S]: the states that are not held out, but that only blocked or held-out pairs lead to.

    @property
    def graded_actions(self) -> Mask:
        """[S, A]: the held-out actions that the action gap covers: those of seen states that are not blocked."""
        return self.held_out_actions & ~self.blocked & self.seen_states[:, None]

    @property
    def notes(self) -> list[str]:
        """Notes on the states and actions that go unscored, although a user might expect a score for them."""
        found = []
        for pairs, reason in [
            (self.blocked & self.seen_states[:, None], "could enter a held-out state"),
            (~self.seen_states[:, None], "belong to no seen state"),
        ]:
            if listed := [tuple(pair) for pair in np.argwhere(self.held_out_actions & pairs).tolist()]:
                found.append(f"The action gap leaves out held-out actions that {reason}: {some(listed, 'pair')}.")
        if self.cut_off.any():
            states = some(np.flatnonzero(self.cut_off))
            found.append(f"Neither seen nor graded, because the hold-out closes every way in: {states}.")
        return found


def hold_out(
    mdp: TabularMDP, truth: Truth, states: Any = (), actions: Any = (), *, allow_unsound: bool = False
) -> HoldOut:
    """Hold out `states` (state numbers) and `actions` ((state, action) pairs).

    The hold-out is sound when every seen state keeps an allowed optimal action. If one does not, a perfect learner
    would be graded against values that its experience cannot show, so that is refused unless `allow_unsound`.
    """
    held_states, held_actions = held_out_masks(mdp, states, actions)
    start = np.where(held_states, 0.0, mdp.start)
    if not start.any():
        raise InputError(
            f"Every start is held out ({some(np.flatnonzero(mdp.start))}), so no episode can begin. Keep one."
        )
    if mdp.start[held_states].any():
        start /= start.sum()
    blocked = graphs.entering(mdp, held_states)
    allowed = ~blocked & ~held_actions
    seen_states = graphs.reachable(mdp, allowed, start > 0) & ~mdp.terminal
    seen_actions = allowed & seen_states[:, None]

    stuck = np.flatnonzero(seen_states & ~seen_actions.any(axis=1))
    if stuck.size:
        raise InputError(
            f"The hold-out leaves no action at all in {some(stuck)}, which the agent can reach: each one is held out "
            "or could enter a held-out state. Hold out less, or give a share, which is drawn among sound hold-outs."
        )
    spoiled = np.flatnonzero(seen_states & ~dependable(mdp, truth, allowed).any(axis=1))
    if spoiled.size and not allow_unsound:
        raise InputError(
            f"The hold-out is unsound: it takes every optimal way on from {some(spoiled)}, so even a perfect learner "
            "would not find q*. Hold out less, give a share (which is drawn among sound hold-outs), or set "
            "allow_unsound to go on with results marked as unsound."
        )
    masks = (held_states, held_actions, blocked, allowed, seen_states, seen_actions)
    for mask in masks:
        frozen(mask)
    cut_off = mdp.in_reach() & ~(seen_states | held_states | mdp.terminal)
    return HoldOut(*masks, start=frozen(start), sound=not spoiled.size, cut_off=frozen(cut_off))


def dependable(mdp: TabularMDP, truth: Truth, allowed: Mask) -> Mask:
    """[S, A]: allowed pairs such that any policy made of them is optimal.

    With no discount, a free step in a circle ties with the best action but never collects its value, so only the
    optimal actions that lead towards an end count.
    """
    optimal = truth.optimal & allowed
    return graphs.advancing(mdp, optimal) if mdp.discount == 1 else optimal


def held_out_masks(mdp: TabularMDP, states: Any, actions: Any) -> tuple[Mask, Mask]:
    """The checked lists, as boolean [S] and [S, A] arrays."""
    held_states = state_mask("held_out_states", states, mdp.n_states)
    held_actions = _pair_mask(mdp, actions)
    held_states[mdp.inferred_terminal] = held_actions[mdp.inferred_terminal] = False
    for name, mask in [("held_out_states", held_states), ("held_out_actions", held_actions.any(axis=1))]:
        ended = np.flatnonzero(mask & mdp.terminal)
        if ended.size:
            raise InputError(f"{name} names terminal {some(ended)}, where nothing is graded. Leave it off the list.")
    return held_states, held_actions


def _pair_mask(mdp: TabularMDP, actions: Any) -> Mask:
    shape = (mdp.n_states, mdp.n_actions)
    if isinstance(actions, np.ndarray) and actions.dtype == bool and actions.shape == shape:
        return actions.copy()
    pairs = whole_numbers("held_out_actions", () if actions is None else actions)
    mask = np.zeros(shape, dtype=bool)
    if not pairs.size:
        return mask
    if pairs.shape == shape and np.isin(pairs, (0, 1)).all() and len(np.unique(pairs, axis=0)) < len(pairs):
        raise InputError(
            "held_out_actions has a 0 or a 1 for each state and action, which could be flags or pairs of numbers. "
            "Give a boolean array, or list the (state, action) pairs once each."
        )
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(
            f"held_out_actions has shape {pairs.shape}, but it must be a list of (state, action) pairs, "
            "such as [[3, 0], [4, 1]], or a share, such as 0.1."
        )
    outside = pairs[((pairs < 0) | (pairs >= shape)).any(axis=1)]
    if outside.size:
        raise InputError(
            f"held_out_actions names the pair {tuple(outside[0].tolist())}, but the states are 0 to "
            f"{mdp.n_states - 1} and the actions 0 to {mdp.n_actions - 1}."
        )
    mask[pairs[:, 0], pairs[:, 1]] = True
    return mask

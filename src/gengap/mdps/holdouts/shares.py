"""Drawing a share of an MDP's states or actions to hold out, among sound hold-outs only."""

import heapq
from collections import defaultdict, deque
from itertools import compress
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gengap.errors import InputError, check_number
from gengap.mdps import graphs
from gengap.mdps.arrays import Ints, Mask
from gengap.mdps.holdouts.holdout import HoldOut, dependable, held_out_masks, hold_out
from gengap.mdps.solver import Truth
from gengap.mdps.tabular import TabularMDP
from gengap.streams import permutation


def draw_hold_out(
    mdp: TabularMDP, truth: Truth, states: Any, actions: Any, rng: np.random.Generator, level_of: Ints | None = None
) -> tuple[list[int], list[tuple[int, int]]]:
    """The states and (state, action) pairs to hold out. Each of `states` and `actions` is a list or a share.

    A share of states is a share of the non-terminal states that can be reached. A share of actions is a share of the
    pairs still seen once the states are out. Each is rounded to the nearest count, and is at least one. Given
    `level_of` [S], a share leaves a start in every level that has one.
    """
    state_share, action_share = _share("held_out_states", states), _share("held_out_actions", actions)
    held_states, held_actions = held_out_masks(
        mdp, states if state_share is None else (), actions if action_share is None else ()
    )
    if state_share:
        before = hold_out(mdp, truth, (), held_actions, allow_unsound=True)
        level_of = np.zeros(mdp.n_states, np.int64) if level_of is None else level_of
        held_states = _draw_states(mdp, truth, before, state_share, rng, level_of)
    if action_share:
        before = hold_out(mdp, truth, held_states, (), allow_unsound=True)
        held_actions = _draw_actions(mdp, truth, before, action_share, rng)
    return np.flatnonzero(held_states).tolist(), [(s, a) for s, a in np.argwhere(held_actions).tolist()]


def _share(name: str, value: Any) -> float | None:
    """`value` if it is a share; None if it is not a lone number."""
    if not isinstance(value, Real):
        return None
    if isinstance(value, Integral) or float(value) >= 1:
        # Even 0 is refused as a whole number: it could mean state 0, or none.
        raise InputError(f"{name} is {value!r}, but it must be a list, or a share from 0.0 to below 1, such as 0.1.")
    return check_number(name, value, 0.0, 1.0)


def _count(share: float, total: int) -> int:
    return max(1, int(share * total + 0.5))


def _shortfall(name: str, share: float, reached: int, total: int, noun: str) -> InputError:
    # The message suggests a share. It is rounded down, so that asking for it works.
    most = reached * 1000 // total / 1000
    advice = f"Ask for {most:g} or less" if most else "Hold out none"
    return InputError(
        f"{name} asks for a share of {share:g}, but the sound hold-out that was drawn reached only {most:g} "
        f"({reached:,} of {total:,} {noun}). {advice}, or list them yourself and set allow_unsound."
    )


def _draw_states(
    mdp: TabularMDP, truth: Truth, before: HoldOut, share: float, rng: np.random.Generator, level_of: Ints
) -> Mask:
    """Take states in random order, each with the states that have no optimal way on without it.

    States that can go alone are taken first, then ever larger groups, so that the hold-out is spread over the MDP.
    """
    seen = np.flatnonzero(before.seen_states)
    candidates = seen[permutation(rng, len(seen))].tolist()
    wanted = _count(share, len(candidates))
    good = dependable(mdp, truth, before.allowed) & before.seen_actions
    remover, hopeless = _StateRemover(mdp, good, level_of), _hopeless(mdp, good, wanted, level_of)
    pinned = _needed_by_listed_actions(mdp, before)
    largest = 1
    while len(remover.removed) < wanted and largest < 2 * wanted:
        refused = pinned | hopeless
        for state in candidates:
            room = min(largest, wanted - len(remover.removed))
            if room and state not in remover.removed and not remover.remove(state, room, refused):
                refused.add(state)
        largest *= 2
    if len(remover.removed) < wanted:
        noun = "reachable states" + ", sparing those that the held-out actions need" * bool(pinned)
        raise _shortfall("held_out_states", share, len(remover.removed), len(candidates), noun)
    return np.isin(np.arange(mdp.n_states), list(remover.removed))


def _hopeless(mdp: TabularMDP, good: Mask, wanted: int, level_of: Ints) -> set[int]:
    """The states that can never be held out, found all at once because trying each would be slow.

    Holding out a state also removes the states that depend on it. That must not remove a level's only start, or more
    than `wanted` states.
    """
    ways = graphs.state_graph(mdp, good).tocoo()
    needed = ways.data == good.sum(axis=1)[ways.row]  # Every good pair of the row's state can enter the column's.
    needs = sparse.csr_array((ways.data[needed], (ways.row[needed], ways.col[needed])), shape=ways.shape)
    _, group = csgraph.connected_components(needs, connection="strong")
    only_start = (mdp.start > 0) & (np.bincount(level_of, mdp.start > 0)[level_of] == 1)
    staying = (np.bincount(group)[group] > wanted) | only_start
    return set(np.flatnonzero(np.isfinite(graphs.steps_from(needs, staying))).tolist())


def _needed_by_listed_actions(mdp: TabularMDP, before: HoldOut) -> set[int]:
    """The states that keep each listed action graded: all that it, or a shortest way to its state, can enter."""
    pairs = np.flatnonzero(before.graded_actions).tolist()
    way_in: dict[int, int | None] = dict.fromkeys(np.flatnonzero(before.start).tolist())
    waiting = deque(way_in if pairs else ())
    while waiting:
        state = waiting.popleft()
        for pair in (state * mdp.n_actions + np.flatnonzero(before.seen_actions[state])).tolist():
            arrived = [following for following in _next_states(mdp, pair) if following not in way_in]
            way_in.update(dict.fromkeys(arrived, pair))
            waiting += arrived
    needed: set[int] = set()
    while pairs:
        pair = pairs.pop()
        state = pair // mdp.n_actions
        needed.update([state, *_next_states(mdp, pair)])
        if (earlier := way_in.pop(state, None)) is not None:
            pairs.append(earlier)
    return needed


def _next_states(mdp: TabularMDP, pair: int) -> list[int]:
    matrix = mdp.transitions
    return list(matrix.indices[matrix.indptr[pair] : matrix.indptr[pair + 1]].tolist())


class _StateRemover:
    """Removes states while every other state keeps a good pair that enters none of them, and each level a start."""

    def __init__(self, mdp: TabularMDP, good: Mask, level_of: Ints) -> None:
        self.removed: set[int] = set()
        self._n_actions = mdp.n_actions
        self._level_of = level_of.tolist()
        self._starts: dict[int, set[int]] = defaultdict(set)
        for state in np.flatnonzero(mdp.start).tolist():
            self._starts[self._level_of[state]].add(state)
        self._good = [set(compress(range(mdp.n_actions), row)) for row in good.tolist()]
        pairs = np.flatnonzero(good)
        into = mdp.transitions[pairs].tocsc()
        self._entering, self._offsets = pairs[into.indices].tolist(), into.indptr.tolist()

    def remove(self, first: int, room: int, refused: set[int]) -> bool:
        """Remove `first` and all that depend on it, unless they are more than `room` or one of them is `refused`."""
        group, waiting = {first}, [first]
        lost: list[tuple[int, int]] = []
        while waiting and len(group) <= room and waiting[-1] not in refused:
            target = waiting.pop()
            for pair in self._entering[self._offsets[target] : self._offsets[target + 1]]:
                state, action = divmod(pair, self._n_actions)
                if action in self._good[state]:
                    self._good[state].remove(action)
                    lost.append((state, action))
                    if not self._good[state] and state not in group and state not in self.removed:
                        group.add(state)
                        waiting.append(state)
        starts = self._starts[self._level_of[first]]
        if waiting or starts <= group:
            for state, action in lost:
                self._good[state].add(action)
            return False
        self.removed |= group
        starts -= group
        return True


def _draw_actions(mdp: TabularMDP, truth: Truth, before: HoldOut, share: float, rng: np.random.Generator) -> Mask:
    """Take pairs in random order, sparing an optimal one in each state, and enough to keep every seen state seen."""
    rank = permutation(rng, mdp.rewards.size).reshape(mdp.rewards.shape)
    good = dependable(mdp, truth, before.allowed)
    # Where there is a choice of pairs to spare, spare those that come last in the random order.
    last = (rank + rank.size * good + 2 * rank.size * before.allowed).argmax(axis=1)
    rank[np.arange(mdp.n_states), last] = rank.size
    spared = (rank == rank.size) | _spanning_pairs(mdp, before, rank)
    free = np.flatnonzero(before.seen_actions & ~spared)
    total = int(before.seen_actions.sum())
    wanted = _count(share, total)
    if len(free) < wanted:
        raise _shortfall("held_out_actions", share, len(free), total, "seen pairs")
    held = np.zeros(rank.shape, dtype=bool)
    held.flat[free[np.argsort(rank.flat[free])[:wanted]]] = True
    return held


def _spanning_pairs(mdp: TabularMDP, before: HoldOut, rank: np.ndarray) -> Mask:
    """[S, A]: enough seen pairs to reach every seen state. Prim's algorithm picks those of the highest rank."""
    pairs = np.flatnonzero(before.seen_actions)
    pairs = pairs[np.argsort(-rank.flat[pairs], kind="stable")]  # From here on, a pair is its place in this order.
    outcomes = mdp.transitions[pairs]
    following, ends = outcomes.indices.tolist(), outcomes.indptr.tolist()
    places = np.full(rank.shape, -1)
    places.flat[pairs] = np.arange(len(pairs))
    own, reached, arrived = places.tolist(), (before.start > 0).tolist(), np.flatnonzero(before.start).tolist()
    frontier: list[int] = []
    spanning = np.zeros(rank.shape, dtype=bool)
    while arrived or frontier:
        for state in arrived:
            reached[state] = True
            for place in own[state]:
                if place >= 0:
                    heapq.heappush(frontier, place)
        arrived = []
        if frontier:
            place = heapq.heappop(frontier)
            if arrived := [state for state in following[ends[place] : ends[place + 1]] if not reached[state]]:
                spanning.flat[pairs[place]] = True
    return spanning

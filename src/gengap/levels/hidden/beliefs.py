"""Every belief that an agent with perfect memory can come to hold.

A *belief* is the chance of each state, given the observations, rewards and actions of the episode so far. Histories
that give the same belief have the same future, so the best return over all histories is that of an MDP over beliefs.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from gengap.levels.hidden.problem import HiddenMDP
from gengap.levels.identity import scrambled
from gengap.mdps.arrays import Floats, Ints

MAX_BELIEFS = 200_000
MAX_OUTCOMES = 4_000_000  # Of all actions in all the states of all beliefs. Listing beliefs takes time in proportion.
MAX_BELIEF_STEPS = 10**8  # Beliefs times the horizon. Solving takes time in proportion.
LIMITS = (
    f"{MAX_BELIEFS:,} beliefs, {MAX_OUTCOMES:,} outcomes of their actions, or {MAX_BELIEF_STEPS:,} beliefs times steps"
)
_DIGITS = 12  # Rewards and chances that agree to about this many digits are equal.
_NOISY_BITS = np.uint64(12)  # The last bits of a float64, beyond those digits.


@dataclass(frozen=True, eq=False)
class BeliefGraph:
    """An MDP over K nodes. The first N are the states of `problem`, known for certain, and the others are beliefs."""

    problem: HiddenMDP
    members: sparse.csr_array  # [K, N]: each node's chance of each state.
    transitions: sparse.csr_array  # [A * K, K]
    start: Floats  # [K]

    @classmethod
    def of_states(cls, problem: HiddenMDP) -> Self:
        """The graph of an agent that is told the state."""
        return cls(problem, sparse.eye_array(len(problem.states), format="csr"), problem.transitions, problem.start)

    @property
    def looks(self) -> Ints:
        """[K]: the look that all the states of a node share."""
        return np.asarray(self.problem.looks[self.members.indices[self.members.indptr[:-1]]])


class _Steps(NamedTuple):
    """Edges of the graph."""

    actions: Ints
    sources: Ints
    targets: Ints
    chances: Floats


def belief_graph(problem: HiddenMDP) -> BeliefGraph | None:
    """The graph of an agent that remembers all that it has seen, found breadth first. None past the limits.

    A belief does not hold the time, so one node serves every step. A state past its level's horizon stays in a belief
    and pays nothing, which leaves the best choice as it would be without that state.
    """
    if problem.tells_state:
        return BeliefGraph.of_states(problem)
    n_states, n_actions, matrix = len(problem.states), len(problem.actions), problem.transitions
    outcomes = np.diff(matrix.indptr).reshape(n_actions, n_states)
    outcomes_of_state = outcomes.sum(axis=0)
    # If the reward of a step that goes on changes with time, so does what the reward tells.
    is_timed = bool(problem.slopes[outcomes > 0].any())
    reward_scale = max(np.abs(problem.rewards).max(), np.abs(problem.slopes).max()) or 1.0

    nodes, first = _Nodes(problem), np.flatnonzero(problem.start)
    nothing = np.zeros(len(first), dtype=np.int64)
    _, starts, start_chances = nodes.observe(nothing, nothing, first, problem.start[first], time=0)
    known = matrix.tocoo()
    edges, listed = [_Steps(known.row // n_states, known.row % n_states, known.col, known.data)], 0
    for step in range(1, problem.horizon):
        newest = nodes.layers[-1].tocoo()
        if not newest.nnz:
            break
        listed += outcomes_of_state[newest.col].sum()
        if listed > MAX_OUTCOMES or nodes.n_beliefs > min(MAX_BELIEFS, MAX_BELIEF_STEPS // problem.horizon):
            return None
        onward = matrix[problem.rows(newest.col).ravel()].tocoo()
        actions, entries = np.divmod(onward.row.astype(np.int64), newest.nnz)
        states, sources = newest.col[entries], newest.row[entries] + (nodes.count - newest.shape[0])
        rewards = problem.rewards[actions, states] + step * problem.slopes[actions, states]
        choices, targets, chances = nodes.observe(
            sources.astype(np.int64) * n_actions + actions,
            np.round(rewards / reward_scale, _DIGITS),
            onward.col,
            newest.data[entries] * onward.data,
            time=step * is_timed,
        )
        edges.append(_Steps(choices % n_actions, choices // n_actions, targets, chances))

    steps, count = _Steps(*map(np.concatenate, zip(*edges, strict=True))), nodes.count
    rows = steps.actions.astype(np.int64) * count + steps.sources
    return BeliefGraph(
        problem,
        sparse.csr_array(sparse.vstack(nodes.layers, format="csr")),
        sparse.csr_array((steps.chances, (rows, steps.targets)), shape=(n_actions * count, count)),
        np.bincount(starts, start_chances, count).astype(np.float64),
    )


class _Nodes:
    """Numbers the nodes in the order in which they turn up."""

    def __init__(self, problem: HiddenMDP) -> None:
        self._problem = problem
        self._by_hash: dict[int, int] = {}
        self.layers = [BeliefGraph.of_states(problem).members]  # The members of the nodes that each step added.

    @property
    def n_beliefs(self) -> int:
        return len(self._by_hash)

    @property
    def count(self) -> int:
        return len(self._problem.states) + self.n_beliefs

    def observe(
        self, choices: Ints, rewards: Floats | Ints, states: Ints, chances: Floats, time: int
    ) -> tuple[Ints, Ints, Floats]:
        """Bayes' rule, for outcomes [n] in which a choice pays a reward and leads to a state with some chance.

        The outcomes of one choice that have the same reward and look make one belief. For each belief, this gives the
        choice, the node and the chance. Beliefs of different `time` never share a node.
        """
        order = np.lexsort((states, rewards, choices))  # States are numbered by look, so this sorts by look too.
        order = order[chances[order] > 0]
        choices, rewards, states, chances = choices[order], rewards[order], states[order], chances[order]
        kept = _run_starts(choices, rewards, states)
        choices, rewards, states, chances = choices[kept], rewards[kept], states[kept], np.add.reduceat(chances, kept)

        firsts = _run_starts(choices, rewards, self._problem.looks[states])
        bounds, totals = np.append(firsts, len(states)), np.add.reduceat(chances, firsts)
        sizes = np.diff(bounds)
        shares = chances / np.repeat(totals, sizes)
        rounded = (shares.view(np.uint64) + (np.uint64(1) << _NOISY_BITS >> np.uint64(1))) >> _NOISY_BITS
        hashes = np.add.reduceat(scrambled(scrambled(states.astype(np.uint64)) + rounded), firsts) + np.uint64(time)

        targets = states[firsts].astype(np.int64)
        in_doubt = np.flatnonzero((sizes > 1) | (not self._problem.stays_known))
        distinct, examples, inverse = np.unique(hashes[in_doubt], return_index=True, return_inverse=True)
        count_before, n_states, by_hash = self.count, len(self._problem.states), self._by_hash
        numbers = np.array([by_hash.setdefault(key, n_states + len(by_hash)) for key in distinct.tolist()], np.int64)
        targets[in_doubt] = numbers[inverse]
        beliefs = sparse.csr_array((shares, states, bounds), shape=(len(firsts), n_states))
        self.layers.append(beliefs[in_doubt[examples[numbers >= count_before]]])
        return choices[firsts], targets, totals


def _run_starts(*columns: Floats | Ints) -> Ints:
    """The places at which any of the `columns` differs from the place before."""
    starts = np.ones(len(columns[0]), dtype=bool)
    starts[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.flatnonzero(starts)

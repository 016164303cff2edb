"""The levels of one split as the problem that an agent faces: it is not told the level or the state."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gengap.levels.union import Levels
from gengap.mdps import graphs
from gengap.mdps.arrays import Floats, Ints

_SAME_CHANCE = 1e-12


@dataclass(frozen=True, eq=False)
class HiddenMDP:
    """The N states that episodes can act in, each showing one *look*: a number that stands for its observation.

    Terminal states are left out, so a row of `transitions` sums to the chance that the episode goes on. Actions come
    first in every array, which makes a maximum over them several times faster.
    """

    transitions: sparse.csr_array  # [A * N, N], with row action * N + state.
    rewards: Floats  # [A, N]
    slopes: Floats  # [A, N]: the n-th step, from 1, pays `rewards + n * slopes`.
    horizons: Ints  # [N]
    start: Floats  # [N]
    looks: Ints  # [N], in rising order from 0.
    states: Ints  # [N]: their numbers in the levels' own MDP.
    actions: Ints  # [A]: likewise. Of actions that do the same in every state, only the first is kept.

    @classmethod
    def of(cls, levels: Levels, split: str, looks: NDArray[np.integer]) -> Self:
        """`looks` [S] has equal numbers for the states that look alike."""
        mdp, start = levels.mdp, levels.start(split)
        states = np.flatnonzero(graphs.reachable(mdp, graphs.EVERY, start > 0) & ~mdp.terminal)
        states = states[np.argsort(looks[states], kind="stable")]
        rewards = mdp.rewards[states].T
        slopes = np.zeros_like(rewards) if levels.reward_slopes is None else levels.reward_slopes[states].T
        steps = [mdp.transitions[states * mdp.n_actions + action][:, states] for action in range(mdp.n_actions)]
        first_with: dict[tuple[bytes, ...], int] = {}
        for action, step in enumerate(steps):
            effect = (step.indptr, step.indices, step.data, rewards[action], slopes[action])
            first_with.setdefault(tuple(part.tobytes() for part in effect), action)
        actions = np.array(list(first_with.values()))
        return cls(
            transitions=sparse.csr_array(sparse.vstack([steps[action] for action in actions], format="csr")),
            rewards=rewards[actions],
            slopes=slopes[actions],
            horizons=levels.state_horizons[states],
            start=start[states],
            looks=np.unique(looks[states], return_inverse=True)[1],
            states=states,
            actions=actions,
        )

    @property
    def horizon(self) -> int:
        return int(self.horizons.max())

    @cached_property
    def first_of_look(self) -> Ints:
        """[looks]: the first state with each look. The others follow it."""
        return np.flatnonzero(np.diff(self.looks, prepend=-1))

    @cached_property
    def tells_state(self) -> bool:
        """Whether states that look alike also pay alike and lead to the same looks, so that nothing is hidden."""
        if len(self.first_of_look) == len(self.looks):
            return True
        first = self.first_of_look[self.looks]
        if any((part != part[..., first]).any() for part in (self.rewards, self.slopes, self.horizons)):
            return False
        differences = self._next_looks - self._next_looks[self.rows(first).ravel()]
        return bool((np.abs(differences.data) <= _SAME_CHANCE).all())

    @cached_property
    def stays_known(self) -> bool:
        """Whether an agent that knows its state always knows the next one: no step's outcomes look alike."""
        return bool(self._next_looks.nnz == self.transitions.nnz)

    def rows(self, states: Ints) -> Ints:
        """[A, n]: the row of `transitions` for each action in each of `states` [n]."""
        return np.arange(len(self.actions))[:, None] * len(self.states) + states

    @cached_property
    def _next_looks(self) -> sparse.csr_array:
        """[A * N, looks]: the chance of each look after each step."""
        count = len(self.looks)
        return self.transitions @ sparse.csr_array((np.ones(count), self.looks, np.arange(count + 1)))

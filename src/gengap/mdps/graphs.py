"""Questions about where an MDP can go, whatever the probabilities. `pairs` is a boolean [S, A] array, or `EVERY`."""

from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gengap.mdps.arrays import Floats, Mask

EVERY = np.ones((1, 1), dtype=bool)


class Graph(Protocol):
    """As much of a `TabularMDP` as these questions need."""

    transitions: sparse.csr_array
    terminal: Mask
    n_states: int
    n_actions: int


def edges(mdp: Graph, pairs: Mask) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(pair, state, next state) of every outcome of `pairs`, where pair is s * A + a."""
    matrix = mdp.transitions
    pair = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    kept = np.broadcast_to(pairs, (mdp.n_states, mdp.n_actions)).ravel()[pair]
    return pair[kept], pair[kept] // mdp.n_actions, matrix.indices[kept]


def state_graph(mdp: Graph, pairs: Mask) -> sparse.csr_array:
    """Sparse [S, S]: how many of `pairs` can lead from the row's state to the column's."""
    _, state, following = edges(mdp, pairs)
    return sparse.csr_array((np.ones(len(state)), (state, following)), shape=(mdp.n_states, mdp.n_states))


def steps_from(graph: sparse.sparray, sources: Mask) -> Floats:
    """[S]: the fewest edges of `graph` from any of `sources`; infinite where there is no way."""
    if not sources.any():
        return np.full(len(sources), np.inf)
    return csgraph.dijkstra(graph, indices=np.flatnonzero(sources), unweighted=True, min_only=True)


def reachable(mdp: Graph, pairs: Mask, sources: Mask) -> Mask:
    """[S]: the sources, and the states that `pairs` can reach from them."""
    return np.isfinite(steps_from(state_graph(mdp, pairs), sources))


def steps_to_end(mdp: Graph, pairs: Mask) -> Floats:
    """[S]: the fewest steps in which `pairs` can reach a terminal state, with luck; infinite where they cannot."""
    return steps_from(state_graph(mdp, pairs).T, mdp.terminal)


def leading_to(mdp: Graph, pairs: Mask, targets: Mask) -> Mask:
    """[S]: the targets, and the states from which `pairs` can reach them."""
    return np.isfinite(steps_from(state_graph(mdp, pairs).T, targets))


def entering(mdp: Graph, states: Mask) -> Mask:
    """[S, A]: the pairs that could enter one of `states`."""
    return (mdp.transitions @ states.astype(np.float64) > 0).reshape(mdp.n_states, mdp.n_actions)


def leaving(mdp: Graph) -> Mask:
    """[S]: the states from which some action can lead to another state."""
    _, state, following = edges(mdp, EVERY)
    return np.bincount(state[state != following], minlength=mdp.n_states) > 0


def advancing(mdp: Graph, pairs: Mask) -> Mask:
    """[S, A]: those of `pairs` that can come a step nearer to a terminal state. A policy made of them always ends."""
    steps = steps_to_end(mdp, pairs)
    pair, state, following = edges(mdp, pairs)
    found = np.zeros(pairs.size, dtype=bool)
    found[pair[steps[following] < steps[state]]] = True
    return found.reshape(pairs.shape)


def returning(mdp: Graph, pairs: Mask) -> Mask:
    """[S, A]: those of `pairs` after which `pairs` can lead back to the same state."""
    _, component = csgraph.connected_components(state_graph(mdp, pairs), connection="strong")
    pair, state, following = edges(mdp, pairs)
    found = np.zeros(pairs.size, dtype=bool)
    found[pair[component[state] == component[following]]] = True
    return found.reshape(pairs.shape)


def endless(mdp: Graph, pairs: Mask) -> Mask:
    """[S]: the non-terminal states to which `pairs` can keep returning for ever."""
    return np.asarray(circling(mdp, pairs).any(axis=1))


def circling(mdp: Graph, pairs: Mask) -> Mask:
    """[S, A]: those of `pairs` that an episode can take again and again without ending (their end components)."""
    inside = pairs & ~mdp.terminal[:, None]
    while True:
        _, component = csgraph.connected_components(state_graph(mdp, inside), connection="strong")
        pair, state, following = edges(mdp, inside)
        escaping = pair[component[state] != component[following]]
        if not escaping.size:
            return inside
        inside.flat[escaping] = False

"""Dynamic programming over a graph of beliefs, back from the horizon; and a proof that its best play needs memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gengap.levels.hidden.beliefs import BeliefGraph
from gengap.mdps.arrays import Floats, Ints

_TIE = 1e-7  # As a share of the largest value. Too wide a tie can only miss a proof, and never make a false one.


class BestPlay(NamedTuple):
    expected_return: float
    best_actions: list[NDArray[np.uint8]]  # For each of the first steps: a mask [A, K], packed into bits.


def best_play(graph: BeliefGraph, kept_steps: int = 0) -> BestPlay:
    """The best undiscounted return within the horizons, and the best actions of the first `kept_steps`."""
    problem, values, masks = graph.problem, np.zeros(len(graph.start)), []
    horizons = np.unique(problem.horizons).tolist()
    # Between one horizon and the next, the same states are in play.
    for last, earlier in zip(horizons[::-1], [0, *horizons][-2::-1], strict=True):
        paying, rewards, slopes = _payments(graph, last)
        step = last
        while step > earlier:
            q = graph.transitions @ values
            q[paying] += rewards + step * slopes
            q = q.reshape(-1, len(values))
            later, values = values, q.max(axis=0)
            if step <= kept_steps:
                masks.append(np.packbits(q >= values - _TIE * np.abs(values).max(), axis=1))
            is_settled = not slopes.any() and np.array_equal(values, later)
            step = max(earlier, min(step - 1, kept_steps)) if is_settled else step - 1
    return BestPlay(float(graph.start @ values), masks[::-1])


def _payments(graph: BeliefGraph, step: int) -> tuple[Ints, Floats, Floats]:
    """The rows of the graph's transitions that pay anything at this step, and their mean rewards and slopes."""
    problem = graph.problem
    in_play = problem.horizons >= step
    rewards, slopes = ((graph.members @ (part * in_play).T).T.ravel() for part in (problem.rewards, problem.slopes))
    paying = np.flatnonzero((rewards != 0) | (slopes != 0))
    return paying, rewards[paying], slopes[paying]


def proves_memory_is_needed(graph: BeliefGraph, play: BestPlay) -> bool:
    """Whether no policy over looks, even one that samples, can match `play`. False means only that no proof was found.

    To match it, a policy may take only best actions in each node that it can reach. It cannot avoid the starts, nor a
    node to which all of its remaining options lead. The proof is a look for which those nodes leave no action.
    """
    looks, count = graph.looks, len(graph.start)
    options = np.ones((looks.max() + 1, len(graph.problem.actions)), dtype=bool)
    leads_to = (graph.transitions > 0).astype(np.int32)
    while True:
        n_options, unavoidable = options.sum(), np.flatnonzero(graph.start)
        for packed in play.best_actions:
            best = np.unpackbits(packed, axis=1, count=count)[:, unavoidable].T.astype(bool)
            np.logical_and.at(options, looks[unavoidable], best)
            left = options[looks[unavoidable]]
            if not left.any(axis=1).all():
                return True
            places, actions = np.nonzero(left)
            rows = actions * count + unavoidable[places]
            taken = sparse.csr_array((np.ones_like(rows), (places, rows)), shape=(len(left), leads_to.shape[0]))
            ways = (taken @ leads_to).tocoo()
            unavoidable = np.unique(ways.col[ways.data == left.sum(axis=1)[ways.row]]).astype(np.int64)
            if not unavoidable.size:
                break
        if options.sum() == n_options:
            return False

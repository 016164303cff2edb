"""Telling whether two levels are the same, however their states are numbered."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gengap.mdps import TabularMDP
from gengap.mdps.arrays import Floats
from gengap.mdps.rounding import to_twelve_digits

_Hashes = NDArray[np.uint64]
_MOST_ROUNDS = 500


def identity(mdp: TabularMDP, observations: Iterable[bytes], facts: Floats) -> bytes:
    """A hash of what a level shows and of its rules, but not of where it starts.

    `observations` has one entry for each state that is not terminal. `facts` [S, F] are further numbers about each
    state, such as whether it is a goal.

    The method is colour refinement. A state's first colour is a hash of what it shows and pays. Each round mixes in
    the colours of the states that its actions lead to, until a round tells no more states apart. The set of colours
    then describes the whole level.
    """
    live, matrix = ~mdp.terminal, mdp.transitions
    colours = np.zeros(mdp.n_states, np.uint64)
    looks = b"".join(hashlib.blake2b(observation, digest_size=8).digest() for observation in observations)
    colours[live] = np.frombuffer(looks, np.uint64)
    colours = _mixed_in(colours, to_twelve_digits(np.c_[mdp.rewards, facts]).view(np.uint64))

    # An action's outcomes are summed, since their order depends on the numbering.
    chances = scrambled(to_twelve_digits(matrix.data).view(np.uint64))
    n_colours = len(np.unique(colours))
    for _ in range(_MOST_ROUNDS):
        outcomes = np.add.reduceat(scrambled(colours[matrix.indices] ^ chances), matrix.indptr[:-1])
        colours = _mixed_in(colours, outcomes.reshape(mdp.rewards.shape))
        n_before, n_colours = n_colours, len(np.unique(colours))
        if n_colours == n_before:
            return hashlib.sha256(np.unique(colours[live]).tobytes()).digest()
    # Only very long runs of states that look alike get here. Keeping repeated colours tells their lengths apart.
    return hashlib.sha256(np.sort(colours[live]).tobytes()).digest()


def _mixed_in(colours: _Hashes, columns: _Hashes) -> _Hashes:
    """[S]: a hash of each of `colours` [S] together with its row of `columns` [S, C], in order."""
    places = scrambled(np.arange(columns.shape[1], dtype=np.uint64))
    return scrambled(colours + scrambled(columns ^ places).sum(axis=1))


def scrambled(values: _Hashes) -> _Hashes:
    """The output function of SplitMix64, in which each bit of a number changes about half of the result's."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))

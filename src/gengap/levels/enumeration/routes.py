"""Sequences of moves through what a table knows."""

import math
from collections.abc import Iterator
from functools import cached_property
from random import Random

from gengap.levels.enumeration.table import Move, MoveTable


class Routes:
    """The shortest routes from one state. It searches only as far as it is iterated, nearest states first."""

    def __init__(self, table: MoveTable, source: int = 0) -> None:
        self._table, self._source = table, source
        self._last: dict[int, tuple[int, Move]] = {}
        self.lengths = {source: 0}

    def __iter__(self) -> Iterator[int]:
        edges, lengths, queue = self._table.edges, self.lengths, list(self.lengths)
        for state in queue:
            yield state
            for move, edge in edges[state].items():
                if edge.target >= 0 and edge.target not in lengths:
                    lengths[edge.target], self._last[edge.target] = lengths[state] + 1, (state, move)
                    queue.append(edge.target)

    @classmethod
    def everywhere(cls, table: MoveTable, source: int = 0) -> "Routes":
        routes = cls(table, source)
        list(routes)
        return routes

    def to(self, state: int) -> list[Move]:
        moves = []
        while state != self._source:
            state, move = self._last[state]
            moves.append(move)
        return moves[::-1]


class Detours:
    """Long and random routes. The table must not change meanwhile."""

    def __init__(self, table: MoveTable, rng: Random) -> None:
        self._table, self._rng = table, rng
        self.shortest = Routes.everywhere(table)
        self._after = [[(m, edge.target) for m, edge in edges.items() if edge.target >= 0] for edges in table.edges]
        self._before: list[list[tuple[Move, int]]] = [[] for _ in table.edges]
        for state, onward in enumerate(self._after):
            for move, target in onward:
                self._before[target].append((move, state))

    @cached_property
    def _future(self) -> list[float]:
        return _longest_walks(self._after, self._before)

    @cached_property
    def _past(self) -> list[float]:
        return _longest_walks(self._before, self._after)

    @property
    def longest_episode(self) -> float:
        """In steps. It is infinite if episodes can go round in circles."""
        return self._future[0] + 1

    def lasting(self, length: int) -> list[Move]:
        """A random episode that puts off its ending for `length` steps, or for as long as it can."""
        moves: list[Move] = []
        state, future = 0, self._future
        while len(moves) < length and self._after[state]:
            onward = [each for each in self._after[state] if future[each[1]] >= future[state] - 1]
            move, state = self._rng.choice(onward)
            moves.append(move)
        return moves if len(moves) == length else [*moves, *list(self._table.edges[state])[:1]]

    def arriving(self, state: int, length: int) -> list[Move]:
        """A random route from the start to `state`, of as nearly `length` steps as it can have without more."""
        moves: list[Move] = []
        depth, past = self.shortest.lengths, self._past
        while earlier := [each for each in self._before[state] if depth[each[1]] + len(moves) < length]:
            longest = max(past[source] for _, source in earlier)
            move, state = self._rng.choice([each for each in earlier if past[each[1]] == longest])
            moves.append(move)
        return self.shortest.to(state) + moves[::-1]

    def roaming(self, length: int) -> list[Move]:
        """A random episode of at most `length` steps. Random moves alone would seldom get far from the start, so it
        goes to a random state, tries a few moves there, and goes on. Now and then it makes for an ending.
        """
        moves: list[Move] = []
        state, edges, rng = 0, self._table.edges, self._rng
        while len(moves) < length:
            routes = Routes.everywhere(self._table, state)
            endings = [(each, move) for each in routes.lengths for move, e in edges[each].items() if e.target < 0]
            if endings and (rng.random() < 0.2 or not self._after[state]):
                state, move = rng.choice(endings)
                return [*moves, *routes.to(state), move][:length]
            state = rng.choice(list(routes.lengths))
            moves += routes.to(state)
            for _ in range(rng.randint(1, 3 * len(edges[state]))):
                if self._after[state]:
                    move, state = rng.choice(self._after[state])
                    moves.append(move)
        return moves[:length]


def _longest_walks(onward: list[list[tuple[Move, int]]], back: list[list[tuple[Move, int]]]) -> list[float]:
    """How many steps a walk from each state can take along `onward`, whose reverse is `back`."""
    left = [len(each) for each in onward]
    lengths = [math.inf if count else 0.0 for count in left]
    settled = [state for state, count in enumerate(left) if not count]
    for state in settled:  # They come in order of length, so the last neighbour to settle has the longest.
        for _, source in back[state]:
            left[source] -= 1
            if not left[source]:
                lengths[source] = lengths[state] + 1
                settled.append(source)
    return lengths

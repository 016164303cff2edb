"""Noticing that seeds give one level with several starts, of which a count keeps only the first."""

from collections.abc import Sequence

import numpy as np

from gengap import nested
from gengap.levels.level import Family, Level
from gengap.streams import stream

_FURTHER_SEEDS, _MOST_MADE = 10, 3


class StartsSeen:
    """What each level that a count has met shows at its start."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._first: dict[bytes, int] = {}
        self._differ = False

    def add(self, level: Level) -> None:
        starting = np.flatnonzero(level.mdp.start[~level.mdp.terminal])
        shown = hash(frozenset(nested.keys_of(nested.take(level.frames, starting))))
        self._differ |= self._first.setdefault(level.identity, shown) != shown

    def notes(self, drawn: Sequence[int], seed: int) -> list[str]:
        """For a task with the levels of the seeds `drawn`."""
        if drawn and (identify := self._family.identify):  # The count skipped repeats unmade, so make a few.
            marks = set(map(identify, drawn[:_FURTHER_SEEDS]))
            further = stream(seed, "starts").integers(2**31, size=_FURTHER_SEEDS).tolist()
            for level in self._family.levels([each for each in further if identify(each) in marks][:_MOST_MADE]):
                self.add(level)
        if not self._differ:
            return []
        return [
            f"Some seeds of {self._family.name} give the same level with different starts, and this task keeps only "
            "one of those starts. To score every start, pass seeds in place of a count, such as levels=range(100)."
        ]

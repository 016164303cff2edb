"""Choosing distinct levels for the three splits."""

import itertools
import math
import sys
import time
from collections.abc import Iterable
from numbers import Number
from typing import Any, NamedTuple

from gengap.errors import InputError, check_count
from gengap.levels.level import Family, Level
from gengap.mdps.arrays import MAX_PAIRS, MAX_STATES
from gengap.streams import MAX_SEED, stream

MAX_LEVELS = 100_000
MAX_FRAME_BYTES = 2**30
# In the order in which they are drawn, so that more training levels leave the others as they were.
ARGUMENTS = {"test": "test_levels", "validation": "validation_levels", "train": "levels"}
_SECONDS_BETWEEN_REPORTS = 5


class Chosen(NamedTuple):
    split: str
    seed: int
    level: Level


def choose(family: Family, wanted: dict[str, Any], seed: int) -> tuple[list[Chosen], list[str]]:
    """The levels of each split, and notes on them. `wanted` gives each split a count or a list of seeds."""
    asked = {split: _count_or_seeds(split, wanted[split]) for split in ARGUMENTS}
    if family.identify:  # A rehearsal that makes no level refuses far too few of them at once.
        _choose(family, asked, seed, makes=False)
    return _choose(family, asked, seed, makes=True)


def _choose(family: Family, asked: dict[str, Any], seed: int, makes: bool) -> tuple[list[Chosen], list[str]]:
    counts = {split: each if isinstance(each, int) else len(each) for split, each in asked.items()}
    chooser = _Chooser(family, counts, makes)
    # Listed levels go first, so that no count can take one of them.
    notes = [note for split, each in asked.items() if isinstance(each, list) for note in chooser.take(split, each)]
    bits = stream(seed, "levels").bit_generator
    seeds = (int(bits.random_raw()) >> 33 for _ in itertools.count())  # Below 2**31, which every library takes.
    for split, each in asked.items():
        for _ in range(each if isinstance(each, int) else 0):
            chooser.take_new(split, seeds)
    return chooser.chosen, notes


def _count_or_seeds(split: str, value: Any) -> int | list[int]:
    name, least = ARGUMENTS[split], int(split == "train")
    if isinstance(value, Number | str) or not isinstance(value, Iterable):
        return check_count(name, value, least, MAX_LEVELS)
    listed = list(itertools.islice(value, MAX_LEVELS + 1))
    if not least <= len(listed) <= MAX_LEVELS:
        raise InputError(f"{name} must list from {least} to {MAX_LEVELS:,} seeds. List some, or give a count.")
    return [check_count(f"A seed in {name}", seed, 0, MAX_SEED) for seed in listed]


class _Chooser:
    """Keeps each level the first time that it turns up."""

    def __init__(self, family: Family, counts: dict[str, int], makes: bool) -> None:
        self._family, self._counts, self._makes = family, counts, makes
        self.chosen: list[Chosen] = []
        self._places: dict[bytes | int, tuple[str, int]] = {}  # The split and seed of each distinct level.
        self._appearances: dict[bytes | int, bytes] = {}  # By what `identify` gives, or else by seed.
        self._tried = self._states = self._bytes = 0
        self._reported = time.monotonic()

    @property
    def _total(self) -> int:
        return sum(self._counts.values())

    def take(self, split: str, seeds: list[int]) -> list[str]:
        """Keep the levels of listed seeds. Returns a note if some of them repeat."""
        for seed in seeds:
            if earlier := self._offer(split, seed):
                if earlier[0] != split:
                    raise InputError(
                        f"Seed {seed} in {ARGUMENTS[split]} and seed {earlier[1]} in {ARGUMENTS[earlier[0]]} give the "
                        "same level, but no level can be in two splits. Drop one, or give counts."
                    )
                self._counts[split] -= 1
        repeats = len(seeds) - self._counts[split]
        note = f"{repeats} of the {len(seeds)} seeds in {ARGUMENTS[split]} repeat an earlier level, and are left out."
        return [note] if repeats else []

    def take_new(self, split: str, seeds: Iterable[int]) -> None:
        """Keep the next level of `seeds` that is new."""
        found = len(self._places)
        # If one of n equally likely levels is left, 15 n seeds miss it 3 times in 10 million.
        if all(self._offer(split, seed) for seed in itertools.islice(seeds, max(500, 15 * found))):
            asked = ", ".join(f"{ARGUMENTS[name]}={count}" for name, count in reversed(self._counts.items()))
            raise InputError(
                f"{self._family.name} has {'only' if self._makes else 'at most'} {found:,} distinct "
                f"level{'s' * (found > 1)} in {self._tried:,} seeds, but {self._total:,} are needed ({asked}). Levels "
                "that look the same count as one. Ask for fewer; test_levels and validation_levels may be 0."
            )

    def _offer(self, split: str, seed: int) -> tuple[str, int] | None:
        """Keep the level of `seed` if it is new; else return the split and seed of the one that it repeats."""
        self._tried += 1
        self._report_progress()
        level, mark = None, self._family.identify(seed) if self._family.identify else seed
        if self._makes and mark not in self._appearances:
            level = self._make(seed)
            self._appearances[mark] = level.appearance()
        identity = self._appearances.get(mark, mark)
        if identity in self._places:
            return self._places[identity]
        self._places[identity] = split, seed
        if level:
            self._keep(split, seed, level)
        return None

    def _make(self, seed: int) -> Level:
        level = self._family.make(seed)
        first_seed, first = self.chosen[0][1:] if self.chosen else (seed, level)
        for (what, ours), theirs in zip(level.shared().items(), first.shared().values(), strict=True):
            if ours != theirs:
                raise InputError(
                    f"The levels of {self._family.name} differ in their {what}: {theirs} for seed {first_seed}, and "
                    f"{ours} for seed {seed}. Make it the same in every level."
                )
        return level

    def _keep(self, split: str, seed: int, level: Level) -> None:
        self.chosen.append(Chosen(split, seed, level))
        self._states += level.mdp.n_states
        self._bytes += level.frames.nbytes
        made = len(self.chosen)
        # Levels differ in size, so a forecast from a few of them refuses only what is far past a limit.
        growth = max(1.0, self._total / made / (1 + 2 / math.sqrt(made))) if made >= 3 else 1.0
        for size, limit, noun in [
            (self._states, MAX_STATES, "states"),
            (self._states * level.mdp.n_actions, MAX_PAIRS, "state-action pairs"),
            (self._bytes, MAX_FRAME_BYTES, "bytes of observations"),
        ]:
            if size * growth > limit:
                raise InputError(
                    f"{self._total:,} levels of {self._family.name} have about {size * self._total // made:,} {noun}, "
                    f"but the limit is {limit:,}. Ask for under {limit * made // size:,}, over all three splits."
                )

    def _report_progress(self) -> None:
        if time.monotonic() > self._reported + _SECONDS_BETWEEN_REPORTS:
            print(f"Making {self._family.name}: {len(self.chosen):,} of {self._total:,} levels", file=sys.stderr)
            self._reported = time.monotonic()

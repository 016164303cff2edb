"""Choosing the levels of the three splits: listed seeds are played as given, and a count draws new levels."""

import itertools
import math
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from numbers import Number
from typing import Any, NamedTuple

from gengap import nested
from gengap.errors import InputError, check_count, plain_scalar
from gengap.levels.level import MAX_FRAME_BYTES, Family, Level
from gengap.levels.starts import StartsSeen
from gengap.mdps.arrays import MAX_PAIRS, MAX_STATES
from gengap.streams import MAX_SEED, stream

MAX_LEVELS = 100_000
# Splits draw their levels in this order, so that more training levels leave the others as they were.
ARGUMENTS = {"test": "test_levels", "validation": "validation_levels", "train": "levels"}
DEFAULT_COUNTS = {"train": 100, "test": 200, "validation": 50}

_FIRST_BLOCK, _LARGEST_BLOCK = 3, 256  # Levels made at a time. Starting small refuses oversized levels quickly.
_LEAST_TRIES, _RARE = 60, 0.03  # See `_seems_exhausted`.
_SECONDS_BETWEEN_REPORTS = 5


class Chosen(NamedTuple):
    split: str
    seed: int
    level: Level


def choose(family: Family, wanted: dict[str, Any], seed: int) -> tuple[list[Chosen], list[str]]:
    """The levels of each split, and notes on them.

    `wanted` gives each split a list of seeds, a count, or None for the default count. `seed` picks a count's levels.
    """
    asked = {split: count_or_seeds(split, wanted[split]) for split in ARGUMENTS if wanted[split] is not None}
    lists = {split: seeds for split, seeds in asked.items() if isinstance(seeds, list)}
    counts = {split: count for split, count in asked.items() if isinstance(count, int)}
    defaults = {split: count for split, count in DEFAULT_COUNTS.items() if split not in asked}
    if asked.get("train") == 0:  # The agent was not trained here, so there is nothing to tune on validation levels.
        defaults.pop("validation", None)
        if asked.get("test") in (0, []):
            raise InputError("levels and test_levels are both 0, so there is nothing to play. Ask for test levels.")
    maker = _Maker(family, total=sum(map(len, lists.values())) + sum((counts | defaults).values()))

    # Listed levels go first, so that no count can take one of them.
    chosen, notes = _listed(maker, lists)
    required = counts | ({"train": 1} if "train" in defaults else {})
    starts = StartsSeen(family)
    drawn = _draw(maker, chosen, seed, required, sum((counts | defaults).values()), starts)
    shares = _shared_out(len(drawn) - sum(counts.values()), defaults)
    if shares != defaults:
        notes.append(
            f"Only {len(drawn):,} {'further ' * bool(lists)}distinct level{'s' * (len(drawn) != 1)} of {family.name} "
            f"turned up, too few for the default counts. The task has {_as_arguments(shares)}."
        )
    notes += starts.notes([level_seed for level_seed, _ in drawn], seed)
    splits = [split for split in ARGUMENTS for _ in range((counts | shares).get(split, 0))]
    return chosen + [Chosen(split, *each) for split, each in zip(splits, drawn, strict=True)], notes


def each_level(family: Family, seeds: Sequence[int]) -> Iterator[tuple[int, Level]]:
    """Each seed with its level, checked to be like the first. None is kept, so no limit on a task's size applies."""
    return _Maker(family, total=len(seeds)).make_all(seeds)


def count_or_seeds(split: str, value: Any) -> int | list[int]:
    """The checked `value` of a split's argument."""
    name, least, value = ARGUMENTS[split], int(split == "train"), plain_scalar(value)
    if isinstance(value, Number | str) or not isinstance(value, Iterable):
        return check_count(name, value, 0, MAX_LEVELS)
    listed = list(itertools.islice(value, MAX_LEVELS + 1))
    if not least <= len(listed) <= MAX_LEVELS:
        raise InputError(f"{name} must list from {least} to {MAX_LEVELS:,} seeds. List some, or give a count.")
    return [check_count(f"A seed in {name}", seed, 0, MAX_SEED) for seed in listed]


def _as_arguments(counts: dict[str, int]) -> str:
    return ", ".join(f"{ARGUMENTS[split]}={counts[split]}" for split in DEFAULT_COUNTS if split in counts)


def _shared_out(available: int, defaults: dict[str, int]) -> dict[str, int]:
    """`defaults`, scaled down to add up to `available`. Each split gets one level before any gets two."""
    shares = dict.fromkeys(defaults, 0)
    for _ in range(available):
        shares[min(shares, key=lambda split: shares[split] / defaults[split])] += 1
    return shares


def _listed(maker: "_Maker", lists: dict[str, list[int]]) -> tuple[list[Chosen], list[str]]:
    """A level for each listed seed, except for the test and validation seeds that repeat a training level."""
    chosen: list[Chosen] = []
    notes = []
    identities: dict[str, set[bytes]] = {split: set() for split in ARGUMENTS}
    for split in DEFAULT_COUNTS:
        seeds, n_before = lists.get(split, []), len(chosen)
        for seed, level in maker.make_all(seeds):
            if split == "train" or level.identity not in identities["train"]:
                maker.keep(level)
                identities[split].add(level.identity)
                chosen.append(Chosen(split, seed, level))
        repeats = len(seeds) - (len(chosen) - n_before)
        if seeds and repeats == len(seeds):
            raise InputError(
                f"Every seed in {ARGUMENTS[split]} repeats a training level, so none is new to the agent. Another "
                f"start does not make a level new. List other seeds, give a count, or give {ARGUMENTS[split]}=0."
            )
        if repeats:
            notes.append(
                f"{repeats:,} of the {len(seeds):,} seeds in {ARGUMENTS[split]} ({repeats / len(seeds):.0%}) repeat a "
                "training level, and are left out."
            )
    if both := len(identities["test"] & identities["validation"]):
        notes.append(f"The validation levels repeat {both:,} of the test levels, so tuning on them flatters the test.")
    return chosen, notes


def _draw(
    maker: "_Maker", listed: list[Chosen], seed: int, required: dict[str, int], most: int, starts: StartsSeen
) -> list[tuple[int, Level]]:
    """Up to `most` new levels, each with its seed. A family with too few for the `required` counts is refused."""
    if not most:
        return []
    family, least = maker.family, sum(required.values())
    seeds = _candidate_seeds(family, seed, [each.seed for each in listed])
    rehearsed = list(itertools.islice(seeds, least))  # This makes no level, so it refuses far too few at once.
    if len(rehearsed) < least:
        raise _too_few(family, f"at most {len(rehearsed):,}", required, listed)
    seeds = itertools.chain(rehearsed, seeds)

    drawn: list[tuple[int, Level]] = []
    sightings = Counter(each.level.identity for each in listed)
    misses = 0  # Seeds since the last new level.
    while block := list(itertools.islice(seeds, min(most - len(drawn), maker.block_size))):
        for level_seed, level in maker.make_all(block):
            sightings[level.identity] += 1
            starts.add(level)
            misses += 1
            if sightings[level.identity] == 1:
                maker.keep(level)
                drawn.append((level_seed, level))
                misses = 0
            elif _searched_enough(misses, len(sightings)) if len(drawn) < least else _seems_exhausted(sightings):
                seeds = itertools.chain()
                break
    if len(drawn) < least:
        raise _too_few(family, f"only {len(drawn):,}", required, listed)
    return drawn


def _candidate_seeds(family: Family, seed: int, listed: list[int]) -> Iterator[int]:
    """Random seeds, without those that `family.identify` shows to repeat a level. They end if all do."""
    bits = stream(seed, "levels").bit_generator
    seeds = (int(bits.random_raw()) >> 33 for _ in itertools.count())  # Below 2**31, which every library takes.
    if family.identify is None:
        yield from seeds
        return
    marks, misses = set(map(family.identify, listed)), 0
    while not _searched_enough(misses, len(marks)):
        misses += 1
        if (mark := family.identify(candidate := next(seeds))) not in marks:
            marks.add(mark)
            misses = 0
            yield candidate


def _searched_enough(misses: int, found: int) -> bool:
    """If one of n equally likely levels is left, 10 n seeds in a row miss it 5 times in 100,000."""
    return misses >= max(300, 10 * found)


def _seems_exhausted(sightings: Counter[bytes]) -> bool:
    """Whether a further seed is unlikely to give a new level, so that default counts should settle for those found.

    That chance is about the share of seeds whose level has turned up just once (the Good-Turing estimate). With n
    equally likely levels, the search ends after about 3.5 n seeds and has then found 97% of them.
    """
    tries = sightings.total()
    return tries >= _LEAST_TRIES and list(sightings.values()).count(1) < _RARE * tries


def _too_few(family: Family, found: str, required: dict[str, int], listed: list[Chosen]) -> InputError:
    return InputError(
        f"{family.name} has {found} distinct level{'s' * (not found.endswith(' 1'))}"
        f"{' besides the listed ones' * bool(listed)}, too few for {_as_arguments(required)}. Another start does not "
        "make a level new. Ask for fewer, or give no counts to share out the levels that there are."
    )


class _Maker:
    """Makes a family's levels in blocks. It checks that they fit together, and that `total` such levels would fit."""

    def __init__(self, family: Family, total: int) -> None:
        self.family = family
        self._total = total
        self._first: tuple[int, Level] | None = None
        self._made = self._kept = self._states = self._bytes = 0
        self._reported = time.monotonic()

    @property
    def block_size(self) -> int:
        return min(max(_FIRST_BLOCK, self._made), _LARGEST_BLOCK)

    def make_all(self, seeds: Sequence[int]) -> Iterator[tuple[int, Level]]:
        """Each seed with its level."""
        remaining = iter(seeds)
        while block := list(itertools.islice(remaining, self.block_size)):
            for seed, level in zip(block, self.family.levels(block), strict=True):
                self._made += 1
                self._check_like_the_first(seed, level)
                self._report_progress()
                yield seed, level

    def keep(self, level: Level) -> None:
        """Count `level` against the limits on a task's size."""
        self._kept += 1
        self._states += level.mdp.n_states
        self._bytes += nested.byte_count(level.frames)
        kept = self._kept
        # Levels differ in size, so a forecast from a few of them refuses only what is far past a limit.
        # A family that repeats itself may never reach the total, so it gets no forecast.
        is_forecast = kept >= 3 and kept == self._made
        growth = max(1.0, self._total / kept / (1 + 2 / math.sqrt(kept))) if is_forecast else 1.0
        for size, limit, noun in [
            (self._states, MAX_STATES, "states"),
            (self._states * level.mdp.n_actions, MAX_PAIRS, "state-action pairs"),
            (self._bytes, MAX_FRAME_BYTES, "bytes of observations"),
        ]:
            if size * growth > limit:
                raise InputError(
                    f"{self._total:,} levels of {self.family.name} have about {size * self._total // kept:,} {noun}, "
                    f"but the limit is {limit:,}. Ask for under {limit * kept // size:,}, over all three splits."
                )

    def _check_like_the_first(self, seed: int, level: Level) -> None:
        self._first = first_seed, first = self._first or (seed, level)
        for (what, ours), theirs in zip(level.shared().items(), first.shared().values(), strict=True):
            if ours != theirs:
                raise InputError(
                    f"The levels of {self.family.name} differ in their {what}: {theirs} for seed {first_seed}, and "
                    f"{ours} for seed {seed}. Make it the same in every level."
                )

    def _report_progress(self) -> None:
        if time.monotonic() > self._reported + _SECONDS_BETWEEN_REPORTS:
            done = self._kept or self._made  # `each_level` keeps none.
            print(f"Making {self.family.name}: {done:,} of {self._total:,} levels", file=sys.stderr)
            self._reported = time.monotonic()

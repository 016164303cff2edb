"""Enumerating a family's levels on all cores, once that is worth starting them."""

import multiprocessing
import time
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future
from functools import lru_cache

import cloudpickle
import loky

from gengap.cores import usable_cores
from gengap.levels.enumeration.modelling import Model, Modeller
from gengap.levels.enumeration.tabulating import WATCHED_LEVELS
from gengap.levels.level import Level

SECONDS_ALONE = 5.0  # Starting a process takes a second or two.
_Result = tuple[Model, list[Hashable]]


class LevelMaker:
    """Other processes work on a copy of the world, which may differ from it in ways that pickling cannot see.

    So each must first make a level that was made here, and the episodes of every level that they return are played
    again here. After one difference or failure, all the rest is done here.
    """

    def __init__(self, modeller: Modeller) -> None:
        self._modeller, self._seconds, self._packed = modeller, 0.0, b""
        self._sample: tuple[int, bytes] | None = None  # A seed, and the identity of its level.
        # A study's workers have a core each.
        self._may_share = modeller.world.can_be_copied and multiprocessing.parent_process() is None

    def make(self, seed: int) -> Level:
        started = time.monotonic()
        level = self._modeller.model(seed).level
        self._seconds += time.monotonic() - started
        self._sample = self._sample or (seed, level.identity)
        return level

    def make_many(self, seeds: Sequence[int]) -> Iterator[Level]:
        done = 0
        while done < len(seeds) and not self._is_worth_sharing(len(seeds) - done):
            yield self.make(seeds[done])
            done += 1
        futures = self._submit(seeds[done:])
        try:
            for index, seed in enumerate(seeds[done:]):
                yield (futures and self._checked(seed, futures[index])) or self.make(seed)
        finally:
            for future in futures:
                future.cancel()

    def _is_worth_sharing(self, count: int) -> bool:
        is_long = self._seconds > SECONDS_ALONE and self._modeller.earlier.levels >= WATCHED_LEVELS
        return self._may_share and is_long and count > 1 and usable_cores() > 1

    def _submit(self, seeds: Sequence[int]) -> list[Future[_Result]]:
        if not seeds:
            return []
        try:
            self._packed = self._packed or cloudpickle.dumps(self._modeller)
        except Exception:  # It holds a window, a file or a connection.
            self._may_share = False
            return []
        pool = loky.get_reusable_executor(usable_cores(), env={"PJRT_NPROC": "1"})
        return [pool.submit(_model_in_worker, self._packed, self._sample, seed) for seed in seeds]

    def _checked(self, seed: int, future: Future[_Result]) -> Level | None:
        if self._may_share and future.exception() is None:
            model, transcript = future.result()
            if self._modeller.transcript(seed, model.episodes) == transcript:
                return model.level
        self._may_share = False
        future.cancel()
        return None


def _model_in_worker(packed: bytes, sample: tuple[int, bytes], seed: int) -> _Result:
    modeller = _faithful_copy(packed, sample)
    model = modeller.model(seed)
    return model, modeller.transcript(seed, model.episodes)


@lru_cache(maxsize=1)
def _faithful_copy(packed: bytes, sample: tuple[int, bytes]) -> Modeller:
    modeller: Modeller = cloudpickle.loads(packed)
    if modeller.model(sample[0]).level.identity != sample[1]:
        raise RuntimeError("The copy makes other levels than the original.")
    return modeller

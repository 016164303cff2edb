"""Where an environment's episodes begin: a level is drawn by its weight, and then one of that level's own starts."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from gengap.errors import InputError
from gengap.levels import Levels
from gengap.mdps.arrays import Floats, Ints, Mask, frozen
from gengap.mdps.sampling import Distributions


class Starts:
    """The starts of one split's levels. `start` [S] gives their default chances.

    A level's *index* is its place in `seeds`, which is the order of `task.level_seeds(split)` and of the weights.
    """

    def __init__(self, levels: Levels, split: str, start: Floats) -> None:
        played = np.flatnonzero(levels.splits == (split if levels.has_own(split) else "train"))
        self.seeds: list[int] = levels.seeds[played].tolist()
        self.index_of_state: Ints = levels.level_of - played[0]  # [S]. Out of range in the levels of other splits.
        states = np.flatnonzero(start)
        chances = sparse.csr_array((start[states], (self.index_of_state[states], states)), (len(played), len(start)))
        self.within_level = Distributions(chances)
        self.default_weights: Floats = chances.sum(axis=1)
        self.can_start: Mask = self.default_weights > 0  # A hold-out may take all of a level's starts.
        self.set_weights(None)

    def set_weights(self, given: Any) -> None:
        """Use these `level_weights` for the episodes that begin from now on. None restores the default."""
        weights = self.default_weights if given is None else as_weights(given, self.seeds)
        check_weights(weights, self.can_start)
        weights = self.can_start * (weights / weights.max())
        self.weights: Floats = frozen(weights / weights.sum())
        self._levels = Distributions(self.weights[None])

    def draw(self, rng: np.random.Generator, count: int) -> Ints:
        """The first states of `count` episodes."""
        draws = rng.random((2, count))
        return self.within_level.pick(self._levels.pick(0, draws[0]), draws[1])

    def draw_one(self, rng: np.random.Generator) -> int:
        """`draw` for a single episode."""
        return self.within_level.pick_one(self._levels.pick_one(0, rng.random()), rng.random())

    def index_of(self, seed: Any) -> int:
        """The index of the level in which a reset asks to start."""
        _check_seed(seed, self.seeds, 'The option "level" is')
        index = self.seeds.index(seed)
        if not self.can_start[index]:
            raise InputError(
                f"Every start of level {seed} is held out, so training may not play it. To roll out an agent that is "
                "already trained, make the environment with restrict=False."
            )
        return index


def as_weights(given: Any, seeds: Any) -> Floats:
    """[L]: a user's `level_weights`, which are one number for each of `seeds`, or a mapping from seeds to numbers."""
    if hasattr(given, "to_dict"):  # A pandas column. Those of `level_scores` are not in the order of the seeds.
        if given.index.name != "seed":
            raise InputError(
                "level_weights is a pandas column that does not say which level each row is. Index it by seed, as in "
                'scores.set_index("seed")["regret"].'
            )
        given = given.to_dict()
    if isinstance(given, Mapping):
        seeds = np.asarray(seeds).tolist()
        known = dict.fromkeys(seeds)
        for seed in given:
            _check_seed(seed, known, "level_weights names the level")
        given = [given.get(seed, 0.0) for seed in seeds]
    try:
        weights = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise InputError(
            "level_weights must be numbers: one for each level, or a dict from seeds to numbers."
        ) from None
    check_length(weights.shape, len(seeds))
    return weights


def check_length(shape: tuple[int, ...], n_levels: int) -> None:
    """Refuse weights of any shape but [L]."""
    if shape != (n_levels,):
        raise InputError(
            f"level_weights has shape {shape}, but this environment plays {n_levels:,} levels. Give one weight for "
            "each, in the order of task.level_seeds(split), or a dict from seeds to weights."
        )


def check_weights(weights: Any, can_start: Any) -> None:
    """Refuse `weights` [L] from which no level can be drawn."""
    weights = np.asarray(weights)
    if (bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))).size:
        raise InputError(
            f"level_weights[{bad[0]}] is {weights[bad[0]]:g}, but weights must be finite and not negative."
        )
    if not weights[np.asarray(can_start)].any():
        where = " but for levels whose starts are all held out" if weights.any() else ""
        raise InputError(
            f"level_weights are all zero{where}, so no level can be drawn. Add a small number to each, or give None "
            "to draw all levels alike."
        )


def _check_seed(seed: Any, seeds: Any, subject: str) -> None:
    if not isinstance(seed, Integral) or isinstance(seed, bool) or seed not in seeds:
        some = ", ".join(map(str, list(seeds)[:5])) + ", ..." * (len(seeds) > 5)
        raise InputError(
            f"{subject} {seed!r}, but this environment's levels have the seeds {some}. task.level_seeds(split) lists "
            "those of each split, and an environment plays only its own."
        )

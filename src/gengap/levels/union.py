"""Levels side by side, as one MDP."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from scipy import sparse

from gengap import nested
from gengap.errors import InputError, check_choice
from gengap.levels.choosing import ARGUMENTS, Chosen
from gengap.levels.drawing import Drawing, grid_drawing
from gengap.levels.legend import Legend
from gengap.levels.level import Family, Level
from gengap.mdps import TabularMDP, graphs
from gengap.mdps.arrays import Floats, Ints, Mask, frozen
from gengap.mdps.endings import all_equal, last_reward
from gengap.mdps.horizons import default_horizons, longest_default

_SPLITS = tuple(reversed(ARGUMENTS))


@dataclass(frozen=True, eq=False, repr=False)
class Levels:
    """A task's L levels, joined in one MDP: those for training, then for validation, then for the test.

    A plain MDP is one training level, which the other splits play too.
    """

    name: str
    mdp: TabularMDP  # It starts in the levels of `home`.
    seeds: Ints  # [L]
    splits: NDArray[np.str_]  # [L]
    offsets: Ints  # [L + 1]: level l has the states from offsets[l] up to offsets[l + 1], in its own order.
    level_start: Floats  # [S]: each level's own start distribution, which sums to 1 within it.
    goal: Mask | None  # [S]: the endings that are a success. None where success has no meaning.
    horizons: Ints  # [L]: the step at which each level cuts an episode.
    frames: nested.Batch  # Every distinct observation once: [N, ...] uint8 or float32, [N, H, W] tiles, or raw.
    frame_of: NDArray[np.int32]  # [S]: equal for states that look alike, and -1 for terminal ones.
    tile_kinds: int | None  # Tiles are below this. None if the frames are observations.
    drawings: tuple[Drawing | None, ...]  # [L]
    family_notes: tuple[str, ...] = ()
    is_family: bool = True  # False for a plain MDP, which no seed made and which has no frames.
    has_given_goal: bool = False  # Whether `make_task(goal=)` replaced a plain MDP's own goal.
    # [S, A]: the n-th step, from 1, really pays `mdp.rewards + n * reward_slopes`. None if they are all 0.
    reward_slopes: Floats | None = None
    # [S, A]: the steps whose outcomes really pay different rewards, of which `mdp` has the mean. None if none do.
    random_rewards: Mask | None = None
    proxies: Mapping[str, TabularMDP] = field(default_factory=dict)  # Other goals over the same states, by name.
    # A saved task does not keep it.
    picture_of_seed: Callable[[int, Sequence[int]], NDArray[np.uint8] | None] | None = None
    is_raw: bool = False  # Whether the frames are an environment's own observations.
    observation_space: spaces.Space[Any] | None = None  # The family's. A saved task does not keep it.
    channels: str | None = None  # The family's.
    # The arguments of `make_task` that test sets are made with too. None stands for code that a saved task has lost.
    options: Mapping[str, Any] = field(default_factory=dict)
    legend: Legend | None = None  # The family's. A saved task keeps it in its observation model.

    @classmethod
    def of_mdp(cls, name: str, mdp: TabularMDP, goal: Mask | None, horizon: int | None) -> Self:
        """A plain MDP as the one level that all splits share. A `horizon` of None is the default."""
        offsets = frozen(np.array([0, mdp.n_states]))
        return cls(
            name=name,
            mdp=mdp,
            seeds=frozen(np.zeros(1, int)),
            splits=frozen(np.array(["train"])),
            offsets=offsets,
            level_start=mdp.start,
            goal=goal,
            horizons=_horizons(mdp, offsets, mdp.start, [horizon]),
            frames=np.zeros((0, 1), np.float32),
            frame_of=frozen(np.full(mdp.n_states, -1, np.int32)),
            tile_kinds=None,
            drawings=(grid_drawing(mdp, goal),),
            is_family=False,
        )

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {split}" for split, count in self.counts.items())
        return f"<Levels of {self.name}: {counts}; {self.mdp.n_states:,} states>"

    @property
    def counts(self) -> dict[str, int]:
        """How many levels belong to each split."""
        return {split: int(self._in_split(split).sum()) for split in _SPLITS}

    @cached_property
    def level_of(self) -> Ints:
        """[S]: each state's level."""
        return frozen(np.repeat(np.arange(len(self.seeds)), np.diff(self.offsets)))

    @property
    def horizon(self) -> int:
        """The longest of the levels' horizons."""
        return int(self.horizons.max())

    @cached_property
    def state_horizons(self) -> Ints:
        """[S]: the horizon of each state's level."""
        return frozen(self.horizons[self.level_of])

    @cached_property
    def hides_rewards(self) -> bool:
        """Whether an agent could act on a reward of which the model has only the mean."""
        if self.random_rewards is None:
            return False
        return bool(self.mdp.transitions[np.flatnonzero(self.random_rewards)][:, ~self.mdp.terminal].nnz)

    def picture(self, level: int, actions: Sequence[int] = ()) -> NDArray[np.uint8] | None:
        """An RGB image [H, W, 3] of a level after `actions` from its start, if its family can make one."""
        return self.picture_of_seed(int(self.seeds[level]), actions) if self.picture_of_seed else None

    def has_own(self, split: str) -> bool:
        """Whether some levels belong to this split. In a plain MDP, only "train" has one."""
        return bool(self._in_split(split).any())

    @cached_property
    def home(self) -> str:
        """The split whose levels stand in for a split with none: "train", or "test" if nothing is trained here."""
        return _home(self.splits)

    def played_in(self, split: str) -> Mask:
        """[L]: the levels that a split plays. A plain MDP's one level serves every split."""
        return self._in_split(split) | (not self.is_family)

    def level_seeds(self, split: str) -> list[int]:
        """The seeds from which the family makes the levels of a split."""
        return list(self.seeds[self._in_split(split)].tolist())

    def states(self, split: str) -> Mask:
        """[S]: the non-terminal states that an episode in the levels of a split can reach."""
        return np.asarray(self._in_play & self._in_split(split)[self.level_of])

    def start(self, split: str) -> Floats:
        """[S]: a level of the split, drawn uniformly, and then its own start."""
        levels = self.played_in(split)
        if not levels.any():
            raise InputError(f"There are no {split} levels. Ask for some with {ARGUMENTS[split]}=.")
        return np.asarray(self.level_start * levels[self.level_of] / levels.sum())

    @cached_property
    def overlap(self) -> float | None:
        """The share of the test levels' states whose observation a training level also shows; None with none."""
        test = self.states("test")
        return float(self._familiar[test].mean()) if test.any() and self.has_own("train") else None

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the results should know about these levels."""
        found, tests = list(self.family_notes), self.counts["test"]
        if (capped := self.horizons[self.horizons == longest_default(np.diff(self.offsets))]).size:
            found.append(
                f"Episodes are cut at {capped[0]:,} steps, which may be too few even for the optimal policy. Exact "
                "returns over more steps would be slow, but make_task(horizon=...) allows them."
            )
        if tests and (stale := tests - len(np.unique(self.level_of[self.states("test") & ~self._familiar]))):
            found.append(
                f"In {stale} of the {tests} test levels, every observation also occurs in a training level. Such "
                "levels test nothing new, so they make the level gap smaller."
            )
        return tuple(found)

    def _in_split(self, split: str) -> Mask:
        return np.asarray(self.splits == check_choice("split", split, _SPLITS))

    @cached_property
    def _in_play(self) -> Mask:
        return graphs.reachable(self.mdp, graphs.EVERY, self.level_start > 0) & ~self.mdp.terminal

    @cached_property
    def _familiar(self) -> Mask:
        return np.isin(self.frame_of, self.frame_of[self.states("train")])


def join(family: Family, chosen: list[Chosen], notes: list[str]) -> Levels:
    """The union of `chosen`, in time and memory that grow as its states do."""
    splits, seeds, levels = zip(*sorted(chosen, key=lambda each: _SPLITS.index(each.split)), strict=True)
    sizes = [level.mdp.n_states for level in levels]
    offsets = frozen(np.cumsum([0, *sizes]))
    level_start = np.concatenate([level.mdp.start for level in levels])
    at_home = np.array(splits) == _home(splits)
    union = _side_by_side([level.mdp for level in levels], level_start * np.repeat(at_home, sizes) / at_home.sum())
    frame_of = np.full(union.n_states, -1, np.int32)
    frames, frame_of[~union.terminal] = _distinct_frames(levels)
    return Levels(
        name=family.name,
        mdp=union,
        seeds=frozen(np.array(seeds)),
        splits=frozen(np.array(splits)),
        offsets=offsets,
        level_start=frozen(level_start),
        goal=goal_of(family, levels),
        horizons=_horizons(union, offsets, level_start, [level.horizon for level in levels]),
        frames=frames,
        frame_of=frozen(frame_of),
        tile_kinds=(family.tile_kinds or int(frames.max()) + 1) if levels[0].is_tiled else None,
        drawings=tuple(level.drawing for level in levels),
        family_notes=tuple(notes),
        reward_slopes=_by_pair(levels, [level.reward_slopes for level in levels]),
        random_rewards=_by_pair(levels, [level.random_rewards for level in levels]),
        proxies={name: _side_by_side([level.proxies[name] for level in levels]) for name in levels[0].proxies},
        picture_of_seed=family.picture,
        is_raw=levels[0].is_raw,
        observation_space=family.observation_space,
        channels=family.channels,
        legend=family.legend,
    )


def _home(splits: Iterable[str]) -> str:
    return "train" if "train" in splits else "test"


def _side_by_side(mdps: Sequence[TabularMDP], start: Floats | None = None) -> TabularMDP:
    """One MDP with the states of all `mdps` in order. By default it starts in any of them with equal chance."""
    # This is `sparse.block_diag`, which is many times slower on thousands of small blocks.
    offsets = np.cumsum([0, *(mdp.n_states for mdp in mdps)])
    chances = np.concatenate([mdp.transitions.data for mdp in mdps])
    following = np.concatenate([mdp.transitions.indices + first for mdp, first in zip(mdps, offsets, strict=False)])
    outcomes = np.concatenate([np.diff(mdp.transitions.indptr) for mdp in mdps])
    return TabularMDP(
        sparse.csr_array((chances, following, np.r_[0, outcomes.cumsum()]), shape=(len(outcomes), offsets[-1])),
        np.concatenate([mdp.rewards for mdp in mdps]),
        start=np.concatenate([mdp.start for mdp in mdps]) / len(mdps) if start is None else start,
        terminal=np.concatenate([mdp.terminal for mdp in mdps]),
        discount=mdps[0].discount,
        action_names=mdps[0].action_names,
        infer_terminal=False,
        rounding=max(mdp.rounding for mdp in mdps),
    )


def goal_of(family: Family, levels: Sequence[Level]) -> Mask | None:
    """The levels' goals, or None if success is unknown in any. Levels that name no goal must all end alike."""
    if family.goals:
        return family.goals(levels)
    goals = [level.goal for level in levels if level.goal is not None]
    if len(goals) < len(levels):
        return None
    unnamed = [last_reward(level.mdp) for level in levels if not level.names_goal]
    return frozen(np.concatenate(goals)) if not unnamed or all_equal(np.array(unnamed)) else None


def _horizons(mdp: TabularMDP, offsets: Ints, level_start: Floats, stated: list[int | None]) -> Ints:
    """[L]: the `stated` horizon of each level, or the default where that is None."""
    horizons = np.array([horizon or 0 for horizon in stated])
    if None in stated:
        in_play = graphs.reachable(mdp, graphs.EVERY, level_start > 0)
        horizons = np.where(horizons > 0, horizons, default_horizons(mdp, offsets, in_play))
    return frozen(horizons)


def _by_pair(levels: Sequence[Level], parts: Sequence[NDArray[Any] | None]) -> NDArray[Any] | None:
    """[S, A]: a part for each level, joined. None stands for all zeros."""
    if all(part is None for part in parts):
        return None
    zeros = (np.zeros(level.mdp.rewards.shape, bool) for level in levels)
    return frozen(np.concatenate([zero if part is None else part for part, zero in zip(parts, zeros, strict=True)]))


def _distinct_frames(levels: tuple[Level, ...]) -> tuple[nested.Batch, list[int]]:
    """The distinct frames in the order in which they first appear, and the index of each live state's."""
    known: dict[bytes, int] = {}
    indices, distinct = [], []
    for level in levels:
        new = []
        for place, key in enumerate(nested.keys_of(level.frames)):
            if key not in known:
                known[key] = len(known)
                new.append(place)
            indices.append(known[key])
        if new:  # Where all of a level's frames are new, they are copied only once.
            distinct.append(level.frames if len(new) == nested.length(level.frames) else nested.take(level.frames, new))
    return nested.read_only(nested.concatenate(distinct)), indices

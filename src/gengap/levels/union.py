"""Levels side by side, as one MDP."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gengap.errors import InputError, check_choice
from gengap.levels.choosing import ARGUMENTS, Chosen
from gengap.levels.drawing import Drawing, grid_drawing
from gengap.levels.level import Family, Level
from gengap.mdps import TabularMDP, graphs
from gengap.mdps.arrays import Floats, Ints, Mask, frozen

_SPLITS = tuple(reversed(ARGUMENTS))


@dataclass(frozen=True, eq=False, repr=False)
class Levels:
    """A task's L levels, joined in one MDP: those for training, then for validation, then for the test.

    A plain MDP is one training level, which the other splits play too.
    """

    name: str
    mdp: TabularMDP  # It starts in the training levels.
    seeds: Ints  # [L]
    splits: NDArray[np.str_]  # [L]
    offsets: Ints  # [L + 1]: level l has the states from offsets[l] up to offsets[l + 1], in its own order.
    level_start: Floats  # [S]: each level's own start distribution, which sums to 1 within it.
    goal: Mask | None  # [S]: the endings that are a success. None where success has no meaning.
    horizon: int
    frames: NDArray[Any]  # [N, ...]: every distinct observation once, as uint8 or float32; or [N, H, W] tiles.
    frame_of: NDArray[np.int32]  # [S]: equal for states that look alike, and -1 for terminal ones.
    tile_kinds: int | None  # Tiles are below this. None if the frames are observations.
    drawings: tuple[Drawing | None, ...]  # [L]
    family_notes: tuple[str, ...] = ()
    is_family: bool = True  # False for a plain MDP, which no seed made and which has no frames.

    @classmethod
    def of_mdp(cls, name: str, mdp: TabularMDP, goal: Mask | None, horizon: int) -> Self:
        """A plain MDP as the one level that all splits share."""
        return cls(
            name=name,
            mdp=mdp,
            seeds=frozen(np.zeros(1, int)),
            splits=frozen(np.array(["train"])),
            offsets=frozen(np.array([0, mdp.n_states])),
            level_start=mdp.start,
            goal=goal,
            horizon=horizon,
            frames=np.zeros((0, 1), np.float32),
            frame_of=frozen(np.full(mdp.n_states, -1, np.int32)),
            tile_kinds=None,
            drawings=(grid_drawing(mdp, mdp.terminal if goal is None else goal),),
            is_family=False,
        )

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(self.level_seeds(split))} {split}" for split in _SPLITS)
        return f"<Levels of {self.name}: {counts}; {self.mdp.n_states:,} states>"

    @cached_property
    def level_of(self) -> Ints:
        """[S]: each state's level."""
        return frozen(np.repeat(np.arange(len(self.seeds)), np.diff(self.offsets)))

    def has_own(self, split: str) -> bool:
        """Whether some levels belong to this split. In a plain MDP, only "train" has one."""
        return bool(self._in_split(split).any())

    def level_seeds(self, split: str) -> list[int]:
        """The seeds from which the family makes the levels of a split."""
        return list(self.seeds[self._in_split(split)].tolist())

    def states(self, split: str) -> Mask:
        """[S]: the non-terminal states that an episode in the levels of a split can reach."""
        return np.asarray(self._in_play & self._in_split(split)[self.level_of])

    def start(self, split: str) -> Floats:
        """[S]: a level of the split, drawn uniformly, and then its own start."""
        levels = self._in_split(split) | (not self.is_family)
        if not levels.any():
            raise InputError(f"There are no {split} levels. Ask for some with {ARGUMENTS[split]}=.")
        return np.asarray(self.level_start * levels[self.level_of] / levels.sum())

    @cached_property
    def overlap(self) -> float | None:
        """The share of the test levels' states whose observation a training level also shows; None with none."""
        test = self.states("test")
        return float(self._familiar[test].mean()) if test.any() else None

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the results should know about these levels."""
        if not self.is_family:
            return self.family_notes
        found, tests = list(self.family_notes), len(self.level_seeds("test"))
        if stale := tests - len(np.unique(self.level_of[self.states("test") & ~self._familiar])):
            found.append(
                f"{stale} of the {tests} test levels show only what training levels do, which shrinks the level gap."
            )
        paying = graphs.leading_to(self.mdp, graphs.EVERY, np.asarray(self.mdp.rewards.any(axis=1)))
        if (lost := np.mean(~paying[self._in_play])) >= 0.01:
            found.append(
                f"In {lost:.0%} of the levels' states nothing more can be won, so any action there counts as right. "
                "That flatters accuracy, but not return or success."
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
    mdps: list[TabularMDP] = [level.mdp for level in levels]
    sizes = [mdp.n_states for mdp in mdps]
    level_start = np.concatenate([mdp.start for mdp in mdps])
    training = np.array(splits) == "train"
    union = TabularMDP(
        sparse.block_diag([mdp.transitions for mdp in mdps], format="coo"),
        np.concatenate([mdp.rewards for mdp in mdps]),
        start=level_start * np.repeat(training, sizes) / training.sum(),
        terminal=np.concatenate([mdp.terminal for mdp in mdps]),
        discount=mdps[0].discount,
        action_names=mdps[0].action_names,
        infer_terminal=False,
        rounding=max(mdp.rounding for mdp in mdps),
    )
    frame_of = np.full(union.n_states, -1, np.int32)
    frames, frame_of[~union.terminal] = _distinct_frames(levels)
    return Levels(
        name=family.name,
        mdp=union,
        seeds=frozen(np.array(seeds)),
        splits=frozen(np.array(splits)),
        offsets=frozen(np.cumsum([0, *sizes])),
        level_start=frozen(level_start),
        goal=frozen(np.concatenate([level.goal for level in levels])),
        horizon=levels[0].horizon,
        frames=frames,
        frame_of=frozen(frame_of),
        tile_kinds=(family.tile_kinds or int(frames.max()) + 1) if levels[0].is_tiled else None,
        drawings=tuple(level.drawing for level in levels),
        family_notes=tuple(notes),
    )


def _distinct_frames(levels: tuple[Level, ...]) -> tuple[NDArray[Any], list[int]]:
    """The distinct frames in the order in which they first appear, and the index of each live state's."""
    known: dict[bytes, int] = {}
    indices = [known.setdefault(frame.tobytes(), len(known)) for level in levels for frame in level.frames]
    like = levels[0].frames
    return np.frombuffer(b"".join(known), like.dtype).reshape(-1, *like.shape[1:]), indices

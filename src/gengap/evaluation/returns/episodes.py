"""Episodes as arrays, and playing them in a task's model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gengap.mdps.arrays import Floats, Ints, Mask
from gengap.mdps.sampling import choose
from gengap.tasks import Task

DEFAULT_EPISODES = 1000
MOST_EPISODES = 1_000_000
WASTED = -1  # The action of a step on which a reply named none. The state stays, and it pays `task.wasted_reward`.

# What plays a batch of n episodes. It gets the states [n], the mask of episodes that still run, and the last actions
# and rewards. It returns [n, A] probabilities, and the rows [n, K] of the observations that it showed, if any.
# A row of zeros wastes the step.
Actor = Callable[[Ints, Mask, Ints, Floats], tuple[Floats, NDArray[np.int32] | None]]


@dataclass(frozen=True, eq=False)
class PlayedEpisodes:
    """E whole episodes. Their N steps are listed episode after episode."""

    lengths: Ints  # [E]
    ends: Ints  # [E]: the state after the last step.
    states: NDArray[np.int32]  # [N]
    actions: NDArray[np.int32]  # [N]
    rewards: Floats  # [N]
    rows: NDArray[np.int32] | None = None  # [N, K]: `task.observe(rows, split)` gives what was shown, if that is known.
    replies: NDArray[np.int32] | None = None  # [N]: for a language model, places in its `Performance.replies`.
    by_chance: bool = False  # Whether a random draw of gengap's or of the environment's had a part in them.

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def offsets(self) -> Ints:
        """[E]: the place of each episode's first step."""
        return np.asarray(np.cumsum(self.lengths) - self.lengths)

    @property
    def starts(self) -> NDArray[np.int32]:
        return self.states[self.offsets]

    @property
    def episode_of(self) -> Ints:
        """[N]"""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def times(self) -> Ints:
        """[N]: how many steps of its episode came before each step."""
        return np.arange(len(self.states)) - np.repeat(self.offsets, self.lengths)

    @cached_property
    def returns(self) -> Floats:
        return np.add.reduceat(self.rewards, self.offsets)

    @cached_property
    def first_visits(self) -> tuple[Ints, Ints]:
        """The steps that are an episode's first in their state, and the episode of each."""
        episode_of = self.episode_of
        steps = np.unique(episode_of * (int(self.states.max()) + 1) + self.states, return_index=True)[1]
        return steps, episode_of[steps]

    def repeat_themselves(self) -> bool:
        """Whether chance had no part in them, and all those from one start took the same actions."""
        _, firsts, start_of = np.unique(self.starts, return_index=True, return_inverse=True)
        first = firsts[start_of]
        if self.by_chance or (self.lengths != self.lengths[first]).any():
            return False
        return np.array_equal(self.actions, self.actions[np.repeat(self.offsets[first], self.lengths) + self.times])

    def one_from_each_start(self) -> Self:
        """In the order of the starts."""
        return self.taken(np.unique(self.starts, return_index=True)[1])

    def taken(self, kept: Ints) -> Self:
        """The episodes at the places `kept`."""
        steps = np.concatenate([np.arange(self.lengths[each]) + self.offsets[each] for each in kept])
        names = ("states", "actions", "rewards", "rows", "replies")
        by_step = {name: whole[steps] for name in names if (whole := getattr(self, name)) is not None}
        return replace(self, lengths=self.lengths[kept], ends=self.ends[kept], **by_step)


def joined(parts: Sequence[PlayedEpisodes]) -> PlayedEpisodes:
    """The episodes of all `parts`, in order."""
    names = ["lengths", "ends", "states", "actions", "rewards"]
    names += [name for name in ("rows", "replies") if getattr(parts[0], name) is not None]
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return PlayedEpisodes(**arrays, by_chance=any(part.by_chance for part in parts))


def has_random_outcomes(task: Task, states: NDArray[np.integer], actions: NDArray[np.integer]) -> Mask:
    """[n]: whether each step can lead to more than one state."""
    pairs, bounds = states.astype(np.int64) * task.mdp.n_actions + actions, task.sampler.successors.bounds
    return np.asarray((bounds[pairs + 1] - bounds[pairs] > 1) & (actions != WASTED))


def _step(task: Task, states: Ints, actions: Ints, elapsed: int, draws: Floats) -> tuple[Ints, Floats, Mask, Mask]:
    """`task.sampler.step`, for actions of which some may be `WASTED`."""
    following, rewards, terminated, truncated = task.sampler.step(states, np.maximum(actions, 0), elapsed, draws)
    if (wasted := actions == WASTED).any():
        following[wasted], rewards[wasted], terminated[wasted] = states[wasted], task.wasted_reward, False
        truncated[wasted] = elapsed + 1 >= task.sampler.horizons[states[wasted]]
    return following, rewards, terminated, truncated


def play_batch(task: Task, starts: Ints, actor: Actor, rng: np.random.Generator) -> PlayedEpisodes:
    """An episode from each of `starts`. All begin together, and one that has ended stays in its last running state."""
    count = len(starts)
    states, live = starts.astype(np.int64), np.ones(count, dtype=bool)
    actions, rewards = np.zeros(count, dtype=np.int64), np.zeros(count)
    lengths, ends = np.zeros(count, dtype=np.int64), np.zeros(count, dtype=np.int64)
    by_time: list[list[NDArray[Any]]] = []  # For each time: the states, actions, rewards and rows of running episodes.
    by_chance = False
    while live.any():
        chances, rows = actor(states, live, actions, rewards)
        actions = choose(chances, rng.random(count))
        actions[actions == task.mdp.n_actions] = WASTED  # That is what `choose` gives for a row of zeros.
        following, rewards, terminated, truncated = _step(task, states, actions, len(by_time), rng.random(count))
        running, acting = np.flatnonzero(live), np.flatnonzero(live & (actions != WASTED))
        by_chance = by_chance or bool((chances[acting, actions[acting]] < 1).any())
        kept = [states[running].astype(np.int32), actions[running].astype(np.int32), rewards[running]]
        by_time.append(kept if rows is None else [*kept, rows[running]])
        lengths += live
        ends[running] = following[running]
        live = live & ~terminated & ~truncated
        states = np.where(live, following, states)

    offsets = np.cumsum(lengths) - lengths
    steps = [np.empty((lengths.sum(), *part.shape[1:]), part.dtype) for part in by_time[0]]
    for time, parts in enumerate(by_time):
        places = offsets[lengths > time] + time
        for whole, part in zip(steps, parts, strict=True):
            whole[places] = part
    by_chance = by_chance or bool(has_random_outcomes(task, steps[0], steps[1]).any())
    return PlayedEpisodes(lengths, ends, *steps, by_chance=by_chance)  # type: ignore[misc, arg-type]


def spread_evenly(start: Floats, count: int, rng: np.random.Generator) -> Ints:
    """`count` states in rising order, each as nearly as possible in the share that `start` [S] gives it."""
    starts = np.flatnonzero(start)
    edges = np.cumsum(start[starts])
    return starts[edges[:-1].searchsorted((np.arange(count) + rng.random()) / count * edges[-1], side="right")]


def play_enough(
    start: Floats, play: Callable[[Ints], PlayedEpisodes], count: int, rng: np.random.Generator, repeats: bool = False
) -> tuple[PlayedEpisodes, bool]:
    """Episodes that begin as `start` [S] says, and whether they are the whole truth.

    They are if chance had no part in them and the agent repeats itself. Then there is one from each start. Otherwise
    they are a sample of `count`, spread evenly over the starts.

    Args:
        play: plays an episode from each of the given states.
        repeats: the agent is known to act the same way whenever it is shown the same things. Any other must show that
            it does, in the whole sample and at least twice from each start.
    """
    starts = np.flatnonzero(start)
    if repeats and not (once := play(starts)).by_chance:
        return once, True
    dealt = spread_evenly(start, count, rng)
    episodes = play(dealt)
    lacking = np.maximum(2 - np.bincount(dealt, minlength=len(start))[starts], 0)
    if lacking.any() and episodes.repeat_themselves():
        episodes = joined([episodes, play(np.repeat(starts, lacking))])
    return (episodes.one_from_each_start(), True) if episodes.repeat_themselves() else (episodes, False)

"""One level, and a family of them."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gengap import nested
from gengap.errors import InputError, check_count
from gengap.levels.drawing import Drawing, grid_drawing
from gengap.levels.identity import identity
from gengap.levels.legend import Legend
from gengap.mdps import TabularMDP
from gengap.mdps.arrays import Floats, Mask, frozen, numbers, some
from gengap.mdps.endings import goal_mask, unnamed_goal
from gengap.mdps.horizons import MAX_HORIZON

MAX_LEVEL_STATES = 50_000
MAX_FRAME_BYTES = 2**30  # Of the observations of all the levels of a task.


class Level:
    """A small MDP, with what each of its states looks like. Give one of `observations`, `tiles` and `raw`.

    Args:
        mdp: the level's own states, start and terminal states.
        observations: [S, ...] numbers, which the agent gets in the task's format. They are kept as uint8 or float32.
        tiles: [S, H, W] kinds of tile, from 0 to 255, which a dataset can paint.
        raw: a list of each state's observation, which the agent gets exactly as it is: an array, a number, a string, or
            a dictionary or tuple of these. Those of terminal states are not used, and may be None.
        goal: the terminal states that count as success. It is [] if the goal cannot be reached, and "unknown" if
            success has no meaning. By default any ending is a success if all pay the same, and otherwise it is unknown.
        horizon: the step at which an episode is cut. The default leaves the optimal policy ample time.
        reward_slopes: [S, A], for rewards that change with time. The n-th step of an episode, from 1, really pays
            `mdp.rewards + n * reward_slopes`. Returns add up those rewards, while q* stands on `mdp.rewards`.
        proxies: other goals that an agent might pursue, by name. Each is an MDP over the same states and actions.
        drawing: the level from above, for pages. An MDP that is a grid has one already.
    """

    random_rewards: Mask | None = None  # As in `Levels`. Only enumeration sets it, and the next.
    is_cut_short = False  # Whether it lacks states that only an episode past its horizon could reach.

    def __init__(
        self,
        mdp: TabularMDP,
        observations: Any = None,
        *,
        tiles: Any = None,
        raw: Sequence[nested.Observation] | None = None,
        goal: Any = None,
        horizon: int | None = None,
        reward_slopes: Any = None,
        proxies: Mapping[str, TabularMDP] | None = None,
        drawing: Drawing | None = None,
    ) -> None:
        if not isinstance(mdp, TabularMDP):
            raise InputError(f"A Level's mdp is a {type(mdp).__name__}, but it must be a gengap.TabularMDP.")
        if mdp.n_states > MAX_LEVEL_STATES:
            raise InputError(
                f"The level has {mdp.n_states:,} states, but the limit is {MAX_LEVEL_STATES:,}. Use smaller levels."
            )
        if sum(given is not None for given in (observations, tiles, raw)) != 1:
            raise InputError("A Level takes either observations=[S, ...], tiles=[S, H, W] or raw=[...]. Give one.")
        self.mdp = mdp
        self.is_tiled, self.is_raw = tiles is not None, raw is not None
        check = _tiles if self.is_tiled else _raw if self.is_raw else live_observations
        # What the states that are not terminal show, in order, as a batch.
        [given] = [each for each in (observations, tiles, raw) if each is not None]
        self.frames: nested.Batch = nested.read_only(check(mdp, given))
        self.names_goal = goal is not None
        if goal is None:
            self.goal = unnamed_goal(mdp)
        else:
            self.goal = None if isinstance(goal, str) and goal == "unknown" else goal_mask(mdp, goal)
        self.horizon = None if horizon is None else check_count("horizon", horizon, maximum=MAX_HORIZON)
        self.reward_slopes = None if reward_slopes is None else _slopes(mdp, reward_slopes)
        self.proxies = _proxies(mdp, {} if proxies is None else proxies)
        self.drawing = drawing or grid_drawing(mdp, self.goal)

    @cached_property
    def identity(self) -> bytes:
        """A hash of the level's observations and rules, however its states are numbered and wherever it starts."""
        mdp = self.mdp
        goal = np.zeros(mdp.n_states) if self.goal is None else self.goal
        slopes = np.zeros(mdp.rewards.shape) if self.reward_slopes is None else self.reward_slopes
        facts = np.c_[goal, np.full(mdp.n_states, self.horizon or 0), slopes]
        return identity(mdp, nested.keys_of(self.frames), facts)

    def shared(self) -> dict[str, object]:
        """What all the levels of a family have in common."""
        return {
            "number of actions": self.mdp.n_actions,
            "action names": self.mdp.action_names,
            "discount": self.mdp.discount,
            "observation shape": nested.layout(self.frames) if self.is_raw else self.frames.shape[1:],
            "kind of observation": "raw" if self.is_raw else "tiles" if self.is_tiled else self.frames.dtype.name,
            "proxies": sorted(self.proxies),
        }


@dataclass(frozen=True)
class Family:
    """A function from a seed to a level, and optional help in using it.

    Args:
        name: what results call the family.
        make: gives the level of a seed.
        identify: gives a seed a mark much more cheaply than making its level. Seeds with the same mark must give the
            same level, apart from its start. A count then skips the seeds that repeat a mark.
        tile_kinds: the number of kinds of tile, if some levels may lack the last.
        make_many: gives the levels of several seeds, in order, where that is faster than one at a time.
        picture: gives an RGB image [H, W, 3] of a seed's level after some actions, for pages with no drawing.
        observation_space: the Gymnasium space of `raw` observations. By default it is inferred from them.
        channels: "first" or "last", if the observations are images of three axes whose layout is known.
        goals: gives the successful endings of all the chosen levels together, where no level can tell its own.
        is_users: whether a user wrote the levels' MDPs, so that results should repeat the notes on them.
        legend: if given, the agent gets the tiles as prompts, in these words.
    """

    name: str
    make: Callable[[int], Level]
    identify: Callable[[int], Hashable] | None = None
    tile_kinds: int | None = None
    make_many: Callable[[Sequence[int]], Iterable[Level]] | None = None
    picture: Callable[[int, Sequence[int]], NDArray[np.uint8] | None] | None = None
    observation_space: spaces.Space[Any] | None = None
    channels: str | None = None
    goals: Callable[[Sequence[Level]], Mask | None] | None = None
    is_users: bool = False
    legend: Legend | None = None

    def levels(self, seeds: Sequence[int]) -> Iterable[Level]:
        """The level of each seed, in order."""
        return self.make_many(seeds) if self.make_many else map(self.make, seeds)


def _slopes(mdp: TabularMDP, value: Any) -> Floats | None:
    """`value` as checked reward slopes, or None if no reward changes with time."""
    slopes = numbers("reward_slopes", value).astype(np.float64)
    if slopes.shape != mdp.rewards.shape or not np.isfinite(slopes).all():
        raise InputError(
            f"reward_slopes has shape {slopes.shape}, but it must be {mdp.rewards.shape} finite numbers: one for each "
            "state and action."
        )
    slopes[mdp.terminal] = 0.0
    return frozen(slopes) if slopes.any() else None


def _proxies(mdp: TabularMDP, value: Any) -> dict[str, TabularMDP]:
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise InputError(f'proxies is a {type(value).__name__}, but it must map names to MDPs, as {{"corner": mdp}}.')
    for name, proxy in value.items():
        if not isinstance(proxy, TabularMDP):
            raise InputError(f"The proxy {name!r} is a {type(proxy).__name__}, but it must be a gengap.TabularMDP.")
        if proxy.rewards.shape != mdp.rewards.shape or proxy.discount != mdp.discount:
            raise InputError(
                f"The proxy {name!r} is {proxy!r}, but its level is {mdp!r}. Give the proxy the level's states, "
                "numbered the same way, and its actions and discount."
            )
    return dict(value)


def _live_rows(mdp: TabularMDP, name: str, value: Any) -> NDArray[Any]:
    array = numbers(name, value)
    if array.shape[:1] != (mdp.n_states,) or not array.size:
        raise InputError(
            f"{name} has shape {array.shape}, but it needs a row for each of the {mdp.n_states} states, terminal ones "
            "included."
        )
    return np.asarray(array[~mdp.terminal])


def live_observations(mdp: TabularMDP, value: Any) -> NDArray[Any]:
    """The checked rows of `value` [S, ...] for the states that are not terminal, as uint8 or float32."""
    rows = _live_rows(mdp, "observations", value)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.dtype == np.uint8:
        return rows
    with np.errstate(over="ignore"):
        rows = rows.astype(np.float32) + np.float32(0)  # Adding zero turns -0.0 into 0.0, which looks the same.
    if (bad := np.flatnonzero(~mdp.terminal)[~np.isfinite(rows.reshape(len(rows), -1)).all(axis=1)]).size:
        raise InputError(f"The observations of {some(bad)} are not finite as float32. Give finite numbers.")
    return rows


def _raw(mdp: TabularMDP, observations: Any) -> nested.Batch:
    if not isinstance(observations, list | tuple | np.ndarray) or len(observations) != mdp.n_states:
        raise InputError(
            f"raw must be a list with one observation for each of the {mdp.n_states} states, terminal or not."
        )
    live = [observations[state] for state in np.flatnonzero(~mdp.terminal)]
    if (
        size := len(live) * sum(leaf.nbytes for leaf in nested.leaves(live[0]) if isinstance(leaf, np.ndarray))
    ) > MAX_FRAME_BYTES:
        raise InputError(
            f"The level's {len(live):,} observations take {size:,} bytes, but the limit is {MAX_FRAME_BYTES:,}. Use "
            "smaller observations or levels."
        )
    batch = nested.stack(live)
    if not (leaves := nested.leaves(batch)):
        raise InputError("The level's observations are empty. Give each state something to show.")
    if any(isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f" and np.isnan(leaf).any() for leaf in leaves):
        raise InputError("The level's observations hold NaN, which no agent can read. Give numbers.")
    return batch


def _tiles(mdp: TabularMDP, value: Any) -> NDArray[np.uint8]:
    rows = _live_rows(mdp, "tiles", value)
    with np.errstate(invalid="ignore"):
        kinds = rows.astype(np.uint8)
    if rows.ndim != 3 or np.any(kinds != rows):
        raise InputError(
            f"tiles has shape {np.shape(value)} and values from {rows.min()} to {rows.max()}, but it must be [S, H, W] "
            "whole numbers from 0 to 255. Give anything else as observations."
        )
    return kinds

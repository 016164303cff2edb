"""A task's problem and its observations: all that logs and environments stand on.

`Task` adds the methods that make logs and environments. It is a class apart so that imports run one way: logs and
environments import this file, and `Task` imports them.
"""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from gengap.errors import InputError, check_count
from gengap.levels import Levels
from gengap.mdps import HoldOut, TabularMDP, Truth
from gengap.mdps.horizons import HORIZON
from gengap.mdps.sampling import TransitionSampler
from gengap.nested import Batch
from gengap.observations import (
    ObservationFormat,
    ObservationModel,
    Rows,
    Shift,
    behaviour_identity,
    model_summary,
    parse_shift,
    parse_shifts,
    settings_identity,
)
from gengap.tasks.fingerprints import rules_of, stated_rules


@dataclass(frozen=True, eq=False, repr=False)
class BaseTask:
    """A tabular MDP behind an observation model, with part of it held out. It is never altered once it is made."""

    name: str
    mdp: TabularMDP
    truth: Truth
    holdout: HoldOut
    observation_model: ObservationModel
    format: ObservationFormat
    seed: int
    training_defaults: dict[str, Any]  # Settings of `train`, for where its caller gives none.
    arguments: dict[str, Any] | None  # What `make_task` was given, if all of it is plain JSON data.
    levels: Levels  # A plain MDP is one level, which all splits share.

    def __repr__(self) -> str:
        unsound = "" if self.holdout.sound else ", unsound hold-out"
        return (
            f"<Task {self.name} on {self.observation_model.name}, seed {self.seed}{unsound}, {self.fingerprint[:12]}>"
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Gymnasium copies an environment's arguments, which would copy the whole dataset with them.
        return self

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that fixes the problem and its images. Names and the observation format are not part of it."""
        return self._fingerprint(
            rules_of(self.levels, self.truth, self.holdout) | behaviour_identity(self.observation_model)
        )

    def has_fingerprint(self, stamp: object) -> bool:
        """Whether a log, a model or a saved run that carries the fingerprint `stamp` comes from this task.

        Release 0.1 stamped its files without regard to the rules of grading, or to the code of a user's observation
        model. It cut every episode at 100 steps, and took every ending for a goal, unless a level said otherwise.
        """
        if stamp == self.fingerprint:
            return True
        levels = self.levels
        goals = (levels.goal, self.mdp.terminal)
        earlier = (stated_rules(levels, horizon, goal) for horizon in (levels.horizon, HORIZON) for goal in goals)
        return any(stamp == self._fingerprint(rules) for rules in earlier)

    def _fingerprint(self, rules: dict[str, Any]) -> str:
        content = {
            "mdp": self.mdp.fingerprint,
            "held_out_states": np.flatnonzero(self.holdout.held_out_states).tolist(),
            "held_out_actions": np.argwhere(self.holdout.held_out_actions).tolist(),
            **settings_identity(self.observation_model),
            "seed": self.seed,
            **rules,
        }
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]

    @property
    def horizon(self) -> int:
        """The step at which an episode is cut. If that differs from level to level, this is the longest."""
        return self.levels.horizon

    @cached_property
    def sampler(self) -> TransitionSampler:
        """Takes steps as the real environment does: with its rewards, and up to each level's own horizon."""
        return TransitionSampler(self.mdp, self.levels.state_horizons, self.levels.reward_slopes)

    @cached_property
    def wasted_reward(self) -> float:
        """What a step pays if a reply names no action: the task's median reward, or 0 if that is above 0."""
        return min(float(np.median(self.mdp.rewards[~self.mdp.terminal])), 0.0)

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of one image in the dataset."""
        return self.observation_model.shape[1:]

    @property
    def observation_size(self) -> int:
        """The number of values in an observation, D."""
        return self.format.size

    @property
    def observation_shape(self) -> Any:
        """The shape of one observation in the task's format. For a dictionary or a tuple, that of each of its parts."""
        return self.format.shape

    @property
    def observation_space(self) -> spaces.Space[Any]:
        """The Gymnasium space of one observation."""
        return self.format.space

    @property
    def numeric_model(self) -> ObservationModel:
        """The observations as built-in agents see them: arrays of numbers, with codes one-hot."""
        return self.observation_model.numeric_view

    def encode(self, observations: Batch) -> NDArray[np.float32]:
        """A batch of the task's observations as built-in agents see them: [n, *numeric_model.shape]."""
        return self.format.encode(observations)

    @property
    def corruption(self) -> float:
        """The share of each split's images whose labels are shuffled."""
        return self.observation_model.corruption

    @property
    def notes(self) -> list[str]:
        """What a reader of any result on this task should know."""
        notes = [*self.mdp.notes, *self.holdout.notes, *self.observation_model.notes]
        if (looks := self.observation_model.look_of_state) is not None:
            held = self.holdout.held_out_states
            if alike := int(np.isin(looks[held], looks[self.holdout.seen_states]).sum()):
                notes.append(
                    f"{alike:,} of {held.sum():,} held-out states look like a seen one, which hides a state gap."
                )
        return [*notes, *self.levels.notes]

    @property
    def has_observation_gap(self) -> bool:
        """Whether the splits show different observations of a state."""
        return self.observation_model.has_observation_gap

    @property
    def goal(self) -> NDArray[np.bool_] | None:
        """[S]: the states in which an episode has succeeded. None where success has no meaning."""
        return self.levels.goal

    def start(self, levels: str = "train") -> NDArray[np.float64]:
        """[S]: where episodes begin in the levels of a split, held-out states included. One MDP serves every split."""
        return self.levels.start(levels)

    def level_seeds(self, split: str) -> list[int]:
        """The seeds from which the family makes the levels of a split."""
        if not self.levels.is_family:
            raise InputError(f'{self.name} is one MDP, with no levels. Use a family, such as make_task("mazes").')
        return self.levels.level_seeds(split)

    @property
    def overlap(self) -> float | None:
        """The share of the test levels' states whose observation a training level also shows; None with none."""
        return self.levels.overlap

    @property
    def logs_each_pair(self) -> bool:
        """Whether the default log takes each allowed pair once. Otherwise it holds random episodes, as in the paper.

        A few random episodes would cover little of a family's levels.
        """
        return self.levels.is_family

    def graded_rows(self, states: NDArray[np.integer], split: str) -> tuple[Rows, NDArray[np.intp]]:
        """The observations that grade `states`, as rows [n, K], state after state; and how many each state has."""
        states = np.asarray(states)
        terminal = states[self.mdp.terminal[states]]
        if len(terminal):
            raise InputError(
                f"State {terminal[0]} is terminal: it shows no image and is never graded. Use another state."
            )
        return self.observation_model.graded_rows(states, split)

    def grading_rows(self, state: int, split: str) -> Rows:
        """The rows that grade one state."""
        return self.graded_rows(np.array([check_count("state", state, 0, self.mdp.n_states - 1)]), split)[0]

    def draw_rows(self, states: NDArray[np.integer], split: str, draws: NDArray[np.float64]) -> Rows:
        """Fresh observations of `states` [n] as rows [n, K], chosen by uniform `draws` [n, K]; -1 where terminal."""
        model = self.observation_model
        rows = model.draw(model.tables(split), states, draws)
        return np.where(self.mdp.terminal[states, None], -1, rows).astype(np.int32, copy=False)

    def observe(self, rows: ArrayLike, split: str) -> Batch:
        """The observations, in the task's format, that rows [n, K] of a split stand for. Row -1 is blank."""
        model, rows = self.observation_model, np.asarray(rows)
        count = model.n_frames(split)
        if rows.ndim != 2 or rows.shape[1] != model.row_size or rows.dtype.kind not in "iu":
            raise InputError(f"rows is {rows.dtype} {rows.shape}, but must be integers [n, {model.row_size}].")
        if rows.size and (rows.min() < -1 or rows.max() >= count):
            raise InputError(f"rows run from {rows.min()} to {rows.max()}, but {split} has {count} images.")
        return self.format.observe(rows, split)

    def observations(self, state: int, split: str, shift: Any = None) -> Batch:
        """Exactly the observations of `state` that grading uses, with a batch axis in front."""
        task = self if shift is None else self.shifted(shift)
        return task.observe(task.grading_rows(state, split), split)

    def shifted(self, shift: Any) -> Self:
        """The task as a shift shows it: "rotate:30", a function or a dataset. Its fingerprint stays."""
        return self.shown_by(parse_shift(shift).applied_to(self.observation_model))

    def shown_by(self, model: ObservationModel) -> Self:
        """The task in the same format, with a variant of its observation model."""
        return replace(self, observation_model=model, format=self.format.of(model))

    def parse_shifts(self, shifts: Any) -> dict[str, Shift]:
        """What `evaluate(shifts=)` takes, by name and checked against the task, with the shifts of its cue added."""
        self._check_unshifted()
        return parse_shifts(shifts, self.observation_model)

    def _check_unshifted(self) -> None:
        """Logs and built-in agents name images by their rows, and would show the unshifted ones."""
        if self.observation_model.is_shifted:
            raise InputError(
                "A shifted task only shows its images: it cannot be graded, logged or trained on. Use the task itself, "
                "with shifts= to grade under a shift, or with transform= to change training images."
            )

    def summary(self) -> dict[str, Any]:
        """Plain JSON data: enough to describe the task and draw its map without building it."""
        mdp, holdout = self.mdp, self.holdout
        listed = {
            "start": np.flatnonzero(holdout.start),
            "terminal": np.flatnonzero(mdp.terminal),
            "seen_states": np.flatnonzero(holdout.seen_states),
            "held_out_states": np.flatnonzero(holdout.held_out_states),
            "held_out_actions": np.argwhere(holdout.graded_actions),
        }
        summary = {
            "name": self.name,
            "fingerprint": self.fingerprint,
            "seed": self.seed,
            **model_summary(self.observation_model),
            "n_states": mdp.n_states,
            "n_actions": mdp.n_actions,
            "discount": mdp.discount,
            "action_names": list(mdp.action_names),
            "observation_size": self.observation_size,
            "grid": None if mdp.grid is None else {"shape": list(mdp.grid.shape), "walls": mdp.grid.walls.tolist()},
            **{name: [] for name in listed},
            "sound": bool(holdout.sound),
        }
        if not self.levels.is_family:
            return summary | {name: items.tolist() for name, items in listed.items()}
        # Lists of a family's states would be as large as the task, so they stay empty and only their lengths are given.
        counts = {name: len(listed[name]) for name in ("seen_states", "held_out_states", "held_out_actions")}
        return summary | {"levels": {**self.levels.counts, "overlap": self.overlap, "horizon": self.horizon, **counts}}

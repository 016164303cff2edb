"""A task: a tabular MDP behind the images of a dataset, with part of it held out."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengap.errors import InputError, check_count
from gengap.mdps import HoldOut, TabularMDP, Truth
from gengap.observations import LabelledImages, ObservationFormat, ObservationModel, Rows, Split
from gengap.tasks.behaviour import Policy
from gengap.tasks.collect import collect
from gengap.tasks.experience import Experience
from gengap.tasks.log_files import load_log
from gengap.tasks.peers import from_minari
from gengap.tasks.registration import EPISODE_STEPS

if TYPE_CHECKING:
    from gengap.tasks.environment import TaskEnv
    from gengap.tasks.vector import TaskVectorEnv

_CHUNK_VALUES = 2**17  # Rendering this many values at a time keeps its temporary arrays in the CPU's cache.


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """Made by `gengap.make_task`, and never altered after that."""

    name: str
    mdp: TabularMDP
    truth: Truth
    holdout: HoldOut
    observation_model: ObservationModel
    format: ObservationFormat
    seed: int
    horizon: int  # Where an online episode is cut, and how many steps a return adds up.
    training_defaults: dict[str, Any]  # Settings of `train`, for where its caller gives none.
    arguments: dict[str, Any] | None  # What `make_task` was given, if all of it is plain JSON data.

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
        content = {
            "mdp": self.mdp.fingerprint,
            "held_out_states": np.flatnonzero(self.holdout.held_out_states).tolist(),
            "held_out_actions": np.argwhere(self.holdout.held_out_actions).tolist(),
            **self.observation_model.identity(),
            "seed": self.seed,
        }
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of one image in the dataset."""
        return self.observation_model.shape[1:]

    @property
    def observation_size(self) -> int:
        """The number of values in an observation, D."""
        return self.format.size

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """The shape of one observation in the task's format."""
        return self.format.shape

    @property
    def corruption(self) -> float:
        """The share of each split's images whose labels are shuffled."""
        return self.observation_model.corruption

    @property
    def layout(self) -> ObservationFormat:
        return self.format

    @property
    def labels(self) -> Any:
        return self._labelled.labels

    @property
    def dataset(self) -> Any:
        return self._labelled.dataset

    @property
    def images_per_class(self) -> int:
        return self._labelled.images_per_class

    def split(self, name: str) -> Split:
        """The images of "train", "validation" or "test", in a task on a labelled dataset."""
        return self._labelled.split(name)

    @property
    def _labelled(self) -> LabelledImages:
        if not isinstance(self.observation_model, LabelledImages):
            raise AttributeError(f"{self!r} has no labelled dataset. Use task.observe or task.observation_model.")
        return self.observation_model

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

    def observe(self, rows: ArrayLike, split: str) -> NDArray[Any]:
        """The observations, in the task's format, that rows [n, K] of a split stand for. Row -1 is blank."""
        model, rows = self.observation_model, np.asarray(rows)
        count = model.n_frames(split)
        if rows.ndim != 2 or rows.shape[1] != model.row_size or rows.dtype.kind not in "iu":
            raise InputError(f"rows is {rows.dtype} {rows.shape}, but must be integers [n, {model.row_size}].")
        if rows.size and (rows.min() < -1 or rows.max() >= count):
            raise InputError(f"rows run from {rows.min()} to {rows.max()}, but {split} has {count} images.")
        observations = np.empty((len(rows), *self.format.shape), self.format.dtype)
        step = max(1, _CHUNK_VALUES // self.format.size)
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            observations[start : start + step] = self.format.arrange(model.images(np.maximum(chunk, 0), split))
        observations[(rows < 0).any(axis=1)] = 0
        return observations

    def observations(self, state: int, split: str) -> NDArray[Any]:
        """Exactly the observations of `state` that grading uses: [n, *observation_shape]."""
        return self.observe(self.grading_rows(state, split), split)

    def collect(
        self,
        episodes: int = 50,
        *,
        max_steps: int = 10_000,
        policy: Policy = None,
        epsilon: float = 0.0,
        seed: int | None = None,
    ) -> Experience:
        """Log episodes on the train split. With no arguments it is the log that built-in offline agents learn from.

        `policy` is "random" (the default), "optimal", a table over hidden states ([S] actions or [S, A]
        probabilities), or a function from observations [n, ...] to [n] actions or [n, A] probabilities. It is
        rescaled over the allowed actions, and a share `epsilon` of steps takes one of those at random. An episode is
        truncated after `max_steps`. `seed` defaults to the task's.
        """
        return collect(self, episodes, max_steps, policy, epsilon, self.seed if seed is None else seed)

    def load_log(self, source: Any) -> Experience:
        """A log of this task, from a file that `log.save` wrote or from a Minari dataset.

        Every step is checked. A log of another task, or one with a held-out state or pair, is refused.
        """
        if isinstance(source, str | os.PathLike):
            return load_log(self, source)
        if hasattr(source, "iterate_episodes"):
            return from_minari(self, source)
        raise InputError(
            f"The log is a {type(source).__name__}, but it must be an .npz file's path or a Minari dataset."
        )

    def make_env(
        self,
        split: str = "train",
        *,
        restrict: bool = True,
        max_episode_steps: int | None = EPISODE_STEPS,
        render_mode: str | None = None,
    ) -> "TaskEnv":
        """A Gymnasium environment on one split, with no wrapper around it. `TaskEnv` explains the arguments."""
        from gengap.tasks.environment import TaskEnv, spec_of

        env = TaskEnv(self, split, restrict=restrict, max_episode_steps=max_episode_steps, render_mode=render_mode)
        env.spec = spec_of(self, max_episode_steps, split=split, restrict=bool(restrict), render_mode=render_mode)
        return env

    def make_vector_env(self, num_envs: int, split: str = "train", **options: Any) -> "TaskVectorEnv":
        """`num_envs` copies of that environment, stepped as arrays. `options` are those of `make_env`."""
        from gengap.tasks.vector import TaskVectorEnv

        return TaskVectorEnv(self, split, num_envs=num_envs, **options)

    def summary(self) -> dict[str, Any]:
        """Plain JSON data: enough to describe the task and draw its map without building it."""
        mdp, holdout = self.mdp, self.holdout
        return {
            "name": self.name,
            "fingerprint": self.fingerprint,
            "seed": self.seed,
            **self.observation_model.summary(),
            "n_states": mdp.n_states,
            "n_actions": mdp.n_actions,
            "discount": mdp.discount,
            "action_names": list(mdp.action_names),
            "observation_size": self.observation_size,
            "grid": None if mdp.grid is None else {"shape": list(mdp.grid.shape), "walls": mdp.grid.walls.tolist()},
            "start": np.flatnonzero(holdout.start).tolist(),
            "terminal": np.flatnonzero(mdp.terminal).tolist(),
            "seen_states": np.flatnonzero(holdout.seen_states).tolist(),
            "held_out_states": np.flatnonzero(holdout.held_out_states).tolist(),
            "held_out_actions": np.argwhere(holdout.graded_actions).tolist(),
            "sound": bool(holdout.sound),
        }

"""A task: a tabular MDP behind the images of a dataset, with part of it held out."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengap.datasets import Dataset
from gengap.errors import InputError, check_choice, check_count
from gengap.mdps import HoldOut, TabularMDP, Truth
from gengap.tasks.behaviour import Policy
from gengap.tasks.collect import collect
from gengap.tasks.experience import Experience
from gengap.tasks.formats import Layout
from gengap.tasks.grading_rows import GradingRows
from gengap.tasks.log_files import load_log
from gengap.tasks.peers import from_minari
from gengap.tasks.registration import EPISODE_STEPS
from gengap.tasks.splits import Split, make_split
from gengap.tasks.streams import SPLITS

if TYPE_CHECKING:
    from gengap.tasks.environment import TaskEnv
    from gengap.tasks.vector import TaskVectorEnv


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """Made by `gengap.make_task`, and never altered after that. State s shows one image of each class in labels[s]."""

    name: str
    mdp: TabularMDP
    truth: Truth
    holdout: HoldOut
    labels: NDArray[np.int64]  # [S, K]. The rows of terminal states mean nothing.
    dataset: Dataset
    images_per_class: int
    corruption: float
    seed: int
    layout: Layout
    arguments: dict[str, Any] | None  # What `make_task` was given, if all of it is plain JSON data.
    _splits: dict[str, Split] = field(default_factory=dict, init=False)
    _grading_rows: dict[str, GradingRows] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        unsound = "" if self.holdout.sound else ", unsound hold-out"
        return f"<Task {self.name} on {self.dataset.name}, seed {self.seed}{unsound}, {self.fingerprint[:12]}>"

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
            "labels": self.labels[~self.mdp.terminal].tolist(),
            "dataset": self.dataset.fingerprint,
            "images_per_class": self.images_per_class,
            "corruption": self.corruption,
            "seed": self.seed,
        }
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of one image in the dataset."""
        return tuple(self.dataset.image_shape)

    @property
    def observation_size(self) -> int:
        """The number of values in an observation, D."""
        return self.layout.size

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """The shape of one observation in the task's format."""
        return self.layout.shape

    def split(self, name: str) -> Split:
        """The images of "train", "validation" or "test"."""
        if check_choice("split", name, SPLITS) not in self._splits:
            self._splits[name] = make_split(name, self.dataset, self.images_per_class, self.corruption, self.seed)
        return self._splits[name]

    def grading_rows(self, state: int, split: str) -> NDArray[np.int32]:
        """The observations that grade `state`, as rows of the split's images: [n, K]."""
        state = check_count("state", state, 0, self.mdp.n_states - 1)
        if self.mdp.terminal[state]:
            raise InputError(f"State {state} is terminal: it shows no image and is never graded. Use another state.")
        images = self.split(split)
        if split not in self._grading_rows:
            graded = (self.holdout.seen_states | self.holdout.held_out_states) & ~self.mdp.terminal
            self._grading_rows[split] = GradingRows(images, self.labels, graded, self.seed)
        return self._grading_rows[split][state]

    def draw_rows(self, states: NDArray[np.integer], split: str, draws: NDArray[np.float64]) -> NDArray[np.int32]:
        """Fresh observations of `states` [n] as rows [n, K], chosen by uniform `draws` [n, K]; -1 where terminal."""
        terminal = self.mdp.terminal[states, None]
        return np.where(terminal, -1, self.split(split).pick(np.where(terminal, 0, self.labels[states]), draws))

    def observe(self, rows: ArrayLike, split: str) -> NDArray[Any]:
        """The observations, in the task's format, that rows [n, K] of a split stand for. Row -1 is blank."""
        source, rows = self.split(split), np.asarray(rows)
        if rows.ndim != 2 or rows.shape[1] != self.labels.shape[1] or rows.dtype.kind not in "iu":
            raise InputError(f"rows is {rows.dtype} {rows.shape}, but must be integers [n, {self.labels.shape[1]}].")
        if rows.size and (rows.min() < -1 or rows.max() >= len(source)):
            raise InputError(f"rows run from {rows.min()} to {rows.max()}, but {split} has {len(source)} images.")
        images = source.raw_images(rows)
        images[rows < 0] = 0
        return self.layout.arrange(images)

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
            "dataset": self.dataset.name,
            "class_noun": self.dataset.class_noun,
            "images_per_class": self.images_per_class,
            "corruption": self.corruption,
            "n_states": mdp.n_states,
            "n_actions": mdp.n_actions,
            "discount": mdp.discount,
            "action_names": list(mdp.action_names),
            "images_per_observation": self.labels.shape[1],
            "image_shape": list(self.image_shape),
            "observation_size": self.observation_size,
            "grid": None if mdp.grid is None else {"shape": list(mdp.grid.shape), "walls": mdp.grid.walls.tolist()},
            "start": np.flatnonzero(holdout.start).tolist(),
            "terminal": np.flatnonzero(mdp.terminal).tolist(),
            "seen_states": np.flatnonzero(holdout.seen_states).tolist(),
            "held_out_states": np.flatnonzero(holdout.held_out_states).tolist(),
            "held_out_actions": np.argwhere(holdout.graded_actions).tolist(),
            "sound": bool(holdout.sound),
        }

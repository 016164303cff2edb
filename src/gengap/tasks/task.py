"""The task that `make_task` returns: a problem, with its logs and its environments."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gengap.datasets import Dataset
from gengap.errors import InputError
from gengap.observations import LabelledImages, Split
from gengap.tasks.base import BaseTask
from gengap.tasks.best_returns import BestReturns
from gengap.tasks.envs.single import TaskEnv, make_env
from gengap.tasks.envs.vector import TaskVectorEnv
from gengap.tasks.envs.watching import Watcher
from gengap.tasks.logs.behaviour import Policy
from gengap.tasks.logs.collect import collect
from gengap.tasks.logs.files import read_log
from gengap.tasks.logs.log import Log
from gengap.tasks.logs.minari import read_minari
from gengap.tasks.prompts import prompts_frame

if TYPE_CHECKING:  # These are slow to load.
    import pandas as pd

    from gengap.tasks.envs.functional import JaxEnv
    from gengap.tasks.envs.jax_types import EnvParams


class Task(BaseTask):
    """A solved problem with its observations, its splits and what it holds out. `gengap.make_task` makes one.

    Attributes:
        mdp: The `TabularMDP` behind the observations. It joins the states of all the levels.
        truth: Its exact solution: `v_star` [S], `q_star` [S, A] and `optimal` [S, A].
        holdout: Which states and actions are held out, and which are seen.
        seed: The seed that drew its levels and its training images.
    """

    def best_return(self, split: str = "test", sees: str = "history") -> float:
        """The highest expected return within the horizon on the levels of a split, for an agent that `sees` this much.

        "state": it is told the state and the time. This is exact.

        "history": it remembers the episode's observations, actions and rewards, and is not told the level. This is
        exact too. If there are too many beliefs to list, it raises an `InputError` that gives the limit.

        "observation": it sees only the latest observation. This is a lower bound: the exact return of the best such
        policy that a search finds.
        """
        return self.best_returns.of(split, sees)

    @cached_property
    def best_returns(self) -> BestReturns:
        return BestReturns(self.levels, self.observation_model, self.truth.optimal)

    def collect(
        self,
        episodes: int | None = None,
        *,
        max_steps: int = 10_000,
        policy: Policy = None,
        epsilon: float = 0.0,
        seed: int | None = None,
    ) -> Log:
        """Log episodes on the train split. With no arguments it is the log that built-in offline agents learn from.

        Args:
            episodes: By default 50. That would cover little of a family's levels. So there, with a named policy and no
                `epsilon`, the default is an episode of one step for each pair that the policy can take. If some pairs
                have random outcomes, each pair is taken 20 times, with outcomes as near their true shares as can be.
            max_steps: The step at which an episode is truncated.
            policy: "random" (the default); "optimal", which picks uniformly among optimal actions; a table over the
                hidden states, of [S] actions or [S, A] probabilities; or a function like `evaluate`'s `policy`.
                Probabilities are rescaled over the allowed actions.
            epsilon: The share of steps that take a random allowed action instead.
            seed: By default, the task's.
        """
        self._check_unshifted()
        return Log(self, **collect(self, episodes, max_steps, policy, epsilon, self.seed if seed is None else seed))

    def prompts(self, split: str = "train") -> "pd.DataFrame":
        """For training a language model: a row for each state of the split's levels in which the choice matters.

        The columns are `prompt`, `level` (its seed), `state`, and q* of each action, such as `q_up`.
        """
        return prompts_frame(self, split)

    def load_log(self, source: Any) -> Log:
        """A log of this task, from a file that `log.save` wrote or from a Minari dataset.

        Every step is checked. A log of another task, or one with a held-out state or pair, is refused.
        """
        if isinstance(source, str | os.PathLike):
            return Log(self, **read_log(self, source))
        if hasattr(source, "iterate_episodes"):
            return Log(self, **read_minari(self, source))
        raise InputError(
            f"The log is a {type(source).__name__}, but it must be an .npz file's path or a Minari dataset."
        )

    def make_env(self, split: str = "train", **options: Any) -> TaskEnv:
        """A Gymnasium environment on one split, with no wrapper around it.

        The options are `levels`, `level_weights`, `shift`, `restrict`, `max_episode_steps` (the task's horizon by
        default) and `render_mode`, which `TaskEnv` explains.
        """
        return make_env(self, split, **options)

    def watch(self, env: Any, split: str = "test") -> Watcher:
        """A wrapper around `env` that deals out the levels of `split` in turn, and records the play.

        `env` is the environment that the task was made from, or one from `make_env`. Put any wrappers of your own
        around the watcher, play in any loop, and then pass the watcher as `evaluate(task, recorded=)`.
        """
        return Watcher(self, env, split)

    def make_vector_env(self, num_envs: int, split: str = "train", **options: Any) -> TaskVectorEnv:
        """`num_envs` copies of that environment, stepped as arrays. `options` are those of `make_env`."""
        return TaskVectorEnv(self, split, num_envs=num_envs, **{"max_episode_steps": self.horizon, **options})

    def make_jax_env(self, split: str = "train", **options: Any) -> tuple["JaxEnv", "EnvParams"]:
        """That environment as pure functions, and the parameters to give them. `JaxEnv` has the options."""
        from gengap.tasks.envs.functional import JaxEnv

        env = JaxEnv(self, split, **{"max_episode_steps": self.horizon, **options})
        return env, env.default_params

    # A task on a labelled dataset has these too.

    @property
    def labels(self) -> NDArray[np.int64]:
        return self._labelled.labels

    @property
    def dataset(self) -> Dataset:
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

"""What the environments share: the rules of acting in one split of a task."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from gengap.errors import InputError, check_choice, check_count
from gengap.mdps.arrays import Ints
from gengap.observations import SPLITS
from gengap.tasks.base import BaseTask
from gengap.tasks.envs.starts import Starts

RENDER_MODES = ("rgb_array", "ansi")
RENDER_FPS = 4
_MINARI_OPTION = "minari_autoseed"  # Minari's recorder reads it, and then passes it on.


class Rules:
    """The checked arguments of an environment: where episodes start and are cut, and what may be done in them."""

    def __init__(
        self,
        task: BaseTask,
        split: str,
        *,
        levels: str | None = None,
        level_weights: Any = None,
        shift: Any = None,
        restrict: bool | str = True,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.task = task if shift is None else task.shifted(shift)
        self.split, self.is_shifted = check_choice("split", split, SPLITS), self.task.observation_model.is_shifted
        if levels is not None:
            task.level_seeds(check_choice("levels", levels, SPLITS))  # Refuses a plain MDP, where it has no effect.
        self.levels = levels or split
        if not isinstance(restrict, bool | np.bool_) and not (isinstance(restrict, str) and restrict == "replace"):
            raise InputError(f'restrict is {restrict!r}, but it must be true or false, or "replace".')
        self.render_mode = (
            render_mode if render_mode is None else check_choice("render_mode", render_mode, RENDER_MODES)
        )
        unlimited = max_episode_steps is None or max_episode_steps == -1  # The second is Gymnasium's spelling.
        self.max_episode_steps = None if unlimited else check_count("max_episode_steps", max_episode_steps)
        # At the default limit, `task.horizon`, the sampler truncates each level at its own horizon, which may be less.
        self.uses_horizons = self.max_episode_steps == task.horizon
        self.step_limit = self.max_episode_steps or np.inf
        self.sampler = task.sampler
        self.restricted = bool(restrict) and split == self.levels == "train"
        self.replaces = restrict == "replace"
        self.allowed = task.holdout.allowed | (not self.restricted)  # [S, A]
        own_start = task.start(self.levels)  # Refuses a split with no levels.
        start = task.holdout.start if self.restricted else own_start
        self.starts = Starts(task.levels, self.levels, start)
        if level_weights is not None:
            self.starts.set_weights(level_weights)
        self.seed_of_state: Ints = task.levels.seeds[task.levels.level_of]  # [S]

    def spaces(self) -> tuple[spaces.Space[Any], spaces.Discrete]:
        """The spaces of one observation and one action. They are new, since a space holds a random generator."""
        return copy.deepcopy(self.task.observation_space), spaces.Discrete(self.task.mdp.n_actions)

    def read_options(self, options: Any, copies: int) -> tuple[Ints | None, Ints | None]:
        """The states, or else the indices of the levels, in which a reset's `options` ask each copy to start."""
        if options is None:
            return None, None
        if not isinstance(options, Mapping):
            raise InputError(f'options is {options!r}, but it must be a dict, such as {{"level": 3}}.')
        for name in options.keys() - {_MINARI_OPTION}:
            check_choice("reset option", name, ["level", "state"])
        if options.get("state") is not None and options.get("level") is not None:
            raise InputError('The options give both "level" and "state". Give one: a state lies in its own level.')

        def for_each_copy(name: str, what: str, read: Callable[[Any], int]) -> Ints | None:
            if options.get(name) is None:
                return None
            given = np.asarray(options[name], dtype=object)
            if given.shape not in ((), (copies,)):
                each = f", or one for each of the {copies} copies" if copies > 1 else ""
                raise InputError(f'The option "{name}" has shape {given.shape}, but it must be one {what}{each}.')
            return np.broadcast_to([read(each) for each in given.flat], copies).astype(np.int64)

        states = for_each_copy("state", "state's number", self._checked_start)
        return states, for_each_copy("level", "level's seed", self.starts.index_of)

    def _checked_start(self, given: object) -> int:
        holdout, state = self.task.holdout, check_count("state", given, 0, self.task.mdp.n_states - 1)
        if self.task.mdp.terminal[state]:
            raise InputError(f"State {state} is terminal, so no episode can start there. Use another state.")
        if not 0 <= self.starts.index_of_state[state] < len(self.starts.seeds):
            part = self.task.levels.splits[self.task.levels.level_of[state]]
            raise InputError(
                f"State {state} is in a {part} level, but this environment plays {self.levels} levels. Make it with "
                f'levels="{part}".'
            )
        if self.restricted and not holdout.seen_states[state]:
            why = "is held out" if holdout.held_out_states[state] else "cannot be reached by allowed actions"
            raise InputError(
                f"State {state} {why}, so training may not start there. To roll out an agent that is already trained, "
                "make the environment with restrict=False, or on another split."
            )
        return state

    def unknown_action(self, action: object) -> InputError:
        """The error for what is not an action."""
        last = self.task.mdp.n_actions - 1
        return InputError(f"The action is {action!r}, but it must be a whole number from 0 to {last}.")

    def forbidden_action(self, state: int, action: int) -> InputError:
        """The error for a pair that training may not see."""
        why = "is held out" if self.task.holdout.held_out_actions[state, action] else "could enter a held-out state"
        return InputError(
            f"Action {action} in state {state} {why}, so training may not take it. Choose among "
            f'{np.flatnonzero(self.allowed[state]).tolist()}, which info["action_mask"] and action_masks() mark. '
            'For an agent that cannot mask, make the environment with restrict="replace". To roll out one that is '
            "already trained, use restrict=False."
        )

"""What the environments share: the rules of acting in one split of a task."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gengap.errors import InputError, check_choice, check_count
from gengap.observations import SPLITS
from gengap.tasks.base import BaseTask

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
        shift: Any = None,
        restrict: bool | str = True,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.task = task if shift is None else task.shifted(shift)
        self.split, self.is_shifted = check_choice("split", split, SPLITS), self.task.observation_model.is_shifted
        if levels is not None:
            task.level_seeds(check_choice("levels", levels, SPLITS))  # Refuses a task that has none.
        self.levels = levels or split
        if not isinstance(restrict, bool | np.bool_) and not (isinstance(restrict, str) and restrict == "replace"):
            raise InputError(f'restrict is {restrict!r}, but it must be true or false, or "replace".')
        self.render_mode = (
            render_mode if render_mode is None else check_choice("render_mode", render_mode, RENDER_MODES)
        )
        unlimited = max_episode_steps is None or max_episode_steps == -1  # The second is Gymnasium's spelling.
        self.max_episode_steps = None if unlimited else check_count("max_episode_steps", max_episode_steps)
        self.step_limit = self.max_episode_steps or np.inf
        self.restricted = bool(restrict) and split == self.levels == "train"
        self.replaces = restrict == "replace"
        self.start = task.holdout.start if self.restricted else task.start(self.levels)
        self.allowed = task.holdout.allowed | (not self.restricted)  # [S, A]

    def spaces(self) -> tuple[spaces.Box, spaces.Discrete]:
        """The spaces of one observation and one action."""
        format, n_actions = self.task.format, self.task.mdp.n_actions
        return spaces.Box(*format.bounds(), format.shape, format.dtype.type), spaces.Discrete(n_actions)

    def chosen_starts(self, options: Any, copies: int) -> NDArray[np.int64] | None:
        """[copies]: the states in which the `options` of a reset ask to start, if they do."""
        if options is None:
            return None
        if not isinstance(options, Mapping):
            raise InputError(f'options is {options!r}, but it must be a dict, such as {{"state": 3}}.')
        for name in options.keys() - {_MINARI_OPTION}:
            check_choice("reset option", name, ["state"])
        if options.get("state") is None:
            return None
        given = np.asarray(options["state"], dtype=object)
        if given.shape not in ((), (copies,)):
            each = f", or one for each of the {copies} copies" if copies > 1 else ""
            raise InputError(f'The option "state" has shape {given.shape}, but it must be one state\'s number{each}.')
        states = [self._checked_start(state) for state in given.flat]
        return np.broadcast_to(states, copies).astype(np.int64)

    def _checked_start(self, given: object) -> int:
        holdout, state = self.task.holdout, check_count("state", given, 0, self.task.mdp.n_states - 1)
        if self.task.mdp.terminal[state]:
            raise InputError(f"State {state} is terminal, so no episode can start there. Use another state.")
        if (union := self.task.levels).is_family and (part := union.splits[union.level_of[state]]) != self.levels:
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


def replacements(allowed: Any, draws: Any, xp: Any = np) -> Any:
    """A uniform choice among the `allowed` [..., A] actions, by `draws` [...]. Under jit, `xp` is `jax.numpy`."""
    passed = xp.cumsum(allowed, axis=-1)
    return (passed <= (draws * passed[..., -1])[..., None]).sum(axis=-1)

"""Checking that a log from outside is one that the task could have produced."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.mdps.arrays import Floats, Ints, Mask
from gengap.observations import model_arguments
from gengap.tasks.base import BaseTask
from gengap.tasks.logs.steps import Arrays

# The arrays of a log, each with the kinds of dtype that it may have.
COLUMNS = {
    "states": "iu",
    "actions": "iu",
    "rewards": "iuf",
    "next_states": "iu",
    "terminated": "b",
    "truncated": "b",
    "image_rows": "iu",
    "next_image_rows": "iu",
}
_KIND_NAMES = {"iu": "whole numbers", "iuf": "numbers", "b": "booleans"}


def check_fingerprint(task: BaseTask, fingerprint: str, source: str, origin: str) -> None:
    """Refuse a log that says it is from another task, which `origin` describes."""
    if not task.has_fingerprint(fingerprint):
        raise InputError(
            f"{source} is a log of another task ({origin}; fingerprint {fingerprint[:12]}), not of this one "
            f"({describe(task)}; fingerprint {task.fingerprint[:12]}). Make the task with the arguments that the log "
            "was collected with, or collect a new log."
        )


def describe(task: BaseTask) -> str:
    """The arguments in which two tasks most often differ."""
    model = task.observation_model
    levels = f" with {len(task.level_seeds('train')):,} training levels" if len(task.levels.seeds) > 1 else ""
    return f"{task.name}{levels} on {model.name}, seed={task.seed}, {model_arguments(model)}".removesuffix(", ")


def checked_steps(task: BaseTask, arrays: Mapping[str, NDArray[Any]], source: str) -> Arrays:
    """The log in `arrays`, if every step of it is possible in `task`, allowed, and shown by the right images."""
    _check_shapes(task, arrays, source)
    mdp = task.mdp

    def require(holds: NDArray[np.bool_], fault: str) -> None:
        if not holds.all():
            step = int(np.argmin(holds.reshape(len(holds), -1).all(axis=1)))
            raise InputError(
                f"Step {step:,} of {source} (state {arrays['states'][step]}, action {arrays['actions'][step]}) "
                f"{fault}. Use an unaltered log of this task's train split, or collect a new one."
            )

    for name, count in (("states", mdp.n_states), ("actions", mdp.n_actions), ("next_states", mdp.n_states)):
        require((arrays[name] >= 0) & (arrays[name] < count), f"has {name} outside 0 to {count - 1}")
    states, actions, next_states = (arrays[name].astype(np.int64) for name in ("states", "actions", "next_states"))
    require(~task.holdout.held_out_states[states], "is in a held-out state")
    require(task.holdout.allowed[states, actions], "takes a pair that is held out or blocked")
    require(task.holdout.seen_states[states], "is in a state that training cannot be in")
    require(mdp.transitions[states * mdp.n_actions + actions, next_states] > 0, "makes a move that the MDP does not")
    terminated = mdp.terminal[next_states]
    require(arrays["terminated"] == terminated, "has a terminated flag that its next state contradicts")
    for name, shown in (("image_rows", states), ("next_image_rows", next_states)):
        blank, drawn = (arrays[name] == -1).all(axis=1), task.observation_model.can_show(shown, arrays[name], "train")
        require(np.where(mdp.terminal[shown], blank, drawn), "shows an image that is not of its state")
    ended = terminated | arrays["truncated"]
    require(_is_paid(task, arrays["rewards"], states, actions, ended), "has the wrong reward")
    joined = (next_states[:-1] == states[1:]) & (arrays["next_image_rows"][:-1] == arrays["image_rows"][1:]).all(axis=1)
    require(ended | np.append(joined, False), "neither ends its episode nor leads to the following step")
    indices = ("states", "actions", "next_states", "image_rows", "next_image_rows")
    # Gymnasium's TimeLimit may set both flags.
    return {name: arrays[name].astype(np.int32) for name in indices} | {"truncated": ended & ~terminated}


def _is_paid(task: BaseTask, rewards: Floats, states: Ints, actions: Ints, ended: Mask) -> Mask:
    """Whether each reward is the Markov one, as in our logs, or the one that an environment pays at that step."""
    steps = np.arange(len(states))
    elapsed = steps - np.maximum.accumulate(np.where(np.roll(ended, 1), steps, 0))
    _, real, _, _ = task.sampler.step(states, actions, elapsed, np.zeros(len(states)))
    # Other libraries store rewards as float32.
    is_markov, is_real = (
        np.isclose(rewards, own, rtol=1e-6, atol=0) for own in (task.mdp.rewards[states, actions], real)
    )
    return np.asarray(is_markov | is_real)


def _check_shapes(task: BaseTask, arrays: Mapping[str, NDArray[Any]], source: str) -> None:
    missing = [name for name in COLUMNS if name not in arrays]
    if missing:
        raise InputError(f"{source} has no {', '.join(missing)}. Save the log again with its save method.")
    steps = arrays["states"].size
    if steps == 0:
        raise InputError(f"{source} has no steps. Collect at least one episode.")
    for name, kinds in COLUMNS.items():
        array = arrays[name]
        shape = (steps, task.observation_model.row_size) if name.endswith("rows") else (steps,)
        if array.shape != shape or array.dtype.kind not in kinds:
            raise InputError(
                f"In {source}, {name} is {array.dtype} of shape {array.shape}, but it must be {_KIND_NAMES[kinds]} of "
                f"shape {shape}. Use an unaltered log, or collect a new one."
            )

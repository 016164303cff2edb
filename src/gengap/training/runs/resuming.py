"""Resuming a run: the arrays that it keeps of its loop, and the settings that may change."""

from typing import Any

import jax
import numpy as np

from gengap.errors import InputError
from gengap.tasks import Task
from gengap.training.runs.run import Run, as_dtype, by_path, name_of
from gengap.training.settings import TrainSettings


def keep(progress: Any) -> dict[str, np.ndarray]:
    """A copy of every array of a loop's progress, by its path."""
    leaves = by_path(progress).items()
    return {name: np.array(jax.random.key_data(leaf) if _is_key(leaf) else leaf) for name, leaf in leaves}


def restore(fresh: Any, kept: dict[str, Any]) -> Any:
    """The progress that `keep` copied, given that of a new run with the same settings."""
    leaves, state = by_path(fresh), keep({"state": fresh.state})
    if leaves.keys() != kept.keys() or any(leaf.shape != kept[name].shape for name, leaf in state.items()):
        raise InputError("The run's state does not fit what was passed. Pass the parts that it was trained with.")
    arrays = [_restored(kept[name], leaf) for name, leaf in leaves.items()]
    return jax.tree.unflatten(jax.tree.structure(fresh), jax.device_put(arrays))


def optimizer_saw_stored_layout(earlier: Run) -> bool:
    """Whether the run's optimizer keeps its state in the built-in networks' own layout, as in files of gengap 0.1."""
    return any(path.startswith("state.optimizer_state.") and ".later." in path for path in earlier.progress)


def settings_to_resume(earlier: Run, task: Task, seed: int | None, given: dict[str, Any]) -> TrainSettings:
    """The settings of `earlier`, with the length and the checkpoints that are `given`. Nothing else may differ."""
    if earlier.why_not_resumable:
        raise InputError(f"The run cannot be resumed: {earlier.why_not_resumable}. Train it anew.")
    if not task.has_fingerprint(earlier.fingerprint):
        raise InputError(f"The run was trained on {earlier.task!r}, not {task!r}. Resume it on run.task.")
    old = earlier.settings.without_idle(task).resolved(task)  # A file of gengap 0.1 may hold settings of no effect.
    own = old.own_parts()
    if missing := [name for name in own if name not in earlier.parts | given]:
        raise InputError(
            f"The run was trained with your own {missing[0]} ({own[missing[0]]}), and a saved run holds no code. "
            f"Pass the same one again: train(task, resume=run, {missing[0]}=...)."
        )
    settings = old.replace(**earlier.parts | given)
    was = old.as_dict() | {"seed": earlier.seed}
    now = settings.as_dict() | {"seed": earlier.seed if seed is None else seed}
    for name in was:
        same = name_of(was[name]) == name_of(now[name]) if name in own else was[name] == now[name]
        if name in earlier.parts:  # With the object at hand, optax.sgd(0.1) can be told from optax.sgd(1.0).
            same = same and (now[name] is earlier.parts[name] or now[name] == earlier.parts[name])
        if not same and name not in (old.budget, "checkpoints"):
            raise InputError(
                f"{name} is {now[name]!r}, but the run was trained with {was[name]!r}. A resumed run may change only "
                f"{old.budget} and checkpoints: leave {name} out."
            )
    length, old_length = getattr(settings.resolved(task), old.budget), getattr(old, old.budget)
    if old.anneal and length != old_length:
        raise InputError(
            f"The run's learning rate was annealed over {old_length:,} {old.budget}, so it can have no other length. "
            "Train it anew, with anneal=False if it is to be made longer later."
        )
    if (done := earlier.rows[-1]["step"]) >= length:
        raise InputError(f"The run has had {done:,} {old.budget} already. Give {old.budget} a larger total.")
    return settings


def _restored(array: Any, like: Any) -> Any:
    if _is_key(like):
        return jax.random.wrap_key_data(array, impl=jax.random.key_impl(like))
    return as_dtype(array, like).copy()


def _is_key(leaf: Any) -> bool:
    return bool(jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key))

"""Handing an accelerator many runs at once. One small network at a time would leave it nearly idle."""

import importlib.util
import os
from collections.abc import Iterable

from gengap.executors import Executor
from gengap.studies.spec.identity import canonical
from gengap.studies.spec.manifest import Slot
from gengap.training import runtime

MAX_BATCH = 64
SEEDS_PER_ROUND = 32  # Every line finishes these seeds before any starts the next, which keeps a study balanced.
_SCALARS = ("learning_rate", "l2", "dropout", "weight_decay", "cql", "epsilon")  # They alter no array's shape.


def may_have_accelerator() -> bool:
    """Whether JAX has a plugin for one here. Finding out does not import JAX."""
    plugged_in = any(importlib.util.find_spec(name) for name in ("jax_plugins", "libtpu"))
    return plugged_in and os.environ.get("JAX_PLATFORMS") != "cpu"


def has_accelerator(executor: Executor) -> bool:
    """Ask one of the executor's workers, so that this process never takes hold of the device."""
    answers = executor.map_unordered(lambda _: may_have_accelerator() and runtime.on_accelerator(), [None])
    return any(answer is True for _, answer in answers)


def batches(slots: Iterable[Slot]) -> list[list[Slot]]:
    """Built-in runs of one shape, together; users' agents, alone. Each batch takes the place of its first run."""
    groups: dict[str, list[Slot]] = {}
    for slot in slots:
        shape = {name: value for name, value in slot.candidate.settings.items() if name not in _SCALARS}
        key = canonical([slot.seed // SEEDS_PER_ROUND, slot.line.task, slot.outputs, shape])
        groups.setdefault(key if slot.candidate.is_builtin else slot.run_id, []).append(slot)
    return [group[start : start + MAX_BATCH] for group in groups.values() for start in range(0, len(group), MAX_BATCH)]

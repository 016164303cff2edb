"""What a worker does: build a task, train on it, and hand back the record."""

import copy
import inspect
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gengap.errors import InputError
from gengap.evaluation import Evaluation, yardsticks
from gengap.executors import Failure
from gengap.observations import SPLITS
from gengap.references import is_reference, resolve
from gengap.studies.running.user_agent import Recorder, train_users_agent
from gengap.studies.spec.keys import SEED
from gengap.studies.spec.manifest import Slot
from gengap.studies.spec.planning import Plan
from gengap.studies.spec.shifts import with_functions
from gengap.studies.spec.test_sets import test_sets_of
from gengap.studies.store.record import Record, encode_floats, weights_file
from gengap.tasks import Log, Task
from gengap.training.settings import TrainSettings
from gengap.version import METHOD_VERSION

if TYPE_CHECKING:
    from gengap.training import Run

# Each is recorded if the run imported it.
_LIBRARIES = ("gengap", "numpy", "scipy", "jax", "jaxlib", "optax", "gymnasium", "torch", "stable_baselines3", "d3rlpy")
_version = cache(lambda library: next((each.version for each in metadata.distributions(name=library)), "unknown"))
_RENAMED = {"loss": "training_loss"}  # In results, `loss` is a setting.
_NEEDED_TO_LOAD = ("agent", "network", "loss")
_plan: Plan  # A worker serves one study.

Result = tuple[Record, bytes | None]  # With the saved run, if its weights are to be kept.


def install(plan: Plan) -> None:
    """Make this process a worker for `plan`."""
    global _plan
    # JAX would otherwise claim most of a GPU's memory, and leave none for a second worker or for PyTorch.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    plan.inputs.code.activate()
    _plan = plan


def find_objection(slot: Slot) -> str | None:
    """What there is against a run's log, or the trainer has against its settings, if anything. Nothing is trained."""
    try:
        log = _log(slot, task := _build_task(slot))
        if slot.candidate.is_builtin:
            from gengap.training.trainer import Training

            Training(task, _settings(slot), experience=log)
    except InputError as error:
        return str(error)
    return None


def run_jobs(slots: Sequence[Slot]) -> list[Result | Failure]:
    """The result of each run. Several are built-in runs of one shape, to be trained side by side."""
    try:
        return list(_train_builtin(slots)) if slots[0].candidate.is_builtin else [(_train_users(slots[0]), None)]
    except Exception as error:
        if len(slots) == 1:
            return [Failure.from_exception(error)]
    # One bad run, or too little memory for them all, must not cost the others.
    return [*run_jobs(slots[: len(slots) // 2]), *run_jobs(slots[len(slots) // 2 :])]


def _build_task(slot: Slot) -> Task:
    task, manifest = _plan.inputs.make_task(slot.line.task, slot.seed), _plan.manifest
    planned = manifest.fingerprint(slot.line, slot.seed), manifest.method_version
    if (task.fingerprint, METHOD_VERSION) != planned:
        raise RuntimeError(
            "This worker would not train what was planned: its task or its method version differs. "
            "Install the same gengap and NumPy on every machine."
        )
    return task


def _log(slot: Slot, task: Task) -> Log | None:
    options = {key: resolve(each) if is_reference(each) else each for key, each in slot.candidate.call.log.items()}
    return task.collect(**options) if options else None


def _shifts(slot: Slot) -> dict[str, Any]:
    return with_functions({name: _plan.inputs.shifts[key] for name, key in slot.outputs.get("shifts", {}).items()})


def _test_sets(slot: Slot, task: Task) -> dict[str, Any]:
    return test_sets_of(slot.outputs, task, _plan.inputs)


def _fallback(slot: Slot) -> TrainSettings | None:
    keywords = slot.candidate.call.fallback
    return None if keywords is None else _settings(slot, keywords)


def _settings(slot: Slot, keywords: dict[str, Any] | None = None) -> TrainSettings:
    """A part gets its own arguments: a class or a factory is called with them, and another function keeps them."""
    keywords = dict(slot.candidate.call.keywords if keywords is None else keywords)
    for name, arguments in copy.deepcopy(slot.candidate.call.arguments).items():
        part = partial(resolve(keywords[name]), **arguments)
        takes_more = any(
            (each.default is each.empty and each.kind is not each.VAR_KEYWORD)
            or (name == "optimizer" and each.name == "learning_rate" and each.name not in arguments)
            for each in inspect.signature(part).parameters.values()
        )
        keywords[name] = part if takes_more else part()
    return TrainSettings.stored(keywords)


def _train_builtin(slots: Sequence[Slot]) -> Iterator[Result]:
    from gengap.training import train_many

    start = time.perf_counter()
    kept = list(map(_regraded, slots))
    new = [slot for slot, run in zip(slots, kept, strict=True) if run is None]
    tasks = list(map(_build_task, new))
    logs, shifts, sets = list(map(_log, new, tasks)), list(map(_shifts, new)), list(map(_test_sets, new, tasks))
    settings, fallbacks = list(map(_settings, new)), list(map(_fallback, new))
    trained = iter(train_many(tasks, settings, experiences=logs, shifts=shifts, fallbacks=fallbacks, test_sets=sets))
    seconds = (time.perf_counter() - start) / len(slots)
    for slot, run in zip(slots, [run or next(trained) for run in kept], strict=True):
        rows = [{_RENAMED.get(name, name): value for name, value in row.items()} for row in run.rows]
        record, weights = _record(slot, run.task, rows, run.evaluation, seconds, run.made_with["device"]), None
        if "keep_weights" in slot.outputs:
            record.about["weights"] = weights_file(slot.training_id)
            with tempfile.TemporaryDirectory() as folder:
                weights = run.save(Path(folder, "run.npz")).read_bytes()
        yield record, weights


def _regraded(slot: Slot) -> "Run | None":
    """The run from its kept weights, graded again. Without weights that can be read, it has to be trained."""
    from gengap.training import load_run

    with suppress(InputError):
        if slot.kept:
            own = {name: part for name, part in _settings(slot).own_parts().items() if name in _NEEDED_TO_LOAD}
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "run.npz")).write_bytes(slot.kept)
                run = load_run(path, **own)
            return run.regrade(_shifts(slot), _test_sets(slot, run.task))
    return None


def _train_users(slot: Slot) -> Record:
    start, call = time.perf_counter(), slot.candidate.call
    task, keywords = _build_task(slot), copy.deepcopy(call.keywords)
    keywords |= {"experience": _log(slot, task)} if call.log else {}
    recorder = Recorder(task, _shifts(slot), _test_sets(slot, task))
    train_users_agent(_plan.inputs.code, str(call.function), recorder, keywords)
    torch = sys.modules.get("torch")
    device = torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else "cpu"
    seconds, rows = time.perf_counter() - start, list(recorder.rows.values())
    return _record(slot, task, rows, recorder.evaluation, seconds, device, recorder.ranks_actions)


def _record(
    slot: Slot,
    task: Task,
    rows: Sequence[Mapping[Any, Any]],
    final: Evaluation | None,
    seconds: float,
    device: str,
    ranks_actions: bool = True,
) -> Record:
    if slot.candidate.call.uses_code:
        _plan.inputs.code.refuse_unhashed()
    diverged = np.where(task.observation_model.graded_states, 0.0, np.nan)
    # Scores by state can be set side by side only where every seed has the same states.
    has_one_mdp = not task.levels.is_family and SEED not in _plan.inputs.arguments[slot.line.task]["task"]
    about = {
        "seed": slot.seed,
        "fingerprint": task.fingerprint,
        "method_version": METHOD_VERSION,
        "sound": bool(task.holdout.sound),
        "settings": _plan.manifest.settings(slot),
        "state_accuracy": {
            split: encode_floats(diverged if final is None else final.state_scores("accuracy", split))
            for split in SPLITS
            if has_one_mdp and f"accuracy_seen_{split}" in rows[-1]
        },
        "notes": list(task.notes) if final is None else final.notes,
        "yardsticks": yardsticks(task, ranks_actions=ranks_actions),
        "versions": {name: _version(name) for name in _LIBRARIES if name in sys.modules},
        "device": device,
        "seconds": round(seconds, 3),
    }
    return Record.from_rows(slot.run_id, about, rows)

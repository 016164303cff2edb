"""What `train` returns, and its .npz file: a JSON header, and the arrays of each of the run's parts."""

import json
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengap.archives import read_npz, write_npz
from gengap.errors import InputError
from gengap.evaluation import Evaluation, diverged_gaps, diverged_measures
from gengap.evaluation.returns.next_steps import TrainedBy
from gengap.references import is_reference
from gengap.tasks import Task, Visits, pack_task, unpack_task
from gengap.training.networks import Params, plain_layout
from gengap.training.parts import make_agent
from gengap.training.q_function import TrainedFunction
from gengap.training.settings import TrainSettings
from gengap.version import METHOD_VERSION

if TYPE_CHECKING:
    import pandas as pd

RUN_FORMAT = 2  # Format 1 has no progress.
MAX_RUN_BYTES = 16 * 2**30
_OVERESTIMATES = ("extra_overestimate", "extra_overestimated_share")
FELL_BACK = "extra_fell_back"  # In the curves of a run with a recipe: 1 if it was trained without the recipe after all.
_NOT_MEASURES = ("step", "updates", "diverged", "loss", "gradient_norm", FELL_BACK, *_OVERESTIMATES)


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A trained agent with its grades.

    `curves` has a row for each checkpoint: `step` (gradient steps offline, episodes online), `updates` (gradient steps
    in either case), `diverged`, `loss`, `gradient_norm` and every measure. `evaluation` is the last checkpoint's.
    The loss and the gradient's norm (before clipping and `l2`) are means over every 16th of the last 128 updates.

    A run that diverged ended at that checkpoint, and has no `evaluation`. Its later rows are still there, with an
    accuracy of 0 and infinite errors, so that a mean over runs cannot leave it out.
    """

    task: Task
    settings: TrainSettings
    seed: int
    rows: list[dict[str, Any]]  # `curves`, as one dictionary for each checkpoint.
    evaluation: Evaluation | None
    _q: TrainedFunction | None
    made_with: dict[str, str]  # Library versions and the device.
    method_version: int = METHOD_VERSION
    progress: dict[str, NDArray[Any]] = field(default_factory=dict)  # The loop's arrays, for `train(resume=)`.
    parts: dict[str, Any] = field(default_factory=dict)  # The user's own network, loss and so on, if they were passed.

    def __post_init__(self) -> None:
        """Tells the agent and its grades how it was trained, so that their advice names settings of `train`."""
        settings = self.settings
        changes = settings.changed().keys() - {"agent", "regime", "checkpoints", settings.budget}
        is_plain = settings.regime == "offline" and not changes
        trained_by = TrainedBy("gengap", str(settings.agent), settings.budget, self.rows[-1]["step"], is_plain)
        for each in (self._q, self.evaluation):
            if each is not None:
                each.trained_by = trained_by

    @cached_property
    def curves(self) -> "pd.DataFrame":
        import pandas as pd  # Imported late, so that a study's workers save its 80 MB.

        return pd.DataFrame(self.rows)

    @property
    def q(self) -> TrainedFunction:
        """The final agent: observations [n, ...] -> action values [n, A]."""
        if self._q is None:
            raise InputError(
                "This run was trained with an agent, a network or a loss of your own, and a saved run holds no code. "
                "Pass the same one again: load_run(path, agent=..., network=..., loss=...)."
            )
        return self._q

    @property
    def params(self) -> Params:
        """The last parameters, in NumPy. A built-in network has lists of "weights", [inputs, outputs], and "biases"."""
        return jax.tree.map(np.array, plain_layout(self.q.params))

    def features(self, observations: ArrayLike) -> NDArray[np.float32]:
        """Observations [n, ...] -> the last hidden layer, [n, F]."""
        return self.q.features(observations)

    @property
    def fingerprint(self) -> str:
        """The fingerprint of the task that it was trained on."""
        return self.task.fingerprint

    @property
    def diverged(self) -> bool:
        return bool(self.rows[-1]["diverged"])

    @property
    def why_not_resumable(self) -> str | None:
        if self.diverged:
            return "it diverged"
        if self.method_version != METHOD_VERSION:
            return f"it was trained by version {self.method_version} of the method, and this is {METHOD_VERSION}"
        if not self.progress:
            return (
                "it holds its weights but not its optimizer, target network or replay, as it was saved by an older "
                "gengap (run format 1) or trained in a batch of runs"
            )
        return None

    def regrade(self, shifts: Any = None, test_sets: Any = None) -> Self:
        """This run as if `train` had been given these, and no others: its evaluation and its last row have them."""
        options = {"shifts": shifts, "test_sets": test_sets}
        if self.evaluation is None:
            evaluation, measures = None, worst_measures(self.q, **options)
        else:
            evaluation = self.q.agent.grade(self.task, self.q, self.evaluation.visits, **options)  # type: ignore[arg-type]
            measures = evaluation.measures()
        *rows, last = self.rows
        last = {name: value for name, value in last.items() if name in _NOT_MEASURES} | measures
        rows = [{name: value for name, value in row.items() if name in last} for row in rows]
        return replace(self, rows=[*rows, last], evaluation=evaluation)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the run and its task to one file, for `gengap.load_run`."""
        return _save(self, Path(path))

    def __repr__(self) -> str:
        updates = self.rows[-1]["updates"]
        outcome = "diverged by" if self.diverged else "finished after"
        return f"<Run: {self.settings.regime} {self.settings.agent} on {self.task.name}, {outcome} {updates:,} updates>"


def overestimates(evaluation: Evaluation | None, visits: Visits) -> dict[str, float]:
    """Over the visited states: the mean of the agent's estimate less its policy's value, and the share above 0."""
    if evaluation is None:
        return dict(zip(_OVERESTIMATES, (np.inf, 1.0), strict=True))
    own = evaluation.own_values("train")
    excess = (np.asarray(own.estimates) - own.v)[visits.counts.any(axis=1)]
    return dict(zip(_OVERESTIMATES, (float(excess.mean()), float((excess > 0).mean())), strict=True))


def worst_measures(q: TrainedFunction, **options: Any) -> dict[str, float]:
    """The measures of an agent that has diverged. `options` are its `shifts` and `test_sets`."""
    return diverged_measures(q.task, has_values=q.has_values, critic=q.agent.has_critic, **options)


def _save(run: Run, path: Path) -> Path:
    """Write `run` to exactly `path`. A part of the user's own is recorded by name: the file holds no code."""
    settings = run.settings.changed() | {name: name_of(part) for name, part in run.settings.own_parts().items()}
    task_header, task_arrays = pack_task(run.task)
    header = {
        "format": RUN_FORMAT,
        "method_version": run.method_version,
        "made_with": run.made_with,
        "fingerprint": run.fingerprint,
        "seed": run.seed,
        "settings": settings,
        "task": task_header,
    }
    columns = dict.fromkeys(name for row in run.rows for name in row)
    groups = {
        "task": task_arrays,
        "weights": by_path(run.q.params),
        "curves": {name: np.array([row.get(name, np.nan) for row in run.rows]) for name in columns},
        "evaluation": {} if run.evaluation is None else run.evaluation.to_arrays(),
        "progress": run.progress,
    }
    arrays = {f"{group}/{name}": array for group, members in groups.items() for name, array in members.items()}
    arrays = {name: _storable(np.asarray(array)) for name, array in arrays.items()}
    return write_npz(path, "run", {"gengap_run": json.dumps(header), **arrays})


def load_run(path: str | os.PathLike[str], *, agent: Any = None, network: Any = None, loss: Any = None) -> Run:
    """The run that `run.save(path)` wrote, with its task, curves and evaluation.

    Opening a file never imports or runs code that it names. So if the run had an `agent`, a `network` or a `loss` of
    your own, pass it again to use `run.q`; everything else opens without it.
    """
    arrays = read_npz(path, MAX_RUN_BYTES)
    if "gengap_run" not in arrays:
        raise InputError(f"{path} is not a gengap run. Give a file that was written with run.save(path).")

    def group(name: str) -> dict[str, Any]:
        return {key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")}

    try:
        header = json.loads(str(arrays["gengap_run"]))
        if header["format"] not in (1, RUN_FORMAT):
            raise InputError(
                f"{path} has run format {header['format']}, which this gengap cannot read. Upgrade gengap."
            )
        task = unpack_task(header["task"], group("task"))
        if not task.has_fingerprint(header["fingerprint"]):
            raise InputError(f"{path} does not hold the task that it was trained on. Copy it or save it again.")
        settings = TrainSettings.stored(header["settings"])
        evaluation = Evaluation.from_arrays(task, group("evaluation")) if group("evaluation") else None
        curves = {name: column.tolist() for name, column in group("curves").items()}
        rows = [{name: column[index] for name, column in curves.items()} for index in range(len(curves["step"]))]
        rows = [row | diverged_gaps(row) if row["diverged"] else row for row in rows]
        run = Run(task, settings, header["seed"], rows, evaluation, None, header["made_with"], header["method_version"])
    except InputError:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole run ({error!r}). Copy it or save it again.") from error
    given = {"agent": agent, "network": network, "loss": loss}
    q, parts = _q_function(task, settings, given, group("weights")), {k: v for k, v in given.items() if v is not None}
    if evaluation is not None and q is not None:
        evaluation.features = q.features
    return replace(run, _q=q, progress=group("progress"), parts=parts)


def _q_function(
    task: Task, settings: TrainSettings, given: dict[str, Any], weights: dict[str, Any]
) -> TrainedFunction | None:
    own = [name for name in given if is_reference(getattr(settings, name))]
    for name, part in given.items():
        if part is not None and name not in own:
            raise InputError(f"This run was trained with a built-in {name}. Leave {name}= out.")
    if any(given[name] is None for name in own):
        return None
    agent = make_agent(settings.replace(transform="none", **{name: given[name] for name in own}), task)
    template = jax.eval_shape(lambda: agent.init(jax.random.key(0), task.numeric_model.shape, task.mdp.n_actions))
    leaves = by_path(template).items()
    if {name: leaf.shape for name, leaf in leaves} != {name: array.shape for name, array in weights.items()}:
        raise InputError("The saved weights do not fit what was passed. Pass the parts that the run was trained with.")
    return TrainedFunction(
        task,
        agent,
        jax.tree.unflatten(jax.tree.structure(template), [as_dtype(weights[name], leaf) for name, leaf in leaves]),
    )


def _storable(array: NDArray[Any]) -> NDArray[Any]:
    """An .npz file cannot name JAX's extra types, such as bfloat16, so those are stored as bytes."""
    return array.view(f"V{array.itemsize}") if array.dtype.isbuiltin == 2 else array


def as_dtype(stored: NDArray[Any], like: Any) -> NDArray[Any]:
    """An array of a run's file, with the type of `like` if it was stored as bytes."""
    return stored.view(like.dtype) if stored.dtype.type is np.void else stored


def by_path(params: Any) -> dict[str, Any]:
    """The leaves of a pytree, each under its path, such as "later.0"."""
    leaves = jax.tree.leaves_with_path(params)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def name_of(part: Any) -> str:
    """A user's part as "module:name"."""
    if isinstance(part, str):
        return part
    named = part if hasattr(part, "__name__") else type(part)
    name = f"{named.__module__}:{named.__name__}"
    return name if is_reference(name) else "unknown:unnamed"

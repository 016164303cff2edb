"""An evaluation as plain arrays, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.agents.behaviour import Behaviour
from gengap.evaluation.checks.provenance import check_fingerprint
from gengap.evaluation.scores.axes import SHOWN, shifted
from gengap.evaluation.scores.plan import distinct_splits
from gengap.evaluation.scores.probe import Probe
from gengap.evaluation.scores.table import ScoreTable
from gengap.observations import SPLITS
from gengap.tasks import Task, Visits

_VERSION = 1
_UNREPEATABLE = (  # What a stored "repeatable" of False stands for.
    "q gave different values for the same observations. If dropout is on, pass the module itself "
    "or put it in evaluation mode."
)


def pack(table: ScoreTable, notes: Sequence[str], probe: Probe | None) -> dict[str, NDArray[Any]]:
    """Copies of all that was found out about the agent. What is not known has no entry."""
    parts = {
        "version": _VERSION,
        "fingerprint": table.task.fingerprint,
        "ranks_actions": table.ranks_actions,
        "repeatable": True,
        "cautions": notes or None,
        "visits": table.visits,
        "shown_images": table.shown,
        "shifts": list(table.shifts) or None,
    }
    if probe is not None:
        parts |= {f"probe_{name}": value for name, value in vars(probe).items()}
    for column, prefix in _prefixes(table.task, table.shown, list(table.shifts)).items():
        parts |= {f"{prefix}_{name}": array for name, array in vars(table.behaviours[column]).items()}
    return {name: np.array(part) for name, part in parts.items() if part is not None}


def unpack(task: Task, arrays: Mapping[str, NDArray[Any]]) -> tuple[ScoreTable, list[str], Probe | None]:
    """What `pack` was given."""

    def parts_of(kind: Any, prefix: str) -> dict[str, NDArray[Any]]:
        return {each.name: arrays[key] for each in fields(kind) if (key := f"{prefix}_{each.name}") in arrays}

    try:
        if int(arrays["version"]) != _VERSION:
            raise InputError(
                f"This evaluation has format {arrays['version']}, but this gengap reads format {_VERSION}. "
                "Upgrade gengap."
            )
        check_fingerprint(task, str(arrays["fingerprint"]), "The stored evaluation")
        shown, shifts = arrays.get("shown_images"), [str(name) for name in arrays.get("shifts", ())]
        stored = {column: Behaviour(**parts_of(Behaviour, at)) for column, at in _prefixes(task, shown, shifts).items()}
        behaviours = dict.fromkeys(SPLITS, stored["train"]) | stored
        notes = [str(note) for note in arrays.get("cautions", ())]
        if not arrays["repeatable"]:
            notes.append(_UNREPEATABLE)
        probe = {name: float(value) for name, value in parts_of(Probe, "probe").items()}
        ranks_actions = bool(arrays["ranks_actions"])
        visits = Visits(task.fingerprint, arrays["visits"], shown) if "visits" in arrays else None
        table = ScoreTable(task, behaviours, ranks_actions, visits, dict.fromkeys(shifts))
        return table, notes, Probe(**probe) if probe else None
    except (KeyError, TypeError) as error:
        raise InputError(f"The stored evaluation is incomplete ({error}). Grade the agent again.") from error


def _prefixes(task: Task, shown: object, shifts: list[str]) -> dict[str, str]:
    """The stored columns, and how the names of their arrays begin. A shift's own name is the user's text."""
    columns = (*distinct_splits(task), *([] if shown is None else [SHOWN]))
    return {column: column for column in columns} | {shifted(name): f"shift{at}" for at, name in enumerate(shifts)}

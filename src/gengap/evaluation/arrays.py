"""An evaluation as plain arrays, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.axes import SHOWN
from gengap.evaluation.behaviour import Behaviour
from gengap.evaluation.provenance import check_fingerprint
from gengap.evaluation.table import ScoreTable
from gengap.observations import SPLITS
from gengap.tasks import Task

_VERSION = 1
UNREPEATABLE = (  # What a stored "repeatable" of False stands for.
    "q gave different values for the same observations. If dropout is on, pass the module itself "
    "or put it in evaluation mode."
)


def pack(table: ScoreTable, ranks_actions: bool, notes: Sequence[str]) -> dict[str, NDArray[Any]]:
    """Copies of all that was found out about the agent. What is not known has no entry."""
    parts = {
        "version": _VERSION,
        "fingerprint": table.task.fingerprint,
        "ranks_actions": ranks_actions,
        "repeatable": True,
        "cautions": notes or None,
        "visits": table.visits,
        "shown_images": table.shown,
    }
    for split, behaviour in table.behaviours.items():
        parts |= {f"{split}_{name}": array for name, array in vars(behaviour).items()}
    return {name: np.array(part) for name, part in parts.items() if part is not None}


def unpack(task: Task, arrays: Mapping[str, NDArray[Any]]) -> tuple[ScoreTable, bool, list[str]]:
    """What `pack` was given."""
    try:
        if int(arrays["version"]) != _VERSION:
            raise InputError(
                f"This evaluation has format {arrays['version']}, but this gengap reads format {_VERSION}. "
                "Upgrade gengap."
            )
        check_fingerprint(task, str(arrays["fingerprint"]), "The stored evaluation")
        shown = arrays.get("shown_images")
        behaviours = {split: _behaviour(arrays, split) for split in (SPLITS if shown is None else (*SPLITS, SHOWN))}
        notes = [str(note) for note in arrays.get("cautions", ())]
        if not arrays["repeatable"]:
            notes.append(UNREPEATABLE)
        return ScoreTable(task, behaviours, arrays.get("visits"), shown), bool(arrays["ranks_actions"]), notes
    except (KeyError, TypeError) as error:
        raise InputError(f"The stored evaluation is incomplete ({error}). Grade the agent again.") from error


def _behaviour(arrays: Mapping[str, NDArray[Any]], split: str) -> Behaviour:
    return Behaviour(
        **{each.name: arrays[key] for each in fields(Behaviour) if (key := f"{split}_{each.name}") in arrays}
    )

"""An evaluation as plain arrays, and back. Format 2 added the episodes of agents that play."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.agents.behaviour import Behaviour
from gengap.evaluation.checks.provenance import check_fingerprint
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.episodes import PlayedEpisodes
from gengap.evaluation.returns.performance import Performance, SolvedPerformance
from gengap.evaluation.returns.sampled import Sample, SampledPerformance
from gengap.evaluation.scores.axes import SHOWN, shifted
from gengap.evaluation.scores.plan import distinct_splits
from gengap.evaluation.scores.probe import Probe
from gengap.evaluation.scores.table import ScoreTable
from gengap.observations import SPLITS
from gengap.tasks import Task, Visits

_VERSION = 2
_UNREPEATABLE = (  # The note for which format 1 has a "repeatable" of False.
    "q gave different values for the same observations. If dropout is on, pass the module itself "
    "or put it in evaluation mode."
)

Arrays = Mapping[str, NDArray[Any]]


def pack(table: ScoreTable, notes: Sequence[str], probe: Probe | None) -> dict[str, NDArray[Any]]:
    """Copies of all that was found out about the agent. What is not known has no entry."""
    parts = {
        "version": _VERSION,
        "fingerprint": table.task.fingerprint,
        "ranks_actions": table.ranks_actions,
        "cautions": notes or None,
        "visits": table.visits,
        "shown_images": table.shown,
        "shifts": list(table.shifts) or None,
    }
    if probe is not None:
        parts |= _fields_of(probe, "probe")
    if isinstance(table.performance, SampledPerformance):
        samples = table.performance.samples
        parts["trials"] = json.dumps([trial._asdict() | {"exact": each.exact} for trial, each in samples.items()])
        if table.performance.replies is not None:
            parts["replies"] = json.dumps(table.performance.replies).encode()
        for place, sample in enumerate(samples.values()):
            parts |= _fields_of(sample.episodes, f"trial{place}")
    else:
        for column, prefix in _prefixes(table.task, table.shown, list(table.shifts)).items():
            parts |= _fields_of(table.behaviours[column], prefix)
    return {name: np.array(part) for name, part in parts.items() if part is not None}


def unpack(task: Task, arrays: Arrays) -> tuple[ScoreTable, list[str], Probe | None]:
    """What `pack` was given."""
    try:
        if int(arrays["version"]) > _VERSION:
            raise InputError(
                f"This evaluation has format {arrays['version']}, but this gengap reads formats up to {_VERSION}. "
                "Upgrade gengap."
            )
        check_fingerprint(task, str(arrays["fingerprint"]), "The stored evaluation")
        shown, shifts = arrays.get("shown_images"), [str(name) for name in arrays.get("shifts", ())]
        performance = _played(task, arrays) if "trials" in arrays else _asked(task, arrays, shown, shifts)
        notes = [str(note) for note in arrays.get("cautions", ())]
        if not arrays.get("repeatable", True):
            notes.append(_UNREPEATABLE)
        probe = {name: float(value) for name, value in _stored_fields(arrays, Probe, "probe").items()}
        visits = Visits(task.fingerprint, arrays["visits"], shown) if "visits" in arrays else None
        table = ScoreTable(task, performance, bool(arrays["ranks_actions"]), visits, dict.fromkeys(shifts))
        return table, notes, Probe(**probe) if probe else None
    except (KeyError, TypeError) as error:
        raise InputError(f"The stored evaluation is incomplete ({error}). Grade the agent again.") from error


def _asked(task: Task, arrays: Arrays, shown: object, shifts: list[str]) -> Performance:
    prefixes = _prefixes(task, shown, shifts)
    stored = {column: Behaviour(**_stored_fields(arrays, Behaviour, prefix)) for column, prefix in prefixes.items()}
    return SolvedPerformance(task, dict.fromkeys(SPLITS, stored["train"]) | stored)


def _played(task: Task, arrays: Arrays) -> Performance:
    samples = {}
    for place, about in enumerate(json.loads(str(arrays["trials"]))):
        trial = Trial(about["column"], about["levels"], about["start"], tuple(about["overruled"]))
        episodes = PlayedEpisodes(**_stored_fields(arrays, PlayedEpisodes, f"trial{place}"))
        episodes = replace(episodes, by_chance=bool(episodes.by_chance))
        samples[trial] = Sample.of(task, trial.levels, episodes, about["exact"])
    return SampledPerformance(task, samples, json.loads(arrays["replies"].item()) if "replies" in arrays else None)


def _fields_of(instance: Any, prefix: str) -> dict[str, Any]:
    return {f"{prefix}_{each.name}": getattr(instance, each.name) for each in fields(instance)}


def _stored_fields(arrays: Arrays, kind: Any, prefix: str) -> dict[str, Any]:
    return {each.name: arrays[key] for each in fields(kind) if (key := f"{prefix}_{each.name}") in arrays}


def _prefixes(task: Task, shown: object, shifts: list[str]) -> dict[str, str]:
    """How the names of each column's arrays begin. Shifts are numbered, since their own names may be any text."""
    columns = (*distinct_splits(task), *([] if shown is None else [SHOWN]))
    return {column: column for column in columns} | {shifted(name): f"shift{at}" for at, name in enumerate(shifts)}

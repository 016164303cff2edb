"""What is left of a study, and roughly how long it will take."""

import math
import os
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from gengap.references import is_reference
from gengap.studies.manifest import Slot
from gengap.studies.planning import Plan
from gengap.studies.runner import check_folder
from gengap.studies.schedule import WHOLE, Shard, schedule
from gengap.studies.store import Store

# A rough model of one CPU core with the paper's network. Finished runs correct it.
_SECONDS_PER_UPDATE = 0.7e-3
_SECONDS_PER_CHECKPOINT = 0.06
_UPDATES_PER_EPISODE = 30
_PLAIN_ROUTE_FACTOR = 5


@dataclass(frozen=True)
class Forecast:
    """The answer to a dry run."""

    runs: int
    tuning_runs: int
    done: int
    core_seconds: float  # Of the runs that are left, but for `untimed`.
    untimed: int  # Runs of a user's agent, none of whose runs has finished yet.
    measured: bool  # Whether finished runs inform the time.
    damaged: list[str]


def forecast(plan: Plan, folder: str | os.PathLike[str], shard: Shard = WHOLE) -> Forecast:
    """Count and time the runs of `plan` that `folder` lacks. Nothing is written."""
    store, manifest = Store(folder), plan.manifest
    check_folder(store, manifest)
    contents = store.read()
    runs = schedule(manifest, contents.records, shard)
    left = [slot for slot in [*runs.tuning, *runs.final] if slot.run_id not in contents.records] + runs.undecided

    def kinds(slot: Slot) -> tuple[Any, ...]:
        """Ever wider groups of runs that the model misjudges alike."""
        agent = slot.candidate.settings["agent"]
        return (slot.line.task, slot.candidate.recipe), id(slot.line), agent if is_reference(agent) else "built-in"

    def modelled(slot: Slot) -> float:
        return _modelled_seconds(slot.candidate.settings, manifest.tasks[slot.line.task].settings)

    ratios = defaultdict(list)
    for slot in [*runs.tuning, *runs.final]:
        if record := contents.records.get(slot.run_id):
            for kind in kinds(slot):
                ratios[kind].append(record.about["seconds"] / modelled(slot))
    corrections = {kind: fmean(values) for kind, values in ratios.items()}
    measured = bool(corrections)
    corrections.setdefault("built-in", 1.0)
    seconds = [
        modelled(slot) * next((corrections[kind] for kind in kinds(slot) if kind in corrections), math.nan)
        for slot in left
    ]
    return Forecast(
        runs=len(runs.slots),
        tuning_runs=len(runs.tuning),
        done=len(runs.slots) - len(left),
        core_seconds=sum(value for value in seconds if not math.isnan(value)),
        untimed=sum(map(math.isnan, seconds)),
        measured=measured,
        damaged=[str(path) for path in contents.damaged],
    )


def _modelled_seconds(settings: dict[str, Any], task: dict[str, Any]) -> float:
    if is_reference(settings["agent"]):
        return 1.0  # Only its finished runs can tell.
    updates = settings["gradient_steps"] or settings["online_episodes"] * _UPDATES_PER_EPISODE
    size = max(0.2, (settings["width"] / 256) ** 1.5 * settings["depth"] / 2)
    is_plain = (settings["network"], settings["transform"]) != ("mlp", "none") or task["images_per_class"] > 50
    per_update = _SECONDS_PER_UPDATE * settings["batch_size"] / 128 * (_PLAIN_ROUTE_FACTOR if is_plain else 1)
    return float(size * (updates * per_update + settings["checkpoints"] * _SECONDS_PER_CHECKPOINT))

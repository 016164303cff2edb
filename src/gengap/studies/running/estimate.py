"""Roughly how long the rest of a study will take."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

from gengap.studies.spec.manifest import Slot
from gengap.studies.store.record import Record
from gengap.studies.store.schedule import Schedule

# With the paper's network on one core.
_SECONDS_PER_UPDATE = 0.7e-3
_UPDATES = {"gradient_steps": 1, "online_episodes": 30, "env_steps": 0.05}  # What one unit of each budget is worth.


def seconds_left(runs: Schedule, records: Mapping[str, Record]) -> list[float | None]:
    """For each run to do, the mean time of its line's finished runs, else a guess; None for a user's untimed agent."""
    spent = defaultdict(list)
    for slot in [*runs.tuning, *runs.final]:
        if slot.run_id in records:
            spent[id(slot.line)].append(records[slot.run_id].about["seconds"])
    means = {line: fmean(seconds) for line, seconds in spent.items()}
    return [means.get(id(slot.line), _guess(slot)) for slot in [*runs.missing, *runs.undecided]]


def _guess(slot: Slot) -> float | None:
    settings = slot.candidate.settings
    if not slot.candidate.is_builtin:
        return None
    return _SECONDS_PER_UPDATE * sum(updates * (settings.get(budget) or 0) for budget, updates in _UPDATES.items())

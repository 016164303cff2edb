"""The manifest: which runs a study consists of. It lets a result folder be read without building a task."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from gengap.references import is_reference
from gengap.studies.spec.identity import run_id

# Tuning seeds start far above any study's own, so no run that picked a setting is also evidence for it.
FIRST_TUNING_SEED = 1_000_000
# Results have these columns beside one for each setting and measure.
RUN_COLUMNS = ("run_id", "block", "line", "stage", "seed", "fingerprint", "method_version", "sound", "final")
CURVE_COLUMNS = ("step", "updates", "diverged")
_STORED_ID = "recipe"  # The name that result format 1 has for a candidate's id.


@dataclass(frozen=True)
class TaskPlan:
    """One task of a study, over all its seeds."""

    settings: dict[str, Any]
    summary: dict[str, Any]  # Of seed 0.
    fingerprints: list[str]  # By seed.
    tuning_fingerprints: list[str]  # By seed, counted from FIRST_TUNING_SEED.

    def fingerprint(self, seed: int) -> str:
        """The fingerprint for one of the study's seeds, or for a tuning seed."""
        if seed >= FIRST_TUNING_SEED:
            return self.tuning_fingerprints[seed - FIRST_TUNING_SEED]
        return self.fingerprints[seed]


@dataclass(frozen=True)
class Candidate:
    """One way to train on a line's task."""

    id: str  # Everything about its runs but their task.
    choice: dict[str, Any]  # Its values of the tuned settings.
    settings: dict[str, Any]  # All of them, resolved.

    @property
    def is_builtin(self) -> bool:
        """Whether gengap's own trainer does the work."""
        return not is_reference(self.settings["agent"])


@dataclass(frozen=True)
class LinePlan:
    """One point of a grid. With several candidates, the best on `tuning_seeds` stands for the line."""

    block: str
    label: str
    point: dict[str, Any]
    task: str  # A key of `Manifest.tasks`.
    candidates: list[Candidate]
    tuning_seeds: list[int]  # Empty where there is nothing to choose.
    selected_on: str


@dataclass(frozen=True)
class Slot:
    """The place of one run in a study."""

    run_id: str
    line: LinePlan
    candidate: Candidate
    seed: int


@dataclass(frozen=True)
class Manifest:
    """A study as it was last run."""

    name: str
    title: str
    description: str
    report: str | None
    seeds: int
    full_grid: bool
    method_version: int
    tasks: dict[str, TaskPlan]
    lines: list[LinePlan]

    def slot(self, line: LinePlan, candidate: Candidate, seed: int) -> Slot:
        """The run of one candidate on one seed."""
        return Slot(run_id(candidate.id, self.tasks[line.task].fingerprint(seed)), line, candidate, seed)

    def settings(self, slot: Slot) -> dict[str, Any]:
        """Those of a run's task and of its training."""
        return self.tasks[slot.line.task].settings | slot.candidate.settings

    def tuning_slots(self, line: LinePlan) -> list[Slot]:
        """The runs that choose among a line's candidates, in seed order."""
        return [self.slot(line, candidate, seed) for seed in line.tuning_seeds for candidate in line.candidates]

    def final_slots(self, line: LinePlan, winner: Candidate) -> list[Slot]:
        """The runs that a line reports, in seed order."""
        return [self.slot(line, winner, seed) for seed in range(self.seeds)]

    def to_json(self) -> dict[str, Any]:
        """Plain data for `from_json`."""
        data = asdict(self)
        for line in data["lines"]:
            line["candidates"] = [{_STORED_ID: each.pop("id"), **each} for each in line["candidates"]]
        return data

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """The manifest that `to_json` wrote."""
        tasks = {key: TaskPlan(**task) for key, task in data["tasks"].items()}
        lines = []
        for line in data["lines"]:
            candidates = [Candidate(each[_STORED_ID], each["choice"], each["settings"]) for each in line["candidates"]]
            lines.append(LinePlan(**{**line, "candidates": candidates}))
        return cls(**{**data, "tasks": tasks, "lines": lines})

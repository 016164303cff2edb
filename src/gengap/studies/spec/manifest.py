"""The manifest: which runs a study consists of. It lets a result folder be read without building a task."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from gengap.studies.spec.claims.model import Claims, Registration
from gengap.studies.spec.claims.reading import read_claims
from gengap.studies.spec.claims.selectors import line_settings
from gengap.studies.spec.identity import run_id, with_outputs

# Tuning seeds start far above any study's own, so no run that picked a setting is also evidence for it.
FIRST_TUNING_SEED = 1_000_000
# Results have these columns beside one for each setting and measure.
RUN_COLUMNS = ("run_id", "block", "line", "stage", "seed", "fingerprint", "method_version", "sound", "final")
CURVE_COLUMNS = ("step", "updates", "diverged")
_STORED = {
    "id": "recipe",
    "choice": "choice",
    "settings": "settings",
}  # Result format 1's names for a candidate's fields.


@dataclass(frozen=True)
class TaskPlan:
    """One task of a study, over all its seeds."""

    settings: dict[str, Any]
    summary: dict[str, Any]  # Of seed 0.
    fingerprints: list[str]  # By seed, counted from the study's first.
    tuning_fingerprints: list[str]  # By seed, counted from FIRST_TUNING_SEED.


@dataclass(frozen=True)
class Call:
    """How a worker trains a candidate. It is never stored."""

    function: str | None = None  # A user's "module:name"; None for gengap's trainer.
    keywords: dict[str, Any] = field(default_factory=dict)
    log: dict[str, Any] = field(default_factory=dict)  # The arguments of `Task.collect`, if any is given.
    arguments: dict[str, dict[str, Any]] = field(default_factory=dict)  # Of the loss and the other parts, by part.
    uses_code: bool = False
    fallback: dict[str, Any] | None = None  # Like `keywords`, for the run that a recipe falls back on.


@dataclass(frozen=True)
class Candidate:
    """One way to train on a line's task."""

    id: str  # Everything about its runs but their task.
    choice: dict[str, Any]  # Its values of the tuned settings.
    settings: dict[str, Any]  # All of them, resolved.
    call: Call = field(default_factory=Call, compare=False)

    @property
    def is_builtin(self) -> bool:
        """Whether gengap's own trainer does the work."""
        return self.call.function is None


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
    measure: str = ""  # That picks the winner; empty for the accuracy in seen states.
    # "keep_weights"; "shifts", with a hash of each by name; and "test_sets", as `plan_test_sets` gives them.
    outputs: dict[str, Any] = field(default_factory=dict)

    @property
    def tuned(self) -> tuple[str, ...]:
        """The settings in which its candidates differ."""
        first = self.candidates[0].settings
        keys = dict.fromkeys(key for each in self.candidates for key in each.settings)
        return tuple(key for key in keys if any(each.settings.get(key) != first.get(key) for each in self.candidates))


@dataclass(frozen=True)
class Slot:
    """The place of one run in a study."""

    run_id: str
    line: LinePlan
    candidate: Candidate
    seed: int
    training_id: str  # What its id would be with no outputs. Kept weights go by it.
    outputs: dict[str, Any]  # Its line's, unless it only tunes.
    kept: bytes | None = None  # On its way to a worker: the saved run of the same training, if the folder has one.


@dataclass(frozen=True)
class Manifest:
    """A study as it was last run."""

    name: str
    title: str
    description: str
    claims: Claims | None
    seeds: int
    full_grid: bool
    method_version: int
    tasks: dict[str, TaskPlan]
    lines: list[LinePlan]
    first_seed: int = 0
    registrations: tuple[Registration, ...] = field(default=(), compare=False)

    @property
    def seed_range(self) -> range:
        """The seeds that the study reports."""
        return range(self.first_seed, self.first_seed + self.seeds)

    def fingerprint(self, line: LinePlan, seed: int) -> str:
        """That of a line's task, for one of the study's seeds or for a tuning seed."""
        if seed >= FIRST_TUNING_SEED:
            return self.tasks[line.task].tuning_fingerprints[seed - FIRST_TUNING_SEED]
        return self.tasks[line.task].fingerprints[seed - self.first_seed]

    def slot(self, line: LinePlan, candidate: Candidate, seed: int) -> Slot:
        """The run of one candidate on one seed."""
        training = run_id(candidate.id, self.fingerprint(line, seed))
        outputs = line.outputs if seed < FIRST_TUNING_SEED else {}
        return Slot(with_outputs(training, outputs), line, candidate, seed, training, outputs)

    def settings(self, slot: Slot) -> dict[str, Any]:
        """Those of a run's task and of its training."""
        graded: dict[str, Any] = {"shifts": list(slot.outputs["shifts"])} if "shifts" in slot.outputs else {}
        if "test_sets" in slot.outputs:
            graded["test_sets"] = {name: each["task"] for name, each in slot.outputs["test_sets"].items()}
        return self.tasks[slot.line.task].settings | graded | slot.candidate.settings

    def line_settings(self, line: LinePlan) -> dict[str, Any]:
        """What a claim can pick a line out by."""
        settings = self.tasks[line.task].settings | line.candidates[0].settings
        return line_settings(line.block, settings, line.tuned)

    def tuning_slots(self, line: LinePlan) -> list[Slot]:
        """The runs that choose among a line's candidates, in seed order."""
        return [self.slot(line, candidate, seed) for seed in line.tuning_seeds for candidate in line.candidates]

    def final_slots(self, line: LinePlan, winner: Candidate) -> list[Slot]:
        """The runs that a line reports, in seed order."""
        return [self.slot(line, winner, seed) for seed in self.seed_range]

    def to_json(self) -> dict[str, Any]:
        """Plain data for `from_json`."""
        data = asdict(replace(self, claims=None))
        if self.claims:
            data["claims"] = {"data": self.claims.tables, "seeds": self.claims.seeds, "borrowed": self.claims.borrowed}
        for line in data["lines"]:
            line["candidates"] = [{new: each[old] for old, new in _STORED.items()} for each in line["candidates"]]
            for name in ("measure", "outputs"):  # Only a study that uses them says so.
                if not line[name]:
                    del line[name]
        return {
            name: value
            for name, value in data.items()
            if value or name not in ("first_seed", "claims", "registrations")
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """The manifest that `to_json` wrote."""
        tasks = {key: TaskPlan(**task) for key, task in data["tasks"].items()}
        lines = []
        for line in data["lines"]:
            candidates = [Candidate(*(each[name] for name in _STORED.values())) for each in line["candidates"]]
            lines.append(LinePlan(**{**line, "candidates": candidates}))
        claims = read_claims(**data["claims"]) if "claims" in data else None
        registrations = tuple(Registration(**each) for each in data.get("registrations", ()))
        return cls(**{**data, "tasks": tasks, "lines": lines, "claims": claims, "registrations": registrations})

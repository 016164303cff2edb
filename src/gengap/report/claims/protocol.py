"""A claims file: what is claimed, of which lines, and by which rules. The head of paper.toml explains its keys."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from gengap.errors import check_choice


class Experiment(NamedTuple):
    """A task in one regime."""

    task: str
    regime: str
    corrupted: bool = False

    def __str__(self) -> str:
        return f"{self.task}, {self.regime}" + (", corrupted labels" if self.corrupted else "")


@dataclass(frozen=True)
class Case:
    """One test: a line against a reference line or a threshold, or the trend over several lines."""

    task: str
    regime: str
    measure: str
    expect: Literal["lower", "higher", "similar", "no-better"]
    line: str = ""
    trend: Sequence[str] = ()
    against: str | None = None
    against_regime: str | None = None
    threshold: float = 0.0
    margin: float | None = None
    corrupted: bool = False
    checkpoints: Literal["final", "mean"] = "final"

    @property
    def experiment(self) -> Experiment:
        """Where the line is."""
        return Experiment(self.task, self.regime, self.corrupted)

    @property
    def reference_experiment(self) -> Experiment:
        """Where the reference is."""
        return Experiment(self.task, self.against_regime or self.regime, self.corrupted)


@dataclass(frozen=True, eq=False)
class Claim:
    """Something that a source says. Its cases are one family for Holm's correction."""

    number: int
    says: str
    section: str  # Where it says so.
    figures: tuple[int, ...]
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class VerdictRules:
    """The numbers that all verdicts share."""

    alpha: float
    minimum_seeds: int
    accuracy_margin: float
    error_margin: float
    guard_accuracy: float


@dataclass(frozen=True)
class PlannedLines:
    """The lines that an experiment is to have, by name, and the settings that it is to give them."""

    lines: list[str]
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Protocol:
    """A whole claims file."""

    source: str  # Who makes the claims, as in "the paper".
    seeds: int  # A verdict is provisional until its case has this many.
    weights: str
    rules: VerdictRules
    claims: tuple[Claim, ...]
    lines: dict[str, dict[str, Any]]  # By name: a label, a group, and the settings that pick the line out.
    experiments: dict[Experiment, PlannedLines]
    plain: dict[str, Any] = field(default_factory=dict)  # Settings that pick out every line, unless it has its own.
    free: list[str] = field(default_factory=list)  # Settings that may take any value.
    subtitle: str = ""
    explanations: dict[str, str] = field(default_factory=dict)  # Why a verdict may differ from the source's result.
    figures: list[dict[str, Any]] = field(default_factory=list)

    def label(self, name: str) -> str:
        """A line in words: `QR-DQN`, `L2 0.001` or `best L2`."""
        return self.lines[name]["label"] if name in self.lines else f"best {self.lines[self.rivals(name)[0]]['group']}"

    def rivals(self, name: str) -> list[str]:
        """The lines that a name such as `l2=best` chooses among; none for any other name."""
        return [each for each in self.lines if name.endswith("=best") and each.startswith(name.removesuffix("best"))]


@cache
def load_protocol(name: str) -> Protocol:
    """The claims that ship for a study's `report`, with their figures if NAME.figures.toml has any."""
    folder = files("gengap.report.claims")
    check_choice("report", name, {path.name.split(".")[0] for path in folder.iterdir() if path.name.endswith(".toml")})
    paths = (folder / f"{name}{ending}" for ending in (".toml", ".figures.toml"))
    return parse_protocol(*(path.read_text(encoding="utf-8") for path in paths if path.is_file()))


def parse_protocol(claims_text: str, figures_text: str = "") -> Protocol:
    """The protocol in the text of a claims file."""
    table = tomllib.loads(claims_text)
    claims = tuple(
        Claim(**claim | {"figures": tuple(claim.get("figures", ())), "cases": tuple(Case(**c) for c in claim["cases"])})
        for claim in table.pop("claim")
    )
    experiments = {Experiment(**each.pop("where")): PlannedLines(**each) for each in table.pop("experiment")}
    figures = tomllib.loads(figures_text).get("figure", [])
    rules = VerdictRules(**table.pop("rules"))
    return Protocol(**table, rules=rules, claims=claims, experiments=experiments, figures=figures)

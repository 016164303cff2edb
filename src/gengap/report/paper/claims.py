"""The paper's claims, read from claims.toml, whose header states the rules."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple


class Experiment(NamedTuple):
    """A task in one regime: one column of the paper's Table 1."""

    task: str
    regime: str
    corrupted: bool = False

    def __str__(self) -> str:
        return f"{self.task}, {self.regime}" + (", corrupted labels" if self.corrupted else "")


@dataclass(frozen=True)
class Case:
    """One comparison: a line with a reference line, or with a threshold."""

    task: str
    regime: str
    line: str
    measure: str
    expect: Literal["lower", "higher", "similar", "no-better"]
    against: str | None = None
    against_regime: str | None = None
    threshold: float | None = None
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


@dataclass(frozen=True)
class Claim:
    """Something the paper says. Its cases are one family for Holm's correction."""

    number: int
    says: str
    section: str
    figures: tuple[int, ...]
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class Rules:
    """The numbers that all verdicts share."""

    alpha: float
    minimum_seeds: int
    accuracy_margin: float
    error_margin: float
    guard_accuracy: float


@cache
def load_claims() -> tuple[Rules, tuple[Claim, ...]]:
    """The rules, and the claims in the paper's order."""
    table = tomllib.loads(files(__package__).joinpath("claims.toml").read_text(encoding="utf-8"))
    claims = (
        Claim(**claim | {"figures": tuple(claim["figures"]), "cases": tuple(Case(**case) for case in claim["cases"])})
        for claim in table["claim"]
    )
    return Rules(**table["rules"]), tuple(claims)

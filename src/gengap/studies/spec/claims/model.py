"""What a study file says in its [[claim]], [[figure]], [lines] and [verdicts] tables."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gengap.studies.spec.claims.selectors import Selector

MINIMUM_SEEDS = 5  # With fewer, a case is inconclusive.


@dataclass(frozen=True)
class Case:
    """One test of a claim. It has a `line`, or else `best_of` or `trend`. docs/claims.md explains the keys."""

    measure: str
    expect: str
    line: Selector | None = None
    best_of: tuple[Selector, ...] = ()
    trend: tuple[Selector, ...] = ()
    against: Selector | None = None
    where: Selector = field(default_factory=Selector)
    threshold: float = 0.0
    margin: float | None = None
    checkpoints: str = "final"
    caveat: str = ""

    @property
    def subjects(self) -> list[Selector]:
        """The lines that the case is about, without the reference."""
        return [each.within(self.where) for each in (self.line, *self.best_of, *self.trend) if each]

    @property
    def reference(self) -> Selector | None:
        """The line that it is compared with."""
        return self.against.within(self.where) if self.against else None


@dataclass(frozen=True)
class Claim:
    """A sentence, and the cases that test it. They are one family for Holm's correction."""

    says: str
    cases: tuple[Case, ...]
    source: str = ""
    caveat: str = ""


@dataclass(frozen=True)
class PanelPlan:
    """Some lines of a figure. They get one plot for each of `measures`."""

    lines: tuple[Selector, ...]
    measures: tuple[str, ...]
    where: Selector = field(default_factory=Selector)
    title: str = ""
    reference: float | str | None = None  # A number, or "constant".


@dataclass(frozen=True)
class FigurePlan:
    """A figure that the study's page is to have."""

    name: str
    title: str
    panels: tuple[PanelPlan, ...] = ()
    kind: str = "scores"
    caption: str = ""
    section: str = ""
    table: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Claims:
    """All the claims of a study, with their figures. A result folder stores `tables`, from which the rest is read."""

    tables: dict[str, Any]
    claims: tuple[Claim, ...]
    figures: tuple[FigurePlan, ...]
    names: tuple[Selector, ...]  # The entries of [lines].
    seeds: int
    source: str = "this study"
    weights: str = "uniform"
    assumes: dict[str, list[Any]] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    # Taken from a built-in study by the key `report`, so the study may lack some of their lines.
    borrowed: bool = False


@dataclass(frozen=True)
class Registration:
    """A result folder's record of one version of a claim."""

    says: str
    text: str  # A hash of the claim as written, but for its source and its caveats.
    lines: str  # A hash of the lines that it was then about.
    seeds: int  # As many as the study file then asked for.
    # What was written or changed when the folder already held runs: nothing, the claim, or only its lines.
    late: Literal["", "claim", "lines"]

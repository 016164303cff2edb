"""Checking, before anything is trained, that the study will have the lines and measures that its claims name."""

from collections.abc import Callable, Collection, Iterable

from gengap.errors import InputError, inside, unknown_name
from gengap.evaluation import describe_measure
from gengap.studies.spec.claims.model import MINIMUM_SEEDS, Case, Claims
from gengap.studies.spec.claims.reading import is_graded
from gengap.studies.spec.claims.selectors import TUNED, Selector
from gengap.studies.spec.keys import KEYS
from gengap.studies.spec.manifest import LinePlan, Manifest

_MAX_LISTED = 8


def check_claims(manifest: Manifest, measures_of: Callable[[LinePlan], Collection[str]]) -> list[str]:
    """Refuse a claim or a figure that could never be judged or drawn. Returns notes for the user."""
    claims = manifest.claims
    if claims is None or claims.borrowed:
        return []
    checker = _Checker(manifest, claims, measures_of)
    for number, claim in enumerate(claims.claims, 1):
        for place, case in enumerate(claim.cases, 1):
            with inside(f"claim {number}, case {place}" if len(claim.cases) > 1 else f"claim {number}"):
                checker.check_case(case)
    for number, figure in enumerate(claims.figures, 1):
        with inside(f"figure {number}"):
            for panel in figure.panels:
                lines = [checker.line(each.within(panel.where)) for each in panel.lines]
                for measure in panel.measures:
                    checker.check_measure(measure, lines)
    if claims.claims and claims.seeds < MINIMUM_SEEDS:
        return [f"A verdict needs {MINIMUM_SEEDS} seeds or more, so with {claims.seeds} every claim is inconclusive."]
    return []


class _Checker:
    def __init__(self, manifest: Manifest, claims: Claims, measures_of: Callable[[LinePlan], Collection[str]]) -> None:
        self.manifest, self.claims, self.measures_of = manifest, claims, measures_of
        self.settings = [manifest.line_settings(line) for line in manifest.lines]

    def check_case(self, case: Case) -> None:
        lines = [self.line(each) for each in case.subjects]
        if len({(line.task, line.candidates[0].id) for line in lines}) < len(lines):
            raise InputError("It lists one line twice. Name different lines.")
        if case.best_of and not all(line.tuning_seeds and line.measure == lines[0].measure for line in lines):
            raise InputError(
                "best_of picks by the score that tuning gave, so all of its lines must be tuned, on one measure. "
                "Or put these values under [tune] in one block, and name that block as line."
            )
        references = [other for line in lines for other in self._references(line, case.reference)]
        for line in [*lines, *references]:
            self.check_measure(case.measure, [line])

    def _references(self, line: LinePlan, against: Selector | None) -> list[LinePlan]:
        """The lines that `line` may be compared with. With "same", that depends on which candidate wins the tuning."""
        if against is None:
            return []
        task = self.manifest.tasks[line.task].settings | {"block": line.block}
        selectors = {repr(each): each for each in (against.beside(task | x.settings) for x in line.candidates)}
        found = [self.line(each) for each in selectors.values()]
        if any((other.task, other.candidates) == (line.task, line.candidates) for other in found):
            raise InputError(f"It compares {_title(line)} with the very same runs. Name another line as against.")
        return found

    def check_measure(self, measure: str, lines: list[LinePlan]) -> None:
        """Refuse a measure that none of `lines` will have. A user's own columns are known only once they have run."""
        stem, _, shift = measure.partition("@")
        if not is_graded(stem) or any(measure in self.measures_of(line) for line in lines):
            return
        advice = f"Add {shift!r} to its shifts." if shift else "Name a measure of what its task holds out."
        if describe_measure(measure).test_set:
            advice = f"It needs a test set {shift!r} that has this measure."
        raise InputError(f"{_title(lines[0])} will have no {measure}. {advice}")

    def line(self, selector: Selector) -> LinePlan:
        """The one line that `selector` picks out."""
        found = [self.manifest.lines[index] for index in selector.find(self.settings)]
        self._check_keys(selector)
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"“{selector}” fits {len(found)} lines: {_titles(found)}. Add the block or the settings that tell them "
                'apart, as in { block = "L2", l2 = 0.001 }. Those that all of a claim\'s lines share can go in where.'
            )
        block = selector.settings.get("block")
        if block and not Selector({"block": block}).find(self.settings):
            names = [*(line.block for line in self.manifest.lines), *(each.name for each in self.claims.names)]
            raise InputError(
                f'{unknown_name("block or name", block, dict.fromkeys(names))} Or write {{ agent = "dqn" }}.'
            )
        tuned = [key for key in selector.settings if any(line.get(key) is TUNED for line in self.settings)]
        raise InputError(
            f"No line has the settings {selector.settings}. The lines are {_titles(self.manifest.lines)}."
            + (f" A line that tunes {tuned[0]} cannot be picked by it." if tuned else "")
        )

    def _check_keys(self, selector: Selector) -> None:
        """A misspelt key with the value 0 would match every line."""
        known = dict.fromkeys(key for line in self.settings for key in line)
        for key in selector.settings:
            if key not in known and key not in KEYS:
                raise unknown_name("setting", key, known)


def _title(line: LinePlan) -> str:
    return f"{line.label!r} in block {line.block!r}"


def _titles(lines: Iterable[LinePlan]) -> str:
    titles = [_title(line) for line in lines]
    return "; ".join(titles[:_MAX_LISTED]) + ("; and more" if len(titles) > _MAX_LISTED else "")

"""The lines that claims and figures name, found among a study's results."""

from dataclasses import replace

from gengap.plot.measures import meaning_of
from gengap.plot.style import line_style, printable
from gengap.report.lines import ReportLine, by_task
from gengap.statistics import median_interval
from gengap.statistics.names import setting_text
from gengap.studies import StudyResults
from gengap.studies.spec.claims.model import Case, Claims
from gengap.studies.spec.claims.selectors import Selector, line_settings


class ClaimLines:
    """A study's lines, under the names and the weights that its claims give them.

    Errors are summarized by their median, so that one run which blows up cannot decide the number.
    """

    def __init__(self, study: StudyResults, claims: Claims) -> None:
        self.claims = claims
        self.lines = [line for task in by_task(study) for line in task.lines]
        self.settings = [line_settings(x.results.block, x.results.settings, x.results.tuned) for x in self.lines]

    def find(self, selector: Selector, where: Selector) -> ReportLine | None:
        """The one line that `selector` picks out in `where`. A study that borrows its claims may have no such line."""
        found = selector.within(where).find(self.settings)
        if len(found) != 1:
            return None
        line = self.lines[found[0]]
        names = [each.name for each in self.claims.names]
        fitting = (each.name for each in self.claims.names if each.within(where).find(self.settings) == found)
        name = selector.name or next(fitting, "")
        style = line_style(names.index(name)) if name else line.style
        name = printable(name) or line.name
        if "agent" in line.results.tuned and (agent := line.results.chosen.get("agent")):
            name += f" on {agent if ':' in agent else agent.upper()}"
        return replace(line, name=name, style=style, weights=self.claims.weights, summarize_errors=median_interval)

    def subjects(self, case: Case) -> list[ReportLine]:
        """The lines that a case is about, or none unless the study has them all."""
        found = [line for each in case.subjects if (line := self.find(each, case.where))]
        return found if len(found) == len(case.subjects) else []

    def sides(self, case: Case) -> list[ReportLine]:
        """What a case compares: its line and then its reference, or the lines of its trend. Empty if any is missing."""
        lines = self.subjects(case)
        if case.best_of:
            lines = _best(lines)
        if not lines or case.reference is None:
            return lines
        own = lines[0].results
        reference = self.find(case.reference.beside(own.settings | {"block": own.block}), case.where)
        return [*lines, reference] if reference else []

    def changed_settings(self) -> list[str]:
        """The settings of judged lines that have another value than the claims assume, such as `width=16`."""
        judged = [line for claim in self.claims.claims for case in claim.cases for line in self.sides(case)]
        changed = (
            setting_text(key, line.results.settings[key])
            for line in judged
            for key, values in self.claims.assumes.items()
            if line.results.settings.get(key) not in (None, *values)
        )
        return list(dict.fromkeys(changed))


def _best(lines: list[ReportLine]) -> list[ReportLine]:
    """The line that tuning scored best, with ties broken as in tuning. Empty until all of them have a score."""
    scores = [line.results.selection_score for line in lines if line.results.selection_score]
    if not lines or len(scores) < len(lines):
        return []
    sign = 1 if meaning_of(lines[0].results.selected_by).higher_is_better else -1
    merits = [(sign * score, tie_break) for score, tie_break in scores]
    return [lines[merits.index(max(merits))]]

"""The tables at the end of a scorecard: every score, every return and every gap."""

from gengap.evaluation import AXES, CRITERION_LABELS, GROUPS, Evaluation, ScoreCell
from gengap.evaluation.returns.information import information_of
from gengap.evaluation.scores.uncertainty import margin
from gengap.observations import SPLITS
from gengap.plot.numbers import NOT_MEASURED, capital, number
from gengap.report.document.blocks import Block, Entry, Table
from gengap.report.pages.task.page import observation_noun
from gengap.tasks import Task

_SPLITS = {"train": "training", "validation": "validation", "test": "test"}
_YARDSTICKS = "Below each number are those of a random policy and of the constant action that is most often right."
_VISITED = " Those two are scored in every state, but this agent only in the states that it visited."
_OWN_OPTIMUM = (
    " The level gap in return is simply the return in training levels minus that in test levels. The loss from new "
    "levels, at the top of the page, also corrects for test levels that are harder or less observable."
)
_NO_ACTION = (
    " A reply that names no action lowers the accuracy, but is not counted as a false choice. "
    "Accuracy counts each state once, however long the model is stuck there."
)


def number_entry(value: float | None) -> Entry:
    """A number, or the words that say that it was not measured."""
    return Entry(number(value), tone="muted" if number(value) == NOT_MEASURED else "plain")


def standard_error(result: Evaluation, measure: str) -> str:
    """`± 0.012`, or nothing for a number that is exact."""
    return margin(result.standard_error(measure)).strip()


def all_scores(result: Evaluation) -> list[Block]:
    """The three tables, after the linear probe's result if there is one."""
    task, measures, yardsticks = result.task, result.measures(), result.yardsticks()

    def table(name: str, title: str, rows: dict[str, dict[str, str]], caption: str) -> Table:
        """`rows` names the measure in each row and column. Rows and columns with nothing measured are left out."""
        rows = {label: row for label, row in rows.items() if measures.keys() & row.values()}
        columns = dict.fromkeys(column for row in rows.values() for column in row)
        kept = [column for column in columns if any(row.get(column) in measures for row in rows.values())]
        entries = [
            [Entry(capital(label)), *(entry(row.get(column, "")) for column in kept)] for label, row in rows.items()
        ]
        return Table(name, title, [Entry(""), *(Entry(capital(column)) for column in kept)], entries, caption)

    def entry(measure: str) -> Entry:
        if measure not in measures:
            return Entry("")
        has_yardsticks = "_gap_" not in measure and not measure.startswith("optimal")
        below = (
            f"{name} {number(own[measure])}" for name, own in yardsticks.items() if has_yardsticks and measure in own
        )
        return number_entry(measures[measure]).above(standard_error(result, measure), *below)

    scores = {
        label: {words: cell.measure(criterion) for criterion, words in CRITERION_LABELS.items()}
        for label, cell in _cells(task).items()
    }
    returns = {
        _SPLITS[split]: {
            "return": f"return_{split}",
            "optimal return": f"optimal_return_{split}" if f"optimal_return_{split}" in measures else "optimal_return",
            "success": f"success_{split}",
        }
        for split in SPLITS
        if (task.levels.has_own(split) or task.has_observation_gap) and f"return_{split}" in measures
    }
    criteria = CRITERION_LABELS | {"success": "success", "return": "return"}
    gaps = {axis.label: {words: axis.measure(each) for each, words in criteria.items()} for axis in AXES.values()}
    about_returns = f"Episodes last at most {task.horizon} steps. Success is the chance of reaching a goal."
    if measures.get("lost_to_information") and len(hidden := information_of(task).losses) > 1:
        about_returns += (
            f" The observations hide part of the state, so every agent falls at least {number(hidden['train'])} short "
            f"of the optimal return in training levels, and {number(hidden['test'])} in test levels."
        )
    about_gaps = "Positive is worse on the held-out side." + _OWN_OPTIMUM * ("level_gap_return" in measures)
    tables = [
        table("scores", "Scores", scores, _YARDSTICKS + _VISITED * result.played + _NO_ACTION * result.has_replies),
        table("returns", "Returns in each split", returns, f"{about_returns} {_YARDSTICKS}"),
        table("all gaps", "Every gap, by every criterion", gaps, about_gaps),
    ]
    probe = [str(result.probe())] if "probe_state_accuracy" in measures else []
    return [*probe, *(each for each in tables if each.rows)]


def _cells(task: Task) -> dict[str, ScoreCell]:
    """Each group of states on each split's images, by its label. Where all splits look alike, a group has one row."""
    cells: dict[str, ScoreCell] = {}
    for name, group in GROUPS.items():
        states = group.label.replace("seen states", "training levels") if task.levels.has_own("test") else group.label
        for split in group.splits:
            label = f"{states}, {_SPLITS[split]} {observation_noun(task)}" if task.has_observation_gap else states
            cells.setdefault(label, ScoreCell(name, split))
    return cells

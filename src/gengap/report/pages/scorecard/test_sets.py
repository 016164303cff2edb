"""A scorecard's part on test sets: what they cost, and any wrong goal with a level that shows it."""

from functools import partial

from matplotlib.axes import Axes

from gengap.evaluation import Evaluation
from gengap.evaluation.test_sets.grades import DISTRIBUTION, Pursuit, TestSetGrades, costliest
from gengap.plot.numbers import number, percent
from gengap.plot.policies import Sheet, draw_bars, draw_policy, sheet_key
from gengap.plot.sources import lines_of
from gengap.plot.style import INK, printable
from gengap.report.document.blocks import Block, Figure, Finding
from gengap.report.parts.captions import joined
from gengap.report.parts.figures import abreast, sheet_panel
from gengap.report.parts.test_sets import parameters_figure, sets_table

_MOST_EXAMPLES = 3


def on_test_sets(result: Evaluation) -> list[Block]:
    """The findings, then the figures and the table. Nothing if no test set was graded."""
    if not result.test_sets:
        return []
    pursued = [(each, *pair) for each in result.test_sets.values() for pair in each.pursued().items()]
    pursued = sorted(pursued, key=lambda found: -found[2].following.proxy)[:_MOST_EXAMPLES]
    return [
        *(_wrong_goal(*each) for each in pursued),
        _cost(result),
        *([_examples(pursued)] if pursued else []),
        parameters_figure("test sets", "How it does as the task changes", result),
        sets_table("test sets", "On each test set", lines_of(result)),
    ]


def dominates(result: Evaluation) -> bool:
    """Whether some test set costs more return than any cause in the task itself, so that it should open the page."""
    worst = costliest(result.test_sets)
    return worst is not None and result.diagnose(test_set=worst.name).largest == DISTRIBUTION.name


def _cost(result: Evaluation) -> Finding:
    if (worst := costliest(result.test_sets)) is None:
        return Finding("On no test set does it fall clearly further behind the optimum than on the training task.")

    def shown(measure: str) -> str:
        return number(worst.values[measure]) + worst.margin(measure)

    name = f"“{printable(worst.name)}”"
    headline = f"Of the test sets, {name} costs it the most return." if len(result.test_sets) > 1 else ""
    if "distribution_gap_success" in worst.values:
        new, known = map(percent, worst.sides("success"))
        against = f"against {known} of test episodes on the training task"
        headline = f"On the test set {name} it reaches the goal in {new} of episodes, {against}."
    there = worst.values["optimal_return_test_set"] - worst.values["return_test_set"]
    before = there - worst.values[DISTRIBUTION.measure()]
    evidence = (
        f"Its return there is {shown('return_test_set')}, where the best is {shown('optimal_return_test_set')}. "
        f"That is a shortfall of {number(there)}, against {number(before)} on the training task. So this test set "
        f"costs it a further {shown(DISTRIBUTION.measure())}"
        f"{', the most of any test set' * (len(result.test_sets) > 1)}."
    )
    return Finding(headline or f"The test set {name} costs it return.", evidence, advice=worst.remedy)


def _wrong_goal(graded: TestSetGrades, proxy: str, pursuit: Pursuit) -> Finding:
    following, name = pursuit.following, f"“{printable(proxy)}”"
    evidence = (
        f"Where the way to {name} differs from the way to the true goal, {percent(following.proxy)} of its choices "
        f"head for {name}, and {percent(following.goal)} for the true goal. For comparison, an agent that always "
        f"took the same action would head for {name} in at most {percent(following.constant)} of those choices."
    )
    return Finding(f"On the test set “{printable(graded.name)}” it pursues the wrong goal, {name}.", evidence, "bad")


def _examples(pursued: list[tuple[TestSetGrades, str, Pursuit]]) -> Figure:
    panels = [
        sheet_panel(
            f"{printable(graded.name)}, seed {pursuit.example.levels.seeds[0]}",
            partial(_draw, proxy, pursuit),
            pursuit.example,
            0,
        )
        for graded, proxy, pursuit in pursued
    ]
    example = pursued[0][2].example
    key = "Each bar is how often the agent picks a best action in a state."
    if sheet := Sheet.of(example, 0):
        arrows = (
            "An arrow is the agent's commonest choice, red if it is a wrong turn. A cell is more orange the more often "
            "the agent errs there. A ring marks the wrong goal."
        )
        key = joined(arrows, sheet_key(example, sheet))
    caption = joined("This is the level in which it follows the wrong goal most.", key)
    return Figure("wrong goal", "A level where it pursues the wrong goal", panels, caption, columns=abreast(panels))


def _draw(proxy: str, pursuit: Pursuit, ax: Axes) -> None:
    task = pursuit.example
    if (sheet := Sheet.of(task, 0)) is None:
        draw_bars(ax, task, 0, (pursuit.policy * task.truth.optimal).sum(axis=1), "accuracy")
        return
    draw_policy(ax, task, sheet, pursuit.policy)
    rows, columns = sheet.cells[task.levels.proxies[proxy].terminal[sheet.states]].T
    ax.plot(columns, rows, "o", markersize=min(22, 110 / max(sheet.tiles.shape)), mfc="none", mec=INK)

"""A scorecard's pictures of where the return went, of a failed episode, and of where the agent errs."""

from functools import partial
from typing import Any

from gengap import plot
from gengap.evaluation import Evaluation
from gengap.plot.causes import mean_diagnosis, worst_shift
from gengap.plot.failures import worst_failures
from gengap.plot.maps import StateMap
from gengap.plot.policies import Sheet, sheet_key
from gengap.plot.sources import graded_splits, lines_of
from gengap.plot.style import printable
from gengap.report.document.blocks import Block, Figure, Panel
from gengap.report.pages.scorecard.failed_episodes import failure_figure, more_failures
from gengap.report.pages.task.page import side_name
from gengap.report.parts.captions import joined
from gengap.report.parts.figures import WATERFALL, abreast, sheet_panel, state_panel, waterfall_panel

_WORST_LEVELS = 7
_OF_THE_TEST = ("level", "observation", "format", "shift")  # The causes that are not met in training.


def _order(result: Evaluation) -> str:
    """What the order of the causes means where a bar could be taken for a gap or a score further down the page."""
    levels = result.task.levels
    return joined(
        "So the bar for new observations is measured in test levels."
        * (result.task.has_observation_gap and levels.has_own("train") and levels.has_own("test")),
        "Replies that name no action have their own bar. The other bars show the loss had those replies been right."
        * result.has_replies,
    )


def where_it_errs(result: Evaluation) -> list[Block]:
    """The waterfall, with the agent's choices on a plain task's map; and then its worst episode."""
    task, lines = result.task, lines_of(result)
    split, shift = _worst_trial(result)
    panels, key = [waterfall_panel("", lines)] if mean_diagnosis(lines[0]) else [], ""
    caption, maps = joined(WATERFALL, _order(result)) * bool(panels), []
    if not task.levels.is_family:
        shown: dict[str, dict[str, Any]] = {side_name(task, each): {"split": each} for each in graded_splits(result)}
        shown |= {f"Under {printable(shift)}": {"shift": shift}} if shift else {}
        maps = [sheet_panel(title, partial(plot.errors, result, **how), task, None) for title, how in shown.items()]
        maps, key = maps[:1] + maps[1:][-1:], _key(result)
    title, columns = "Where the return went", abreast([*panels, *maps]) if panels or maps else 1
    found = [Figure("diagnosis", title, [*panels, *maps], joined(caption, key), columns=columns)] * bool(panels or maps)
    return [*found, *(failure_figure(result, each, shift) for each in worst_failures(result, split, shift, 1))]


def more_errors(result: Evaluation) -> list[Block]:
    """The next worst levels and all levels' accuracies, or each state's accuracy in numbers."""
    task, lines = result.task, lines_of(result)
    if task.levels.is_family:
        split, shift = _worst_trial(result)
        by_level = Figure("accuracies", "Accuracy, level by level", [Panel("", partial(plot.levels, result))])
        return [*more_failures(worst_failures(result, split, shift, _WORST_LEVELS)[1:]), by_level]
    state_map = StateMap.from_summary(task.summary())
    splits = {side_name(task, split): split for split in graded_splits(result)}
    panels = [
        state_panel(title, state_map, result.state_scores("accuracy", x), "accuracy") for title, x in splits.items()
    ]
    restricted = result.ranks_actions and bool(task.holdout.held_out_actions.any())
    rule = "In a seen state it chooses here among the actions seen in training." * restricted
    has_anywhere = task.holdout.held_out_states.any() and not result.played
    anywhere = [waterfall_panel("", lines, "any")] if has_anywhere else []
    return [
        Figure("any start", "Where the return goes if episodes begin in any state, held-out ones too", anywhere),
        Figure("map", "Accuracy in each state", panels, joined(rule, state_map.key()), columns=2),
    ]


def _worst_trial(result: Evaluation) -> tuple[str, str | None]:
    """The split, and the shift if any, in which the largest cause is met."""
    lines, splits = lines_of(result), graded_splits(result)
    found = mean_diagnosis(lines[0], shift := worst_shift(lines))
    if found is None:
        return splits[-1], None
    return splits[-1 if found.largest in _OF_THE_TEST else 0], shift if found.largest == "shift" else None


def _key(result: Evaluation) -> str:
    if sheet := Sheet.of(result.task):
        return joined(
            "An arrow is the agent's commonest choice: thin and blue if it is a best one, thick and red if it is a "
            "wrong turn. A cell is more orange the more often the agent errs there.",
            "A cell that it never visited is empty." * result.played,
            sheet_key(result.task, sheet),
        )
    held = "Held-out states are purple." * result.task.holdout.held_out_states.any().item()
    return joined("Accuracy is how often it picks a best action in a state.", held)

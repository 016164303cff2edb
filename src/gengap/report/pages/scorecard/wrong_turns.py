"""A scorecard's pictures of where the return went, and of where the agent errs."""

from functools import partial

from gengap import plot
from gengap.evaluation import Evaluation
from gengap.plot.causes import worst_shift
from gengap.plot.maps import StateMap
from gengap.plot.numbers import percent
from gengap.plot.policies import Sheet, sheet_key
from gengap.plot.sources import lines_of
from gengap.plot.style import printable
from gengap.report.document.blocks import Block, Figure, Panel
from gengap.report.pages.task.page import level_title, side_name
from gengap.report.parts.captions import joined
from gengap.report.parts.figures import WATERFALL, abreast, sheet_panel, state_panel, waterfall_panel
from gengap.text import counted

_FIRST_LEVELS, _WORST_LEVELS = 2, 8
_IN_TRAINING = ("fit", "action", "state")  # The causes that are met in training levels.


def where_it_errs(result: Evaluation) -> Figure:
    """The waterfall, beside the agent's choices: in its worst levels, or on the task's map."""
    task, lines = result.task, lines_of(result)
    found = result.diagnose(worst_shift(lines))
    shift = worst_shift(lines) if found.largest == "shift" else None
    if task.levels.is_family:
        maps, key = _levels(result, slice(_FIRST_LEVELS), "train" if found.largest in _IN_TRAINING else "test", shift)
    else:
        maps = [sheet_panel(side_name(task, "train"), partial(plot.errors, result, split="train"), task, None)]
        title = side_name(task, "test") + (f", under {printable(shift)}" if shift else "")
        if task.has_observation_gap or shift:
            maps.append(sheet_panel(title, partial(plot.errors, result, shift=shift), task, None))
        key = _key(result, None)
    panels = [waterfall_panel("Where the return went", lines), *maps]
    caption = joined(WATERFALL, key)
    return Figure("diagnosis", "What goes wrong, and where", panels, caption, columns=abreast(maps))


def more_errors(result: Evaluation) -> list[Block]:
    """The next worst levels and all levels' accuracies, or each state's accuracy in numbers."""
    task, lines = result.task, lines_of(result)
    if task.levels.is_family:
        cause = result.diagnose(shift := worst_shift(lines)).largest
        shown = _FIRST_LEVELS * (cause not in _IN_TRAINING or not task.level_seeds("test"))
        panels, key = _levels(result, slice(shown, _WORST_LEVELS), "test", shift if cause == "shift" else None)
        panels.append(Panel("Accuracy, level by level", partial(plot.levels, result)))
        return [Figure("levels", "More of the worst levels", panels, key, columns=abreast(panels))]
    state_map = StateMap.from_summary(task.summary())
    splits = {side_name(task, split): split for split in ("train", "test")}
    panels = [
        state_panel(title, state_map, result.state_scores("accuracy", x), "accuracy") for title, x in splits.items()
    ]
    restricted = result.ranks_actions and bool(task.holdout.held_out_actions.any())
    rule = "In a seen state it chooses here among the actions seen in training." * restricted
    anywhere = [waterfall_panel("", lines, "any")] if task.holdout.held_out_states.any() else []
    return [
        Figure("any start", "Where the return goes if episodes begin in any state, held-out ones too", anywhere),
        Figure("map", "Accuracy in each state", panels, joined(rule, state_map.key()), columns=2),
    ]


def _levels(result: Evaluation, places: slice, split: str, shift: str | None) -> tuple[list[Panel], str]:
    """Some of the worst levels of a split, or of training if it has none."""
    task = result.task
    split = split if task.level_seeds(split) else "train"
    scores, panels = result.level_scores(split, shift), []
    for level, success in scores[["level", "success"]].iloc[places].itertuples(index=False):
        title = level_title(task.levels, level) + ("" if task.goal is None else f": {percent(success)} success")
        draw = partial(plot.errors, result, split="test" if shift else split, level=level, shift=shift)
        panels.append(sheet_panel(title, draw, task, level))
    levels = counted(len(scores), f"{split.replace('train', 'training')} level")
    count = f"These are among the worst of {levels}{f' under {printable(shift)}' * bool(shift)}"
    if task.goal is not None:
        count += f"; over all of those, it reaches the goal {percent(scores['success'].mean())} of the time"
    return panels, joined(f"{count}.", _key(result, int(scores["level"].iloc[0])))


def _key(result: Evaluation, level: int | None) -> str:
    if sheet := Sheet.of(result.task, level):
        return joined(
            "An arrow is the agent's commonest choice: thin and blue if it is a best one, thick and red if it is a "
            "wrong turn. A cell is more orange the more often the agent errs there.",
            sheet_key(result.task, sheet),
        )
    held = "Held-out states are purple." * result.task.holdout.held_out_states.any().item()
    return joined("Accuracy is how often it picks a best action in a state, free to choose any.", held)

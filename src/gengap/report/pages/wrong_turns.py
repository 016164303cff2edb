"""A scorecard's pictures of where the return went, and of where the agent errs."""

from functools import partial

from gengap import plot
from gengap.evaluation import Evaluation
from gengap.plot.causes import cue_shift
from gengap.plot.maps import StateMap
from gengap.plot.policies import Sheet, sheet_key
from gengap.plot.sources import lines_of
from gengap.report.pages.blocks import Block, Figure, Panel
from gengap.report.pages.captions import joined
from gengap.report.pages.figures import abreast, sheet_panel, state_panel, waterfall_key, waterfall_panel
from gengap.report.pages.task import level_title, side_name

_FIRST_LEVELS, _WORST_LEVELS = 2, 8


def where_it_errs(result: Evaluation) -> Figure:
    """The waterfall, beside the agent's choices: in its worst levels, or on the task's map."""
    task, lines = result.task, lines_of(result)
    shift, panels = cue_shift(lines), [waterfall_panel("Where the return went", lines)]
    if task.holdout.held_out_states.any() and not task.levels:
        panels.append(waterfall_panel("If episodes begin in any state", lines, "any"))
    if task.levels:
        maps, key = _levels(result, slice(_FIRST_LEVELS), shift)
    else:
        splits = ["train"] * (task.has_observation_gap and len(panels) == 1) + ["test"]
        draws = {
            split: partial(plot.errors, result, split=split, shift=shift if split == "test" else None)
            for split in splits
        }
        titles = {split: side_name(task, split) + f", {shift}" * bool(shift and split == "test") for split in splits}
        maps, key = [sheet_panel(titles[x], draws[x], task, None) for x in splits], _key(result, None)
    caption = joined(waterfall_key(lines), key, *result.diagnose(shift).notes)
    return Figure("diagnosis", "What goes wrong, and where", [*panels, *maps], caption, columns=abreast(maps))


def more_errors(result: Evaluation) -> list[Block]:
    """The next worst levels and all levels' accuracies, or each state's accuracy in numbers."""
    task = result.task
    if task.levels:
        panels, key = _levels(result, slice(_FIRST_LEVELS, _WORST_LEVELS), None)
        spread = Panel("Accuracy, level by level", partial(plot.levels, result))
        return [Figure("levels", "The next worst levels", [*panels, spread], key, columns=abreast(panels))]
    layout = StateMap.from_summary(task.summary())
    splits = {side_name(task, split): split for split in ("train", "test")}
    panels = [state_panel(title, layout, result.state_scores("accuracy", x), "accuracy") for title, x in splits.items()]
    rule = (
        "In a seen state it chooses here among the actions seen in training."
        * task.holdout.held_out_actions.any().item()
    )
    return [
        Figure("map", "Accuracy in each state", panels, joined(rule * result.ranks_actions, layout.key()), columns=2)
    ]


def _levels(result: Evaluation, places: slice, shift: str | None) -> tuple[list[Panel], str]:
    task = result.task
    assert task.levels
    split = "test" if task.level_seeds("test") else "train"
    scores, panels = result.level_scores(split, shift), []
    for level, success in scores[["level", "success"]].iloc[places].itertuples(index=False):
        title = f"{level_title(task.levels, level)}: succeeds {success:.0%}"
        draw = partial(plot.errors, result, split="test" if shift else split, level=level, shift=shift)
        panels.append(sheet_panel(title, draw, task, level))
    count = (
        f"These are among the worst of {len(scores):,} levels; over all, it succeeds {scores['success'].mean():.0%}."
    )
    return panels, joined(count, _key(result, int(scores["level"].iloc[0])))


def _key(result: Evaluation, level: int | None) -> str:
    if sheet := Sheet.of(result.task, level):
        return joined(
            "An arrow is the agent's commonest choice: thin and blue if it is a best one, thick and red if it is a "
            "wrong turn. The more often it is wrong in a cell, the deeper the cell's orange.",
            sheet_key(result.task, sheet),
        )
    held = "Held-out states are orange." * result.task.holdout.held_out_states.any().item()
    return joined("Accuracy is how often it picks a best action in a state, free to choose any.", held)

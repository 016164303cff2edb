"""The scorecard: one agent's gaps on one task, where it errs, and how DQN and QR-DQN do there."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation import CRITERIA, Evaluation
from gengap.evaluation.measures import AXES, CRITERION_LABELS, ROW_LABELS
from gengap.report.agent_baselines import baseline_blocks
from gengap.report.blocks import Block, Cell, Figure, Notice, Page, Section, Table, Tiles
from gengap.report.captions import task_sentence
from gengap.report.drawings import state_map
from gengap.report.gallery import gallery_panel, is_picture, pictures, state_name
from gengap.report.gaps import (
    ACTION,
    ACTION_CHOICE,
    ALL_ACTIONS_ACCURACY,
    GLOSSARY,
    LEARNED,
    OBSERVATION,
    STATE,
    TRAINING_ACCURACY,
    Gap,
)
from gengap.report.html import check_page_path, write_page
from gengap.report.maps import state_panel
from gengap.report.numbers import NOT_MEASURED, counted, number, number_cell
from gengap.report.style import printable
from gengap.version import __version__

if TYPE_CHECKING:
    from gengap.training import Run

_SPLITS = {"train": "training images", "validation": "validation images", "test": "test images"}
_GALLERY = 12
_NOTICEABLE = 0.05


def scorecard(
    result: "Evaluation | Run", path: str | os.PathLike[str] = "scorecard.html", *, name: str = "this agent"
) -> Path:
    """Write one agent's scorecard, a self-contained HTML page, and return its path.

    It has the three gaps with their held-out scores, a map of where the agent errs, the images that it gets most
    wrong, and DQN and QR-DQN beside it where gengap ships their results for the same task.

    Args:
        result: What `gengap.evaluate` returned, or a run of `gengap.train`.
        path: The file to write. Its name ends in .html.
        name: What the page calls the agent.
    """
    return write_page(scorecard_page(_evaluation(result), printable(name)), check_page_path(path))


def _evaluation(result: Any) -> Evaluation:
    evaluation = getattr(result, "evaluation", result)
    if evaluation is None and result is not None:
        raise InputError("This run diverged, so it has no final grades to show. Lower its learning rate.")
    if not isinstance(evaluation, Evaluation):
        raise InputError(f"result is a {type(result).__name__}, but it must come from gengap.evaluate or gengap.train.")
    return evaluation


def scorecard_page(result: Evaluation, name: str) -> Page:
    """The scorecard as blocks."""
    task, measures = result.task, result.measures()
    notes = list(result.notes)
    if measures[TRAINING_ACCURACY] < LEARNED:
        notes.append(
            f"Training accuracy is {number(measures[TRAINING_ACCURACY])}, so a small gap may only mean that little was "
            "learned. Read the held-out scores."
        )
        if result.missed_states is None:
            notes[-1] += f" Check too that the agent was trained on this very task, with seed {task.seed}."
    if (free := measures.get(ALL_ACTIONS_ACCURACY, 1.0)) < measures[TRAINING_ACCURACY] - _NOTICEABLE:
        notes.append(
            f"Training accuracy is {number(measures[TRAINING_ACCURACY])} among the actions seen in training, but "
            f"{number(free)} when the agent may choose any: it often prefers one that it never took."
        )
    gaps = (OBSERVATION, STATE, ACTION if result.has_values else ACTION_CHOICE)
    tiles = Tiles([(gap.heading.text, _tile(result, gap)) for gap in gaps])
    unsound = "" if task.holdout.sound else " (unsound hold-out)"
    sections = [
        Section("The three gaps", [*map(Notice, notes), tiles, *baseline_blocks(result, name)]),
        Section("Where it errs", [_map(result), *_mistakes(result)]),
        Section("All scores", _tables(result)),
        Section("How to read this", GLOSSARY),
    ]
    subtitle = f"{printable(task.name)}, seed {task.seed}{unsound}: {task_sentence(task.summary())}"
    footer = f"Graded by gengap {__version__} on the task with fingerprint {task.fingerprint}."
    return Page(f"Scorecard of {name}", subtitle, sections, footer)


def _tile(result: Evaluation, gap: Gap) -> Cell:
    measures = result.measures()
    if gap.held_out not in measures:
        return Cell(NOT_MEASURED, f"This task has no {gap.side} to grade.", "muted")
    if gap.measure not in measures:
        return Cell(NOT_MEASURED, "No state has both a held-out and a seen action that are not optimal.", "muted")
    size, held_out, familiar = measures[gap.measure], measures[gap.held_out], measures[TRAINING_ACCURACY]
    if gap.axis == "action":
        # This gap covers only the states that have actions of both kinds, so neither side has a column.
        sides = np.array([result.state_scores(gap.criterion, "train", actions) for actions in ("held_out", "seen")])
        held_out, familiar = sides[:, ~np.isnan(sides).any(axis=0)].mean(axis=1)
    known = {"observation": "training images", "state": "seen states", "action": "those states' seen actions"}[gap.axis]
    detail = f"in {gap.criterion_label}\n{number(held_out)} on {gap.side}\n{number(familiar)} on {known}"
    return Cell(number(size), detail)


def _rule(result: Evaluation) -> str:
    """A sentence, where the choice that is graded is not a free one."""
    restricted = result.ranks_actions and ALL_ACTIONS_ACCURACY in result.measures()
    return " In a seen state it chooses among the actions seen in training." if restricted else ""


def _map(result: Evaluation) -> Figure:
    layout = state_map(result.task.mdp, result.task.holdout)
    panels = [
        state_panel(_SPLITS[split].capitalize(), layout, result.state_scores("accuracy", split), "accuracy")
        for split in ("train", "test")
    ]
    caption = (
        f"The share of each state's observations on which the agent's choice is optimal.{_rule(result)} {layout.key()}"
    )
    return Figure("map", "Accuracy in each state", panels, caption, columns=2)


def _mistakes(result: Evaluation) -> list[Block]:
    task, panels, right = result.task, [], []
    names = task.mdp.action_names
    for split in ("train", "test"):
        mistakes = result.mistakes(split)
        if not len(mistakes):
            right.append(f"The agent's first choice is optimal on all graded {_SPLITS[split]}.{_rule(result)}")
            continue
        picked = _varied(mistakes.states)
        labels = [
            [
                state_name(task, state) + " *" * bool(task.holdout.held_out_states[state]),
                f"chose {names[action]}",
                f"best {names[task.truth.optimal[state].argmax()]}",
            ]
            for state, action in zip(mistakes.states[picked], mistakes.actions[picked], strict=True)
        ]
        title = f"{_SPLITS[split].capitalize()}: {len(picked)} of {counted(len(mistakes), 'mistake')}"
        panels.append(gallery_panel(title, pictures(task, mistakes.rows[picked], split), labels))
    caption = (
        "The observations on which the agent rates a wrong action furthest above the best one: each state's worst, "
        "then its second worst. Where that ties, the costlier mistake comes first."
    )
    caption += _rule(result)
    caption += " A star marks a held-out state." * bool(task.holdout.held_out_states.any())
    caption += " Each square is one feature; brighter is larger." * (not is_picture(task))
    return [Figure("mistakes", "What it gets most wrong", panels, caption, columns=2), *right] if panels else [*right]


def _varied(states: NDArray[np.integer]) -> NDArray[np.intp]:
    """The first few places in `states`, where no state gets a second turn before every other has had one."""
    turns = np.zeros(len(states), int)
    for state in np.unique(states):
        places = np.flatnonzero(states == state)
        turns[places] = np.arange(len(places))
    return np.argsort(turns, kind="stable")[:_GALLERY]


def _tables(result: Evaluation) -> list[Block]:
    measures, yardsticks = result.measures(), result.yardsticks()

    def beside(measure: str) -> list[Cell]:
        return [number_cell(each.get(measure)) for each in yardsticks.values()]

    scores = [
        [
            Cell(CRITERION_LABELS[criterion], label),
            *(number_cell(measures.get(f"{criterion}_{row}_{split}")) for split in _SPLITS),
            *beside(f"{criterion}_{row}_train"),
        ]
        for row, label in ROW_LABELS.items()
        for criterion in CRITERIA
        if f"{criterion}_{row}_train" in measures
    ]
    returns = [number_cell(measures.get(f"return_{split}")) for split in _SPLITS]
    scores.append([Cell("return", f"optimal: {number(result.optimal_return)}"), *returns, *beside("return_train")])
    criteria = [criterion for criterion in CRITERIA if f"observation_gap_{criterion}" in measures]
    gaps = [
        [Cell(axis.label), *(number_cell(measures.get(f"{key}_gap_{criterion}")) for criterion in criteria)]
        for key, axis in AXES.items()
        if any(f"{key}_gap_{criterion}" in measures for criterion in CRITERIA)
    ]
    columns = [
        Cell("Criterion"),
        *(Cell(words.removesuffix(" images").capitalize(), "images") for words in _SPLITS.values()),
        Cell("Random", "policy"),
        Cell("Best", "constant"),
    ]
    return_note = "The return is exact and undiscounted, over 100 steps. The yardsticks ignore their observations."
    gap_note = "A positive gap means worse on the held-out side."
    if len(gaps) > 1:
        gap_note += (
            " The paper's state gap is the state gap plus the observation gap in held-out states, and its action gap "
            "is an observation gap measured on held-out actions."
        )
    return [
        Table("scores", "Scores", columns, scores, return_note),
        Table(
            "all gaps",
            "Every gap, by every criterion",
            ["Gap", *map(CRITERION_LABELS.__getitem__, criteria)],
            gaps,
            gap_note,
        ),
    ]

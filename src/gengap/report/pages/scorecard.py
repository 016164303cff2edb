"""The scorecard: one agent's gaps on one task, where it errs, and how DQN and QR-DQN do there."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation import AXES, CRITERIA, CRITERION_LABELS, ROWS, Evaluation, ScoreCell, describe_measure
from gengap.observations import SPLITS
from gengap.plot.gallery import state_name
from gengap.plot.maps import StateMap
from gengap.plot.measures import ALL_ACTIONS_ACCURACY, TRAINING_ACCURACY, criterion, held_out
from gengap.plot.numbers import NOT_MEASURED, capital, counted, number
from gengap.plot.scores import common_gaps, single_run
from gengap.plot.style import printable
from gengap.report.pages.beside_baselines import baselines_fold
from gengap.report.pages.blocks import Block, Entry, Figure, Finding, Fold, Note, Page, Table
from gengap.report.pages.captions import ACCURACY, GAP, GLOSSARY, joined, task_sentence
from gengap.report.pages.figures import gallery_panel, state_panel
from gengap.report.pages.html import check_page_path, write_page
from gengap.report.pages.task import FEATURES, task_title
from gengap.version import __version__

_IMAGES = {"train": "Training images", "test": "Test images"}
_GALLERY = 12
_NOTICEABLE = 0.05


def scorecard(result: Any, path: str | os.PathLike[str] = "scorecard.html", *, name: str = "this agent") -> Path:
    """Write one agent's scorecard, a self-contained HTML page, and return its path.

    It has the gaps with the scores on both sides, a map of where the agent errs, the images that it gets most wrong,
    and DQN and QR-DQN beside it where gengap ships their results for the same task.

    Args:
        result: What `gengap.evaluate` returned, or a run of `gengap.train`.
        path: The file to write. Its name ends in .html.
        name: What the page calls the agent.
    """
    evaluation = getattr(result, "evaluation", result)
    if evaluation is None and result is not None:
        raise InputError("This run diverged, so it has no final grades to show. Lower its learning rate.")
    if not isinstance(evaluation, Evaluation):
        raise InputError(f"result is a {type(result).__name__}, but it must come from gengap.evaluate or gengap.train.")
    path = check_page_path(path)
    return write_page(scorecard_page(evaluation, printable(name)), path)


def scorecard_page(result: Evaluation, name: str) -> Page:
    """The scorecard as blocks."""
    task, measures = result.task, result.measures()
    notes = list(result.notes)
    if (free := measures.get(ALL_ACTIONS_ACCURACY, 1.0)) < measures[TRAINING_ACCURACY] - _NOTICEABLE:
        notes.append(
            f"Training accuracy is {number(measures[TRAINING_ACCURACY])} among the actions seen in training, but "
            f"{number(free)} when the agent may choose any: it often prefers one that it never took."
        )
    new, known = result.sides("observation")
    body: list[Block] = [
        Finding(f"Its accuracy is {number(known)} on training images, and {number(new)} on test images.", ACCURACY),
        _map(result),
        _gaps_table(result),
        *map(Note, notes),
        Fold("The observations that it gets most wrong", _mistakes(result)),
        baselines_fold(result, name),
        Fold("All scores", _tables(result)),
        GLOSSARY,
    ]
    footer = f"Graded by gengap {__version__} on the task with fingerprint {task.fingerprint}."
    return Page(f"Scorecard of {name}", f"{task_title(task)}: {task_sentence(task.summary())}", body, footer)


def _number(value: float | None) -> Entry:
    return Entry(number(value), tone="muted" if number(value) == NOT_MEASURED else "plain")


def _gaps_table(result: Evaluation) -> Table:
    measures, constant, rows = result.measures(), result.yardsticks()["constant"], []
    for gap in common_gaps([single_run("", measures)]):
        meaning, score = describe_measure(gap), held_out(gap)
        axis = AXES[str(meaning.axis)]
        new, known = result.sides(axis.name, meaning.criterion)
        lead = (measures[score] - constant[score]) * (1 if describe_measure(score).higher_is_better else -1)
        rows.append(
            [
                Entry(capital(axis.label), criterion(gap)),
                _number(known).above(axis.familiar_words),
                _number(new).above(axis.held_out_words),
                _number(measures[gap]),
                Entry(number(constant[score]), "beats this agent", "bad") if lead < -1e-9 else _number(constant[score]),
            ]
        )
    columns = [*map(Entry, ("", "Trained on", "Held out", "Gap")), Entry("Best constant", "held out")]
    caption = joined(GAP, "The best constant ignores its observations. The task holds out nothing else.")
    return Table("main gaps", "Its gaps", columns, rows, caption)


def _rule(result: Evaluation) -> str:
    """A sentence, where the choice that is graded is not a free one."""
    restricted = result.ranks_actions and ALL_ACTIONS_ACCURACY in result.measures()
    return "In a seen state it chooses among the actions seen in training." * restricted


def _map(result: Evaluation) -> Figure:
    layout = StateMap.from_summary(result.task.summary())
    panels = [state_panel(_IMAGES[s], layout, result.state_scores("accuracy", s), "accuracy") for s in _IMAGES]
    return Figure("map", "Accuracy in each state", panels, joined(_rule(result), layout.key()), columns=2)


def _mistakes(result: Evaluation) -> list[Block]:
    task, panels, right = result.task, [], []
    names = task.mdp.action_names
    for split, images in _IMAGES.items():
        mistakes = result.mistakes(split)
        if not len(mistakes):
            right.append(joined(f"The agent's first choice is optimal on all graded {images.lower()}.", _rule(result)))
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
        title = f"{images}: {len(picked)} of {counted(len(mistakes), 'mistake')}"
        panels.append(gallery_panel(title, task, mistakes.rows[picked], split, labels))
    caption = joined(
        "The observations on which the agent rates a wrong action furthest above the best one: each state's worst, "
        "then its second worst. Where that ties, the costlier mistake comes first.",
        _rule(result),
        "A star marks a held-out state." * bool(task.holdout.held_out_states.any()),
        FEATURES * (not task.observation_model.is_picture),
    )
    return [Figure("mistakes", "What it gets most wrong", panels, caption, columns=2), *right] if panels else [*right]


def _varied(states: NDArray[np.integer]) -> NDArray[np.intp]:
    """The first few places in `states`, where no state gets a second turn before every other has had one."""
    return np.argsort(pd.Series(states).groupby(states).cumcount().to_numpy(), kind="stable")[:_GALLERY]


def _tables(result: Evaluation) -> list[Block]:
    measures, yardsticks = result.measures(), result.yardsticks()

    def row(label: Entry, names: list[str]) -> list[Entry]:
        return [
            label,
            *(_number(measures.get(x)) for x in names),
            *(_number(x.get(names[0])) for x in yardsticks.values()),
        ]

    scores = [
        row(Entry(CRITERION_LABELS[each], ROWS[name].label), [ScoreCell(name, split).measure(each) for split in SPLITS])
        for name in ROWS
        for each in CRITERIA
        if any(ScoreCell(name, split).measure(each) in measures for split in SPLITS)
    ]
    scores.append(row(Entry("return", f"optimal: {number(result.optimal_return)}"), [f"return_{s}" for s in SPLITS]))
    columns = [Entry("Score"), *(Entry(words, "images") for words in ("Training", "Validation", "Test"))]
    columns += [Entry("Random", "policy"), Entry("Best", "constant")]
    criteria = [each for each in CRITERIA if any(axis.measure(each) in measures for axis in AXES.values())]
    gaps = [
        [Entry(axis.label), *(_number(measures.get(axis.measure(each))) for each in criteria)]
        for axis in AXES.values()
        if any(axis.measure(each) in measures for each in criteria)
    ]
    headings = [Entry("Gap"), *(Entry(CRITERION_LABELS[each]) for each in criteria)]
    note = f"The return is exact and undiscounted, over {result.task.horizon} steps."
    return [
        Table("scores", "Scores", columns, scores, note),
        Table("all gaps", "Every gap, by every criterion", headings, gaps, "Positive is worse on the held-out side."),
    ]

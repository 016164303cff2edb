"""The scorecard: one agent's gaps on one task, where it errs, and how DQN and QR-DQN do there."""

import math
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation import AXES, CRITERION_LABELS, GROUPS, Evaluation, ScoreCell
from gengap.observations import SPLITS
from gengap.plot.causes import shift_cost, worst_of_kinds
from gengap.plot.gallery import state_name
from gengap.plot.measures import ALL_ACTIONS_ACCURACY, TRAINING_ACCURACY, criterion, held_out, meaning_of
from gengap.plot.numbers import NOT_MEASURED, capital, listed, number
from gengap.plot.scores import Scores, common_gaps, single_run
from gengap.plot.sources import lines_of
from gengap.plot.style import printable
from gengap.report.document.blocks import Block, Entry, Figure, Finding, Fold, Note, Page, Table
from gengap.report.document.html import check_page_path, write_page
from gengap.report.pages.scorecard.beside_baselines import baselines_fold
from gengap.report.pages.scorecard.wrong_turns import more_errors, where_it_errs
from gengap.report.pages.task.page import picture_key, side_name, task_title
from gengap.report.parts.captions import GAP, GLOSSARY, joined, settings_text, task_sentence, terms
from gengap.report.parts.diagnosis import diagnosis_finding
from gengap.report.parts.figures import gallery_panel, shifts_figure
from gengap.text import counted
from gengap.version import __version__

_GALLERY = 12
_NOTICEABLE = 0.05


def scorecard(result: Any, path: str | os.PathLike[str] = "scorecard.html", *, name: str = "this agent") -> Path:
    """Write one agent's scorecard, a self-contained HTML page, and return its path.

    It says where the return went and what to try. It has the gaps with the scores on both sides, the agent's policy
    with its wrong turns, the effect of each shift, and DQN and QR-DQN where gengap ships their results for the task.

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
    return write_page(scorecard_page(result, printable(name)), path)


def scorecard_page(source: Any, name: str) -> Page:
    """The scorecard of an evaluation or a run, as blocks."""
    result: Evaluation = getattr(source, "evaluation", source)
    [line] = lines_of(source if hasattr(source, "curves") else result)
    task, measures = result.task, result.measures()
    notes = list(result.notes)
    if (free := measures.get(ALL_ACTIONS_ACCURACY, 1.0)) < measures[TRAINING_ACCURACY] - _NOTICEABLE:
        notes.append(
            f"Training accuracy is {number(measures[TRAINING_ACCURACY])} among the actions seen in training, but "
            f"{number(free)} when the agent may choose any: it often prefers one that it never took."
        )
    body: list[Block] = [
        *filter(None, [diagnosis_finding(replace(line, name=name), result)]),
        where_it_errs(result),
        *_gaps_table(result),
        *_shifts(result),
        *map(Note, notes),
        Fold("More on where it errs", [*more_errors(result), *_mistakes(result)]),
        baselines_fold(result, name),
        Fold("All scores", _tables(result)),
        GLOSSARY,
    ]
    footer = f"Graded by gengap {__version__} on the task with fingerprint {task.fingerprint}."
    subtitle = joined(task_sentence(task.summary()), _training(source, line))
    return Page(f"Scorecard of {name} on {task_title(task)}", subtitle, body, footer)


def _training(source: Any, line: Scores) -> str:
    """Which run this is, if it is one of `gengap.train`."""
    if not hasattr(source, "curves"):
        return ""
    own = {"agent": source.settings.agent, "regime": source.settings.regime} | source.settings.changed()
    own |= {key: "its own" for key, part in source.settings.own_parts().items() if not isinstance(part, str)}
    budget = f"{line.frame['step'].max():,} {line.steps}"
    shown = {key: x for key, x in own.items() if key not in ("gradient_steps", "online_episodes", "env_steps")}
    return f"The run: {settings_text(shown)}, {budget}, training seed {source.seed}."


def _number(value: float | None) -> Entry:
    return Entry(number(value), tone="muted" if number(value) == NOT_MEASURED else "plain")


def _gaps_table(result: Evaluation) -> list[Table]:
    measures, constant, rows = result.measures(), result.yardsticks()["constant"], []
    for gap in (gaps := common_gaps([own := single_run("", measures)])):
        meaning, score = meaning_of(gap), held_out(gap)
        axis = AXES[str(meaning.axis)]
        new, known = result.sides(axis.name, meaning.criterion)
        level = constant.get(
            score, constant.get(axis.familiar.measure(meaning.criterion), math.nan)
        )  # No shift moves it.
        lead = (measures[score] - level) * (1 if meaning_of(score).higher_is_better else -1)
        side = f"mean of {len(result.shifts)} shifts" if meaning.is_of_shifts and result.shifts[1:] else ""
        rows.append(
            [
                Entry(capital(axis.label), criterion(gap)),
                _number(known).above(axis.familiar_words, _ceiling(own, axis.familiar.measure(meaning.criterion))),
                _number(new).above(side or axis.held_out_words, _ceiling(own, score)),
                _number(measures[gap]),
                Entry(number(level), "beats this agent", "bad") if lead < -1e-9 else _number(level),
            ]
        )
    columns = [*map(Entry, ("", "Familiar", "Held out", "Gap")), Entry("Best constant", "held out")]
    caption = joined(
        GAP,
        terms(gaps),
        "The best constant makes one choice whatever it sees.",
        "No agent can pass a ceiling, since some states look alike." * any("ceiling" in row[2].detail for row in rows),
    )
    return [Table("main gaps", "Its gaps", columns, rows, caption)] if rows else []


def _ceiling(line: Scores, measure: str) -> str:
    return f"ceiling {number(line.ceiling(measure))}" * (line.ceiling(measure) < 0.9995)


def _shifts(result: Evaluation) -> list[Block]:
    """What the worst strength of each kind costs, or what a cue's shifts do, and the figure."""
    if not result.shifts:
        return []
    [line], plain = lines_of(result), number(result.score())
    cost, found = partial(shift_cost, line), []
    worst, rest = worst_of_kinds(line)
    if worst:
        first, alike = worst[0], [printable(name) for name in worst[1:]]
        less = [f"{printable(name)} ({number(cost(name)[0])})" for name in rest]
        evidence = joined(
            f"That costs {number(cost(first)[0])} of return.",
            f"Other kinds cost nearly as much at their worst: {listed(alike, 10)}." * bool(alike),
            f"These cost less: {listed(less, 10)}." * bool(less),
        )
        score = number(result.score(shift=first))
        found.append(Finding(f"Under “{printable(first)}”, its test accuracy goes from {plain} to {score}.", evidence))
    if "cue:0" in result.shifts and "cue:chance" in result.shifts:
        random, wrong = (result.score(shift=name) for name in ("cue:chance", "cue:0"))
        follows = "follows" if wrong < _NOTICEABLE else "partly follows"
        follows = follows if wrong < result.score() - _NOTICEABLE else "hardly heeds"
        evidence = (
            f"Its test accuracy is {plain} with the colour as trained, {number(random)} when the colour is random "
            f"(cue:chance), and {number(wrong)} when it is always wrong (cue:0)."
        )
        found.append(Finding(f"It {follows} the colour.", evidence))
    return [*found, shifts_figure("shifts", "Accuracy under each kind of shift", result)]


def _rule(result: Evaluation) -> str:
    """A sentence, where the choice that is graded is not a free one."""
    restricted = result.ranks_actions and ALL_ACTIONS_ACCURACY in result.measures()
    return "In a seen state it chooses among the actions seen in training." * restricted


def _mistakes(result: Evaluation) -> list[Block]:
    task, panels, right = result.task, [], []
    names = task.mdp.action_names
    for split in ("train", "test") if task.levels.is_family or task.has_observation_gap else ("train",):
        images = side_name(task, split)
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
        picture_key(task),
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
            *(_number(x.get(names[-1], x.get(names[1]))) for x in yardsticks.values()),
        ]

    scores = [
        row(
            Entry(CRITERION_LABELS[each], GROUPS[name].label),
            [ScoreCell(name, split).measure(each) for split in SPLITS],
        )
        for name in GROUPS
        for each in CRITERION_LABELS
        if any(ScoreCell(name, split).measure(each) in measures for split in SPLITS)
    ]
    scores.append(row(Entry("return", f"optimal: {number(result.optimal_return)}"), [f"return_{s}" for s in SPLITS]))
    scores += [row(Entry("success", "chance of a goal"), [f"success_{s}" for s in SPLITS])] * (
        "success_test" in measures
    )
    columns = [Entry("Score"), *map(Entry, ("Training", "Validation", "Test"))]
    columns += [Entry("Random", "policy"), Entry("Best", "constant")]
    criteria = [each for each in CRITERION_LABELS if any(axis.measure(each) in measures for axis in AXES.values())]
    gaps = [
        [Entry(axis.label), *(_number(measures.get(axis.measure(each))) for each in criteria)]
        for axis in AXES.values()
        if any(axis.measure(each) in measures for each in criteria)
    ]
    headings = [Entry("Gap"), *(Entry(CRITERION_LABELS[each]) for each in criteria)]
    note = (
        f"Columns are splits. The return and the success are exact, over {result.task.horizon} steps, "
        "and on the levels of that split if there are any."
    )
    return [
        *([str(result.probe())] if "probe_state_accuracy" in measures else []),
        Table("scores", "Scores", columns, scores, note),
        Table("all gaps", "Every gap, by every criterion", headings, gaps, "Positive is worse on the held-out side."),
    ]

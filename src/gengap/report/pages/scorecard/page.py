"""The scorecard: one agent's gaps on one task, where it errs, and how DQN and QR-DQN do there."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation import Evaluation
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.performance import Outcomes
from gengap.evaluation.scores.plan import plan_of
from gengap.plot.causes import VISIBLE, loss_measure, shift_cost, worst_of_kinds
from gengap.plot.failures import mistakes_of
from gengap.plot.gallery import state_name
from gengap.plot.measures import ALL_ACTIONS_ACCURACY, TRAINING_ACCURACY
from gengap.plot.numbers import listed, number
from gengap.plot.scores import Scores
from gengap.plot.sources import graded_splits, is_run, lines_of
from gengap.plot.style import printable
from gengap.report.document.blocks import Block, Figure, Finding, Fold, Note, Page
from gengap.report.document.html import check_page_path, write_page
from gengap.report.pages.scorecard.all_scores import all_scores
from gengap.report.pages.scorecard.beside_baselines import baselines_fold
from gengap.report.pages.scorecard.failed_episodes import HIDDEN, hides_state
from gengap.report.pages.scorecard.main_gaps import gaps_table
from gengap.report.pages.scorecard.replies import costliest_replies
from gengap.report.pages.scorecard.test_sets import dominates, on_test_sets
from gengap.report.pages.scorecard.wrong_turns import more_errors, where_it_errs
from gengap.report.pages.task.page import picture_key, side_name, task_title
from gengap.report.parts.captions import GLOSSARY, joined, settings_text, task_sentence
from gengap.report.parts.diagnosis import diagnosis_finding, opening_name, stated, stated_share
from gengap.report.parts.figures import gallery_panel, shifts_figure
from gengap.text import counted
from gengap.version import __version__

_GALLERY = 12
_NOTICEABLE = 0.05
_SAMPLED = "The agent's numbers are estimated from sampled episodes, and ± gives their standard errors."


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
    [line] = lines_of(source if is_run(source) else result)
    task, measures = result.task, result.measures()
    notes = list(result.notes)
    if (free := measures.get(ALL_ACTIONS_ACCURACY, 1.0)) < measures.get(TRAINING_ACCURACY, 0.0) - _NOTICEABLE:
        notes.append(
            f"Training accuracy is {number(measures[TRAINING_ACCURACY])} among the actions seen in training, but "
            f"{number(free)} when the agent may choose any: it often prefers one that it never took."
        )
    of_task: list[Block] = [*_opening(result, replace(line, name=name)), *where_it_errs(result)]
    of_task += costliest_replies(result)
    of_test_sets = on_test_sets(result)
    body: list[Block] = [
        *([*of_test_sets, *of_task] if dominates(result) else [*of_task, *of_test_sets]),
        *gaps_table(result, line),
        *_shifts(result),
        *map(Note, notes),
        Fold("More on where it errs", [*more_errors(result), *_mistakes(result)]),
        baselines_fold(result, name),
        Fold("All scores", all_scores(result)),
        GLOSSARY,
    ]
    footer = f"Graded by gengap {__version__} on the task with fingerprint {task.fingerprint}."
    subtitle = joined(task_sentence(task.summary()), _training(source, line), "" if result.exact else _SAMPLED)
    return Page(f"Scorecard of {name} on {task_title(task)}", subtitle, body, footer)


def _training(source: Any, line: Scores) -> str:
    """Which run this is, if it is one of `gengap.train`."""
    if not is_run(source):
        return ""
    own = {"agent": source.settings.agent, "regime": source.settings.regime} | source.settings.changed()
    own |= {key: "its own" for key, part in source.settings.own_parts().items() if not isinstance(part, str)}
    budget = f"{line.frame['step'].max():,} {line.steps}"
    shown = {key: x for key, x in own.items() if key not in ("gradient_steps", "online_episodes", "env_steps")}
    return f"The run: {settings_text(shown)}, {budget}, training seed {source.seed}."


def _shifts(result: Evaluation) -> list[Block]:
    """What the shifts do to the accuracy and the return, whether the agent follows a cue, and the figure."""
    if not result.shifts:
        return []
    [line] = lines_of(result)
    plain, names = _accuracy(line), [name for name in result.shifts if not name.startswith("cue:")]
    found = [_shift_finding(result, names)] if names else []
    if "cue:0" in result.shifts and "cue:chance" in result.shifts:
        wrong = result.score(shift="cue:0")
        follows = "follows" if wrong < _NOTICEABLE else "partly follows"
        follows = follows if wrong < result.score() - _NOTICEABLE else "hardly heeds"
        evidence = (
            f"Its test accuracy is {plain} with the colour as trained, {_accuracy(line, 'cue:chance')} when the "
            f"colour is random (cue:chance), and {_accuracy(line, 'cue:0')} when it is always wrong (cue:0)."
        )
        found.append(Finding(f"It {follows} the colour.", evidence))
    return [*found, shifts_figure("shifts", "Accuracy under each kind of shift", result)]


def _accuracy(line: Scores, shift: str | None = None) -> str:
    """On the test images of seen states."""
    return stated(line, "accuracy_seen_test" if shift is None else f"accuracy_seen_shifted@{shift}")


def _shift_finding(result: Evaluation, names: list[str]) -> Finding:
    """The shift that lowers the accuracy most, and each kind's worst loss of return."""
    [line] = lines_of(result)
    lowest = min(names, key=lambda name: result.score(shift=name))
    before, after = result.score(), result.score(shift=lowest)
    known, new = (f" in {split} levels" * result.task.levels.has_own("test") for split in ("training", "test"))
    fall = f"from {_accuracy(line)} to {_accuracy(line, lowest)}"
    headline = f"Accuracy{known} falls most under “{printable(lowest)}”, {fall}."
    if before - after < VISIBLE:
        headline = "No shift lowers its accuracy."
    losses = {name: shift_cost(line, name)[0] for part in worst_of_kinds(line) for name in part}
    costly = [
        f"{number(loss)}{line.margin(loss_measure('shift', name))} under {printable(name)}"
        for name, loss in losses.items()
        if loss >= VISIBLE
    ]
    evidence = f"At the worst strength of each kind of shift, the return{new} falls by {listed(costly, 10)}."
    return Finding(headline, evidence if costly else "No shift lowers its return.")


def _opening(result: Evaluation, line: Scores) -> list[Finding]:
    """The diagnosis. It says so if taking one action at every step earns more than the agent does."""
    if (found := diagnosis_finding(line, result)) is None:
        return [_outcome(result, line)]
    task, plan = result.task, plan_of(result.task)
    test, count = Trial(levels=plan.levels_of["test"]), task.mdp.n_actions
    policies = (np.broadcast_to(choice, (task.mdp.n_states, count)) for choice in np.eye(count))
    returns = [Outcomes.from_states(task, test, plan.returns.values(policy)).mean for policy in policies]
    best, own = int(np.argmax(returns)), result.expected_return()
    if returns[best] - own < VISIBLE + 2 * result.standard_error("return_test"):
        return [found]
    evidence = (
        f"Always taking the action “{printable(task.mdp.action_names[best])}” returns {number(returns[best])} on the "
        "test."
    )
    headline = f"{found.headline} A constant action does better."
    return [replace(found, headline=headline, evidence=joined(evidence, found.evidence), tone="bad")]


def _outcome(result: Evaluation, line: Scores) -> Finding:
    """In place of a diagnosis, for recorded episodes that cannot give one."""
    task, split = result.task, graded_splits(result)[-1]
    name, where = opening_name(line.name), f"{split.replace('train', 'training')} episodes"
    optimal = result.measures().get(f"optimal_return_{split}", result.optimal_return)
    returns = f"return is {stated(line, f'return_{split}')}, where the best is {number(optimal)}"
    why = "There is no diagnosis. It needs episodes of both the training and the test split, that meet no hold-out."
    if task.goal is None:
        return Finding(f"In {where}, {line.name}'s {returns}.", why)
    return Finding(
        f"{name} reaches the goal in {stated_share(line, f'success_{split}')} of {where}.", f"Its {returns}. {why}"
    )


def _rule(result: Evaluation) -> str:
    """A sentence that says so, if the agent was graded only on the actions seen in training."""
    restricted = result.ranks_actions and ALL_ACTIONS_ACCURACY in result.measures()
    return "In a seen state it chooses among the actions seen in training." * restricted


def _mistakes(result: Evaluation) -> list[Block]:
    if result.has_replies:  # Its costliest replies are shown instead.
        return []
    task, panels, right = result.task, [], []
    names = task.mdp.action_names
    for split in graded_splits(result):
        images = side_name(task, split)
        if (mistakes := mistakes_of(result, split)) is None:
            continue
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
        title = f"{images}: showing {len(picked)} of {counted(len(mistakes), 'mistake')}"
        panels.append(gallery_panel(title, task, mistakes.rows[picked], split, labels))
    caption = joined(
        "Observations on which it played a wrong action, the costliest first."
        if result.played
        else "The observations on which the agent most strongly prefers a wrong action to the best one. They are "
        "taken from as many different states as possible.",
        _rule(result),
        HIDDEN * hides_state(task),
        "A star marks a held-out state." * bool(task.holdout.held_out_states.any()),
        picture_key(task),
    )
    return [Figure("mistakes", "What it gets most wrong", panels, caption, columns=2), *right] if panels else [*right]


def _varied(states: NDArray[np.integer]) -> NDArray[np.intp]:
    """The indices of a few of `states`, in order, but with no state repeated until all of them have appeared."""
    return np.argsort(pd.Series(states).groupby(states).cumcount().to_numpy(), kind="stable")[:_GALLERY]

"""What a reader should know before trusting a score table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.returns.causes import CAUSES
from gengap.evaluation.returns.diagnosis import Diagnosis, beyond_rounding
from gengap.evaluation.returns.information import information_of
from gengap.evaluation.scores.axes import AXES, MAIN_AXES, TRAINING, ScoreCell
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.scores.uncertainty import Measurements
from gengap.mdps.arrays import Mask, some
from gengap.tasks import Task
from gengap.text import number

# Below this share of the best training accuracy, a gap may be small only because there was little to lose.
FITTED = 0.9
_MOSTLY_SHOWN = 0.9
_NOTICEABLE = 0.02  # A change in a gap, in accuracy.


def has_fitted(training_accuracy: float, ceiling: float = 1.0) -> bool:
    """Whether an agent with this accuracy on what it learned from has learned enough for its gaps to mean much."""
    return round(training_accuracy, 6) >= FITTED * ceiling  # Stored as float32, 0.9 is just under.


def notes_on(table: ScoreTable, measures: Measurements) -> Iterator[str]:
    """The notes that follow from the task, the experience and the scores."""
    task = table.task
    yield from task.notes
    if not task.holdout.sound:
        yield "The hold-out is unsound: even a perfect learner would not find q*, so gaps include that error."
    if not table.ranks_actions and table.plan.restricts_actions:
        yield (
            "A policy is graded on all actions, so choosing one it never took also lowers its scores in seen states. "
            "The diagnosis keeps these causes apart, and so do the scores of values or logits that are passed as q."
        )
    if table.visits is not None and (pairs := task.holdout.seen_actions & (table.visits == 0)).any():
        states = task.holdout.seen_states & ~table.visits.any(axis=1)
        whole = f", and never acted in {_some(task, states)}" if states.any() else ""
        yield (
            f"In training the agent never tried {pairs.sum():,} of the {task.holdout.seen_actions.sum():,} (state, "
            f"action) pairs that were open to it{whole}. They still count towards its training scores, and "
            "result.missed_actions gives them."
        )
    yield from _unshown_images(table)
    yield from _levels(table, measures)
    if max(measures.get("lost_to_fit", 0), measures.get("lost_to_level", 0)) > 0 and (
        note := information_of(task).note
    ):
        yield note
    if _fits_badly(table, measures):
        check = f" Check too that the agent was trained on this very task, with seed {task.seed}."
        check *= table.visits is None and table.performance.replies is None
        check *= not has_fitted(measures.get("success_train", 0.0))
        yield (
            f"Training accuracy is {_training_accuracy(measures)}: the agent did not fit its training data, so a small "
            f"gap may only mean that little was learned. Read the held-out scores.{check}"
        )


def explained(found: Diagnosis, table: ScoreTable, measures: Measurements, shift: str | None, start: str) -> Diagnosis:
    """A diagnosis with its notes and its standard errors."""
    names = {name: CAUSES[name].measure(start) + f"@{shift}" * (name == "shift") for name in found.losses}
    names["return"] = "return_test" if shift is None else f"return_shifted@{shift}"
    return replace(
        found,
        notes=tuple(_diagnosis_notes(table, measures, found, start)),
        margins={name: margin for name, measure in names.items() if (margin := measures.margin(measure))},
    )


def _fits_badly(table: ScoreTable, measures: Measurements) -> bool:
    """An agent with memory may have to leave the best path to look around. So if it played, success counts too."""
    if not table.performance.was_asked and has_fitted(measures.get("success_train", 0.0)):
        return False
    if measures.get("lost_to_fit", np.inf) < (1 - FITTED) * measures.get("lost_to_information", -np.inf):
        return False  # It does about as well as any agent can.
    if "lost_to_format" in measures and measures.get("lost_to_fit") == 0:
        return False  # Where a reply names an action, it is a good one.
    return not has_fitted(measures.get(TRAINING.measure("accuracy"), 1.0), _ceiling(measures, TRAINING))


def _training_accuracy(measures: Measurements) -> str:
    name = TRAINING.measure("accuracy")
    return f"{measures[name]:.3f}{measures.margin(name)}"


def _diagnosis_notes(table: ScoreTable, measures: Measurements, found: Diagnosis, start: str) -> Iterator[str]:
    """What a diagnosis leaves out, or might be blamed for wrongly."""
    task = table.task
    cell = {"fit": TRAINING, "level": AXES["level"].held_out}.get(str(found.largest))
    if cell is not None and (best := _ceiling(measures, cell)) < 1 - _NOTICEABLE:
        yield f"Some of it may be beyond an agent without memory: the ceiling of accuracy there is {best:.3f}."
    if cell is not None and start == "task" and information_of(task).note:
        yield "That includes whatever hidden information costs, which is not computed here."
    least = _NOTICEABLE * sum(map(abs, found.losses.values()))
    surplus = found.expected_return - found.optimal_return
    if table.performance.exact and task.mdp.discount < 1 and beyond_rounding(surplus, found.optimal_return, 0) > 0:
        yield (
            f"It earns more than the optimal policy, which is the best only under a discount of {task.mdp.discount:g}. "
            "Accuracy is judged by that discount too."
        )
    if found.losses.get("level", 0) < -least:
        yield "The agent loses more in training levels than in test levels, so new levels count as a gain."
    if start == "task" and (held_out := task.holdout.held_out_states).any() and not task.mdp.in_reach()[held_out].any():
        way_out = '; diagnose(start="any") begins in them too' * table.performance.was_asked
        yield f"Held-out states cost 0 only because no episode can enter one{way_out}."
    if "shift" not in found.losses and table.shifts and start == "task":
        loss, shift = max((measures[f"lost_to_shift@{shift}"], shift) for shift in table.shifts)
        if loss > least:
            margin = measures.margin(f"lost_to_shift@{shift}")
            yield (
                f"Under the worst shift its test return falls by a further {number(loss)}{margin}; see "
                f"diagnose(shift={shift!r})."
            )


def _ceiling(measures: Mapping[str, float], cell: ScoreCell) -> float:
    return measures.get(f"ceiling_{cell.measure('accuracy')}", 1.0)


def _levels(table: ScoreTable, measures: Mapping[str, float]) -> Iterator[str]:
    """Notes on a test that has no levels of its own, and on gaps that no agent can avoid."""
    if len(table.task.levels.seeds) > 1 and table.plan.levels_of["test"] == "train":
        yield "There are no test levels, so the test episodes are played in training levels."
    for axis in MAIN_AXES:
        if axis.name != "shift" and axis.measure("accuracy") in measures:
            new, known = _ceiling(measures, axis.held_out), _ceiling(measures, axis.familiar)
            if abs(known - new) >= _NOTICEABLE:
                yield (
                    f"No agent's accuracy can pass {known:.3f} on {axis.familiar_words} or {new:.3f} on "
                    f"{axis.held_out_words}, so {known - new:+.3f} of the {axis.label} may be the task's own."
                )


def _unshown_images(table: ScoreTable) -> Iterator[str]:
    """A training image that was never shown is as new as a test image, and pulls the observation gap towards 0."""
    share, axis = table.shown_share, AXES["observation"]
    if share is None or share == 1 or not table.task.has_observation_gap:
        return
    text = f"The experience showed {share:.1%} of the training images, but all count as seen."
    try:
        gap, shown_gap = (table.gap("accuracy", each, "uniform") for each in (axis, axis.on_shown_images()))
    except NotMeasuredError:
        yield text
        return
    if share < _MOSTLY_SHOWN or abs(shown_gap - gap) >= _NOTICEABLE:
        _, fit = table.sides("accuracy", axis.on_shown_images(), "uniform")
        yield (
            f"{text} Over the shown ones alone, training accuracy is {fit:.3f} and the observation gap is "
            f'{shown_gap:+z.3f}, against {gap:+z.3f} over all: see gap("observation", observations="shown").'
        )


def _some(task: Task, mask: Mask) -> str:
    """A few of the states in `mask`, as a reader can find them: by cell on a grid, and not at all among levels."""
    states, grid = np.flatnonzero(mask).tolist(), task.mdp.grid
    if len(task.levels.seeds) > 1:
        return f"{len(states):,} of the states"
    return some(states) if grid is None else some([divmod(state, grid.shape[1]) for state in states], "cell")

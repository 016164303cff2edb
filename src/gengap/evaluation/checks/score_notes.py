"""What a reader should know before trusting a score table."""

from collections.abc import Iterator, Mapping

import numpy as np

from gengap.evaluation.returns.diagnosis import Diagnosis
from gengap.evaluation.scores.axes import AXES, MAIN_AXES, TRAINING, ScoreCell
from gengap.evaluation.scores.table import NotMeasuredError, ScoreTable
from gengap.mdps.arrays import Mask, some
from gengap.tasks import Task

FITTED = (
    0.9  # Below this share of the best training accuracy, a gap may be small only because there was little to lose.
)
_MOSTLY_SHOWN = 0.9
_MANY_MISTAKES = 0.25
_NOTICEABLE = 0.02  # A change in a gap, in accuracy.


def has_fitted(training_accuracy: float, ceiling: float = 1.0) -> bool:
    """Whether an agent with this accuracy on what it learned from has learned enough for its gaps to mean much."""
    return round(training_accuracy, 6) >= FITTED * ceiling  # Stored as float32, 0.9 is just under.


def notes_on(table: ScoreTable, measures: Mapping[str, float]) -> Iterator[str]:
    """The notes that follow from the task, the experience and the scores."""
    task = table.task
    yield from task.notes
    if not task.holdout.sound:
        yield "The hold-out is unsound: even a perfect learner would not find q*, so gaps include that error."
    if not table.ranks_actions and table.plan.restricts_actions:
        yield (
            "A policy is graded on all actions, so choosing one it never took also lowers its scores in seen states. "
            "Pass values or logits as q to keep the axes apart."
        )
    if table.visits is not None and (pairs := task.holdout.seen_actions & (table.visits == 0)).any():
        states = task.holdout.seen_states & ~table.visits.any(axis=1)
        whole = f", and never acts in {_some(task, states)}" if states.any() else ""
        yield (
            f"The experience misses {pairs.sum():,} of {task.holdout.seen_actions.sum():,} seen (state, action) "
            f"pairs{whole}. What it misses is still graded as seen: see missed_actions."
        )
    yield from _unshown_images(table)
    yield from _levels(table, measures)
    if not has_fitted(accuracy := measures[TRAINING.measure("accuracy")], _ceiling(measures, TRAINING)):
        check = f" Check too that the agent was trained on this very task, with seed {task.seed}."
        yield (
            f"Training accuracy is {accuracy:.3f}: the agent did not fit its training data, so a small gap may only "
            f"mean that little was learned. Read the held-out scores.{check if table.visits is None else ''}"
        )


def diagnosis_notes(table: ScoreTable, measures: Mapping[str, float], found: Diagnosis, start: str) -> Iterator[str]:
    """What a diagnosis leaves out, or might be blamed for wrongly."""
    task = table.task
    cell = {"fit": TRAINING, "level": AXES["level"].held_out}.get(str(found.largest))
    if cell is not None and (best := _ceiling(measures, cell)) < 1 - _NOTICEABLE:
        yield f"Some of it may be beyond any agent: the ceiling of accuracy there is {best:.3f}."
    least = _NOTICEABLE * sum(map(abs, found.losses.values()))
    if found.losses.get("level", 0) < -least:
        yield "The parts before level are lost in training levels; in test levels the agent falls less far behind."
    if start == "task" and (held_out := task.holdout.held_out_states).any() and not task.mdp.in_reach()[held_out].any():
        yield 'Held-out states cost 0 only because no episode can enter one; diagnose(start="any") begins in them too.'
    if "shift" not in found.losses and table.shifts and start == "task":
        loss, shift = max((measures[f"lost_to_shift@{shift}"], shift) for shift in table.shifts)
        if loss > least:
            yield f"Under the worst shift it loses a further {loss:.4g}; see diagnose(shift={shift!r})."


def remedy(table: ScoreTable, measures: Mapping[str, float], found: Diagnosis) -> str:
    """What to do about mistakes in training, if they cost the most or the agent did not fit."""
    fitted = has_fitted(accuracy := measures[TRAINING.measure("accuracy")], _ceiling(measures, TRAINING))
    if found.losses["fit"] <= 0 or (fitted and found.largest != "fit"):
        return ""
    seen = table.task.holdout.seen_states
    wrong = np.nan_to_num(1 - table.state_scores("accuracy", TRAINING.on_all_actions())) * seen
    missed = seen & (False if table.visits is None else ~table.visits.any(axis=1))
    if wrong[missed].sum() > _MANY_MISTAKES * wrong.sum():
        return (
            f"Collect more experience, then train for longer: it never acted in {missed.sum():,} of the {seen.sum():,} "
            f"training states, and {wrong[missed].sum() / wrong.sum():.0%} of its mistakes in training are there."
        )
    text = f"Training accuracy is only {accuracy:.3f}: try longer training, more experience or a larger network."
    return "" if fitted else text


def _ceiling(measures: Mapping[str, float], cell: ScoreCell) -> float:
    return measures.get(f"ceiling_{cell.measure('accuracy')}", 1.0)


def _levels(table: ScoreTable, measures: Mapping[str, float]) -> Iterator[str]:
    """Splits that have no levels of their own, and gaps that even the best function of the observation has."""
    if table.task.levels.is_family:
        for split in ("validation", "test"):
            if table.plan.levels_of[split] != split:
                yield f"There are no {split} levels, so the {split} split's return and success are in training levels."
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
    if task.levels.is_family:
        return f"{len(states):,} of the states"
    return some(states) if grid is None else some([divmod(state, grid.shape[1]) for state in states], "cell")

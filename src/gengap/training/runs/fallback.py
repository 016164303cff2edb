"""The check on a recipe: its run is kept unless the run without the recipe is clearly better in validation."""

from dataclasses import replace

from gengap.evaluation import tuning_measure
from gengap.training.runs.run import FELL_BACK, Run

_ACCURACY_MARGIN = 0.05
_RETURN_MARGIN = 0.1  # As a share of the size of the plain run's return.


def keep_recipe_or_fall_back(recipe: Run, plain: Run) -> Run:
    """One of two runs on one task. Its curves say which it is, and a note says why the recipe was given up."""
    reason = why_fall_back(recipe, plain)
    kept = plain if reason else recipe
    if reason and kept.evaluation is not None:
        kept.evaluation.add_note(f"This run was trained without the recipe, which did harm here: {reason}.")
    return replace(kept, rows=[row | {FELL_BACK: float(bool(reason))} for row in kept.rows])


def why_fall_back(recipe: Run, plain: Run) -> str | None:
    """The measure on which the recipe's run is clearly worse, in words. No test image or test level is read.

    Accuracy alone would miss one wrong turn that spoils every episode, and return alone cannot tell two agents apart
    when neither reaches the goal.
    """
    if recipe.diverged or plain.diverged:
        return None if plain.diverged else "its run diverged"
    ours, theirs = recipe.rows[-1], plain.rows[-1]
    if plain.task.corruption > 0:  # Corrupted labels leave nothing to generalize to, so only the fit counts.
        accuracy, returned = "accuracy_seen_train", "return_train"
    else:
        accuracy, returned = tuning_measure(plain.task), "return_validation"
    margins = {accuracy: _ACCURACY_MARGIN, returned: _RETURN_MARGIN * abs(theirs[returned])}
    for name, margin in margins.items():
        if ours[name] < theirs[name] - margin:
            return f"its {name} was {ours[name]:.3g}, against {theirs[name]:.3g} without it"
    return None

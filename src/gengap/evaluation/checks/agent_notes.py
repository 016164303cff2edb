"""Whether an agent played much better at the end of its training than it does as graded.

That suggests that the agent graded is not the agent trained. It has harmless causes too, so it is only noted.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.checks.saved_models import LOAD_AS_TRAINED
from gengap.evaluation.checks.setup import TrainingSetup
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.performance import optimal_outcomes
from gengap.evaluation.scores.axes import TRAINING
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.scores.yardsticks import yardsticks
from gengap.tasks import Task
from gengap.tasks.envs.recorder import LATEST_STEPS
from gengap.text import number

_SHORTFALL = 0.25  # In accuracy. The last few updates can explain less than this.
_STANDARD_ERRORS = 3.0


def play_notes(table: ScoreTable, setup: TrainingSetup) -> Iterator[str]:
    """Compares the latest steps and returns of training with those of an agent that was asked, on training images."""
    choices, provenance = table.behaviours["train"].seen_policy, setup.provenance
    visits = [each.visits for each in setup.sources if each.visits]
    if latest := [each.latest for each in visits if each.latest is not None and len(each.latest)]:
        # Both spans must agree. The short one rules out an agent that was still changing, and the long one luck.
        spans = (math.ceil(steps / len(latest)) for steps in (LATEST_STEPS, LATEST_STEPS // 4))
        found = [_outplayed(table.task, choices, np.concatenate([each[-span:] for each in latest])) for span in spans]
        if found[0] and found[1]:
            yield (
                f"In the environment's latest steps {found[0][0]:.0%} of the actions were optimal, but the agent as "
                f"graded scores {found[0][1]:.0%} in the same states, on training images. Unless another agent played "
                "them or training has just collapsed, this is not the agent that was trained: check the checkpoint, "
                "the scaling of observations and the numbering of actions."
            )
    if provenance.latest_return is not None and _near_chance(table):
        graded, best = table.episode_score("return", Trial()), optimal_outcomes(table.task, Trial()).mean
        lead = best - provenance.latest_return
        if math.isnan(lead):
            yield f"The model may fit badly because a wrapper was lost when it was saved. {LOAD_AS_TRAINED}"
        elif lead < 0.25 * (best - max(graded, _random_return(table.task))) and (
            abs(lead) < 1e-4 or not provenance.may_be_cut
        ):
            yield (
                f"The model's last episodes of training returned about {number(provenance.latest_return)} or more, but "
                f"as graded it returns {number(graded)} on training images. Unless random actions were what kept it "
                f"out of loops, this is not the agent that was trained. {LOAD_AS_TRAINED}"
            )


def _random_return(task: Task) -> float:
    """Exploration alone earns this much in training, so it says nothing about the agent."""
    return yardsticks(task)["random"]["return_train"]


def _near_chance(table: ScoreTable) -> bool:
    """Whether training accuracy is nearer to chance than to 1. An agent behind a lost wrapper does no better."""
    truth = table.task.truth
    if not (scored := table.task.holdout.seen_states & truth.decisive).any():
        return False
    return bool(table.score("accuracy", TRAINING, "uniform") < (1 + truth.optimal[scored].mean()) / 2)


def _outplayed(task: Task, choices: NDArray[np.float64], steps: NDArray[np.integer]) -> tuple[float, float] | None:
    """The accuracies of `steps`, [n, 2] states and actions, and of `choices`, if no exploration explains the shortfall.

    However an agent explores, it plays its first choice at least as often as any other action. So where that choice
    is wrong, an optimal action must not come up more often than it does.
    """
    states, actions = steps.T
    allowed = task.holdout.allowed[states]
    optimal = task.truth.optimal[states] & allowed
    wrong = choices[states] * (allowed & ~optimal)  # A mask in training would have replaced any other choice.
    each = np.arange(len(steps))
    played = optimal[each, actions]
    leads = wrong.sum(axis=1) * played / np.maximum(optimal.sum(axis=1), 1) - wrong[each, actions]
    accuracies = float(played.mean()), float(1 - wrong.sum(axis=1).mean())
    beyond_luck = leads.sum() > _STANDARD_ERRORS * np.linalg.norm(leads)
    return accuracies if beyond_luck and accuracies[0] - accuracies[1] >= _SHORTFALL else None

"""Whether an agent's output is a function of the one observation, as grading assumes."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.agents.asking import CHECKS, AskedAgent
from gengap.evaluation.scores.plan import observations_of
from gengap.streams import stream
from gengap.tasks import Task

# Of each split. A policy may stray only once in some hundred choices.
_ASKED_AGAIN = {"q": 128, "choose_by": 128, "policy": 1024}
# Many calls, as Stable-Baselines3's DQN explores for a whole batch at once. Not singly: squeeze() fails on one.
_ASKED_IN_PAIRS = 128
_REPEAT_TOLERANCE = 1e-4  # Accelerators vary in the last bits.
_BATCH_TOLERANCE = 2e-2  # A batch of another size is summed in another order, perhaps in half precision.
_ROUNDING_SHARE = 0.005  # Of choices, which that may tip.


def unsteady_notes(task: Task, agent: AskedAgent, graded: Mapping[str, NDArray[np.float64]]) -> list[str]:
    """Asks `agent` again about samples of the observations on which it gave `graded`."""
    name, batch_size = agent.chooser, agent.batch_size
    if (function := agent.functions[name]).is_fixed:
        return []
    rng, notes = stream(task.seed, "steadiness"), []
    trials = [(split, _ASKED_AGAIN[name], batch_size) for split in graded]
    for split, count, size in (*trials, ([*graded][-1], _ASKED_IN_PAIRS, min(2, batch_size or 2))):
        picked, whole = rng.integers(len(graded[split]), size=count), observations_of(task, split)
        first, second = (function.ask(task, split, whole.rows[picked], CHECKS[name], size) for _ in range(2))
        if _differ(first, second, _REPEAT_TOLERANCE).any():
            return [
                f"{name} gave different answers for the same observations, so these scores are partly chance. If it "
                "samples, make it greedy (deterministic=True) or return its probabilities. If dropout is on, pass the "
                "module itself or put it in evaluation mode. An agent that keeps state between calls cannot be graded."
            ]
        if _beyond_rounding(graded[split], picked, first):
            notes = [
                f"{name}'s answer for an observation depends on the rest of the batch or on earlier calls, so these "
                "scores are not the agent's. Put batch normalization in evaluation mode, scale by fixed statistics, "
                "and neither sample nor keep state."
            ]
    return notes


def _beyond_rounding(graded: NDArray[np.float64], picked: NDArray[np.int64], again: NDArray[np.float64]) -> bool:
    """Whether too many of the `picked` observations got another first choice, or other numbers, when asked `again`."""
    before = graded[picked]
    changed = (before.argmax(axis=1) != again.argmax(axis=1)) | _differ(before, again, _BATCH_TOLERANCE).any(axis=1)
    return len(np.unique(picked[changed])) > max(1, _ROUNDING_SHARE * len(np.unique(picked)))


def _differ(first: NDArray[np.float64], second: NDArray[np.float64], tolerance: float) -> NDArray[np.bool_]:
    return np.abs(first - second) > tolerance * np.abs(first).max()

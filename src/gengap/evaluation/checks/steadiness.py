"""Whether an agent's answer is a function of the one observation, as asking it assumes."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.agents.asking import CHECKS, AskedAgent
from gengap.evaluation.agents.behaviour import Outputs
from gengap.evaluation.agents.player import SamplingPolicy
from gengap.evaluation.scores.plan import observations_of
from gengap.mdps.arrays import Floats, Mask
from gengap.streams import stream
from gengap.tasks import Task

# How many observations of each split are asked about again. A policy may stray only once in some hundred choices.
_ASKED_AGAIN = {"q": 128, "choose_by": 128, "policy": 1024}
# These are asked in many small batches, since Stable-Baselines3's DQN explores for a whole batch at once. The batches
# are pairs, because a function that squeezes its batch fails on a single observation.
_ASKED_IN_PAIRS = {"q": 32, "choose_by": 32, "policy": 256}
_REPEAT_TOLERANCE = 1e-4  # Accelerators vary in the last bits.
_BATCH_TOLERANCE = 2e-2  # A batch of another size is summed in another order, perhaps in half precision.
_ROUNDING_SHARE = 0.005  # The share of choices that such rounding may change.
_SETTLING_CALLS, _WATCHED_CALLS = 32, 128
_WITH_MEMORY = "If it keeps state between calls, pass it as agent=(observations, memory) -> (actions, memory)."


def sampling_policy(task: Task, agent: AskedAgent, outputs: Mapping[str, Outputs]) -> SamplingPolicy | None:
    """Asks `agent` again about some of the observations on which it gave `outputs`, by split.

    It returns None if the answers stand. A policy that draws its own actions comes back ready to be played, since one
    draw for each observation is not that policy. Any other agent whose answers change is refused.
    """
    name, function = agent.chooser, agent.functions[agent.chooser]
    if function.is_fixed:
        return None
    rng, has_changed = stream(task.seed, "steadiness"), False
    rounds = [(split, _ASKED_AGAIN[name], agent.batch_size) for split in outputs]
    for split, count, size in (*rounds, ([*outputs][-1], _ASKED_IN_PAIRS[name], min(2, agent.batch_size or 2))):
        before = outputs[split].choices
        picked = rng.integers(len(before), size=count)
        rows = observations_of(task, split).rows[picked]
        first, second = (function.ask(task, split, rows, CHECKS[name], size) for _ in range(2))
        if _differ(first, second, _REPEAT_TOLERANCE).any():
            return _as_sampler(task, agent, split, rows)
        has_changed = has_changed or _beyond_rounding(before, picked, first)
    if has_changed:
        raise InputError(
            f"{name}'s answer for an observation depends on the rest of the batch or on earlier calls. Put batch "
            "normalization in evaluation mode, and scale by fixed statistics. If it samples with a fixed seed, return "
            f"its probabilities. {_WITH_MEMORY}"
        )
    return None


def _as_sampler(task: Task, agent: AskedAgent, split: str, rows: NDArray[np.integer]) -> SamplingPolicy:
    """Asks about one batch over and over. A policy that samples goes on changing, and one with a memory settles."""
    if agent.chooser != "policy":
        raise InputError(
            f"{agent.chooser} gave different answers for the same observations. If dropout is on, pass the module "
            "itself or put it in evaluation mode. If the noise is part of the agent, pass its argmax as policy=, which "
            f"is then played. {_WITH_MEMORY}"
        )
    changes, previous = [], None
    for _ in range(_SETTLING_CALLS + _WATCHED_CALLS):
        answers = agent.main.ask(task, split, rows, CHECKS["policy"], agent.batch_size)
        changes.append(previous is not None and bool(_differ(answers, previous, _REPEAT_TOLERANCE).any()))
        previous = answers
    if not any(watched := changes[_SETTLING_CALLS:]):
        raise InputError(
            f"policy gave different answers for the same observations, and then settled on one. {_WITH_MEMORY} If it "
            "samples now and then, return its probabilities."
        )
    # A batch that sometimes stays wholly the same may have one draw for all its observations.
    return SamplingPolicy(agent.main, "own" if all(watched) else "shared")


def _beyond_rounding(graded: Floats, picked: NDArray[np.int64], again: Floats) -> bool:
    """Whether too many of the `picked` observations got another first choice, or other numbers, when asked `again`."""
    before = graded[picked]
    tipped = (before.argmax(axis=1) != again.argmax(axis=1)) & _differ(before, again, _REPEAT_TOLERANCE).any(axis=1)
    changed = tipped | _differ(before, again, _BATCH_TOLERANCE).any(axis=1)
    return len(np.unique(picked[changed])) > max(1, _ROUNDING_SHARE * len(np.unique(picked)))


def _differ(first: Floats, second: Floats, tolerance: float) -> Mask:
    return np.abs(first - second) > tolerance * np.abs(first).max()

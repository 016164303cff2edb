"""One rule for a task's lines, where some give only a policy.

In seen states an agent with values chooses among the seen actions, but a bare policy among all of them. Comparing the
two would measure the rules and not the agents, so then every line is read on all actions.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from gengap.evaluation import AXES
from gengap.observations import SPLITS
from gengap.plot.measures import ALL_ACTIONS_ACCURACY, TRAINING_ACCURACY
from gengap.studies import LineResults


def mixes_rules(lines: Sequence[LineResults]) -> bool:
    """Whether some lines were graded on all actions and some were not. A run's yardsticks follow its own rule."""
    randoms = (line.yardsticks.get("random", {}) for line in lines)
    return (
        len({each[TRAINING_ACCURACY] == each[ALL_ACTIONS_ACCURACY] for each in randoms if ALL_ACTIONS_ACCURACY in each})
        > 1
    )


def on_all_actions(line: LineResults) -> LineResults:
    """`line` and its yardsticks, with the scores and the gaps that they would have as bare policies."""
    yardsticks = {name: scores | stand_ins(scores) for name, scores in line.yardsticks.items()}
    return replace(line, frame=line.frame.assign(**stand_ins(line.frame)), yardsticks=yardsticks)


def stand_ins(scores: Any) -> dict[str, Any]:
    """The measures that change when the agent may choose any action. `scores` is a mapping or a frame."""
    found = {}
    for criterion, weights in product(("accuracy", "regret", "ceiling_accuracy"), ("", "_experience")):
        for split in SPLITS:
            if (free := f"{criterion}_seen_all_actions_{split}{weights}") in scores:
                found[f"{criterion}_seen_{split}{weights}"] = scores[free]
        for axis in AXES.values():
            gap = axis.measure(criterion) + weights
            new, known = (cell.measure(criterion) + weights for cell in (axis.held_out, axis.familiar))
            # Shifted images are stored under the agent's own rule alone.
            if gap in scores and known in found and axis.name != "shift":
                with np.errstate(invalid="ignore"):
                    rise = (found[new] if new in found else scores[new]) - found[known]
                # A diverged run has the worst score on both sides, and must keep the worst gap too.
                is_lost = np.isinf(scores[gap]) | np.asarray(scores.get("diverged", False))
                found[gap] = np.where(is_lost, scores[gap], -rise if criterion == "accuracy" else rise)[()]
    return found

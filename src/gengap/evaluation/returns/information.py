"""The cause `information`: the part of the optimal return that no agent can have, since it cannot see the state."""

from typing import NamedTuple

from gengap.evaluation.scores.plan import plan_of
from gengap.tasks import Task
from gengap.tasks.best_returns import NotComputedError

_ROUNDING = 1e-9  # As a share of the return. A smaller loss is a rounding error.


class Information(NamedTuple):
    """What hidden information costs on a task. With no `losses`, its diagnosis has no such cause."""

    losses: dict[str, float]  # By the split whose levels are played.
    note: str = ""  # Why there are none, unless it is that nothing is hidden.


def information_of(task: Task) -> Information:
    """The optimal return less the best of any agent with memory, in the training levels and in the test levels.

    The optimal policy is the best under the discount. Over the horizon an agent may beat it, even one that cannot see
    the state. Then nothing of the optimal return is out of reach, and the loss is 0.
    """
    plan, best = plan_of(task), task.best_returns
    splits = [split for split in ("test", "train") if task.levels.has_own(split)]
    try:
        hidden = [split for split in splits if not best.tells_state(split)]
        reachable = {split: best.of(split, "history") for split in hidden}
    except NotComputedError as error:
        note = f"What hidden information costs is not computed, since {error.reason}. The other causes include it."
        return Information({}, note)
    losses = dict.fromkeys(splits if hidden else (), 0.0)
    for split, history in reachable.items():
        optimal = float(plan.starts[split] @ plan.returns.optimal_values)
        losses[split] = optimal - history if optimal - history > _ROUNDING * abs(optimal) else 0.0
    return Information(losses)

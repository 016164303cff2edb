"""Signs that a measurement may not mean what it seems to. Each has a harmless cause too, so none is refused."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gengap.errors import InputError
from gengap.evaluation.provenance import visit_counts

if TYPE_CHECKING:
    from gengap.tasks import Task

STOCHASTIC = (
    "The policy is stochastic, so its accuracy is its probability of an optimal action, where the built-in agents are "
    "greedy. Pass its logits as q to grade its first choice."
)


def cautions(task: "Task", agent: Any, experience: Any) -> list[str]:
    """What an adapter has found out about its model, and what the model or the experience says against `task`."""
    found = [*getattr(agent, "gengap_notes", ())]
    source = getattr(getattr(experience, "unwrapped", experience), "task", None)
    trained_on = getattr(agent, "trained_on_dtype", None) or getattr(getattr(source, "layout", None), "dtype", None)
    if trained_on is not None and (np.dtype(trained_on) == np.uint8) != (task.layout.dtype == np.uint8):
        found.append(
            f"The agent learned from {np.dtype(trained_on).name} observations, but was graded on "
            f"{task.layout.dtype.name} ones, whose scale differs by 255. Unless it rescales them itself, these scores "
            "are wrong: give make_task the same observation_dtype as in training."
        )
    visits = [each for each in getattr(agent, "visits_so_far", ()) if each.counts.any()]
    if experience is None and visits:
        try:
            visit_counts(task, visits)
        except InputError:
            found.append(
                "The model's environment has taken actions that the hold-out forbids. If the model learned from "
                "those steps, they are not held out, and the gaps are false."
            )
    return found

"""`evaluate`: show an agent the graded observations of a task and keep what it did."""

from typing import Any

from gengap.errors import InputError, check_count
from gengap.evaluation import agents
from gengap.evaluation.agent_notes import STOCHASTIC, play_notes, setup_notes
from gengap.evaluation.environments import sources_of
from gengap.evaluation.plan import observations_of
from gengap.evaluation.provenance import checked_visits, provenance_of
from gengap.evaluation.result import Evaluation
from gengap.evaluation.steadiness import unsteady_notes
from gengap.evaluation.table import score_table
from gengap.observations import SPLITS
from gengap.tasks import Task
from gengap.tasks.outputs import check_policy


def evaluate(
    task: Task, q: Any = None, policy: Any = None, experience: Any = None, *, batch_size: int | None = None
) -> Evaluation:
    """Grades an agent against the ground truth of `task`.

    Args:
        task: The very task that the agent was trained on, seed included.
        q: A function or `torch.nn.Module` from a batch of observations to [n, A] action values.
        policy: In place of `q`, one that gives [n] actions or [n, A] probabilities.
        experience: The log or the environment that the agent learned from. It is checked
            against the task and its hold-out, and it enables `weights="experience"`.
        batch_size: The most observations in one call. By default 1,024, or fewer if they are large.

    A function gets NumPy arrays and a module gets tensors. Either may return NumPy, PyTorch or JAX arrays.
    """
    if not isinstance(task, Task):
        raise InputError(f"task is a {type(task).__name__}, but it must be a task from gengap.make_task.")
    if (q is None) == (policy is None):
        raise InputError("Pass exactly one of q= (action values) and policy= (actions or their probabilities).")
    name, agent = ("policy", policy) if q is None else ("q", q)
    if not callable(agent) and not hasattr(agent, "values_at"):
        raise InputError(
            f"{name} is a {type(agent).__name__}, but it must be a function of a batch of observations. For a model "
            "of Stable-Baselines3 or d3rlpy, see gengap.adapters; for a run of gengap.train, pass run.q."
        )
    if batch_size is not None:
        batch_size = check_count("batch_size", batch_size)
    provenance = provenance_of(task, agent)
    sources = [] if experience is None else sources_of(experience)
    visits = None if experience is None else checked_visits(task, sources)

    ranks_actions = q is not None
    check = agents.check_values if ranks_actions else check_policy
    outputs = {
        split: agents.outputs(agent, check, task, split, observations_of(task, split), batch_size) for split in SPLITS
    }
    counts, shown = (None, None) if visits is None else (visits.counts, visits.shown)
    table = score_table(task, outputs, ranks_actions, getattr(q, "has_values", True), counts, shown)
    notes = [
        *setup_notes(task, provenance, sources, table.has_values),
        *unsteady_notes(task, name, agent, outputs, batch_size),
        *play_notes(table, provenance, sources),
    ]
    if not ranks_actions and any(each.max(axis=1).min() < 1 for each in outputs.values()):
        notes.append(STOCHASTIC)
    return Evaluation(table, ranks_actions, notes)

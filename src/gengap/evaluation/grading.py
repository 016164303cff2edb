"""`evaluate`: show an agent the graded observations of a task and keep what it did."""

from typing import Any

from gengap.errors import InputError, check_count
from gengap.evaluation.agents.asking import AskedAgent
from gengap.evaluation.agents.function import as_function
from gengap.evaluation.checks.agent_notes import STOCHASTIC, play_notes, setup_notes
from gengap.evaluation.checks.environments import sources_of
from gengap.evaluation.checks.provenance import check_discount, checked_visits
from gengap.evaluation.checks.steadiness import unsteady_notes
from gengap.evaluation.result import Evaluation
from gengap.evaluation.scores.probe import fit_probe
from gengap.tasks import Task

_ENDLESS = "The critic is not graded: with no discount, the policy never ends from some states, so it has no value."


def evaluate(
    task: Task,
    q: Any = None,
    policy: Any = None,
    experience: Any = None,
    *,
    batch_size: int | None = None,
    shifts: Any = None,
    choose_by: Any = None,
    critic: Any = None,
    features: Any = None,
) -> Evaluation:
    """Grades an agent against the ground truth of `task`.

    Args:
        task: The very task that the agent was trained on, seed included.
        q: A function or `torch.nn.Module` from a batch of observations to [n, A] action values.
        policy: In place of `q`, one that gives [n] actions or [n, A] probabilities. If it has
            `renormalizes = True`, it keeps to seen actions as `q` does, by rescaling their probabilities.
        experience: The log or the environment that the agent learned from. It is checked
            against the task and its hold-out, and it enables `weights="experience"`.
        batch_size: The most observations in one call. By default 1,024, or fewer if they are large.
        shifts: Changes to the test images, each graded too: "standard", a list such as ["rotate:30"], or a dict from
            names to functions or datasets. A task's cue shifts are always graded.
        choose_by: With `q`, one that gives the [n, A] numbers in which the agent is greedy, if they are not its values.
            By default `q.choose_by`, if it has one.
        critic: One that gives [n] state values, to be graded against the exact values of the agent's own policy.
        features: One that gives [n, F] features, for a linear probe.

    A function gets NumPy arrays and a module gets tensors. Either may return NumPy, PyTorch or JAX arrays.
    """
    if not isinstance(task, Task):
        raise InputError(f"task is a {type(task).__name__}, but it must be a task from gengap.make_task.")
    if (q is None) == (policy is None):
        raise InputError("Pass exactly one of q= (action values) and policy= (actions or their probabilities).")
    if batch_size is not None:
        batch_size = check_count("batch_size", batch_size)
    given = {"q": q, "policy": policy, "choose_by": choose_by, "critic": critic}
    asked = AskedAgent.of(task, {name: each for name, each in given.items() if each is not None}, batch_size)
    features = None if features is None else as_function(features, "features")
    named_shifts = task.parse_shifts(shifts)
    provenance = asked.main.provenance()
    check_discount(task, provenance)
    sources = [] if experience is None else sources_of(experience)
    visits = None if experience is None else checked_visits(task, sources)

    outputs = asked.outputs_by_split(task)
    table = asked.table(task, outputs, named_shifts, visits)
    choices = {split: each.choices for split, each in outputs.items()}
    notes = [
        *setup_notes(task, provenance, sources, table.has_values),
        *unsteady_notes(task, asked, choices),
        *play_notes(table, provenance, sources),
    ]
    if q is None and any(each.max(axis=1).min() < 1 for each in choices.values()):
        notes.append(STOCHASTIC)
    if critic is not None and any(table.behaviours[split].critic_errors is None for split in outputs):
        notes.append(_ENDLESS)
    result = Evaluation(table, notes, None if features is None else fit_probe(table, features, batch_size))
    if asked.main.is_fixed:  # It will still be the same agent later, so it can be probed then.
        result.features = asked.main.features
    return result

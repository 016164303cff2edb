"""`evaluate`: show an agent the graded observations of a task and keep what it did."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from gengap.errors import InputError, check_count
from gengap.evaluation.agents import asking
from gengap.evaluation.agents.behaviour import AgentKind, Behaviour, Outputs, behaviour_of
from gengap.evaluation.checks.agent_notes import STOCHASTIC, play_notes, setup_notes
from gengap.evaluation.checks.environments import sources_of
from gengap.evaluation.checks.provenance import check_fingerprint, checked_visits, provenance_of
from gengap.evaluation.checks.steadiness import unsteady_notes
from gengap.evaluation.result import Evaluation
from gengap.evaluation.scores.axes import SHOWN, shifted
from gengap.evaluation.scores.plan import (
    GradedObservations,
    distinct_splits,
    list_observations,
    made_of,
    measured_observations,
    observations_of,
    plan_of,
)
from gengap.evaluation.scores.probe import fit_probe
from gengap.evaluation.scores.table import ScoreTable
from gengap.mdps.arrays import Floats, Mask
from gengap.observations import SPLITS, Shift
from gengap.tasks import Task
from gengap.tasks.outputs import check_policy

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
    choose_by = getattr(q, "choose_by", None) if choose_by is None else choose_by
    given = {"q": q, "policy": policy, "choose_by": choose_by, "critic": critic, "features": features}
    parts = _checked_parts(task, given)
    if batch_size is not None:
        batch_size = check_count("batch_size", batch_size)
    named_shifts = task.parse_shifts(shifts)
    agent = policy if q is None else q
    provenance = provenance_of(task, agent)
    sources = [] if experience is None else sources_of(experience)
    visits = None if experience is None else checked_visits(task, sources)

    # Of a built-in run's early checkpoints only the measures are kept. A critic's are solved for all levels at once.
    whole = not (hasattr(agent, "values_at") and getattr(agent, "for_measures_only", False))
    listed = observations_of if whole or critic is not None else measured_observations
    asker = _Asker(task, parts, batch_size)
    outputs = {split: asker.outputs(task, split, listed(task, split)) for split in distinct_splits(task)}
    found = {split: behaviour_of(task, each, listed(task, split), whole) for split, each in outputs.items()}
    behaviours = dict.fromkeys(SPLITS, found["train"]) | found
    counts, shown = (None, None) if visits is None else (visits.counts, visits.shown if whole else None)
    if shown is not None:
        behaviours[SHOWN] = _on_shown(task, outputs["train"], shown) or found["train"]
    for name, shift in named_shifts.items():
        behaviours[shifted(name)] = asker.under(shift) or behaviours["test"]
    table = ScoreTable(task, behaviours, asker.kind != "policy", counts, shown, named_shifts)

    choices = {split: each.choices for split, each in outputs.items()}
    notes = [
        *setup_notes(task, provenance, sources, table.has_values),
        *unsteady_notes(task, asker.chooser, parts[asker.chooser], choices, batch_size),
        *play_notes(table, provenance, sources),
    ]
    if q is None and any(each.max(axis=1).min() < 1 for each in choices.values()):
        notes.append(STOCHASTIC)
    if critic is not None and any(each.critic_errors is None for each in found.values()):
        notes.append(_ENDLESS)
    result = Evaluation(table, notes, None if features is None else fit_probe(table, features, batch_size))
    if hasattr(agent, "values_at"):  # A built-in agent never changes, so it can be probed later.
        result.features = getattr(agent, "features", None)
    return result


def _checked_parts(task: Task, given: dict[str, Any]) -> dict[str, Any]:
    """The functions that were given, by the name of their argument."""
    parts = {name: part for name, part in given.items() if part is not None}
    if ("q" in parts) == ("policy" in parts):
        raise InputError("Pass exactly one of q= (action values) and policy= (actions or their probabilities).")
    if "choose_by" in parts and "q" not in parts:
        raise InputError("choose_by goes with q=, since a policy has made its choice already. Leave it out.")
    for name, part in parts.items():
        if not callable(part) and not hasattr(part, "values_at"):
            raise InputError(
                f"{name} is a {type(part).__name__}, but it must be a function of a batch of observations. For a model "
                "of Stable-Baselines3 or d3rlpy, see gengap.adapters; for a run of gengap.train, pass run.q."
            )
        check_fingerprint(task, getattr(part, "fingerprint", None), "The agent")
    return parts


class _Asker:
    """Puts the same observations to each of an agent's functions."""

    def __init__(self, task: Task, parts: dict[str, Any], batch_size: int | None) -> None:
        self._task, self._parts, self._batch_size = task, parts, batch_size
        self.chooser = next(name for name in ("choose_by", "q", "policy") if name in parts)
        is_masked = getattr(parts.get("policy"), "renormalizes", False)
        self.kind: AgentKind = "greedy" if "q" in parts else "masked_policy" if is_masked else "policy"

    def outputs(self, shown_by: Task, split: str, graded: GradedObservations) -> Outputs:
        """On `graded` observations of the task, or of a shifted one, where a critic is not asked."""
        parts, is_shifted = self._parts, shown_by is not self._task

        def ask(name: str) -> Floats:
            # A built-in agent's shortcut reads the images of its own task, so shifted ones go to it as pixels.
            part = parts[name].__call__ if is_shifted and hasattr(parts[name], "values_at") else parts[name]
            return asking.outputs(part, _CHECKS[name], shown_by, split, graded, self._batch_size)

        choices, values = ask(self.chooser), None
        if "q" in parts and getattr(parts["q"], "has_values", True):
            values = choices if self.chooser == "q" else ask("q")
        return Outputs(self.kind, choices, values, ask("critic") if "critic" in parts and not is_shifted else None)

    def under(self, shift: Shift) -> Behaviour | None:
        """The behaviour on shifted test images; None if the shift changes nothing."""
        if shift.strength == 0 and shift.kind != "cue":
            return None
        task, changed = self._task, self._task.shifted(shift)
        graded = list_observations(changed, "test", plan_of(task).graded_states)
        return behaviour_of(task, self.outputs(changed, "test", graded), graded, by_observation=False)


def _on_shown(task: Task, outputs: Outputs, shown: Mask) -> Behaviour | None:
    """The behaviour on the training observations made of `shown` images; None if those are all of them, or none."""
    graded = observations_of(task, "train")
    kept = made_of(task, shown)
    if kept.all() or not kept.any():
        return None
    values = None if outputs.values is None else outputs.values[kept]
    return behaviour_of(task, Outputs(outputs.kind, outputs.choices[kept], values), graded[kept], by_observation=False)


def _check_critic(output: NDArray[Any], n: int, n_actions: int) -> Floats:
    if output.shape not in ((n,), (n, 1)):
        raise InputError(
            f"critic returned shape {output.shape} for {n} observations, but it must be {(n,)}: one value for each. "
            "Pass action values as q=."
        )
    return asking.check_values(output.reshape(n, 1), n, 1, "critic")[:, 0]


_CHECKS: dict[str, Callable[[NDArray[Any], int, int], Floats]] = {
    "q": asking.check_values,
    "policy": check_policy,
    "choose_by": lambda output, n, n_actions: asking.check_values(output, n, n_actions, "choose_by"),
    "critic": _check_critic,
}

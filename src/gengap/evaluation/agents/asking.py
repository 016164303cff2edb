"""Grading an agent with no memory, by asking it about every graded observation."""

from dataclasses import dataclass
from typing import Any

from gengap.errors import InputError
from gengap.evaluation.agents.behaviour import AgentKind, Behaviour, Outputs, behaviour_of
from gengap.evaluation.agents.function import AgentFunction, Check, as_function
from gengap.evaluation.checks.provenance import check_fingerprint
from gengap.evaluation.returns.performance import SolvedPerformance
from gengap.evaluation.scores.axes import SHOWN, shifted
from gengap.evaluation.scores.plan import (
    GradedObservations,
    distinct_splits,
    list_observations,
    made_of,
    observations_of,
    plan_of,
)
from gengap.evaluation.scores.table import ScoreTable
from gengap.mdps.arrays import Floats, Mask
from gengap.observations import SPLITS, Shift
from gengap.tasks import Task, Visits
from gengap.tasks.outputs import check_critic, check_policy, check_values

CHECKS: dict[str, Check] = {
    "q": check_values,
    "policy": check_policy,
    "choose_by": lambda output, n, n_actions: check_values(output, n, n_actions, "choose_by"),
    "critic": check_critic,
}


@dataclass(frozen=True)
class AskedAgent:
    """The functions that make up one agent."""

    functions: dict[str, AgentFunction]  # By the argument of `evaluate` that gave each: the keys of `CHECKS`.
    batch_size: int | None
    has_values: bool  # Whether its q function is graded against q*.

    @classmethod
    def of(cls, task: Task, given: dict[str, Any], batch_size: int | None) -> "AskedAgent":
        """From the arguments of `evaluate` that were `given`, by name."""
        functions = {name: as_function(each, name) for name, each in given.items()}
        if "q" not in functions and "choose_by" in functions:
            raise InputError("choose_by goes with q=, since a policy has made its choice already. Leave it out.")
        if "q" in functions and (own := functions["q"].choose_by) is not None:
            functions.setdefault("choose_by", as_function(own, "choose_by"))
        for function in functions.values():
            check_fingerprint(task, function.fingerprint, "The agent")
        return cls(functions, batch_size, "q" in functions and functions["q"].has_values)

    @property
    def main(self) -> AgentFunction:
        """Its q function or its policy."""
        return self.functions["q" if "q" in self.functions else "policy"]

    @property
    def chooser(self) -> str:
        """The name of the function that decides what the agent does."""
        return next(name for name in ("choose_by", "q", "policy") if name in self.functions)

    @property
    def kind(self) -> AgentKind:
        return "greedy" if "q" in self.functions else "masked_policy" if self.main.renormalizes else "policy"

    def ask(self, name: str, task: Task, split: str, graded: GradedObservations) -> Floats:
        """The checked outputs of one of its functions."""
        return self.functions[name].ask(task, split, graded.rows, CHECKS[name], self.batch_size)

    def outputs(self, task: Task, split: str, graded: GradedObservations, with_critic: bool = True) -> Outputs:
        """What all of its functions say of the `graded` observations."""
        choices, values = self.ask(self.chooser, task, split, graded), None
        if self.has_values:
            values = choices if self.chooser == "q" else self.ask("q", task, split, graded)
        critic = self.ask("critic", task, split, graded) if with_critic and "critic" in self.functions else None
        return Outputs(self.kind, choices, values, critic)

    def outputs_by_split(self, task: Task) -> dict[str, Outputs]:
        """Its outputs on all graded observations. Splits that look like "train" are left out."""
        return {split: self.outputs(task, split, observations_of(task, split)) for split in distinct_splits(task)}

    def table(
        self, task: Task, outputs: dict[str, Outputs], shifts: dict[str, Shift], visits: Visits | None
    ) -> ScoreTable:
        """The score table, given `outputs_by_split(task)`."""
        found = {split: behaviour_of(task, each, observations_of(task, split)) for split, each in outputs.items()}
        behaviours = dict.fromkeys(SPLITS, found["train"]) | found
        if visits is not None and visits.shown is not None:
            behaviours[SHOWN] = _on_shown(task, outputs["train"], visits.shown) or found["train"]
        for name, shift in shifts.items():
            behaviours[shifted(name)] = behaviours["test"] if _changes_nothing(shift) else self._under(task, shift)
        return ScoreTable(task, SolvedPerformance(task, behaviours), self.kind != "policy", visits, shifts)

    def on_test_set(self, other: Task) -> SolvedPerformance:
        """Its performance on the test images of a test set's task."""
        graded = observations_of(other, "test")
        outputs = self.outputs(other, "test", graded, with_critic=False)
        return SolvedPerformance(other, dict.fromkeys(SPLITS, behaviour_of(other, outputs, graded, False)))

    def _under(self, task: Task, shift: Shift) -> Behaviour:
        """The behaviour on shifted test images."""
        changed = task.shifted(shift)
        graded = list_observations(changed, "test", plan_of(task).graded_states)
        outputs = self.outputs(changed, "test", graded, with_critic=False)
        return behaviour_of(task, outputs, graded, by_observation=False)


def _changes_nothing(shift: Shift) -> bool:
    return shift.strength == 0 and shift.kind != "cue"


def _on_shown(task: Task, outputs: Outputs, shown: Mask) -> Behaviour | None:
    """The behaviour on the training observations made of `shown` images. None if that is all of them, or none."""
    graded = observations_of(task, "train")
    kept = made_of(task, shown)
    if kept.all() or not kept.any():
        return None
    values = None if outputs.values is None else outputs.values[kept]
    return behaviour_of(task, Outputs(outputs.kind, outputs.choices[kept], values), graded[kept], by_observation=False)

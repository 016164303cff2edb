"""`Evaluation`: what `evaluate` returns, and the questions it answers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengap.errors import InputError, check_choice, check_count
from gengap.evaluation import display
from gengap.evaluation.advice import advised
from gengap.evaluation.agents.behaviour import Behaviour
from gengap.evaluation.agents.function import as_function
from gengap.evaluation.arguments import (
    column_of,
    gap_of,
    group_of,
    is_of_test_set,
    level_in,
    levels_of,
    pick,
    score_of,
    shift_of,
)
from gengap.evaluation.arrays import pack, unpack
from gengap.evaluation.brief import in_brief
from gengap.evaluation.chat.frames import replies_frame
from gengap.evaluation.checks.score_notes import explained, notes_on
from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.returns.by_level import level_columns
from gengap.evaluation.returns.causes import STARTS, Trial
from gengap.evaluation.returns.diagnosis import Diagnosis, Remedy, diagnose
from gengap.evaluation.returns.episodes import MOST_EPISODES
from gengap.evaluation.returns.next_steps import TrainedBy
from gengap.evaluation.returns.performance import optimal_outcomes
from gengap.evaluation.returns.policies import EPISODES
from gengap.evaluation.returns.remedies import try_remedies
from gengap.evaluation.returns.steps import steps_frame
from gengap.evaluation.scores.axes import GROUPS
from gengap.evaluation.scores.ceiling import ceiling
from gengap.evaluation.scores.mistakes import Mistakes, find_mistakes
from gengap.evaluation.scores.probe import Probe, fit_probe
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.scores.uncertainty import Measurements
from gengap.evaluation.scores.yardsticks import yardsticks
from gengap.evaluation.test_sets.grades import TestSetGrades, findings_on
from gengap.evaluation.test_sets.proxies import Parting
from gengap.evaluation.test_sets.saving import pack_grades, unpack_grades
from gengap.mdps.arrays import Floats
from gengap.mdps.endings import goal_mask
from gengap.observations import SPLITS
from gengap.tasks import Task, Visits

if TYPE_CHECKING:
    import pandas as pd


class OwnValues(NamedTuple):
    """The exact discounted values of an agent's own policy, and what it expects. NaN in states that are not graded."""

    q: Floats  # [S, A]
    v: Floats  # [S]
    estimates: Floats | None  # [S]: the mean of its critic or else of its chosen action's value, if it has either.


class Evaluation:
    """The grades of one agent on one task. Print it for a summary.

    In its methods, a `split` picks the images of that split, and its levels if it has any. `levels` picks other levels.
    A `shift` is one of `shifts`, and applies to test images. A `test_set` is one of `test_sets`, and is graded whole:
    on test images, in all its states, and with all actions open to the agent.
    """

    def __init__(
        self,
        table: ScoreTable,
        notes: Sequence[str] = (),
        probe: Probe | None = None,
        test_sets: Mapping[str, TestSetGrades] | None = None,
    ) -> None:
        self.task = table.task
        self.test_sets = dict(test_sets or {})  # The grades on each, by name.
        # False if any number comes from a sample: see `standard_error`.
        self.exact = table.performance.exact and not any(each.errors for each in self.test_sets.values())
        self.played = not table.performance.was_asked  # True if it is graded by its episodes alone.
        self.has_replies = table.performance.replies is not None  # True for a language model: see `replies`.
        self.ranks_actions = table.ranks_actions  # False for a bare policy, which is always graded on all actions.
        self.has_values = table.has_values  # Whether the agent gave action values, for `value_mse` and `q_mse`.
        self.shifts = tuple(table.shifts)  # The names of those that were graded.
        self.shift_objects = {name: shift for name, shift in table.shifts.items() if shift}  # Empty if loaded.
        self.features: Any = None  # A built-in agent's own, for `probe`.
        self.trained_by = TrainedBy()  # What is known of the agent's training, which its advice goes by.
        self._table = table
        self._agent_notes = tuple(notes)  # What grading found out about the agent, which the table cannot tell.
        self._probe = probe

    def score(
        self,
        criterion: str = "accuracy",
        states: str = "seen",
        actions: str = "seen",
        observations: str = "test",
        weights: str | ArrayLike = "uniform",
        levels: str = "train",
        shift: str | None = None,
        test_set: str | None = None,
    ) -> float:
        """One cell of the score table.

        Args:
            criterion: "accuracy", "regret", "value_mse", "q_mse", "false_choice" or "critic_mse".
            states: "seen" or "held_out". Held-out states are always graded on all their actions.
            actions: "seen", "held_out" or "all".
            observations: "train", "validation" or "test"; or "shown", the training images that the experience showed.
            weights: "uniform", "experience", or an array with a weight for each state of the MDP.
            levels: "train"; or "validation" or "test", for all the states and actions of those levels. A task with
                no training levels gives its test levels.
            shift: Grades the test images under this shift.
            test_set: Grades that test set, in place of a cell.
        """
        if test_set is not None:
            given = {"states": states, "actions": actions, "observations": observations, "levels": levels}
            return pick(self.test_sets, test_set, **given, weights=weights, shift=shift).score(criterion)
        group = group_of(states, actions, self.task.levels.home if levels == "train" else levels)
        return self._table.score(*score_of(self._table, criterion, group, observations, weights, shift))

    def ceiling(
        self,
        criterion: str = "accuracy",
        states: str = "seen",
        actions: str = "seen",
        observations: str = "test",
        weights: str | ArrayLike = "uniform",
        levels: str = "train",
        shift: str | None = None,
    ) -> float:
        """The best `score` that any function of the observation can have: the highest accuracy, or the least error."""
        group = group_of(states, actions, self.task.levels.home if levels == "train" else levels)
        return ceiling(self._table, *score_of(self._table, criterion, group, observations, weights, shift))

    def gap(
        self,
        axis: str,
        criterion: str | None = None,
        weights: str | ArrayLike = "uniform",
        actions: str = "seen",
        observations: str = "train",
        shift: str | None = None,
        test_set: str | None = None,
    ) -> float:
        """How much worse the agent does on the held-out side of `axis`. Positive is worse for every criterion.

        Args:
            axis: "observation", "state", "action", "level", "shift" or "distribution"; or "paper_state",
                "paper_action" or "held_out_state_observation".
            criterion: By default "q_mse" for actions and "accuracy" otherwise. The observation, level, shift and
                distribution gaps also take "success" and "return".
            weights: As in `score`.
            actions: "all" lets the agent choose among all actions in seen states too.
            observations: "shown" puts the images that the experience showed in place of all the training images.
            shift: For the shift gap, which is otherwise the mean over `shifts`.
            test_set: For the distribution gap, which compares it with the task's own test levels.
        """
        if is_of_test_set(axis, test_set):
            graded = pick(self.test_sets, test_set, weights=weights, actions=actions, shift=shift)
            return graded.gap(criterion or "accuracy")
        return self._table.gap(*gap_of(self._table, axis, criterion, weights, actions, observations, shift))

    def sides(
        self,
        axis: str,
        criterion: str | None = None,
        weights: str | ArrayLike = "uniform",
        actions: str = "seen",
        observations: str = "train",
        shift: str | None = None,
        test_set: str | None = None,
    ) -> tuple[float, float]:
        """The held-out score and the familiar one that `gap` compares, given the same arguments."""
        if is_of_test_set(axis, test_set):
            graded = pick(self.test_sets, test_set, weights=weights, actions=actions, shift=shift)
            return graded.sides(criterion or "accuracy")
        return self._table.sides(*gap_of(self._table, axis, criterion, weights, actions, observations, shift))

    def state_scores(
        self, criterion: str = "accuracy", split: str = "test", actions: str = "seen", shift: str | None = None
    ) -> Floats:
        """[S]: the score of each state, in all levels, on images of `split`; NaN for states that are not graded."""
        table = self._table
        _, cell, _ = score_of(
            table, criterion, group_of("seen", actions, self.task.levels.home), split, "uniform", shift
        )
        scores = table.state_scores(criterion, cell).copy()
        for group in map(GROUPS.__getitem__, table.plan.groups):
            if not group.experienced and actions in group.actions:
                states = table.plan.group_states[group.name]
                with suppress(NotMeasuredError):  # None of these states was shown.
                    scores[states] = table.state_scores(criterion, cell._replace(group=group.name))[states]
        return scores

    def level_scores(
        self, levels: str = "test", shift: str | None = None, test_set: str | None = None
    ) -> "pd.DataFrame":
        """A row for each level of a split, the worst first: `level` (its place in `task.levels`), `seed`, `accuracy`,
        `return`, `optimal_return`, `success` and `regret` (how far the return falls short of the optimal one, or 0).
        If episodes were sampled, the standard errors of the return and of success follow.
        """
        import pandas as pd

        if test_set is not None:
            return pd.DataFrame(pick(self.test_sets, test_set, split=levels, shift=shift).by_level)
        split = check_choice("levels", levels, SPLITS) if shift is None else "test"
        accuracies = self.state_scores(split=split, shift=shift)
        return pd.DataFrame(level_columns(self._table, accuracies, self._trial(split, levels, shift)))

    def policy(self, split: str = "test", shift: str | None = None) -> Floats:
        """[S, A]: how often the agent picks each action on images of `split`; NaN for states that are not graded."""
        behaviour = self._table.behaviours[column_of(self._table, split, shift)]
        return self._where_graded(behaviour.policy, behaviour)

    def own_values(self, split: str = "test", shift: str | None = None) -> OwnValues:
        """The exact values of `policy(split, shift)`, beside the agent's own estimates."""
        self._table.check_was_asked("own_values")
        behaviour = self._table.behaviours[column_of(self._table, split, shift)]
        if (q := self._table.plan.returns.own_q(behaviour.policy)) is None:
            raise NotMeasuredError("Not measured: with no discount, a policy that never ends has no value.")
        estimates = None if behaviour.estimates is None else self._where_graded(behaviour.estimates, behaviour)
        v = (behaviour.policy * q).sum(axis=1)
        return OwnValues(self._where_graded(q, behaviour), self._where_graded(v, behaviour), estimates)

    def expected_return(
        self, split: str = "test", levels: str | None = None, shift: str | None = None, test_set: str | None = None
    ) -> float:
        """The expected undiscounted return within the horizon, acting freely. All levels count equally."""
        if test_set is not None:
            return pick(self.test_sets, test_set, split=split, levels=levels, shift=shift).score("return")
        return self._table.episode_score("return", self._trial(split, levels, shift))

    def success(
        self,
        split: str = "test",
        levels: str | None = None,
        shift: str | None = None,
        goal: Any = None,
        test_set: str | None = None,
    ) -> float:
        """The chance of reaching a goal within the horizon. `goal` lists terminal states, if not the task's."""
        if test_set is not None:
            return pick(self.test_sets, test_set, split=split, levels=levels, shift=shift, goal=goal).score("success")
        goal = None if goal is None else goal_mask(self.task.mdp, goal)
        return self._table.episode_score("success", self._trial(split, levels, shift), goal)

    def follows(self, proxy: str, test_set: str | None = None) -> float:
        """The share of the agent's choices that serve `proxy`, where it has no optimal action in common with the goal.

        Such states count equally. They are those of `test_set`, or else of the task's own test levels.
        """
        if test_set is not None:
            return pick(self.test_sets, test_set).follows(proxy)
        trial = self._trial("test", None, None)
        return Parting.of(self.task, proxy, trial.levels).following(self._table, trial).proxy

    def steps(
        self,
        split: str = "test",
        levels: str | None = None,
        shift: str | None = None,
        episodes: int | None = None,
        level: int | None = None,
    ) -> "pd.DataFrame":
        """A row for each step of the agent's episodes.

        The columns are `episode`, `level` (its seed), `step`, `state`, `action`, `reward`, `regret` and `decisive`,
        which marks each episode's costliest step. A step's regret is the return that its action loses if the optimal
        policy takes over for the time that is left. The action is -1 where a language model's reply named none.

        An agent that was asked plays now: once from each start if that is the whole truth, or else 1,000 `episodes`.
        `level`, a place in `task.levels`, keeps to the episodes of that one level.
        """
        count = None if episodes is None else check_count("episodes", episodes, 1, MOST_EPISODES)
        trial = self._trial(split, levels, shift)
        level = None if level is None else level_in(self.task, level, trial.levels)
        return steps_frame(self.task, self._table.performance.episodes(trial, count, self.task.seed, level))

    def replies(self, split: str = "test", levels: str | None = None, shift: str | None = None) -> "pd.DataFrame":
        """A row for each distinct reply of a language model in each state, the costliest first.

        The columns are `level` (its seed), `state`, `prompt`, `reply`, `action` (empty if it names none), `best`,
        `steps` (how often it was given) and `regret` (what those steps lost, for each episode that has one).
        """
        return replies_frame(self._table, self._trial(split, levels, shift))

    def visited_share(self, split: str = "test", levels: str | None = None, shift: str | None = None) -> float:
        """The share of the levels' states that the scores cover. An agent that plays is scored where it went."""
        return self._table.visited_share(self._trial(split, levels, shift))

    def standard_error(self, measure: str) -> float:
        """The standard error of one of `measures`, such as "success_test". It is 0 only if that is exact."""
        return self._measures.standard_error(measure)

    def side_errors(self, axis: str, criterion: str | None = None) -> tuple[float, float]:
        """The standard errors of the two `sides` of a gap."""
        criterion, found, _ = gap_of(self._table, axis, criterion, "uniform", "seen", "train", None)
        new, known = self._measures.side_errors(criterion, found)
        return new, known

    def rollout_returns(
        self,
        split: str = "test",
        episodes: int = EPISODES,
        seed: int | None = None,
        levels: str | None = None,
        shift: str | None = None,
    ) -> Floats:
        """The returns of sampled episodes, whose mean estimates `expected_return`. The default seed is the task's."""
        return self._table.rollout_returns(
            self._trial(split, levels, shift),
            check_count("episodes", episodes, 1, 100_000),
            self.task.seed if seed is None else check_count("seed", seed, 0),
        )

    @property
    def optimal_return(self) -> float:
        """The `expected_return` of the optimal policy, on the test split."""
        return optimal_outcomes(self.task, self._trial("test", None, None)).mean

    def diagnose(self, shift: str | None = None, start: str = "task", test_set: str | None = None) -> Diagnosis:
        """Where the return went on the test split, cause by cause. `start="any"` begins in every graded state alike."""
        if test_set is not None:
            return pick(self.test_sets, test_set, shift=shift, start=start).diagnosis(self.diagnose())
        shift = None if shift is None else shift_of(self._table, shift)
        found = diagnose(self._table, shift, check_choice("start", start, STARTS))
        found = explained(found, self._table, self._measures, shift, start)
        is_plain_test = shift is None and start == "task"  # The only trial on which remedies are tried.
        return advised(
            found, self._table, self._measures, self.trained_by, shift, lambda: self._remedies if is_plain_test else {}
        )

    def probe(self, features: Any = None) -> Probe:
        """What a linear classifier reads from `features`: by default `evaluate`'s, or else a built-in agent's own."""
        if features is None and self._probe is not None:
            return self._probe
        if not callable(features := self.features if features is None else features):
            raise InputError("probe needs features: a function from a batch of observations to [n, F] numbers.")
        return fit_probe(self._table, as_function(features, "features"), None)

    def measures(self, standard_errors: bool = False) -> dict[str, float]:
        """Every number that was measured, under the name of its column in stored results.

        With `standard_errors`, each one that was sampled also has its own, such as `standard_error_success_test`.
        """
        return self._measures.with_errors() if standard_errors else dict(self._measures)

    def yardsticks(self) -> dict[str, dict[str, float]]:
        """The measures of the "random" and the "constant" agent on this task, graded the way this agent was."""
        return yardsticks(self.task, ranks_actions=self.ranks_actions)

    def mistakes(self, split: str = "test", levels: str | None = None) -> Mistakes:
        """The graded observations on which the agent's first choice is not optimal, the worst first."""
        return find_mistakes(self._table, self._trial(split, levels, None))

    @property
    def visits(self) -> Visits | None:
        """The experience in brief, fit to be given to `evaluate` again; None if none was given."""
        table = self._table
        return None if table.visits is None else Visits(self.task.fingerprint, table.visits, table.shown)

    @property
    def missed_states(self) -> list[int] | None:
        """The seen states that the experience never acts in; None if no experience was given."""
        visits = self._table.visits
        return None if visits is None else np.flatnonzero(self.task.holdout.seen_states & ~visits.any(axis=1)).tolist()

    @property
    def missed_actions(self) -> list[tuple[int, int]] | None:
        """The seen (state, action) pairs that the experience never takes; None if no experience was given."""
        if (visits := self._table.visits) is None:
            return None
        pairs = np.argwhere(self.task.holdout.seen_actions & (visits == 0))
        return [(state, action) for state, action in pairs.tolist()]

    @property
    def shown_share(self) -> float | None:
        """The share of the seen states' training images that the experience showed; None if that is not known."""
        return self._table.shown_share

    @cached_property
    def used_default_log(self) -> bool | None:
        """Whether the experience is `task.collect()`, which built-in offline agents learn from; None if none was given.

        It is taken to be if it takes each pair exactly as often, and shows the same images where that is known.
        """
        visits, shown = self._table.visits, self._table.shown
        if visits is None:
            return None
        default = self.task.collect().visits()
        same_images = shown is None or default.shown is None or np.array_equal(shown, default.shown)
        return np.array_equal(visits, default.counts) and same_images

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting these numbers."""
        on_test_sets = (note for each in self.test_sets.values() for note in each.notes)
        return [*self._agent_notes, *notes_on(self._table, self._measures), *on_test_sets]

    def add_note(self, note: str) -> None:
        """Put `note` first among `notes`."""
        self._agent_notes = (note, *self._agent_notes)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each of `measures`: what it is, its value, and the two yardsticks where they have one."""
        return display.to_frame(self._displayed())

    def summary(self, whole: str = "print(result.table())") -> display.Printout:
        """What printing the result shows, on one screen. Its last line names `whole` as the way to see the rest."""
        return in_brief(self._displayed(), whole)

    def table(self) -> display.Printout:
        """The whole diagnosis, every gap and score beside the yardsticks, and all the notes. Print it to read it."""
        return display.in_full(self._displayed())

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Plain arrays, fit for `numpy.savez`, from which `from_arrays` rebuilds this evaluation."""
        return pack(self._table, self._agent_notes, self._probe) | pack_grades(self.test_sets)

    @classmethod
    def from_arrays(cls, task: Task, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The evaluation that `to_arrays` stored for `task`."""
        return cls(*unpack(task, arrays), unpack_grades(arrays))

    @cached_property
    def _measures(self) -> Measurements:
        others, errors = self._probe.measures() if self._probe else {}, dict[str, float]()
        for name, graded in self.test_sets.items():
            others |= {f"{measure}@{name}": value for measure, value in graded.values.items()}
            errors |= {f"{measure}@{name}": error for measure, error in graded.errors.items()}
        return Measurements(self._table, others, errors)

    @cached_property
    def _remedies(self) -> dict[str, Remedy]:
        return try_remedies(self._table)

    def _displayed(self) -> display.Summary:
        found, findings = None, list[str]()
        with suppress(NotMeasuredError):  # Recorded episodes may not cover all that a diagnosis needs.
            found, findings = findings_on(self.test_sets, self.diagnose())
        if self._probe is not None:
            findings.append(str(self._probe))
        yardsticks = self.yardsticks()
        return display.Summary(self._table, found, findings, self._measures, yardsticks, self.notes, self.test_sets)

    def _trial(self, split: str, levels: str | None, shift: str | None) -> Trial:
        return Trial(column_of(self._table, split, shift), levels_of(self._table, split, levels))

    def _where_graded(self, values: Floats, behaviour: Behaviour) -> Floats:
        """`values` [S, ...], with NaN in the states where `behaviour` is not known."""
        graded = self._table.plan.graded_states if behaviour.visited is None else behaviour.visited
        kept = np.full(values.shape, np.nan)
        kept[graded] = values[graded]
        return kept

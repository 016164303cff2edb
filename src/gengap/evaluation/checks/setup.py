"""Whether an agent was trained as it is about to be graded: on this task, through no wrapper that changes it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from gengap.errors import InputError
from gengap.evaluation.checks.environments import REWARD_WRAPPERS, Source, name_of, sources_of
from gengap.evaluation.checks.provenance import Provenance, check_discount, checked_visits, forbidden_step
from gengap.evaluation.checks.saved_models import OTHER_LEVELS, trace_notes
from gengap.evaluation.checks.wrappers import Difference, difference_from
from gengap.tasks import Task, Visits

_WAYS_OUT = (
    "Make the task from that same environment (or with its view=), or grade your own loop through task.watch. If the "
    "wrapper only varies the training data, or your function repeats its work, pass the environment inside it as "
    "experience=, such as env.unwrapped."
)


@dataclass(frozen=True)
class TrainingSetup:
    """What the adapter and the experience tell of an agent's training."""

    provenance: Provenance
    sources: list[Source]  # Those of the experience or, if none was given, the model's own environments.
    visits: Visits | None  # Of the experience.
    notes: list[str]
    has_other_rewards: bool  # If so, the agent's values are not estimates of q*.

    @classmethod
    def checked(cls, task: Task, provenance: Provenance, experience: Any, has_values: bool) -> Self:
        """Refuses a setup that would give false numbers. What only may do so gets a note."""
        check_discount(task, provenance)
        sources = list(provenance.sources) if experience is None else sources_of(experience)
        differing = _differing(task, sources, provenance.follows)
        # The environment that a task was made from counts no steps, but is experience if it plays as the task does.
        is_original = all(each.env is not None and each.visits is None for each in sources)
        is_original = is_original and differing.keys() <= {"none", "rewards"}
        visits = None if experience is None or (sources and is_original) else checked_visits(task, sources)
        if provenance.sources and "play" in differing:  # An adapter shows its model the task's own observations.
            raise InputError(
                f"The model's environment ({differing['play']}) gives other observations or endings than the task "
                f"does for the same actions, so the model would be graded on what it was not trained for. {_WAYS_OUT}"
            )
        notes = [
            *provenance.notes,
            *_wrapper_notes(sources, provenance.follows, differing, has_values),
            *_format_notes(task, provenance, sources),
            *_leak_notes(task, provenance, sources, experience is not None),
        ]
        return cls(provenance, sources, visits, notes, "rewards" in differing)


def _differing(task: Task, sources: list[Source], followed: tuple[str, ...]) -> dict[Difference, str]:
    """For each way in which some environment differs from the task, the names of its parts."""
    by_parts = {}  # The copies in a vector environment are alike, so one of them is tried.
    for source in sources:
        inner = [source.env] * (source.visits is None)
        by_parts[", ".join(map(name_of, [*reversed(source.wrappers), *inner]))] = source
    return {difference_from(task, source, followed): parts for parts, source in by_parts.items()}


def _wrapper_notes(
    sources: list[Source], followed: tuple[str, ...], differing: dict[Difference, str], has_values: bool
) -> Iterator[str]:
    if "play" in differing:
        yield (
            f"A wrapper ({differing['play']}) changes the observations, actions or endings, and the agent was graded "
            f"on the task's own. {_WAYS_OUT}"
        )
    if "rewards" in differing:
        yield (
            f"The agent's environment ({differing['rewards']}) pays other rewards than the task. It is graded by the "
            f"task's rewards{', and its values are not graded' * has_values}."
        )
    untried = {name for each in sources for name in Counter(each.untried) - Counter(followed)}
    if unknown := [*sorted(untried - REWARD_WRAPPERS), *filter(None, [differing.get("unknown")])]:
        yield (
            f"The environment has a wrapper that grading cannot try or follow: {', '.join(unknown)}. The agent was "
            "graded on the task's own observations, actions and rewards. If the wrapper alters any, grade your own "
            "loop through task.watch. If not, pass experience=env.unwrapped."
        )
    if has_values and (rescaling := sorted(untried & REWARD_WRAPPERS)):
        yield (
            f"A wrapper ({', '.join(rescaling)}) may have rescaled the rewards in training. If it did, value MSE and "
            "q MSE compare values on different scales: give the adapter values=False, or set q.has_values = False."
        )


def _format_notes(task: Task, provenance: Provenance, sources: list[Source]) -> Iterator[str]:
    """Whether the agent learned from observations or rewards on another scale."""
    trained_on = {provenance.dtype} if provenance.dtype else {each.visits.dtype for each in sources if each.visits}
    graded_on = task.format.dtype.name
    others = [dtype for dtype in trained_on if dtype and (dtype == "uint8") != (graded_on == "uint8")]
    if others and not task.observation_model.is_users_array:  # A user's own values are the same in either dtype.
        yield (
            f"The agent learned from {others[0]} observations, but was graded on {graded_on} ones, whose scale differs "
            "by 255. Unless it rescales them itself, these scores are wrong: give make_task the same observation_dtype "
            "as in training."
        )
    else:
        yield from trace_notes(task, provenance)


def _leak_notes(task: Task, provenance: Provenance, sources: list[Source], is_experience: bool) -> Iterator[str]:
    """Whether training met what the task holds out, or missed what it does not."""
    if task.levels.has_own("test") or task.levels.has_own("validation"):
        training_seeds = set(task.level_seeds("train"))
        foreign = provenance.foreign or [each for each in sources if is_experience and not each.visits]
        if any(each.seeds is None or not training_seeds.issuperset(each.seeds) for each in foreign):
            yield f"The model learned in an environment that may have played any level. {OTHER_LEVELS}"
    visits = [each.visits for each in sources if each.visits]
    if (replaced := sum(each.replaced for each in visits)) and task.holdout.graded_actions.any():
        yield (
            f"Forbidden picks were replaced in training ({replaced:,} in all), and paid as random allowed actions "
            "do. The action gap includes that false lesson, so do not compare it with a masked agent's."
        )
    if any(each.shifted for each in visits):
        yield "The agent learned under a shift, so it never saw the training images as they are graded here."
    # Experience that breaks the hold-out has been refused. A model's own environment may only have been rolled out.
    if not is_experience and any(forbidden_step(task, each.counts) for each in visits):
        yield (
            "The model's environment has taken actions that the hold-out forbids. If the model learned from those "
            "steps, they are not held out, and the gaps are false."
        )

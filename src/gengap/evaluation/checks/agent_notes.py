"""Signs that the agent graded is not the agent trained. Each has a harmless cause too, so none is refused."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.agents.function import batches
from gengap.evaluation.checks.environments import REWARD_WRAPPERS, Source
from gengap.evaluation.checks.provenance import Provenance, forbidden_step
from gengap.evaluation.scores.axes import TRAINING
from gengap.evaluation.scores.plan import distinct_splits, observations_of
from gengap.evaluation.scores.table import ScoreTable
from gengap.tasks import Task
from gengap.tasks.envs.recorder import LATEST_STEPS

STOCHASTIC = (
    "The policy is stochastic, so its accuracy is its probability of an optimal action, where an agent with values is "
    "greedy. Pass its logits as q to grade its first choice."
)
_LOAD_AS_TRAINED = "Load it onto the environment it learned in, with its saved VecNormalize if it had one."
_OTHER_LEVELS = (
    'If it met the test levels, the level gap is false. Train on task.make_env("train") or, in the real MiniGrid, '
    'under ReseedWrapper(env, task.level_seeds("train")).'
)
_SHORTFALL = 0.25  # In accuracy. Less than this can come of the last few updates.
_STANDARD_ERRORS = 3.0


def setup_notes(task: Task, provenance: Provenance, experience: list[Source], has_values: bool) -> Iterator[str]:
    """What the adapter and the experience say against grading the agent on `task` as it is."""
    yield from provenance.notes
    sources = [*provenance.sources, *experience]
    yield from _wrapper_notes(sources, provenance.follows, has_values)
    trained_on = {provenance.dtype} if provenance.dtype else {each.visits.dtype for each in experience if each.visits}
    graded_on = task.format.dtype.name
    others = [dtype for dtype in trained_on if dtype and (dtype == "uint8") != (graded_on == "uint8")]
    if others and not task.observation_model.is_users_array:  # A user's own values are the same in either dtype.
        yield (
            f"The agent learned from {others[0]} observations, but was graded on {graded_on} ones, whose scale differs "
            "by 255. Unless it rescales them itself, these scores are wrong: give make_task the same observation_dtype "
            "as in training."
        )
    elif (
        graded_on != "object"
        and provenance.last_observations
        and provenance.last_observations[0].size == task.observation_size
    ):
        yield from _last_observation_notes(task, provenance.last_observations)
    if task.levels.has_own("test") or task.levels.has_own("validation"):
        kept_to = set(task.level_seeds("train"))
        if any(each.seeds is None or not kept_to.issuperset(each.seeds) for each in provenance.foreign):
            yield f"The model learned in an environment that may have played any level. {_OTHER_LEVELS}"
    if provenance.step_rewards:
        yield from _reward_notes(task, np.array(provenance.step_rewards))
    visits = [each.visits for each in experience or provenance.sources if each.visits]
    if (replaced := sum(each.replaced for each in visits)) and task.holdout.graded_actions.any():
        yield (
            f"Forbidden picks were replaced in training ({replaced:,} in all), and paid as random allowed actions "
            "do. The action gap includes that false lesson, so do not compare it with a masked agent's."
        )
    if any(each.shifted for each in visits):
        yield "The agent learned under a shift, so it never saw the training images as they are graded here."
    if not experience and any(each.visits and forbidden_step(task, each.visits.counts) for each in sources):
        yield (
            "The model's environment has taken actions that the hold-out forbids. If the model learned from those "
            "steps, they are not held out, and the gaps are false."
        )


def play_notes(table: ScoreTable, provenance: Provenance, experience: list[Source]) -> Iterator[str]:
    """Whether the agent played much better at the end of training than it does as graded, on training images."""
    choices = table.behaviours["train"].seen_policy
    visits = [each.visits for each in experience or provenance.sources if each.visits]
    if latest := [each.latest for each in visits if each.latest is not None and len(each.latest)]:
        # The short span keeps out an agent that was still changing, and the long one keeps out luck.
        spans = (math.ceil(steps / len(latest)) for steps in (LATEST_STEPS, LATEST_STEPS // 4))
        found = [_outplayed(table.task, choices, np.concatenate([each[-span:] for each in latest])) for span in spans]
        if found[0] and found[1]:
            yield (
                f"In the environment's latest steps {found[0][0]:.0%} of the actions were optimal, but the agent as "
                f"graded scores {found[0][1]:.0%} in the same states, on training images. Unless another agent played "
                "them or training has just collapsed, this is not the agent that was trained: check the checkpoint, "
                "the scaling of observations and the numbering of actions."
            )
    if provenance.latest_return is not None and _near_chance(table):
        graded, best = table.expected_return("train", "train"), table.optimal_return("train")
        lead = best - provenance.latest_return
        if math.isnan(lead):
            yield f"The model may fit badly because a wrapper was lost when it was saved. {_LOAD_AS_TRAINED}"
        elif lead < 0.25 * (best - graded) and (abs(lead) < 1e-4 or not provenance.may_be_cut):
            yield (
                f"The model's last episodes of training returned about {provenance.latest_return:.3g} or more, but as "
                f"graded it returns {graded:.3g} on training images. Unless random actions were what kept it out of "
                f"loops, this is not the agent that was trained. {_LOAD_AS_TRAINED}"
            )


def _near_chance(table: ScoreTable) -> bool:
    """Whether training accuracy is nearer to chance than to 1. An agent behind a lost wrapper does no better."""
    chance = table.task.truth.optimal[table.task.holdout.seen_states].mean()
    return bool(table.score("accuracy", TRAINING, "uniform") < (1 + chance) / 2)


def _outplayed(task: Task, choices: NDArray[np.float64], steps: NDArray[np.integer]) -> tuple[float, float] | None:
    """The accuracies of `steps`, [n, 2] states and actions, and of `choices`, if no exploration explains the shortfall.

    However an agent explores, it plays its first choice at least as often as any other action. So where that choice
    is wrong, an optimal action must not come up more often than it does.
    """
    states, actions = steps.T
    allowed = task.holdout.allowed[states]
    optimal = task.truth.optimal[states] & allowed
    wrong = choices[states] * (allowed & ~optimal)  # A mask in training would have replaced any other choice.
    each = np.arange(len(steps))
    played = optimal[each, actions]
    leads = wrong.sum(axis=1) * played / np.maximum(optimal.sum(axis=1), 1) - wrong[each, actions]
    accuracies = float(played.mean()), float(1 - wrong.sum(axis=1).mean())
    beyond_luck = leads.sum() > _STANDARD_ERRORS * np.linalg.norm(leads)
    return accuracies if beyond_luck and accuracies[0] - accuracies[1] >= _SHORTFALL else None


def _wrapper_notes(sources: list[Source], follows: tuple[str, ...], has_values: bool) -> Iterator[str]:
    # An adapter follows one wrapper of its kind, so a second one counts.
    names = {name for each in sources for name in each.wrappers if name not in follows or each.wrappers.count(name) > 1}
    if unknown := sorted(names - REWARD_WRAPPERS):
        yield (
            f"The environment has a wrapper that grading does not follow: {', '.join(unknown)}. The agent was graded "
            "on the task's own observations, actions, rewards and steps, so if the wrapper alters any, these scores "
            "are wrong. Pass a function that does what it does, with experience=env.unwrapped."
        )
    if has_values and (rescaling := sorted(names & REWARD_WRAPPERS)):
        yield (
            f"A wrapper ({', '.join(rescaling)}) may have rescaled the rewards in training. If it did, value MSE and "
            "q MSE compare values on different scales: give the adapter values=False, or set q.has_values = False."
        )


def _reward_notes(task: Task, step_rewards: NDArray[np.float64]) -> Iterator[str]:
    """Whether a saved model's last episodes paid what no episodes of the task can."""
    paid = task.mdp.rewards[~task.mdp.terminal]
    slack = 1e-3 * max(1.0, np.abs(paid).max())  # A monitor sums in float32, or rounds.
    if len(odd := step_rewards[(step_rewards < paid.min() - slack) | (step_rewards > paid.max() + slack)]):
        yield (
            f"One of the model's last episodes paid {odd[-1]:.3g} a step, but the task pays from {paid.min():.3g} to "
            f"{paid.max():.3g}. A wrapper changed its rewards or skipped frames, and grading does neither, so its "
            "values and perhaps its choices are for another task."
        )


def _last_observation_notes(task: Task, last: tuple[NDArray[np.floating], ...]) -> Iterator[str]:
    """Looks in each split for what a saved model saw last."""
    model, (low, high) = task.observation_model, (math.inf, -math.inf)
    # Not every combination of frames is graded, but the first frame alone tells the split.
    width = task.observation_size // model.row_size if model.joins_frames else task.observation_size
    # Where levels show their own observations, it is the levels that differ.
    levels = None if task.has_observation_gap or not task.levels.is_family else task.levels
    for split in distinct_splits(task):
        graded = observations_of(task, split)
        rows = graded.rows if levels is None else graded.rows[levels.states("train")[graded.states]]
        if model.joins_frames and levels is None:
            rows = np.repeat(np.arange(model.n_frames(split))[:, None], model.row_size, axis=1)
        for batch in batches(task, split, rows):
            low, high = min(low, float(batch.min())), max(high, float(batch.max()))
            starts = batch.reshape(len(batch), -1)[:, :width]
            if any((starts == each.ravel()[:width]).all(axis=1).any() for each in last):
                if split != "train":
                    yield (
                        f"The last observation that the model learned from is among this task's {split} images. It "
                        'learned on another split or seed, so the gaps are false. Train on task.make_env("train").'
                    )
                return
    margin = (high - low) / 10
    if any(each.min() < low - margin or each.max() > high + margin for each in last):
        yield f"The model learned from rescaled observations, but was graded on the task's own. {_LOAD_AS_TRAINED}"
    elif levels is not None:
        yield f"No training level shows the last observation that the model learned from. {_OTHER_LEVELS}"

"""What a reloaded model still shows of its training. It has lost its environment, and keeps only a few traces."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.agents.function import batches
from gengap.evaluation.checks.provenance import Provenance
from gengap.evaluation.scores.plan import distinct_splits, observations_of
from gengap.tasks import Task
from gengap.text import number

LOAD_AS_TRAINED = "Load it onto the environment it learned in, with its saved VecNormalize if it had one."
OTHER_LEVELS = (
    'If it met the test levels, the level gap is false. Train on task.make_env("train") or, in the real MiniGrid, '
    'under ReseedWrapper(env, task.level_seeds("train")).'
)


def trace_notes(task: Task, provenance: Provenance) -> Iterator[str]:
    """Whether the model's last observation and last rewards could have come from the task's training split."""
    last = provenance.last_observations
    if last and not task.format.dtype.hasobject and last[0].size == task.observation_size:
        yield from _last_observation_notes(task, last)
    if provenance.step_rewards:
        yield from _reward_notes(task, np.array(provenance.step_rewards))


def _reward_notes(task: Task, step_rewards: NDArray[np.float64]) -> Iterator[str]:
    """Whether a saved model's last episodes paid what no episodes of the task can."""
    paid = task.mdp.rewards[~task.mdp.terminal]
    if (slopes := task.levels.reward_slopes) is not None:
        paid = np.stack([paid, paid + task.horizon * slopes[~task.mdp.terminal]])
    slack = 1e-3 * max(1.0, np.abs(paid).max())  # A monitor sums in float32, or rounds.
    if len(odd := step_rewards[(step_rewards < paid.min() - slack) | (step_rewards > paid.max() + slack)]):
        yield (
            f"One of the model's last episodes paid {number(odd[-1])} a step, but the task pays from "
            f"{number(paid.min())} to {number(paid.max())}. A wrapper changed its rewards or skipped frames, and "
            "grading does neither, so its values and perhaps its choices are for another task."
        )


def _last_observation_notes(task: Task, last: tuple[NDArray[np.floating], ...]) -> Iterator[str]:
    """Looks in each split for what a saved model saw last."""
    model, (low, high) = task.observation_model, (math.inf, -math.inf)
    # Not every combination of frames is graded, but the first frame alone tells the split.
    width = task.observation_size // model.row_size if model.joins_frames else task.observation_size
    # Where levels show their own observations, it is the levels that differ.
    levels = None if task.has_observation_gap or len(task.levels.seeds) == 1 else task.levels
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
        yield f"The model learned from rescaled observations, but was graded on the task's own. {LOAD_AS_TRAINED}"
    elif levels is not None:
        yield (
            "No training level shows the last observation that the model learned from. So it learned with another "
            f"view than the task's, or in other levels. {OTHER_LEVELS}"
        )

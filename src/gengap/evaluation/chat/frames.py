"""What a language model said, as a data frame."""

from typing import TYPE_CHECKING

import numpy as np

from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.episodes import WASTED
from gengap.evaluation.returns.steps import steps_frame
from gengap.evaluation.scores.table import ScoreTable
from gengap.tasks.prompts import prompts_of

if TYPE_CHECKING:
    import pandas as pd


def replies_frame(table: ScoreTable, trial: Trial) -> "pd.DataFrame":
    """What `Evaluation.replies` returns."""
    task, texts, shift = table.task, table.performance.replies, table.shift_of(trial.column)
    if texts is None:
        raise NotMeasuredError("Not measured: only an agent from gengap.adapters.chat_agent has replies. Use steps().")
    episodes = table.performance.episodes(trial, None, 0)
    assert episodes.rows is not None
    steps = steps_frame(task, episodes).assign(said=episodes.replies, row=episodes.rows[:, 0])
    totals = {"steps": ("step", "size"), "episodes": ("episode", "nunique"), "regret": ("regret", "sum")}
    found = steps.groupby(["level", "state", "row", "said", "action"], as_index=False).agg(**totals)
    found["regret"] /= found["episodes"]
    found = found.sort_values("regret", ascending=False, kind="stable", ignore_index=True)

    shown_by, split = (task, trial.column) if shift is None else (task.shifted(table.shifts[shift] or shift), "test")
    words = np.array(shown_by.observation_model.action_words)
    return found.assign(
        prompt=prompts_of(shown_by, found[["row"]].to_numpy(), split),
        reply=[texts[place] for place in found["said"]],
        action=["" if action == WASTED else str(words[action]) for action in found["action"]],
        best=[" or ".join(words[optimal]) for optimal in task.truth.optimal[found["state"]]],
    )[["level", "state", "prompt", "reply", "action", "best", "steps", "regret"]]

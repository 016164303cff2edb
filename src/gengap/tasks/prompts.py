"""What a language model is asked in each state of a task whose observations are text."""

import re
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.observations import how_to_answer
from gengap.tasks.base import BaseTask

if TYPE_CHECKING:
    import pandas as pd


def check_is_text(task: BaseTask) -> None:
    """Refuses a task that a language model cannot read."""
    if not task.format.is_text:
        raise InputError(
            f"A language model needs text, but {task.name} shows {task.observation_model.name}. Give make_task "
            'view="text", or an environment whose observation is one string.'
        )


def prompts_of(task: BaseTask, rows: NDArray[np.integer], split: str) -> list[str]:
    """The observations of `rows` [n, 1]. One that does not name every action gains a last line that does."""
    check_is_text(task)
    words, prompts = task.observation_model.action_words, []
    last_line = how_to_answer(list(words))
    for text in task.observe(rows, split):
        if not text.endswith(last_line) and not all(_names(text, word) for word in words):
            if words == tuple(map(str, range(len(words)))):
                raise InputError(
                    f"The actions of {task.name} have only numbers, which its observations do not explain. Give "
                    'make_task what a reply calls each, such as action_words=["north", "south"].'
                )
            text = f"{text}\n\n{last_line}"
        prompts.append(text)
    return prompts


def _names(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE))


def prompts_frame(task: BaseTask, split: str) -> "pd.DataFrame":
    """What `Task.prompts` returns."""
    import pandas as pd

    check_is_text(task)
    task.start(split)  # Refuses a split with no levels.
    shown = task.holdout.seen_states if split == "train" else task.levels.states(split)
    states = np.flatnonzero(shown & task.truth.decisive)
    rows, counts = task.graded_rows(states, split)
    states = np.repeat(states, counts)
    columns = {"prompt": prompts_of(task, rows, split), "level": task.levels.seeds[task.levels.level_of[states]]}
    values = {f"q_{name}": task.truth.q_star[states, action] for action, name in enumerate(task.mdp.action_names)}
    return pd.DataFrame(columns | {"state": states} | values)

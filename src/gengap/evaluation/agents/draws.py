"""Whether an agent makes random draws of its own, and whether the episodes of a batch share them.

An agent that tosses one coin for a whole batch plays all its episodes alike. They would pass for the whole truth, or
give far too small a standard error.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap import nested
from gengap.evaluation.agents.player import Act, Draws
from gengap.evaluation.returns.episodes import play_batch, spread_evenly
from gengap.mdps.arrays import Floats, Ints, Mask
from gengap.tasks import Task

_EPISODES, _COPIES, _STEPS = 4, 16, 128  # The most that are shown in one showing.
_CALLS, _FEWEST_SHOWINGS = 512, 8  # So many calls catch a coin that falls once in a hundred.
_ROUNDING = 1e-6  # A smaller variance of the probabilities comes from an accelerator's last bits.


def draws_of(task: Task, act: Act, batch_size: int, rng: np.random.Generator) -> Draws:
    """Shows the agent the same few episodes again and again, with several copies of each in the batch."""
    copies = min(_COPIES, batch_size)
    starts = spread_evenly(task.start(task.levels.home), min(_EPISODES, batch_size // copies), rng)
    shown: list[list[NDArray[Any]]] = []  # For each step: the rows, `live`, and the last actions and rewards.
    memory: Any = None

    def ask(step: list[NDArray[Any]], is_first: bool) -> Floats:
        """[episodes, copies, A]"""
        nonlocal memory
        rows, live, actions, rewards = (np.repeat(part, copies, axis=0) for part in step)
        keywords = {"live": live, "last_actions": actions, "last_rewards": rewards}
        chances, memory = act(task.observe(rows, task.levels.home), None if is_first else memory, **keywords)
        return chances.reshape(len(starts), copies, -1)

    def actor(states: Ints, live: Mask, actions: Ints, rewards: Floats) -> tuple[Floats, None]:
        rows = task.draw_rows(states, task.levels.home, rng.random((len(states), task.observation_model.row_size)))
        shown.append([rows, live, actions, rewards])
        return ask(shown[-1], len(shown) == 1)[:, 0], None

    play_batch(task, starts, actor, rng)
    del shown[_STEPS:]
    showings = range(max(_CALLS // len(shown), _FEWEST_SHOWINGS))
    answers = np.array([[ask(step, time == 0) for time, step in enumerate(shown)] for _ in showings])
    answers *= np.array([live for _, live, _, _ in shown])[..., None, None]
    variances = answers.var(axis=(0, 3))
    if variances.max() < _ROUNDING:
        return "none"
    # This ratio is about 1 if each copy has its own draws, and `copies` if they all have the same.
    ratio = copies * answers.mean(axis=3).var(axis=0).sum() / variances.sum()
    return "shared" if copies > 1 and ratio > copies**0.5 else "own"


def one_by_one(act: Act) -> Act:
    """`act`, called for each episode apart. Each comes as a pair, since a function that squeezes fails on one."""

    def apart(observations: nested.Batch, memory: Any, **keywords: Any) -> tuple[Floats, Any]:
        live, found = keywords["live"], []
        memories = [None] * len(live) if memory is None else memory
        for place in np.flatnonzero(live):
            pair = [place, place]
            own = {name: values[pair] for name, values in keywords.items()}
            chances, memories[place] = act(nested.take(observations, pair), memories[place], **own)
            found.append(chances[0])
        every = np.zeros((len(live), len(found[0])))
        every[live] = found
        return every, memories

    return apart

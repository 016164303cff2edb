"""A failed episode and its decisive mistake: found among an agent's steps, and drawn on its level."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Polygon
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation import Evaluation
from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.returns.episodes import WASTED
from gengap.evaluation.scores.mistakes import Mistakes
from gengap.evaluation.scores.plan import plan_of
from gengap.levels.drawing import Drawing
from gengap.plot.gallery import draw_observation
from gengap.plot.policies import STEPS, WRONG_ARROW, draw_tiles
from gengap.plot.sources import evaluation_of
from gengap.plot.style import BLUE, INK, MUTED, axes_or_new
from gengap.tasks import Task


@dataclass(frozen=True, eq=False)
class FailedEpisode:
    """One episode that lost return. Its mistake is the choice that cost the most, over all the times it was made."""

    task: Task
    split: str  # Of its images.
    level: int  # A place in `task.levels`.
    states: NDArray[np.intp]  # [steps]
    actions: NDArray[np.intp]  # [steps]
    times: NDArray[np.intp]  # The steps at which it made the mistake, counted from 0.
    cost: float  # The regret of those steps.
    lost: float  # The regret of all its steps.
    wrong_steps: int  # How many of all its steps have any regret.

    @classmethod
    def in_level(cls, result: Evaluation, split: str, level: int, shift: str | None = None) -> Self | None:
        """The episode that loses the most in a level. None if none makes a mistake."""
        task = result.task
        steps = result.steps(split, str(task.levels.splits[level]), shift, level=level)
        lost = steps.groupby("episode")["regret"].sum()[steps["episode"][steps["decisive"]]]
        if lost.empty:
            return None
        own = steps[steps["episode"] == lost.round(9).idxmax()]
        states, actions, regrets = (own[name].to_numpy() for name in ("state", "action", "regret"))
        # A cheap step that is repeated until the time runs out can cost far more than the costliest single step.
        decisive = own.groupby(["state", "action"])["regret"].transform("sum").to_numpy(np.float32).argmax()
        times = np.flatnonzero((states == states[decisive]) & (actions == actions[decisive]))
        return cls(
            task, split, level, states, actions, times, regrets[times].sum(), regrets.sum(), int((regrets > 0).sum())
        )

    @property
    def state(self) -> int:
        return int(self.states[self.times[0]])

    @property
    def action(self) -> int:
        return int(self.actions[self.times[0]])

    @property
    def better_action(self) -> int:
        return int(plan_of(self.task).returns.optimal_policy[self.state].argmax())

    @property
    def drawing(self) -> Drawing | None:
        return self.task.levels.drawings[self.level]

    @property
    def was_stuck(self) -> bool:
        """Whether it was still repeating the mistake when its time ran out."""
        if len(self.times) < 3:
            return False
        return bool(self.times[-1] + np.diff(self.times).max() >= self.task.levels.horizons[self.level])

    def place(self, states: Any) -> Any:
        """The numbers of `states` within their level, by which its drawing goes."""
        return states - self.task.levels.offsets[self.task.levels.level_of[states]]

    def rows(self, result: Evaluation) -> NDArray[np.integer]:
        """[1, K]: an observation of the mistake's state. If it has several, one that drew this mistake, where known."""
        rows = self.task.grading_rows(self.state, self.split)
        if len(rows) > 1 and (found := mistakes_of(result, self.split, str(self.task.levels.splits[self.level]))):
            rows = np.concatenate([found.rows[(found.states == self.state) & (found.actions == self.action)], rows])
        return rows[:1]


def mistakes_of(result: Evaluation, split: str, levels: str | None = None) -> Mistakes | None:
    """None for recorded episodes that do not cover the split, or do not say which images they showed."""
    try:
        return result.mistakes(split, levels)
    except NotMeasuredError:
        return None


def worst_failures(result: Evaluation, split: str, shift: str | None, count: int) -> list[FailedEpisode]:
    """A failed episode from each of the `count` levels of a split that lose the most."""
    own, levels = result.task.levels, [0]
    if len(own.seeds) > 1:
        scores = result.level_scores(split if own.has_own(split) else "train", shift)
        levels = scores["level"][scores["regret"] > 0].iloc[:count].tolist()
    found = (FailedEpisode.in_level(result, "test" if shift else split, level, shift) for level in levels)
    return [each for each in found if each is not None]


def episode(source: Any, ax: Axes | None = None, *, split: str = "test", shift: str | None = None) -> Axes:
    """An agent's worst episode in a split: its start, its path, its decisive mistake in red and a better move in blue.

    A task with no drawing gets the observation at that mistake.
    """
    if (result := evaluation_of(source)) is None:
        raise InputError("A study stores no episodes. Give what gengap.evaluate or gengap.train returned.")
    if not (found := worst_failures(result, split, shift, 1)):
        raise InputError(f"The agent makes no mistake in the {split} split, so it has no failed episode to draw.")
    ax = axes_or_new(ax)
    if found[0].drawing is None:
        draw_observation(ax, result.task, found[0].rows(result), found[0].split)
    else:
        draw_failure(ax, found[0])
    return ax


def draw_failure(ax: Axes, failure: FailedEpisode) -> None:
    """The level as it stood at the mistake, with the episode on it."""
    drawing = failure.drawing
    assert drawing is not None
    places, here = failure.place(failure.states), failure.place(failure.state)
    tiles = drawing.stages[drawing.places[here, 0]]
    draw_tiles(ax, tiles)
    cells, side = drawing.places[places, 1:].astype(float), max(tiles.shape)
    path = np.vstack([cells, cells[-1] + _last_move(failure, drawing)])
    ax.plot(*path.T[::-1], color=MUTED, linewidth=min(2.5, 25 / side), alpha=0.7, solid_joinstyle="round", zorder=2)
    for cell, place, colour in ((cells[0], places[0], "white"), (cells[failure.times[0]], here, INK)):
        facing = None if drawing.facing is None else int(drawing.facing[place])
        _draw_agent(ax, cell, facing, colour)
    ax.add_patch(
        Circle(tuple(cells[0][::-1]), 0.46, fill=False, edgecolor=INK, linewidth=min(1.2, 14 / side), zorder=3)
    )
    for action, colour in ((failure.better_action, BLUE), (failure.action, WRONG_ARROW)):
        step = STEPS[drawing.arrows[here, action]][::-1]
        if step.any() and action != WASTED:
            tail = cells[failure.times[0]][::-1] + 0.3 * step
            shape = {"width": 0.11, "head_width": 0.34, "head_length": 0.26, "length_includes_head": True}
            ax.arrow(*tail, *0.6 * step, color=colour, linewidth=0, zorder=5, **shape)


def _last_move(failure: FailedEpisode, drawing: Drawing) -> NDArray[np.intp]:
    """Where the last step led, if it surely moved the agent to an ending. Drawings give endings no place."""
    task, state, action = failure.task, failure.states[-1], failure.actions[-1]
    if action == WASTED:
        return np.zeros(2, np.intp)
    following = task.mdp.transitions[[state * task.mdp.n_actions + action]].indices
    arrow = drawing.arrows[failure.place(state), action]
    is_move = drawing.facing is None or drawing.facing[failure.place(state)] == arrow
    return np.asarray(STEPS[arrow if is_move and len(following) == 1 and task.mdp.terminal[following[0]] else -1])


def _draw_agent(ax: Axes, cell: NDArray[np.float64], facing: int | None, colour: str) -> None:
    """A triangle that points the way that it faces, or a disc."""
    style: dict[str, Any] = {"facecolor": colour, "edgecolor": INK, "linewidth": 1.0, "zorder": 4}
    if facing is None:
        ax.add_patch(Circle((cell[1], cell[0]), 0.2, **style))
        return
    ahead = STEPS[facing][::-1]
    across = np.array([-ahead[1], ahead[0]])
    corners = [0.28 * ahead, 0.2 * (across - ahead), -0.2 * (across + ahead)]
    ax.add_patch(Polygon(cell[::-1] + np.array(corners), **style))

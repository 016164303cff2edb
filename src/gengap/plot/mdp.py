"""A drawing of an MDP, made from its own tables: a grid, a chain, a ring of states, or a matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import MaxNLocator

from gengap.plot.maps import MAX_WRITTEN_SIDE, WALL, StateMap, draw_grid
from gengap.plot.style import BLUE, INK, MUTED, VERMILION
from gengap.tasks import Task

# Each direction's step in (row, column).
DIRECTIONS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_MAX_CHAIN, _MAX_RING = 13, 24
CHAIN_SIZE = (1.35, 4.6)  # Height and width, in inches.


@dataclass(frozen=True)
class _Move:
    """The actions that can take one state to another."""

    state: int
    next_state: int
    actions: list[int]
    optimal: bool
    held_out: bool


def mdp_shape(task: Task) -> str:
    """How `draw_mdp` lays the task out: as a "grid", a "chain", a "ring" or a "matrix"."""
    if task.mdp.grid is not None:
        return "grid"
    if task.mdp.n_states > _MAX_RING:
        return "matrix"
    is_chain = all(abs(move.state - move.next_state) == 1 for move in _moves(task))
    return "chain" if is_chain and task.mdp.n_states <= _MAX_CHAIN else "ring"


def draw_mdp(ax: Axes, task: Task) -> None:
    """The task's MDP, with its optimal policy and what is held out."""
    draw = {"grid": _draw_policy, "matrix": _draw_matrix}.get(mdp_shape(task), _draw_graph)
    draw(ax, task, StateMap.from_summary(task.summary()))


def mdp_key(task: Task) -> str:
    """How to read `draw_mdp`, for its caption."""
    shape, steps = mdp_shape(task), _steps(task)
    states, actions = bool(task.holdout.held_out_states.any()), bool(task.holdout.held_out_actions.any())
    if shape == "grid":
        key = "Arrows are optimal actions." if steps else "A cell gives the number of its first optimal action."
        key += (" An orange cross marks a held-out action" + ("." if steps else "'s state.")) * actions
        return f"{key} {StateMap.from_summary(task.summary()).key()}"
    if shape == "matrix":
        key = "A dot joins a state to one that its first optimal action can lead to."
        return key + " Orange crosses start from held-out states." * states
    key = "Circles are states: S is the start and T terminal. Solid blue arrows are moves that an optimal action makes"
    key += ", and grey ones the other moves; staying in place is not drawn."
    key += " Dashed orange marks what is held out." * (states or actions)
    if shape == "chain":
        key += " The number on an arrow is its action." + " Each state's held-out actions are below it." * actions
    return key


def _steps(task: Task) -> list[tuple[int, int]]:
    """Each action's step on the grid, or nothing unless every action is named after a direction."""
    names = [name.lower() for name in task.mdp.action_names]
    return [DIRECTIONS[name] for name in names] if set(names) <= set(DIRECTIONS) else []


def _draw_policy(ax: Axes, task: Task, layout: StateMap) -> None:
    mdp, truth, holdout = task.mdp, task.truth, task.holdout
    assert layout.walls is not None
    draw_grid(ax, layout)
    columns, side = layout.walls.shape[1], max(layout.walls.shape)
    steps = np.array(_steps(task), float) if _steps(task) else np.full((mdp.n_actions, 2), 0.3)
    states, actions = np.nonzero(truth.optimal & layout.playable[:, None])
    if _steps(task):
        down, across = steps[actions].T
        # A lone arrow is centred in its cell; tied ones fan out from the middle.
        tail = np.where(truth.optimal.sum(axis=1)[states] == 1, -0.26, 0.0)
        length = np.where(tail < 0, 0.52, 0.42)
        x, y = states % columns + tail * across, states // columns + tail * down
        units: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "units": "xy"}
        shape: dict[str, Any] = {"scale": 1, "width": 0.06, "headwidth": 4, "headlength": 3.6, "headaxislength": 3.2}
        ax.quiver(x, y, length * across, length * down, color=BLUE, rasterized=side > 30, **units, **shape)
    elif side <= 2 * MAX_WRITTEN_SIDE:
        for state in np.unique(states):
            text = str(truth.optimal[state].argmax())
            ax.text(state % columns, state // columns, text, ha="center", va="center", size=min(9, 90 / side), c=BLUE)
    states, actions = np.nonzero(holdout.held_out_actions)
    down, across = steps[actions].T * (0.36 if _steps(task) else 1)
    size = min(4.0, 36 / side)
    ax.plot(states % columns + across, states // columns + down, "x", color=VERMILION, ms=size, mew=size / 3.5)


def _moves(task: Task) -> list[_Move]:
    mdp, truth, holdout = task.mdp, task.truth, task.holdout
    possible = mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states) > 0
    moves = []
    for state, next_state in np.argwhere(possible.any(axis=1)).tolist():
        if state != next_state:
            actions = np.flatnonzero(possible[state, :, next_state])
            optimal, held_out = truth.optimal[state, actions].any(), holdout.held_out_actions[state, actions].all()
            moves.append(_Move(state, next_state, actions.tolist(), bool(optimal), bool(held_out)))
    return moves


def _few(actions: list[int]) -> str:
    return ",".join(map(str, actions)) if len(actions) <= 2 else f"{actions[0]},…"


def _draw_graph(ax: Axes, task: Task, layout: StateMap) -> None:
    count, chain = task.mdp.n_states, mdp_shape(task) == "chain"
    if chain:
        places = np.column_stack([np.arange(count), np.zeros(count)])
        ax.set(xlim=(-0.5, count - 0.5), ylim=(-1.25, 1.0), box_aspect=CHAIN_SIZE[0] / CHAIN_SIZE[1])
    else:
        angles = 2 * np.pi * np.arange(count) / count
        places = np.column_stack([np.sin(angles), np.cos(angles)])
        ax.set(xlim=(-1.25, 1.25), ylim=(-1.25, 1.25), aspect="equal")
    ax.set_axis_off()
    for move in sorted(_moves(task), key=lambda move: move.optimal):
        colour = VERMILION if move.held_out else BLUE if move.optimal else "#7d8793"
        lift = np.array([0, 0.2 * np.sign(move.next_state - move.state) if chain else 0])
        arrow = FancyArrowPatch(
            places[move.state] + lift,
            places[move.next_state] + lift,
            connectionstyle=f"arc3,rad={-0.55 if chain else 0.18}",
            arrowstyle="-|>",
            mutation_scale=8,
            shrinkA=3 if chain else 9,
            shrinkB=3 if chain else 9,
            color=colour,
            linewidth=1.3 if move.optimal else 0.8,
            linestyle=(0, (2.5, 1.5)) if move.held_out else "-",
        )
        ax.add_patch(arrow)
        if chain:
            x = (move.state + move.next_state) / 2
            height = (0.2 + 0.45 * min(2.0, 11 / count) ** 0.6) * np.sign(lift[1])
            ax.text(x, height, _few(move.actions), ha="center", va="center", size=8, color=colour)
    for state, (x, y) in enumerate(places):
        edge, dashes = (VERMILION, "--") if layout.held_out[state] else (INK, "-")
        ax.scatter(x, y, 250, WALL if layout.terminal[state] else "white", ec=edge, ls=dashes, lw=1, zorder=3)
        ax.text(x, y, str(state), ha="center", va="center_baseline", size=8, zorder=4)
        letter = "T" if layout.terminal[state] else "S" if layout.start[state] else ""
        across, up = (x, 0.8) if chain else (1.19 * x, 1.19 * y)
        ax.text(across, up, letter, ha="center", va="center", size=8, weight="bold", color=MUTED)
        if chain and (held_out := np.flatnonzero(task.holdout.held_out_actions[state]).tolist()):
            ax.text(x, -1.08, f"×{_few(held_out)}", ha="center", va="center", size=8, color=VERMILION)


def _draw_matrix(ax: Axes, task: Task, layout: StateMap) -> None:
    mdp, truth = task.mdp, task.truth
    pairs = np.arange(mdp.n_states) * mdp.n_actions + truth.optimal.argmax(axis=1)
    states, next_states = mdp.transitions[pairs].nonzero()
    size = float(np.clip(250 / mdp.n_states, 1.2, 5))
    for held_out, colour, marker in ((False, BLUE, "."), (True, VERMILION, "x")):
        shown = ~layout.terminal[states] & (layout.held_out[states] == held_out)
        ax.plot(states[shown], next_states[shown], marker, color=colour, ms=size, rasterized=len(states) > 2000)
    ax.set(xlabel="state", ylabel="next state", aspect="equal")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))

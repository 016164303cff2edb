"""A drawing of an MDP, made from its own tables: a grid, a chain, a ring of states, or a matrix."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import MaxNLocator

from gengap.plot.maps import WALL, StateMap
from gengap.plot.policies import Sheet, draw_policy, sheet_key
from gengap.plot.style import BLUE, HELD_OUT, INK, MUTED
from gengap.tasks import Task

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
    if sheet := Sheet.of(task):
        draw_policy(ax, task, sheet)
    else:
        draw = _draw_matrix if mdp_shape(task) == "matrix" else _draw_graph
        draw(ax, task, StateMap.from_summary(task.summary()))


def mdp_key(task: Task) -> str:
    """How to read `draw_mdp`, for its caption."""
    if sheet := Sheet.of(task):
        return f"Arrows are optimal actions. {sheet_key(task, sheet)}"
    shape = mdp_shape(task)
    states, actions = bool(task.holdout.held_out_states.any()), bool(task.holdout.held_out_actions.any())
    if shape == "matrix":
        key = "A dot joins a state to one that its first optimal action can lead to."
        return key + " Purple crosses start from held-out states." * states
    key = "Circles are states, and S is the start. Solid blue arrows are moves that an optimal action makes"
    key += ", and grey ones the other moves; staying in place is not drawn."
    key += " Dashed purple marks what is held out." * (states or actions)
    if shape == "chain":
        key += " The number on an arrow is its action." + " Each state's held-out actions are below it." * actions
    return key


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


def _draw_graph(ax: Axes, task: Task, state_map: StateMap) -> None:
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
        colour = HELD_OUT if move.held_out else BLUE if move.optimal else "#7d8793"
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
        edge, dashes = (HELD_OUT, "--") if state_map.held_out[state] else (INK, "-")
        ax.scatter(x, y, 250, WALL if state_map.terminal[state] else "white", ec=edge, ls=dashes, lw=1, zorder=3)
        ax.text(x, y, str(state), ha="center", va="center_baseline", size=8, zorder=4)
        letter = "end" if state_map.terminal[state] else "S" if state_map.start[state] else ""
        across, up = (x, 0.8) if chain else (1.19 * x, 1.19 * y)
        ax.text(across, up, letter, ha="center", va="center", size=8, weight="bold", color=MUTED)
        if chain and (held_out := np.flatnonzero(task.holdout.held_out_actions[state]).tolist()):
            ax.text(x, -1.08, f"×{_few(held_out)}", ha="center", va="center", size=8, color=HELD_OUT)


def _draw_matrix(ax: Axes, task: Task, state_map: StateMap) -> None:
    mdp, truth = task.mdp, task.truth
    pairs = np.arange(mdp.n_states) * mdp.n_actions + truth.optimal.argmax(axis=1)
    states, next_states = mdp.transitions[pairs].nonzero()
    size = float(np.clip(250 / mdp.n_states, 1.2, 5))
    for held_out, colour, marker in ((False, BLUE, "."), (True, HELD_OUT, "x")):
        shown = ~state_map.terminal[states] & (state_map.held_out[states] == held_out)
        ax.plot(states[shown], next_states[shown], marker, color=colour, ms=size, rasterized=len(states) > 2000)
    ax.set(xlabel="state", ylabel="next state", aspect="equal")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))

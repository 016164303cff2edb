"""A drawing of an MDP, made from its own tables: a grid, a chain, a ring of states, or a matrix."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from gengap.mdps import HoldOut, TabularMDP, Truth
from gengap.report.blocks import Panel
from gengap.report.maps import MAX_WRITTEN_SIDE, WALL, StateMap, draw_grid, grid_height
from gengap.report.style import BLUE, INK, MUTED, VERMILION

# Each direction's step in (row, column).
DIRECTIONS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_MAX_CHAIN, _MAX_RING = 13, 24
_CHAIN_SIZE = (1.35, 4.6)  # Height and width, in inches.


@dataclass(frozen=True)
class _Move:
    """The actions that can take one state to another."""

    state: int
    next_state: int
    actions: list[int]
    optimal: bool
    held_out: bool


def state_map(mdp: TabularMDP, holdout: HoldOut) -> StateMap:
    """The map of `mdp`."""
    return StateMap(mdp.grid.walls if mdp.grid else None, holdout.start > 0, mdp.terminal, holdout.held_out_states)


def mdp_panel(title: str, mdp: TabularMDP, truth: Truth, holdout: HoldOut) -> tuple[Panel, str]:
    """The MDP with its optimal policy and what is held out, and the words that say how to read the drawing."""
    layout = state_map(mdp, holdout)
    if layout.walls is not None:
        draw = partial(_draw_policy, mdp=mdp, truth=truth, holdout=holdout)
        marks = "Arrows are optimal actions." if _steps(mdp) else "A cell gives the number of its first optimal action."
        if holdout.held_out_actions.any():
            marks += " An orange cross marks a held-out action" + ("." if _steps(mdp) else "'s state.")
        return Panel(title, draw, grid_height(layout.walls, 3.2)), f"{marks} {layout.key()}"
    if mdp.n_states > _MAX_RING:
        key = "A dot joins a state to one that its first optimal action can lead to."
        if layout.held_out.any():
            key += " Orange crosses start from held-out states."
        return Panel(title, partial(_draw_matrix, mdp=mdp, truth=truth, layout=layout), 3.3), key
    moves = _moves(mdp, truth, holdout)
    chain = mdp.n_states <= _MAX_CHAIN and all(abs(move.state - move.next_state) == 1 for move in moves)
    key = "Circles are states: S is the start and T terminal. Solid blue arrows are moves that an optimal action makes"
    key += ", and grey ones the other moves; staying in place is not drawn."
    if chain:
        key += " The number on an arrow is its action."
    if layout.held_out.any() or any(move.held_out for move in moves):
        key += " Dashed orange marks what is held out."
    notes = _held_out_notes(holdout) if chain else {}
    if notes:
        key += " Each state's held-out actions are listed below it."
    draw = partial(_draw_graph, layout=layout, moves=moves, chain=chain, notes=notes)
    return (Panel(title, draw, *_CHAIN_SIZE) if chain else Panel(title, draw, 3.4)), key


def _steps(mdp: TabularMDP) -> list[tuple[int, int]]:
    """Each action's step on the grid, or nothing unless every action is named after a direction."""
    names = [name.lower() for name in mdp.action_names]
    return [DIRECTIONS[name] for name in names] if set(names) <= set(DIRECTIONS) else []


def playable(layout: StateMap) -> NDArray[np.bool_]:
    """The states where a policy is worth drawing: not terminal, and not a wall unless that wall is held out."""
    walls = np.zeros_like(layout.terminal) if layout.walls is None else layout.walls.ravel()
    return ~layout.terminal & (~walls | layout.held_out)


def _draw_policy(axes: Axes, mdp: TabularMDP, truth: Truth, holdout: HoldOut) -> None:
    layout = state_map(mdp, holdout)
    assert layout.walls is not None
    draw_grid(axes, layout)
    columns, side = layout.walls.shape[1], max(layout.walls.shape)
    steps = np.array(_steps(mdp), float) if _steps(mdp) else np.full((mdp.n_actions, 2), 0.3)
    states, actions = np.nonzero(truth.optimal & playable(layout)[:, None])
    if _steps(mdp):
        down, across = steps[actions].T
        # A lone arrow is centred in its cell; tied ones fan out from the middle.
        tail = np.where(truth.optimal.sum(axis=1)[states] == 1, -0.26, 0.0)
        length = np.where(tail < 0, 0.52, 0.42)
        x, y = states % columns + tail * across, states // columns + tail * down
        units: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "units": "xy"}
        shape: dict[str, Any] = {"scale": 1, "width": 0.06, "headwidth": 4, "headlength": 3.6, "headaxislength": 3.2}
        axes.quiver(x, y, length * across, length * down, color=BLUE, rasterized=side > 30, **units, **shape)
    elif side <= 2 * MAX_WRITTEN_SIDE:
        for state in np.unique(states):
            text = str(truth.optimal[state].argmax())
            axes.text(state % columns, state // columns, text, ha="center", va="center", size=min(9, 90 / side), c=BLUE)
    states, actions = np.nonzero(holdout.held_out_actions)
    down, across = steps[actions].T * (0.36 if _steps(mdp) else 1)
    size = min(4.0, 36 / side)
    axes.plot(states % columns + across, states // columns + down, "x", color=VERMILION, ms=size, mew=size / 3.5)


def _moves(mdp: TabularMDP, truth: Truth, holdout: HoldOut) -> list[_Move]:
    possible = mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states) > 0
    moves = []
    for state, next_state in np.argwhere(possible.any(axis=1)).tolist():
        if state != next_state:
            actions = np.flatnonzero(possible[state, :, next_state])
            optimal, held_out = truth.optimal[state, actions].any(), holdout.held_out_actions[state, actions].all()
            moves.append(_Move(state, next_state, actions.tolist(), bool(optimal), bool(held_out)))
    return moves


def _held_out_notes(holdout: HoldOut) -> dict[int, str]:
    return {s: _few(np.flatnonzero(row).tolist()) for s, row in enumerate(holdout.held_out_actions) if row.any()}


def _few(actions: list[int]) -> str:
    return ",".join(map(str, actions)) if len(actions) <= 2 else f"{actions[0]},…"


def _draw_graph(axes: Axes, layout: StateMap, moves: list[_Move], chain: bool, notes: dict[int, str]) -> None:
    count = len(layout.start)
    if chain:
        places = np.column_stack([np.arange(count), np.zeros(count)])
        axes.set(xlim=(-0.5, count - 0.5), ylim=(-1.25, 1.0), box_aspect=_CHAIN_SIZE[0] / _CHAIN_SIZE[1])
    else:
        angles = 2 * np.pi * np.arange(count) / count
        places = np.column_stack([np.sin(angles), np.cos(angles)])
        axes.set(xlim=(-1.25, 1.25), ylim=(-1.25, 1.25), aspect="equal")
    axes.set_axis_off()
    for move in sorted(moves, key=lambda move: move.optimal):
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
        axes.add_patch(arrow)
        if chain:
            x = (move.state + move.next_state) / 2
            height = (0.2 + 0.45 * min(2.0, 11 / count) ** 0.6) * np.sign(lift[1])
            axes.text(x, height, _few(move.actions), ha="center", va="center", size=8, color=colour)
    for state, (x, y) in enumerate(places):
        edge, dashes = (VERMILION, "--") if layout.held_out[state] else (INK, "-")
        axes.scatter(x, y, 250, WALL if layout.terminal[state] else "white", ec=edge, ls=dashes, lw=1, zorder=3)
        axes.text(x, y, str(state), ha="center", va="center_baseline", size=8, zorder=4)
        letter = "T" if layout.terminal[state] else "S" if layout.start[state] else ""
        across, up = (x, 0.8) if chain else (1.19 * x, 1.19 * y)
        axes.text(across, up, letter, ha="center", va="center", size=8, weight="bold", color=MUTED)
        if state in notes:
            axes.text(x, -1.08, f"×{notes[state]}", ha="center", va="center", size=8, color=VERMILION)


def _draw_matrix(axes: Axes, mdp: TabularMDP, truth: Truth, layout: StateMap) -> None:
    pairs = np.arange(mdp.n_states) * mdp.n_actions + truth.optimal.argmax(axis=1)
    states, next_states = mdp.transitions[pairs].nonzero()
    size = float(np.clip(250 / mdp.n_states, 1.2, 5))
    for held_out, colour, marker in ((False, BLUE, "."), (True, VERMILION, "x")):
        shown = ~layout.terminal[states] & (layout.held_out[states] == held_out)
        axes.plot(states[shown], next_states[shown], marker, color=colour, ms=size, rasterized=len(states) > 2000)
    axes.set(xlabel="state", ylabel="next state", aspect="equal")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))

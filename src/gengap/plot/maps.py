"""A number for each state, on the task's grid where it has one and as bars where it has none."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PatchCollection
from matplotlib.colors import Normalize, to_rgba
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from gengap.plot.style import BLUE, FAINT, HELD_OUT, INK, MUTED, plain_ticks

WALL, FLOOR = "#b9c0c9", "#eff2f5"
MAX_WRITTEN_SIDE = 14  # On a larger grid, a cell has no room for a number.
_MAX_BARS = 100


@dataclass(frozen=True)
class StateMap:
    """What a drawing needs to know of a task. `walls` is [rows, columns] or None, and the rest are [states]."""

    walls: NDArray[np.bool_] | None
    start: NDArray[np.bool_]
    terminal: NDArray[np.bool_]
    held_out: NDArray[np.bool_]

    @classmethod
    def from_summary(cls, summary: Mapping[str, Any]) -> "StateMap":
        """The map of the task that `Task.summary` describes."""

        def marked(key: str) -> NDArray[np.bool_]:
            return np.isin(np.arange(summary["n_states"]), summary[key])

        walls = None if summary["grid"] is None else np.array(summary["grid"]["walls"], bool)
        return cls(walls, marked("start"), marked("terminal"), marked("held_out_states"))

    @property
    def playable(self) -> NDArray[np.bool_]:
        """The states where a policy is worth drawing: not terminal, and not a wall unless that wall is held out."""
        walls = np.zeros_like(self.terminal) if self.walls is None else self.walls.ravel()
        return ~self.terminal & (~walls | self.held_out)

    def key(self) -> str:
        """How to read a `draw_states` of this map, for its caption."""
        if self.walls is None:
            return "Held-out states are purple and hatched." if self.held_out.any() else ""
        framed = " Held-out states have a purple frame." if self.held_out.any() else ""
        return f"Grey is wall and S the start.{framed}"


def draw_states(
    ax: Axes, state_map: StateMap, values: NDArray[np.float64], label: str, limits: tuple[float, float] = (0.0, 1.0)
) -> None:
    """`values` [states] on the map. A state whose value is NaN is left blank."""
    draw = _draw_bars if state_map.walls is None else _draw_heat
    draw(ax, state_map, values, label, limits)


def draw_grid(ax: Axes, state_map: StateMap, colours: NDArray[np.float64] | None = None) -> None:
    """The grid with its walls, start, end and held-out states. `colours` is RGBA [states, 4], clear where unset."""
    assert state_map.walls is not None
    rows, columns = state_map.walls.shape
    small = max(rows, columns) <= MAX_WRITTEN_SIDE
    cells = np.where(state_map.walls.reshape(-1, 1), to_rgba(WALL), to_rgba(FLOOR))
    if colours is not None:
        cells = np.where(colours[:, 3:] > 0, colours, cells)
    ax.imshow(cells.reshape(rows, columns, 4), interpolation="none")
    if small:
        ax.hlines(np.arange(rows + 1) - 0.5, -0.5, columns - 0.5, color="white", linewidth=0.8)
        ax.vlines(np.arange(columns + 1) - 0.5, -0.5, rows - 0.5, color="white", linewidth=0.8)
    corners = [divmod(state, columns) for state in np.flatnonzero(state_map.held_out)]
    frames = [Rectangle((column - 0.45, row - 0.45), 0.9, 0.9) for row, column in corners]
    ax.add_collection(PatchCollection(frames, fc="none", ec=HELD_OUT, lw=1.9 if small else 0.8, zorder=3))
    for letter, marked in (("S", state_map.start), ("end", state_map.terminal & ~state_map.walls.ravel())):
        for state in np.flatnonzero(marked) if marked.sum() <= 50 else ():
            row, column = divmod(state, columns)
            ink = ink_on(cells[state])
            if letter == "S" and small:  # The middle of the cell is kept for its number or arrow.
                ax.text(column - 0.42, row - 0.42, letter, ha="left", va="top", fontsize=5.5, weight="bold", c=ink)
            else:
                size = min(8, 62 / max(rows, columns)) if small else 6
                ax.text(column, row, letter, ha="center", va="center_baseline", size=size, weight="bold", c=ink)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(MAX_WRITTEN_SIDE + 1 if small else 6, integer=True, min_n_ticks=1))
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    ax.tick_params(length=0, labelsize=7.5, labelcolor=MUTED)
    ax.spines[:].set_visible(False)


def ink_on(colour: NDArray[np.float64]) -> str:
    """The ink that shows on an RGBA background."""
    return INK if colour[:3] @ [0.299, 0.587, 0.114] > 0.55 else "white"


def _draw_heat(
    ax: Axes, state_map: StateMap, values: NDArray[np.float64], label: str, limits: tuple[float, float]
) -> None:
    assert state_map.walls is not None
    scale = ScalarMappable(Normalize(*limits), matplotlib.colormaps["viridis"])
    colours = scale.to_rgba(np.ma.masked_invalid(values))
    draw_grid(ax, state_map, colours)
    if max(state_map.walls.shape) <= MAX_WRITTEN_SIDE and max(map(abs, limits)) < 1000:
        size = min(8.0, 62 / max(state_map.walls.shape))
        for state in np.flatnonzero(np.isfinite(values)):
            row, column = divmod(state, state_map.walls.shape[1])
            text = _short(values[state], max(map(abs, limits)))
            ax.text(column, row + 0.04, text, ha="center", va="center", size=size, color=ink_on(colours[state]))
    bar = ax.figure.colorbar(scale, cax=ax.inset_axes((1.04, 0.0, 0.045, 1.0)), label=label, format=plain_ticks())
    bar.outline.set_visible(False)


def _short(value: float, largest: float) -> str:
    """`value` in about three characters."""
    text = f"{value:.2f}" if largest <= 1 else f"{value:.1f}" if largest < 10 else f"{value:.0f}"
    if largest <= 1:
        text = text.replace("0.", ".").replace("1.00", "1")
    return text.replace("-", "−")


def _draw_bars(
    ax: Axes, state_map: StateMap, values: NDArray[np.float64], label: str, limits: tuple[float, float]
) -> None:
    graded = np.isfinite(values)
    for held_out, colour in ((False, BLUE), (True, HELD_OUT)):
        states = np.flatnonzero(graded & (state_map.held_out == held_out))
        if graded.sum() <= _MAX_BARS:
            ax.bar(states, values[states], color=colour, hatch="////" * held_out, edgecolor="white", linewidth=0)
            # A bar of no height would look like a state that was not graded.
            ax.hlines(values[states], states - 0.4, states + 0.4, color=colour, linewidth=1.5)
        else:
            ax.plot(states, values[states], "x" if held_out else ".", color=colour, ms=3, rasterized=True)
    margin = 0.03 * (limits[1] - limits[0])
    ax.set(ylim=(limits[0] - margin, limits[1] + margin), xlabel="state", ylabel=label)
    ax.xaxis.set_major_locator(MaxNLocator(11 if len(values) <= 100 else 5, integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(plain_ticks())
    ax.grid(axis="y", color=FAINT)

"""What the families on a grid share. Their actions are up, down, left and right, and a move into a wall stays put."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gengap.errors import InputError, check_choice, check_count, check_number
from gengap.levels.drawing import AGENT, FLOOR, GOAL, WALL, Drawing
from gengap.levels.legend import Legend
from gengap.mdps import TabularMDP
from gengap.mdps.arrays import Floats, Ints, Mask
from gengap.mdps.sources.gridworld import ACTION_NAMES, slippery
from gengap.streams import uniform

MAX_SIDE = 50
_SHARING_A_SIDE = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)
TILE_WORDS = {FLOOR: ("floor", "_"), WALL: ("wall", "#"), GOAL: ("goal", "O"), AGENT: ("you", "P")}
Cells = NDArray[np.uint8]
Places = NDArray[np.int32]  # [S, 3]: the stage, row and column of each state, as in a `Drawing`.


@dataclass(frozen=True)
class Physics:
    """The rules of motion that a family's options set."""

    slip: float  # The chance that a move goes at a right angle, to either side with equal chance.
    discount: float

    @classmethod
    def checked(cls, slip: float, discount: float) -> Self:
        return cls(check_number("slip", slip, 0.0, 1.0), check_number("discount", discount, 0.0, 1.0))

    @property
    def rules(self) -> str:
        """In words, for a prompt."""
        slip = f" With a chance of {self.slip:.0%}, you slip to one side of the way that you chose." * bool(self.slip)
        return f"Each action moves you one cell. A move into a wall or off the grid does nothing.{slip}"

    def mdp(self, following: Ints, starts: Mask, terminal: Mask, rewards: Floats | float = -1.0) -> TabularMDP:
        """The MDP whose moves aim at `following` [S, 4]. A step pays the `rewards` [S] of the state it reaches."""
        following = np.where(terminal[:, None], 0, following)  # What lies past an ending need not be a state.
        paid = np.broadcast_to(rewards, len(following))
        transitions = slippery(following, self.slip) if self.slip else following
        return TabularMDP(
            transitions,
            (transitions @ paid).reshape(following.shape) if self.slip else paid[following],
            start=starts / starts.sum(),
            terminal=terminal,
            discount=self.discount,
            action_names=ACTION_NAMES,
            infer_terminal=False,
        )


@dataclass(frozen=True)
class Camera:
    """What the agent is shown: the whole map, or a window of it with the agent at the centre."""

    window: tuple[int, int] | None  # Its rows and columns, or None for the map.
    is_text: bool = False  # Whether the agent reads what it is shown, as a prompt.

    @classmethod
    def checked(cls, view: str, window: int | None, shape: tuple[int, int]) -> Self:
        """With no `window`, a centred view is just large enough to show all of a level of this `shape`."""
        view = check_choice("view", str(view).lower().replace("centered", "centred"), ("centred", "map", "text"))
        if window is None:
            return cls((2 * shape[0] - 1, 2 * shape[1] - 1) if view == "centred" else None, view == "text")
        if view == "map":
            raise InputError('window is the side of the centred view. Leave it out, or give view="centred".')
        if check_count("window", window, 3, 2 * MAX_SIDE - 1) % 2 == 0:
            raise InputError(f"window is {window}, but it must be odd, so that the agent is at its centre.")
        return cls((window, window), view == "text")

    def legend(self, rules: str, tiles: dict[int, tuple[str, str]]) -> Legend | None:
        """The family's legend, if the view is text. `tiles` adds to the four that all grids have, or renames them."""
        window = " You see only the cells around you." * bool(self.window)
        return Legend(rules + window, TILE_WORDS | tiles) if self.is_text else None

    def tiles(self, stages: Cells, places: Places, agent: Cells | int = AGENT) -> Cells:
        """[S, H, W]: what each state shows. `agent` is the kind of tile in the agent's own cell."""
        stage, row, column = places.T
        if self.window is None:
            tiles = stages[stage]
            tiles[np.arange(len(places)), row, column] = agent
            return tiles
        above, beside = self.window[0] // 2, self.window[1] // 2
        padded = np.pad(stages, ((0, 0), (above, above), (beside, beside)), constant_values=WALL)
        tiles = sliding_window_view(padded, (1, *self.window))[stage, row, column, 0]
        tiles[:, above, beside] = agent
        return tiles


def check_shape(rows: int, columns: int, least: int) -> tuple[int, int]:
    """The shape of a grid, if both sides are from `least` to `MAX_SIDE`."""
    return check_count("rows", rows, least, MAX_SIDE), check_count("columns", columns, least, MAX_SIDE)


def cell_count(name: str, share: float, cells: int, spared: int) -> int:
    """How many of `cells` the option `name` asks for, if that leaves `spared` of them free."""
    count = int(check_number(name, share, 0.0, 1.0) * cells + 0.5)
    if count > cells - spared:
        raise InputError(
            f"{name} is {share:g}, or {count} of {cells} cells, but {cells - spared} at most fit. Use fewer."
        )
    return count


def pick(rng: np.random.Generator, choices: Ints) -> int:
    """One of `choices`, the same under every NumPy version."""
    return int(choices[int(uniform(rng, 1)[0] * len(choices))])


def add_walls(cells: Cells, count: int, order: list[int]) -> None:
    """Turn `count` floor cells into walls, in `order`, but never one that would cut the rest in two."""
    free = cells != WALL
    added = True
    while count and added:  # A cell that had to be passed over may be free to go later.
        added = False
        for cell in order:
            if count and cells.flat[cell] == FLOOR:
                free.flat[cell] = False
                if scipy.ndimage.label(free, _SHARING_A_SIDE)[1] == 1:
                    cells.flat[cell], count, added = WALL, count - 1, True
                else:
                    free.flat[cell] = True


def places_of(cells: Ints, stages: Cells) -> Places:
    """The place of each of `cells`, which count through all of `stages`, row by row."""
    return np.stack(np.unravel_index(cells, stages.shape), axis=1).astype(np.int32)


def drawing_of(stages: Cells, places: Places) -> Drawing:
    """The drawing of a level in which the four actions move the agent."""
    return Drawing(stages, places, np.broadcast_to(np.arange(4, dtype=np.int8), (len(places), 4)))

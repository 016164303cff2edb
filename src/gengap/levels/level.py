"""One level, and a family of them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError, check_count
from gengap.levels.drawing import Drawing, grid_drawing
from gengap.mdps import TabularMDP
from gengap.mdps.arrays import frozen, numbers, some, state_mask
from gengap.registration import HORIZON

MAX_LEVEL_STATES = 50_000


class Level:
    """A small MDP, with what each of its states looks like. Give `observations` or `tiles`.

    Args:
        mdp: the level's own states, start and terminal states.
        observations: [S, ...]. uint8 is taken for pixels, and any other numbers become float32.
        tiles: [S, H, W] kinds of tile, from 0 to 255, which a dataset can paint.
        goal: the terminal states that count as success. By default, all of them.
        horizon: the steps within which an episode must succeed.
        drawing: the level from above, for pages. An MDP that is a grid has one already.
    """

    def __init__(
        self,
        mdp: TabularMDP,
        observations: Any = None,
        *,
        tiles: Any = None,
        goal: Any = None,
        horizon: int = HORIZON,
        drawing: Drawing | None = None,
    ) -> None:
        if not isinstance(mdp, TabularMDP):
            raise InputError(f"A Level's mdp is a {type(mdp).__name__}, but it must be a gengap.TabularMDP.")
        if mdp.n_states > MAX_LEVEL_STATES:
            raise InputError(
                f"The level has {mdp.n_states:,} states, but the limit is {MAX_LEVEL_STATES:,}. Use smaller levels."
            )
        if (observations is None) == (tiles is None):
            raise InputError("A Level takes either observations=[S, ...] or tiles=[S, H, W]. Give one of the two.")
        self.mdp = mdp
        self.is_tiled = tiles is not None
        # What the states that are not terminal show, in order.
        self.frames = frozen(_tiles(mdp, tiles) if self.is_tiled else live_observations(mdp, observations))
        self.names_goal = goal is not None
        self.goal = mdp.terminal if goal is None else frozen(state_mask("goal", goal, mdp.n_states))
        if (running := np.flatnonzero(self.goal & ~mdp.terminal)).size:
            raise InputError(f"goal names {some(running)}, where episodes go on. List it in the MDP's terminal too.")
        self.horizon = check_count("horizon", horizon, maximum=10**6)
        self.drawing = drawing or grid_drawing(mdp, self.goal)

    def appearance(self) -> bytes:
        """A hash of all that the level shows, however its states are numbered and wherever it starts."""
        return hashlib.sha256(b"".join(sorted({frame.tobytes() for frame in self.frames}))).digest()

    def shared(self) -> dict[str, object]:
        """What all the levels of a family have in common."""
        return {
            "number of actions": self.mdp.n_actions,
            "action names": self.mdp.action_names,
            "discount": self.mdp.discount,
            "observation shape": self.frames.shape[1:],
            "kind of observation": "tiles" if self.is_tiled else self.frames.dtype.name,
            "horizon": self.horizon,
        }


@dataclass(frozen=True)
class Family:
    """A function from a seed to a level."""

    name: str
    make: Callable[[int], Level]
    identify: Callable[[int], bytes] | None = None  # Seeds for which it is equal give one level. It makes none.
    tile_kinds: int | None = None  # If it is known before any level is made.


def _live_rows(mdp: TabularMDP, name: str, value: Any) -> NDArray[Any]:
    array = numbers(name, value)
    if array.shape[:1] != (mdp.n_states,) or not array.size:
        raise InputError(
            f"{name} has shape {array.shape}, but it needs a row for each of the {mdp.n_states} states, terminal ones "
            "included."
        )
    return np.asarray(array[~mdp.terminal])


def live_observations(mdp: TabularMDP, value: Any) -> NDArray[Any]:
    """The checked rows of `value` [S, ...] for the states that are not terminal, as uint8 or float32."""
    rows = _live_rows(mdp, "observations", value)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.dtype == np.uint8:
        return rows
    with np.errstate(over="ignore"):
        rows = rows.astype(np.float32) + np.float32(0)  # Adding zero turns -0.0 into 0.0, which looks the same.
    if (bad := np.flatnonzero(~mdp.terminal)[~np.isfinite(rows.reshape(len(rows), -1)).all(axis=1)]).size:
        raise InputError(f"The observations of {some(bad)} are not finite as float32. Give finite numbers.")
    return rows


def _tiles(mdp: TabularMDP, value: Any) -> NDArray[np.uint8]:
    rows = _live_rows(mdp, "tiles", value)
    with np.errstate(invalid="ignore"):
        kinds = rows.astype(np.uint8)
    if rows.ndim != 3 or np.any(kinds != rows):
        raise InputError(
            f"tiles has shape {np.shape(value)} and values from {rows.min()} to {rows.max()}, but it must be [S, H, W] "
            "whole numbers from 0 to 255. Give anything else as observations."
        )
    return kinds

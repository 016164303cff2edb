"""A cue: a colour that gives the best action away, as a shortcut past the image."""

import colorsys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError, check_number
from gengap.mdps import solve
from gengap.observations.distractors import Distracted
from gengap.observations.labelled import LabelledImages
from gengap.observations.model import ObservationModel, Rows, Tables
from gengap.streams import stream, uniform

_ROWS = 10_000  # Where states have few images, these are repeated in several colours, up to this many in all.


def action_colours(n_actions: int) -> NDArray[np.float32]:
    """[A, 3]: evenly spaced hues from red on, each with a brightest channel of 1. Two actions are red and cyan."""
    return np.array([colorsys.hsv_to_rgb(action / n_actions, 1, 1) for action in range(n_actions)], np.float32)


@dataclass(eq=False, kw_only=True)
class Cued(Distracted):
    """Grey images tinted with an action's colour: an optimal action's with chance `cue`, else another's.

    With a `cue` of None, all colours are equally likely. A row ends with its colour, counted on from the images.
    """

    cue: float | None

    def ranges(self, split: str) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        first, sizes = super().ranges(split)
        end = first.shape[1]
        return np.insert(first, end, 2 * len(self.split(split)), 1), np.insert(sizes, end, self._mdp.n_actions, 1)

    def extra_tables(self, split: str) -> Tables:
        return {"colours": action_colours(self._mdp.n_actions), "edges": self._once("edges", "train", self._edges)}

    def _edges(self, _: str) -> NDArray[np.float32]:
        """[S, A - 1]: the draws at which one colour gives way to the next. Where no action is wrong, none can lie."""
        optimal = solve(self._mdp).optimal
        right = optimal.sum(axis=1, keepdims=True)
        chances = np.ones(optimal.shape)
        if self.cue is not None:
            mixed = optimal.any(axis=1) & ~optimal.all(axis=1)
            shares = np.where(optimal, self.cue, 1 - self.cue) / np.where(optimal, right, optimal.shape[1] - right)
            chances[mixed] = shares[mixed]
        totals = chances.cumsum(axis=1)
        return (totals[:, :-1] / totals[:, -1:]).astype(np.float32)

    @staticmethod
    def draw(tables: Tables, states: Any, draws: Any, xp: Any = np) -> Any:
        images = ObservationModel.draw(tables, states, draws, xp)[:, :-1]
        return xp.concatenate([images, _colour(tables, states, draws[:, -1:], xp)], axis=1)

    @staticmethod
    def render(tables: Tables, rows: Any, xp: Any = np) -> Any:
        colours = tables["colours"][rows[:, -1] - 2 * len(tables["frames"])]
        grey = Distracted.render(tables, rows[:, :-1], xp)
        return xp.stack([grey * colours[:, channel, None, None, None] for channel in range(3)], axis=-1)

    def graded_rows(self, states: NDArray[np.integer], split: str) -> tuple[Rows, NDArray[np.intp]]:
        """The images that would grade the task with no cue, with each state's colours dealt in their proportions.

        The images do not depend on `cue`, so an agent that ignores colour has just the same score under every cue.
        """
        rows, counts = self._once("grey", "train", self._grey).graded_rows(states, split)
        # A multiple of 100 rows can hold a cue such as 0.93 exactly.
        copies = np.minimum(100 // np.gcd(counts, 100), np.maximum(_ROWS // self.graded_states.sum() // counts, 1))
        rows, counts = np.repeat(rows, np.repeat(copies, counts), axis=0), counts * copies
        owners = np.repeat(np.arange(len(states)), counts)
        starts = (np.cumsum(counts) - counts)[owners]
        # Ranked by multiples of the golden ratio, any run of rows gets draws from all over [0, 1).
        order = np.lexsort(((np.arange(len(rows)) - starts) * (5**0.5 - 1) / 2 % 1, owners))
        offsets = uniform(stream(self.seed, f"cue/{split}"), len(self.labels))[states]
        draws = ((np.argsort(order) - starts) / counts[owners] + offsets[owners]) % 1
        return np.hstack([rows, _colour(self.tables(split), states[owners], draws[:, None], np)]), counts

    def _grey(self, _: str) -> Distracted:
        settings = {name: value for name, value in self.public_attributes().items() if name != "cue"}
        return Distracted(**settings).for_task(self._mdp, self.graded_states, self.seed)


def _colour(tables: Tables, states: Any, draws: Any, xp: Any) -> Any:
    """[n, 1]: the end of a row, from uniform `draws` [n, 1]."""
    actions = (draws >= tables["edges"][states]).sum(axis=1, keepdims=True)
    return (2 * len(tables["frames"]) + actions).astype(xp.int32)


def with_cue(model: ObservationModel, cue: float | None) -> ObservationModel:
    """`model` with a colour that names an optimal action with chance `cue`."""
    if cue is None:
        return model
    cue = check_number("cue", cue, 0.0, 1.0) + 0.0
    if not isinstance(model, LabelledImages) or type(model) not in (LabelledImages, Distracted):
        raise InputError(
            f'cue is {cue:g}, but only a task whose states show images side by side, such as "corridor", can have '
            "one. Leave it out for levels and for observations=."
        )
    if len(model.dataset.image_shape) != 2 or not model.is_pixels:
        raise InputError(
            f"A cue tints grey images, but {model.name} holds {'pixels' if model.is_pixels else 'features'} of shape "
            f"{model.dataset.image_shape}. Use a dataset of grey pixels, [height, width], or leave cue out."
        )
    settings: dict[str, Any] = {"distractors": 0} | vars(model)
    return Cued(**settings, cue=cue)

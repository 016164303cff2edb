"""The observation model: what a state looks like in each split, for environments, logs, grading and the trainer."""

import copy
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gengap import nested
from gengap.errors import InputError, check_choice
from gengap.levels import Levels
from gengap.mdps import TabularMDP
from gengap.mdps.arrays import frozen
from gengap.observations.arrays import are_channels_last, as_float
from gengap.observations.graded import GradedRows
from gengap.streams import uniform

SPLITS = ("train", "validation", "test")

Rows = NDArray[np.int32]  # [n, K]: an observation is a row of K indices, and never pixels until it is rendered.
Tables = dict[str, Any]  # Arrays by name, of NumPy or of JAX.
Change = Callable[[NDArray[Any], str], NDArray[Any]]  # Images [n, *image_shape] of a split -> their shifted ones.

MODEL_CLASSES: dict[str, type["ObservationModel"]] = {}  # Every subclass by name, for opening saved runs.


class ObservationModel:
    """What a state looks like. Give an instance to `make_task(..., observations=)`.

    A subclass writes `frames` and `ranges`. An observation is then K frames side by side, each drawn uniformly from
    its range. One that does more overrides `draw` or `render`, and puts what they read in `extra_tables`.

    A task keeps a copy of the model's public attributes, which must be arrays or JSON data, and drops the private ones.
    Take all randomness from `self.seed`, which is the task's seed.
    """

    corruption = 0.0  # The share of images that stand for the wrong state on purpose.
    has_observation_gap = True  # False if every split shows the same observations.
    is_users_array = False  # Whether the frames are the user's own, whose values and axes the agent gets unchanged.
    state_columns = slice(None)  # The part of a row that shows the state, without distractors or a cue.
    least_graded: ClassVar[dict[str, int]] = {"train": 100, "validation": 32, "test": 32}  # Observations a state.

    def __init_subclass__(cls) -> None:
        MODEL_CLASSES[cls.__name__] = cls

    # What a model defines.

    def frames(self, split: str) -> NDArray[Any]:
        """The split's images, [N, *image_shape]: uint8 for pixels, or any other numbers."""
        raise NotImplementedError

    def ranges(self, split: str) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        """`first` and `sizes`, broadcast to [S, K]: index k of state s is one of `sizes[s, k]` from `first[s, k]`."""
        raise NotImplementedError

    def extra_tables(self, split: str) -> Tables:
        """Further arrays for `draw` and `render`."""
        return {}

    @staticmethod
    def draw(tables: Tables, states: Any, draws: Any, xp: Any = np) -> Any:
        """Rows [n, K] for `states` [n], from uniform `draws` [n, K]. Under jit, `xp` is `jax.numpy`."""
        return tables["first"].take(states, axis=0) + (draws * tables["sizes"].take(states, axis=0)).astype(xp.int32)

    @staticmethod
    def render(tables: Tables, rows: Any, xp: Any = np) -> Any:
        """The images of `rows`, float32 [n, images, *image_shape]. Under jit, `xp` is `jax.numpy`."""
        return as_float(tables["frames"][rows])

    # The model within a task.

    def for_task(self, mdp: TabularMDP, graded: NDArray[np.bool_], seed: int, channels: str | None = None) -> Self:
        """A copy that serves one task.

        The `graded` states [S] share the budget of observations. `channels` is the user's word on where images of
        three axes have their channels: "first", "last" or None.
        """
        model = copy.copy(self)
        model.__dict__ = {name: _own_copy(value) for name, value in self.public_attributes().items()}
        vars(model).update(_mdp=mdp, _graded=graded, _seed=seed, _channels=channels, _cache={})
        return model

    _mdp: TabularMDP
    _graded: NDArray[np.bool_]
    _seed: int
    _channels: str | None
    _cache: dict[tuple[str, str], Any]
    _unshifted: "ObservationModel | None" = None  # In a shifted copy, the task's own model.
    _changes: tuple[Change, ...] = ()

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def graded_states(self) -> NDArray[np.bool_]:
        return self._graded

    @property
    def non_terminal_states(self) -> NDArray[np.intp]:
        """The states that show something: all but the terminal ones."""
        return np.flatnonzero(~self._mdp.terminal)

    def changed(self, **settings: Any) -> Self:
        """The model of the same task, with other values for some of its public attributes."""
        model = self.for_task(self._mdp, self._graded, self._seed, self._channels)
        vars(model).update(settings)
        return model

    def for_levels(self, levels: Levels) -> "ObservationModel":
        """The model that shows a test set's `levels` in the way that this one shows the task's."""
        raise InputError(f"{self.name} can show only the task's own levels. Leave test_sets out.")

    def _serving(self, levels: Levels) -> Self:
        """A copy that serves a test set's `levels`, with the seed and the channels of this model's task."""
        return self.for_task(levels.mdp, levels.states("train"), self._seed, self._channels)

    def with_shift(self, *changes: Change, **settings: Any) -> Self:
        """A copy that shows its images after `changes`, and has other `settings`. It keeps no changed image."""
        model = self.changed(**settings) if settings else copy.copy(self)
        model._unshifted, model._changes = self.unshifted, (*self._changes, *changes)
        return model

    @property
    def is_shifted(self) -> bool:
        return self._unshifted is not None

    @property
    def unshifted(self) -> "ObservationModel":
        return self if self._unshifted is None else self._unshifted

    def _once(self, what: str, split: str, make: Any) -> Any:
        if (what, split) not in self._cache:
            self._cache[what, split] = make(check_choice("split", split, SPLITS))
        return self._cache[what, split]

    def _ranges(self, split: str) -> tuple[Rows, Rows]:
        return self._once("ranges", split, self._checked_ranges)

    def _checked_ranges(self, split: str) -> tuple[Rows, Rows]:
        first, sizes = np.broadcast_arrays(*self.ranges(split))
        terminal = self._mdp.terminal[:, None]
        if first.ndim != 2 or len(first) != len(terminal) or (~terminal & ((first < 0) | (sizes < 1))).any():
            raise InputError(
                f"The {split} ranges of {self.name} have shape {first.shape}, but they must be [{len(terminal)}, K], "
                "a row for each state, with no first index below 0 and no size below 1."
            )
        # Terminal states show nothing, but under jit they are indexed like any other. They borrow a live state's row.
        live = int(np.argmin(terminal))
        first, sizes = (frozen(np.where(terminal, part[live], part).astype(np.int32)) for part in (first, sizes))
        return first, sizes

    def tables(self, split: str) -> Tables:
        """All that `draw` and `render` read. They read nothing else, so that one compiled program serves many seeds."""
        return self._once("tables", split, self._make_tables)

    def _make_tables(self, split: str) -> Tables:
        (first, sizes), frames = self._ranges(split), np.asarray(self.frames(split))
        if self.unshifted.joins_frames and self.n_frames(split) > len(frames):
            raise InputError(f"The {split} ranges of {self.name} run past its {len(frames):,} frames. Shorten them.")
        frames = frames if frames.dtype == np.uint8 else as_float(frames)
        return {"first": first, "sizes": sizes, "frames": frames, **self.extra_tables(split)}

    @property
    def row_size(self) -> int:
        """K."""
        return self._ranges("train")[0].shape[1]

    def n_frames(self, split: str) -> int:
        """Every index in a row of `split` is below this."""
        return self._once("n_frames", split, lambda split: int(np.add(*self._ranges(split)).max()))

    @property
    def shape(self) -> tuple[int, ...]:
        """[images, *image_shape]: one rendered observation."""

        def of_one(split: str) -> tuple[int, ...]:
            return self._unshifted_images(self._ranges(split)[0][:1], split).shape[1:]

        return self._once("shape", "train", of_one)

    @property
    def stated_channels(self) -> str | None:
        """The `channels` that the user or their family gave."""
        return self._channels

    @property
    def channel_order(self) -> str | None:
        """Where an image of three axes has its channels: "first" or "last". None if nobody has said."""
        return self._channels

    @property
    def channels_last(self) -> bool:
        """Whether an image is [height, width, channels]. A shape alone cannot tell, so this may have to refuse."""
        return are_channels_last(self.shape[1:], self.channel_order)

    @property
    def is_pixels(self) -> bool:
        """Whether the values are 8-bit pixels, scaled to [0, 1]."""
        return bool(self.tables("train")["frames"].dtype == np.uint8)

    def bounds(self) -> tuple[float, float]:
        """The least and greatest value of any observation."""
        least, greatest = (0.0, 1.0) if self.is_pixels else self._once("range", "train", lambda _: self._value_range())
        if self.is_shifted:  # A shift keeps images within [0, 1], and may take other features anywhere.
            return (0.0, 1.0) if least >= 0 and greatest <= 1 else (-math.inf, math.inf)
        return least, greatest

    def _value_range(self) -> tuple[float, float]:
        parts = [self.tables(split)["frames"] for split in SPLITS]
        return min(float(part.min()) for part in parts), max(float(part.max()) for part in parts)

    @property
    def draws_uniformly(self) -> bool:
        return type(self).draw is ObservationModel.draw

    @property
    def joins_frames(self) -> bool:
        """Whether an observation is just its K frames."""
        return type(self).render is ObservationModel.render and not self.is_shifted

    def images(self, rows: NDArray[np.integer], split: str) -> NDArray[np.float32]:
        """`rows` [n, K] of a split, rendered: [n, *shape]."""
        images = self._unshifted_images(rows, split)
        for change in self._changes if len(rows) else ():
            images = change(images.reshape(-1, *images.shape[2:]), split).astype(np.float32).reshape(images.shape)
        return images

    def _unshifted_images(self, rows: NDArray[np.integer], split: str) -> NDArray[np.float32]:
        return self.render(self.tables(split), rows)

    @property
    def look_of_state(self) -> NDArray[np.integer] | None:
        """[S]: equal numbers for states that always look alike. None if the model does not know of any."""
        return None

    @property
    def numeric_view(self) -> "ObservationModel":
        """What built-in agents see: a model with the same rows, whose images suit a network."""
        return self

    def to_numeric(self, images: NDArray[np.float32]) -> NDArray[np.float32]:
        """This model's images [n, *shape] as those of `numeric_view`."""
        return images

    def can_show(self, states: NDArray[np.integer], rows: NDArray[np.integer], split: str) -> NDArray[np.bool_]:
        """[n]: whether each row is one that its state can draw."""
        first, sizes = (part[states] for part in self._ranges(split))
        return ((rows >= first) & (rows < first + sizes)).all(axis=1)

    def graded_rows(self, states: NDArray[np.integer], split: str) -> tuple[Rows, NDArray[np.intp]]:
        """The rows that grade `states`, state after state, and how many each state has."""

        def make(split: str) -> GradedRows:
            return GradedRows(
                *self._ranges(split),
                self._graded,
                split,
                self.seed,
                self.draws_uniformly,
                self.sample,
                self.least_graded[split],
            )

        split = check_choice("split", split, SPLITS)
        return self._once("graded", split if self.has_observation_gap else "train", make).of(states)

    def sample(self, states: NDArray[np.integer], count: int, split: str, rng: np.random.Generator) -> Rows:
        """[len(states), count, K]: the rows that grade states with too many to list."""
        draws = uniform(rng, (len(states) * count, self.row_size))
        return self.draw(self.tables(split), np.repeat(states, count), draws).reshape(len(states), count, -1)

    @property
    def name(self) -> str:
        """What messages and pages call the observations."""
        return type(self).__name__

    @property
    def action_words(self) -> tuple[str, ...]:
        """What an agent that answers in words must call the actions."""
        return self._mdp.action_names

    @property
    def notes(self) -> tuple[str, ...]:
        """What could make a gap on these observations false. Results repeat it."""
        return ()

    def public_attributes(self) -> dict[str, Any]:
        """The model's settings: all that a task and a saved run keep of it."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


def _own_copy(value: Any) -> Any:
    """What the user could write to later is copied, or the task would change behind its fingerprint."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        return frozen(value.copy())
    if type(value) in (dict, tuple):
        return nested.map_leaves(_own_copy, value)
    return copy.deepcopy(value) if isinstance(value, list | dict) else value

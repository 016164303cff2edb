"""The observation model: what a state looks like in each split, for environments, logs, grading and the trainer."""

import copy
import json
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError, check_choice
from gengap.mdps import TabularMDP
from gengap.mdps.arrays import frozen
from gengap.observations.arrays import as_float, as_rgb, channels_first, digests
from gengap.observations.graded import GradedRows
from gengap.streams import uniform

SPLITS = ("train", "validation", "test")

Rows = NDArray[np.int32]  # [n, K]: an observation is a row of K indices, and never pixels until it is rendered.
Tables = dict[str, Any]  # Arrays by name, of NumPy or of JAX.

_KINDS: dict[str, type["ObservationModel"]] = {}


class ObservationModel:
    """What a state looks like. Give an instance to `make_task(..., observations=)`.

    A subclass writes `frames` and `ranges`. An observation is then K frames side by side, each drawn uniformly from
    its range. One that does more overrides `draw` or `render`, and puts what they read in `extra_tables`.

    The model's public attributes, which must be arrays or JSON data, are its part of the task's fingerprint and what
    a saved run keeps of it. A task drops its private ones. Its randomness comes from `self.seed`, the task's.
    """

    corruption = 0.0  # The share of images that stand for the wrong state on purpose.
    has_observation_gap = True  # False if every split shows the same observations.
    is_shifted = False
    keeps_shape = False  # Whether the "image" format leaves an image's three axes in their own order.
    state_columns = slice(None)  # The part of a row that shows the state, without distractors or a cue.
    least_graded: ClassVar[dict[str, int]] = {"train": 100, "validation": 32, "test": 32}  # Observations a state.

    def __init_subclass__(cls) -> None:
        _KINDS[cls.__name__] = cls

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

    def for_task(self, mdp: TabularMDP, graded: NDArray[np.bool_], seed: int) -> Self:
        """A copy that serves one task, whose `graded` states [S] share the budget of observations."""
        model = copy.copy(self)
        model.__dict__ = {name: _own_copy(value) for name, value in self._settings().items()}
        vars(model).update(_mdp=mdp, _graded=graded, _seed=seed, _cache={})
        return model

    _mdp: TabularMDP
    _graded: NDArray[np.bool_]
    _seed: int
    _cache: dict[tuple[str, str], Any]

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def graded_states(self) -> NDArray[np.bool_]:
        return self._graded

    def changed(self, **settings: Any) -> Self:
        """The model of the same task, with other values for some of its public attributes."""
        model = self.for_task(self._mdp, self._graded, self._seed)
        vars(model).update(settings)
        return model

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
        if self.joins_frames and self.n_frames(split) > len(frames):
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
        return self._once("shape", "train", lambda split: self.images(self._ranges(split)[0][:1], split).shape[1:])

    @property
    def channels_last(self) -> bool:
        """Whether an image is [height, width, channels]."""
        return len(self.shape) == 4 and not channels_first(self.shape[1:])

    @property
    def is_pixels(self) -> bool:
        """Whether the values are 8-bit pixels, scaled to [0, 1]."""
        return bool(self.tables("train")["frames"].dtype == np.uint8)

    def bounds(self) -> tuple[float, float]:
        """The least and greatest value of any observation."""
        if self.is_pixels:
            return 0.0, 1.0
        parts = [self.tables(split)["frames"] for split in SPLITS]
        return min(float(part.min()) for part in parts), max(float(part.max()) for part in parts)

    @property
    def draws_uniformly(self) -> bool:
        return type(self).draw is ObservationModel.draw

    @property
    def joins_frames(self) -> bool:
        """Whether an observation is just its K frames."""
        return type(self).render is ObservationModel.render

    def images(self, rows: NDArray[np.integer], split: str) -> NDArray[np.float32]:
        """`rows` [n, K] of a split, rendered: [n, *shape]."""
        return self.render(self.tables(split), rows)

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

    # Fingerprints and saved runs.

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """JSON data and arrays, from which `unpack_model` makes the model again."""
        arrays = {name: value for name, value in self._settings().items() if isinstance(value, np.ndarray)}
        rest = {name: value for name, value in self._settings().items() if name not in arrays}
        try:
            return {"model": type(self).__name__, "settings": json.loads(json.dumps(rest))}, arrays
        except TypeError as error:
            raise InputError(
                f"{self.name} has an attribute that is neither an array nor JSON data ({error}), so its task can have "
                "no fingerprint. Convert it, or override pack and unpack."
            ) from error

    @classmethod
    def unpack(cls, about: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        model = cls.__new__(cls)
        vars(model).update(about["settings"] | arrays)
        return model

    def identity(self) -> dict[str, Any]:
        """The model's part of the task's fingerprint, as JSON data."""
        about, arrays = self.pack()
        return {"observations": [about, digests(arrays)]}

    # Pages.

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def notes(self) -> tuple[str, ...]:
        """What could make a gap on these observations false. Results repeat it."""
        return ()

    def summary(self) -> dict[str, Any]:
        """The model's part of `task.summary()`."""
        images, *image_shape = self.shape
        return {
            "dataset": self.name,
            "corruption": self.corruption,
            "images_per_observation": images,
            "image_shape": image_shape,
        }

    def arguments(self) -> str:
        """The settings in which two tasks on this model most often differ, for messages."""
        return ", ".join(f"{name}={value}" for name, value in self._settings().items() if isinstance(value, Real | str))

    def caption(self, state: int) -> str:
        """What `state` shows, in a few words."""
        return self.name

    @property
    def is_picture(self) -> bool:
        """Whether an image has a height and a width, so that its drawing is more than a pattern."""
        return self.is_pixels and len(self.shape) in (3, 4)

    def pictures(self, rows: NDArray[np.integer], split: str) -> NDArray[np.float64]:
        """`rows` [n, K] to look at: [n, images, height, width, 3], from 0 to 1."""
        values = self.images(rows, split).astype(np.float64)
        if not self.is_pixels:
            least, span = self._feature_ranges
            values = np.clip((values - least) / np.where(span > 0, span, 1), 0, 1)
        drawn = self.to_rgb(values.reshape(-1, *self.shape[1:]))
        return drawn.reshape(*values.shape[:2], *drawn.shape[1:])

    def to_rgb(self, images: NDArray[Any]) -> NDArray[Any]:
        """Images [n, *image_shape], from 0 to 1, as [n, height, width, 3]."""
        return as_rgb(images, self.channels_last)

    @cached_property
    def _feature_ranges(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Features have no natural range, and may each have their own. The training images give one."""
        known = self.tables("train")["frames"]
        axis = 0 if self.joins_frames else None
        return known.min(axis=axis), np.ptp(known, axis=axis)


def _own_copy(value: Any) -> Any:
    """What the user could write to later is copied, or the task would change behind its fingerprint."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        return frozen(value.copy())
    return copy.deepcopy(value) if isinstance(value, list | dict) else value


def unpack_model(about: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> ObservationModel:
    """The model that `pack` gave. Its class must be defined already: opening a file imports nothing."""
    kind = about.get("model", "LabelledImages")
    if kind not in _KINDS:
        raise InputError(f"The task's observations come from the class {kind}. Import its module, and try again.")
    return _KINDS[kind].unpack(about, arrays)

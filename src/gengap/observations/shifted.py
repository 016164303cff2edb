"""The four ways to shift an observation model: by a built-in kind, a function, a dataset or another cue."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.datasets import Dataset
from gengap.errors import InputError
from gengap.observations.code_shifts import CodeShift, codes_of
from gengap.observations.cues import Cued
from gengap.observations.labelled import LabelledImages
from gengap.observations.model import ObservationModel
from gengap.observations.shift_kinds import KINDS, Images
from gengap.streams import stream, uniform

Function = Callable[[np.random.Generator, NDArray[np.float32]], Any]

_ROUNDING = 1e-5  # How far a user's function may pass 0 and 1.
_CODES = 16  # Bytes that stay below this number things, as MiniGrid's do, and are no brightness.
_STRIDE = 0x9E3779B97F4A7C15F39CC0605CEDC835  # An odd 128-bit number, to spread images over a stream.


def by_kind(model: ObservationModel, name: str, kind: str, strength: float) -> ObservationModel:
    shape = model.shape[1:]
    frames = np.asarray(model.frames("train"))
    if len(shape) not in (2, 3) or not _in_unit_range(model) or (frames.dtype == np.uint8 and frames.max() < _CODES):
        raise InputError(
            f"The shift {name!r} needs images, with a height, a width and brightness from 0 to 1, but the observations "
            f"({model.name}) have the shape {shape} and values from {frames.min():g} to {frames.max():g}. Give a "
            'function of your own, shifts={"mine": function}; or, if they are images, image_shape and pixels=True.'
        )
    channel_axis = 3 if model.channels_last or len(shape) == 2 else 1
    return (
        model.with_shift(partial(_kind_of, model.seed, channel_axis, kind, strength))
        if strength
        else model.with_shift()
    )


def _kind_of(seed: int, channel_axis: int, kind: str, strength: float, images: Images, split: str) -> Images:
    def draw(count: int) -> NDArray[np.float64]:
        return np.array([uniform(rng, count) for rng in _generators(images, seed, kind)])

    planes = np.moveaxis(images if images.ndim == 4 else images[..., None], channel_axis, 3)
    return np.moveaxis(KINDS[kind].change(planes, strength, draw), 3, channel_axis).clip(0, 1)


def by_function(model: ObservationModel, name: str, function: Function) -> ObservationModel:
    """The function is tried at once, so that a flaw shows before any training."""
    call: Callable[..., Images] = partial(_checked_call, name, function, _in_unit_range(model))
    if (codes := codes_of(model)) is not None:
        call = CodeShift(name, partial(_returned, name, function), codes)

    def tried(images: Images) -> tuple[Images, float]:
        """What becomes of the first image, and the generator's next number, which tells how much was drawn."""
        rng = stream(0, "trial")
        return call(rng, images)[0], rng.random()

    rows = model.graded_rows(np.flatnonzero(model.graded_states)[:8], "train")[0]
    some = model.images(rows[:: len(rows) // 4 + 1], "train")[:, 0]
    try:
        tried(some)
    except TypeError as error:
        kind = "" if codes is None else f", and gets this task's codes as {codes.dtype}"
        raise InputError(
            f"The shift {name!r} failed ({error}). It must be a function of (rng, images){kind}."
        ) from error
    if isinstance(call, CodeShift):
        call.refuse_scaled()
    for index in range(len(some)):
        alike, mixed = tried(some[[index] * len(some)]), tried(np.roll(some, -index, axis=0))
        # How much is drawn may depend on the values, as in shot noise, and then the two cannot be compared.
        if alike[1] == mixed[1] and not np.allclose(alike[0], mixed[0], atol=_ROUNDING):
            raise InputError(
                f"The shift {name!r} mixes the images of a batch, or has randomness of its own, so scores would depend "
                "on the batch or the run. Take each statistic over one image's axes, keep any images to mix in inside "
                "the function, and draw or seed all that is random from the generator that it is given."
            )
    return model.with_shift(partial(_function_of, call, model.seed))


def _function_of(call: Callable[..., Images], seed: int, images: Images, split: str) -> Images:
    """The function gets one image at a time. However it draws or seeds, its result then cannot depend on the batch."""
    return np.concatenate(list(map(call, _generators(images, seed, "function"), images[:, None])))


def _returned(name: str, function: Function, rng: np.random.Generator, images: Any) -> Images:
    """What the function makes of `images`, if it is finite numbers of the same shape."""
    changed = np.asarray(function(rng, images.copy()))
    if changed.shape != images.shape or changed.dtype.kind not in "biuf":
        raise InputError(
            f"The shift {name!r} returned {changed.dtype} of shape {changed.shape} for images of shape "
            f"{images.shape}. It must return numbers of the same shape."
        )
    changed = changed.astype(np.float32)
    if not np.isfinite(changed).all():
        raise InputError(f"The shift {name!r} returned NaN or an infinite value. It must return finite numbers.")
    return changed


def _checked_call(name: str, function: Function, bounded: bool, rng: np.random.Generator, images: Any) -> Images:
    changed = _returned(name, function, rng, images)
    if bounded and not -_ROUNDING <= changed.min() <= changed.max() <= 1 + _ROUNDING:
        raise InputError(
            f"The shift {name!r} returned values from {changed.min():g} to {changed.max():g}, but images must stay "
            "in [0, 1]. Clip them: numpy.clip(images, 0, 1)."
        )
    return changed.clip(0, 1) if bounded else changed


def by_dataset(model: ObservationModel, name: str, second: Dataset) -> ObservationModel:
    if not isinstance(model, LabelledImages):
        raise InputError(f"The shift {name!r} is a dataset, but the task shows {model.name}, and has none to replace.")
    return model.with_shift(partial(_only_test, name), dataset=model.dataset.tested_on(second))


def _only_test(name: str, images: Images, split: str) -> Images:
    if split != "test":
        raise InputError(f'The shift {name!r} replaces the test images, but the split is {split!r}. Use "test".')
    return images


def by_cue(model: ObservationModel, name: str, cue: float | None) -> ObservationModel:
    if not isinstance(model, Cued):
        raise InputError(f"The shift {name!r} changes a cue, but the task has none. Make it with cue=0.9.")
    return model.with_shift(cue=cue)


def _in_unit_range(model: ObservationModel) -> bool:
    least, greatest = model.bounds()
    return least >= 0 and greatest <= 1


def _generators(images: Images, seed: int, name: str) -> Iterator[np.random.Generator]:
    """A generator for each image, placed by its content. States that look alike thus still do under a shift."""
    rng = stream(seed, f"shift/{name}")
    bits: Any = rng.bit_generator
    start = bits.state
    for image in images:
        bits.state = start
        bits.advance(zlib.crc32(image.tobytes()) * _STRIDE % 2**128)
        yield rng

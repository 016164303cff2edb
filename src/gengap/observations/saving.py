"""An observation model as plain data: for saved runs, and for the task's fingerprint."""

import hashlib
import json
import math
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap import nested
from gengap.datasets import load_dataset
from gengap.datasets.catalogue import EMBEDDED
from gengap.errors import InputError
from gengap.observations.arrays import digests
from gengap.observations.fixed import ScaledBytes
from gengap.observations.labelled import LabelledImages
from gengap.observations.model import MODEL_CLASSES, SPLITS, ObservationModel
from gengap.observations.painted import PaintedTiles
from gengap.observations.raw import RawObservations
from gengap.streams import stream, uniform

Arrays = dict[str, NDArray[Any]]

_DATASET_ARRAYS = ("train_images", "train_labels", "test_images", "test_labels")
_LEAST_TRIED = 1024  # Observations of each split that a fingerprint draws from a user's model.
_CHUNK_VALUES = 2**20


def pack_model(model: ObservationModel) -> tuple[dict[str, Any], Arrays]:
    """JSON data and arrays, from which `unpack_model` makes the model again."""
    name = type(model).__name__
    if isinstance(model, RawObservations):  # All that it holds is saved with the task's levels.
        return {"model": name}, {}
    if isinstance(model, LabelledImages):
        return _pack_labelled(model)
    settings, arrays = _split_arrays(model.public_attributes())
    try:
        return {"model": name, "settings": json.loads(json.dumps(settings))}, arrays
    except TypeError as error:
        raise InputError(
            f"{model.name} has an attribute that is neither an array nor JSON data ({error}), so its task can have "
            "no fingerprint. Convert it."
        ) from error


def unpack_model(about: dict[str, Any], arrays: Arrays) -> ObservationModel | None:
    """The model that `pack_model` was given, or None if it is that of the task's levels.

    Its class must be defined already, since opening a file imports nothing.
    """
    name = about.get("model", "LabelledImages")
    if name not in MODEL_CLASSES:
        raise InputError(f"The task's observations come from the class {name}. Import its module, and try again.")
    kind = MODEL_CLASSES[name]
    if kind is RawObservations:
        return None
    if issubclass(kind, LabelledImages):
        return _unpack_labelled(kind, about, arrays)
    model = kind.__new__(kind)
    vars(model).update(about["settings"] | arrays)
    return model


def settings_identity(model: ObservationModel) -> dict[str, Any]:
    """The model's class and settings, as JSON data for the task's fingerprint. A shift is no part of it."""
    model = model.unshifted
    if isinstance(model, RawObservations):
        structure, arrays = nested.to_arrays(model.distinct, "raw")
        return {"observations": [structure, digests(arrays | {"frame_of": model.frame_of})]}
    if isinstance(model, LabelledImages):
        settings, arrays = _split_arrays(model.added_fields())
        return {
            "labels": digests(arrays)
            if isinstance(model, PaintedTiles)
            else model.labels[model.non_terminal_states].tolist(),
            "dataset": model.dataset.fingerprint,
            "images_per_class": model.images_per_class,
            "corruption": model.corruption,
            **settings,
        }
    about, arrays = pack_model(model)
    if isinstance(model, ScaledBytes):  # How built-in agents encode a task is no part of the task.
        about["model"] = "FixedObservations"
    return {"observations": [about, digests(arrays)]}


def behaviour_identity(model: ObservationModel) -> dict[str, Any]:
    """What a user's model does, as JSON data for the fingerprint: its tables, and what it shows for fixed draws.

    So an edit to its code changes the fingerprint if it changes the observations. A built-in model needs none of this.
    """
    model = model.unshifted
    if type(model).__module__.startswith("gengap."):
        return {}
    states = np.resize(model.non_terminal_states, max(len(model.non_terminal_states), _LEAST_TRIED))
    draws = uniform(stream(0, "fingerprint"), (len(states), model.row_size))
    step = max(1, _CHUNK_VALUES // math.prod(model.shape))
    found = {}
    for split in SPLITS:
        tables, shown = model.tables(split), hashlib.sha256()
        rows = np.asarray(model.draw(tables, states, draws), np.int32)
        for start in range(0, len(rows), step):
            shown.update(np.asarray(model.images(rows[start : start + step], split), np.float32).tobytes())
        arrays = {name: np.asarray(table) for name, table in tables.items()}
        found[split] = [digests(arrays), digests({"rows": rows}), shown.hexdigest()]
    return {"behaviour": found}


def _split_arrays(values: dict[str, Any]) -> tuple[dict[str, Any], Arrays]:
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    return {name: value for name, value in values.items() if name not in arrays}, arrays


def _pack_labelled(model: LabelledImages) -> tuple[dict[str, Any], Arrays]:
    data, (settings, arrays) = model.dataset, _split_arrays(model.added_fields())
    about = {
        "model": type(model).__name__,
        "dataset": {"name": data.name, "classes": data.classes, "class_noun": data.class_noun},
        "arguments": {"images_per_class": model.images_per_class, "corruption": model.corruption},
        "settings": settings,
    }
    # The embedded dataset ships with every release, so its name is enough.
    is_embedded = data.name == EMBEDDED and data.fingerprint == load_dataset(EMBEDDED).fingerprint
    images = {} if is_embedded else {name: getattr(data, name) for name in _DATASET_ARRAYS}
    return about, {"labels": model.labels, **images, **arrays}


def _unpack_labelled(kind: type[LabelledImages], about: dict[str, Any], arrays: Arrays) -> LabelledImages:
    if "train_images" in arrays:
        images, names = arrays["train_images"], about["dataset"]
        parts = tuple(arrays[name] for name in _DATASET_ARRAYS)
        data = load_dataset(parts, pixels=images.dtype == np.uint8, image_shape=images.shape[1:])
        data = replace(data, name=names["name"], classes=tuple(names["classes"]), class_noun=names["class_noun"])
    else:
        data = load_dataset(EMBEDDED)
    given = about["arguments"] | about.get("settings", {}) | arrays
    return kind(data, **{each.name: given[each.name] for each in fields(kind)[1:]})

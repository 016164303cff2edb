"""From the arguments of `make_task` to what the task's states show: an observation model and a format."""

import os
from typing import Any

import numpy as np

from gengap.datasets import load_dataset
from gengap.datasets.catalogue import EMBEDDED
from gengap.errors import InputError, check_choice
from gengap.levels import Levels
from gengap.mdps import state_labels
from gengap.observations import (
    ArrayFormat,
    FixedObservations,
    LabelledImages,
    ObservationFormat,
    ObservationModel,
    OneHotTiles,
    PaintedTiles,
    PromptFormat,
    RawFormat,
    RawObservations,
    WordedTiles,
    pack_model,
)
from gengap.tasks.sources import TaskSource


def choose_model(
    source: TaskSource, observations: Any, dataset: Any, labels: Any, images_per_class: int, corruption: float
) -> ObservationModel:
    problem, union = source.problem, source.levels if source.levels.is_family else None
    if observations is None and union is None:
        data = load_dataset(EMBEDDED if dataset is None else dataset)
        shown = state_labels(problem.mdp, problem.labels if labels is None else labels, data.n_classes)
        return LabelledImages(data, shown, images_per_class, corruption)
    given = {"labels": labels is not None}
    if union and union.legend and observations is None:
        _refuse(given | {"dataset": dataset is not None, "corruption": corruption > 0}, 'to view="text"')
        return WordedTiles.of(union, images_per_class)
    if union and observations is None and (paint := source.dataset if dataset is None else load_dataset(dataset)):
        _refuse(given, "to levels, where each kind of tile is a class")
        return PaintedTiles.of(union, paint, images_per_class, corruption)
    given |= {
        "dataset": dataset is not None,
        "images_per_class": images_per_class != source.images_per_class,
        "corruption": corruption > 0,
    }
    if union and observations is None:
        _refuse(given, f"while {union.name} shows its own observations, with no dataset= to paint its tiles")
        if union.tile_kinds:
            return OneHotTiles.of_levels(union)
        return (RawObservations if union.is_raw else FixedObservations)(union.frames, union.frame_of)
    _refuse(given, "with observations=")
    if isinstance(observations, ObservationModel):
        pack_model(observations)  # Refuses a model that can have no fingerprint.
        return observations
    if union:
        raise InputError(f"{union.name} has its own observations. Leave observations out, or give them to each Level.")
    if callable(observations) or isinstance(observations, str | os.PathLike):
        raise InputError(
            f"observations is a {type(observations).__name__}, but it must be an array [S, ...], or an instance of a "
            "subclass of gengap.observations.ObservationModel. For labelled images, use dataset=."
        )
    return FixedObservations.of(problem.mdp, observations)


def choose_channels(model: ObservationModel, levels: Levels, channels: str | None) -> str | None:
    """Where the model's images of three axes have their channels: as the user says, or else as their family does."""
    if channels is None:
        return None if isinstance(model, LabelledImages) else levels.channels
    is_known = isinstance(model, OneHotTiles) or (
        isinstance(model, LabelledImages) and len(model.dataset.image_shape) != 3
    )
    _refuse({"channels": is_known}, f"to {model.name}, whose layout is known")
    return check_choice("channels", channels, ("first", "last"))


def choose_format(model: ObservationModel, levels: Levels, name: str, dtype: str) -> ObservationFormat:
    if not isinstance(model, RawObservations | WordedTiles):
        return ArrayFormat(model, name, dtype)
    # What an environment gives is never changed, but it may be what was asked for already.
    array = (
        levels.frames if isinstance(model, RawObservations) and isinstance(levels.frames, np.ndarray) else np.zeros(0)
    )
    given = {
        "observation_format": name != "flat" and not (name == "image" and array.ndim == 4),
        "observation_dtype": dtype not in ("float32", array.dtype.name),
    }
    way_on = ' For MiniGrid\'s image alone, use ImgObsWrapper or "minigrid:ID".' * isinstance(levels.frames, dict)
    _refuse(given, f"to {levels.name}, whose observations reach the agent exactly as they are given", way_on)
    return PromptFormat(model) if isinstance(model, WordedTiles) else RawFormat(model, levels.observation_space)


def _refuse(given: dict[str, bool], where: str, way_on: str = "") -> None:
    if names := [name for name, is_given in given.items() if is_given]:
        raise InputError(f"{' and '.join(names)} cannot apply {where}. Leave that out.{way_on}")

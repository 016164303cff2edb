"""An observation model in words, for summaries, pages and messages."""

from numbers import Real
from typing import Any

import numpy as np

from gengap import nested
from gengap.observations.fixed import FixedObservations
from gengap.observations.labelled import LabelledImages
from gengap.observations.model import ObservationModel
from gengap.observations.painted import PaintedTiles
from gengap.observations.raw import RawObservations
from gengap.observations.worded import WordedTiles
from gengap.text import counted


def model_summary(model: ObservationModel) -> dict[str, Any]:
    """The model's part of `task.summary()`, as JSON data."""
    summary: dict[str, Any] = {"dataset": model.name, "corruption": model.corruption}
    if isinstance(model, WordedTiles):
        wordings = [len(model.wordings("train")), len(model.wordings("test")) * model.has_observation_gap]
        return summary | {"images_per_observation": 1, "wordings": wordings}
    if isinstance(model, RawObservations):
        return summary | {"images_per_observation": 1, "fixed": True, "raw": str(nested.layout(model.distinct))}
    summary |= {"images_per_observation": model.shape[0], "image_shape": list(model.shape[1:])}
    if isinstance(model, FixedObservations):
        summary["fixed"] = True
    if isinstance(model, LabelledImages):
        summary |= {"class_noun": model.dataset.class_noun, "images_per_class": model.images_per_class}
        summary |= {name: value for name, value in model.added_fields().items() if not isinstance(value, np.ndarray)}
    if isinstance(model, PaintedTiles):
        summary["tile_kinds"] = model.labels.shape[1]
    return summary


def describe(summary: dict[str, Any]) -> str:
    """What a state shows, in a sentence or two, from a task's summary. The dataset's name is the user's text."""
    if "wordings" in summary:
        training, test = summary["wordings"]
        held_out = (
            f" A wording is one choice of symbols for the legend. Training uses {counted(training, 'wording')}, and "
            f"the test uses {counted(test, 'other')}."
        )
        return "The agent sees a prompt with the rules, a legend and the grid." + held_out * bool(test)
    if "raw" in summary:
        return f"The agent sees the environment's own observations, whose type and shape are {summary['raw']}."
    if summary.get("fixed"):
        shape = " × ".join(map(str, summary["image_shape"]))
        return f"The agent sees an array of {shape} values ({summary['dataset']}), which is fixed for each state."
    text = f"A state shows {counted(summary['images_per_observation'], 'image')} from {summary['dataset']}"
    if "images_per_class" not in summary:
        return f"{text}."
    if "tile_kinds" in summary:
        text = f"Each of {summary['tile_kinds']} kinds of tile is painted with an image from {summary['dataset']}"
    text += f", and training sees {counted(summary['images_per_class'], 'image')} of each {summary['class_noun']}."
    if summary["corruption"]:
        text += f" Labels are shuffled among {100 * summary['corruption']:g}% of each split's images."
    if summary.get("distractors"):
        text += f" Distractors, which mean nothing, take up the last {counted(summary['distractors'], 'image')}."
    if summary.get("cue") is not None:
        text += f" The colour names an optimal action {100 * summary['cue']:g}% of the time."
    return text


def model_arguments(model: ObservationModel) -> str:
    """The model's settings that are single numbers or strings, for messages about two tasks that differ."""
    settings = [(name, value) for name, value in model.public_attributes().items() if name != "rules"]
    return ", ".join(f"{name}={_short(value)}" for name, value in settings if isinstance(value, Real | str))


def caption(model: ObservationModel, state: int) -> str:
    """What a state that is not terminal shows, in a few words. It may hold the user's text."""
    if isinstance(model, PaintedTiles):
        return f"layout {model.frame_of[state]}"
    if isinstance(model, LabelledImages):
        return " ".join(model.dataset.classes[label] for label in model.labels[state])
    if isinstance(model, FixedObservations):
        # A picture shows the arrays. Single numbers and strings, such as a mission, are given here.
        parts = nested.leaves(nested.item(model.distinct, int(model.frame_of[state])))
        single = [" ".join(_short(part).split()) for part in parts if not np.ndim(part)]
        return ", ".join([f"observation {model.frame_of[state]}", *single])
    return model.name


def _short(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float | np.floating) else str(value)

"""Observation models: what a state looks like in each split."""

from gengap.observations.arrays import as_float, channels_first, read_only
from gengap.observations.formats import ObservationFormat
from gengap.observations.labelled import LabelledImages, describe
from gengap.observations.model import SPLITS, ObservationModel, Rows, Tables, unpack_model
from gengap.observations.splits import Split

__all__ = [
    "SPLITS",
    "LabelledImages",
    "ObservationFormat",
    "ObservationModel",
    "Rows",
    "Split",
    "Tables",
    "as_float",
    "channels_first",
    "describe",
    "read_only",
    "unpack_model",
]

"""Observation models: what a state looks like in each split."""

from gengap.observations.arrays import as_float, channels_first, digests, read_only
from gengap.observations.fixed import TILE_COLOURS, FixedObservations, OneHotTiles
from gengap.observations.formats import ObservationFormat
from gengap.observations.labelled import LabelledImages, describe
from gengap.observations.model import SPLITS, ObservationModel, Rows, Tables, unpack_model
from gengap.observations.painted import PaintedTiles
from gengap.observations.splits import Split

__all__ = [
    "SPLITS",
    "TILE_COLOURS",
    "FixedObservations",
    "LabelledImages",
    "ObservationFormat",
    "ObservationModel",
    "OneHotTiles",
    "PaintedTiles",
    "Rows",
    "Split",
    "Tables",
    "as_float",
    "channels_first",
    "describe",
    "digests",
    "read_only",
    "unpack_model",
]

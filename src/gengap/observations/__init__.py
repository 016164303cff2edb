"""Observation models: what a state looks like in each split."""

from gengap.observations.arrays import as_float, channels_first, digests
from gengap.observations.cues import action_colours, with_cue
from gengap.observations.distractors import with_distractors
from gengap.observations.fixed import TILE_COLOURS, FixedObservations, OneHotTiles
from gengap.observations.formats import ObservationFormat
from gengap.observations.labelled import LabelledImages, describe
from gengap.observations.model import SPLITS, ObservationModel, Rows, Tables, unpack_model
from gengap.observations.painted import PaintedTiles
from gengap.observations.shift_kinds import KINDS
from gengap.observations.shifts import Shift, parse_shift, parse_shifts, shift_name
from gengap.observations.splits import Split

__all__ = [
    "KINDS",
    "SPLITS",
    "TILE_COLOURS",
    "FixedObservations",
    "LabelledImages",
    "ObservationFormat",
    "ObservationModel",
    "OneHotTiles",
    "PaintedTiles",
    "Rows",
    "Shift",
    "Split",
    "Tables",
    "action_colours",
    "as_float",
    "channels_first",
    "describe",
    "digests",
    "parse_shift",
    "parse_shifts",
    "shift_name",
    "unpack_model",
    "with_cue",
    "with_distractors",
]

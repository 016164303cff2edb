"""Observation models: what a state looks like in each split."""

from gengap.observations.arrays import are_channels_last, as_float, colour_channels, digests
from gengap.observations.captions import caption, describe, model_arguments, model_summary
from gengap.observations.cues import action_colours, with_cue
from gengap.observations.distractors import with_distractors
from gengap.observations.fixed import FixedObservations, OneHotTiles, ScaledBytes
from gengap.observations.formats import ArrayFormat, ObservationFormat
from gengap.observations.labelled import LabelledImages
from gengap.observations.model import SPLITS, ObservationModel, Rows, Tables
from gengap.observations.painted import PaintedTiles
from gengap.observations.pictures import TILE_COLOURS, is_picture, pictures_of
from gengap.observations.raw import RawFormat, RawObservations
from gengap.observations.saving import behaviour_identity, pack_model, settings_identity, unpack_model
from gengap.observations.shift_kinds import KINDS
from gengap.observations.shifts import Shift, parse_shift, parse_shifts, shift_name
from gengap.observations.splits import Split
from gengap.observations.worded import PromptFormat, WordedTiles, how_to_answer

__all__ = [
    "KINDS",
    "SPLITS",
    "TILE_COLOURS",
    "ArrayFormat",
    "FixedObservations",
    "LabelledImages",
    "ObservationFormat",
    "ObservationModel",
    "OneHotTiles",
    "PaintedTiles",
    "PromptFormat",
    "RawFormat",
    "RawObservations",
    "Rows",
    "ScaledBytes",
    "Shift",
    "Split",
    "Tables",
    "WordedTiles",
    "action_colours",
    "are_channels_last",
    "as_float",
    "behaviour_identity",
    "caption",
    "colour_channels",
    "describe",
    "digests",
    "how_to_answer",
    "is_picture",
    "model_arguments",
    "model_summary",
    "pack_model",
    "parse_shift",
    "parse_shifts",
    "pictures_of",
    "settings_identity",
    "shift_name",
    "unpack_model",
    "with_cue",
    "with_distractors",
]

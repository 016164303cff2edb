"""The result of one run, and its small file. Measures are float32, in the order of their names."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.studies.spec.manifest import CURVE_COLUMNS

FORMAT_VERSION = 1
_FLOAT = np.dtype("<f4")


def check_format(version: object, source: str, latest: int = FORMAT_VERSION) -> None:
    """Refuse what a later release wrote. Any other unknown version is damage, and raises a plain ValueError."""
    if isinstance(version, int) and version > latest:
        raise InputError(
            f"{source} has result format {version}, but this gengap reads only up to {latest}. "
            "Nothing was changed. Upgrade gengap, or use another folder."
        )
    if version not in range(1, latest + 1):
        raise ValueError(f"unknown format {version!r}")


@dataclass(frozen=True, eq=False)
class Record:
    """One finished run.

    `about` is plain data: seed, fingerprint, method_version, sound, settings, yardsticks, versions, device, seconds,
    state_accuracy, which is encoded by `encode_floats`, and the final evaluation's notes, which older runs lack. A run
    whose weights are kept has `weights`, their file in the folder.
    """

    run_id: str
    about: dict[str, Any]
    step: NDArray[np.int64]  # [checkpoints]
    updates: NDArray[np.int64]  # [checkpoints]
    diverged: NDArray[np.bool_]  # [checkpoints]
    names: tuple[str, ...]  # Sorted.
    measures: NDArray[np.float32]  # [checkpoints, names]

    @classmethod
    def from_rows(cls, run_id: str, about: dict[str, Any], rows: Sequence[Mapping[Any, Any]]) -> Self:
        """A record from one mapping a checkpoint: the curve's columns and whatever was measured there."""
        measured = {name for row in rows for name, value in row.items() if not np.isnan(value)}
        names = tuple(sorted(measured - set(CURVE_COLUMNS)))
        with np.errstate(over="ignore"):  # An error past float32's range is as good as infinite.
            measures = np.array([[row.get(name, np.nan) for name in names] for row in rows]).astype(np.float32)
        curve = {name: [row[name] for row in rows] for name in CURVE_COLUMNS}
        return cls.from_columns(run_id, about, curve, names, measures)

    @classmethod
    def from_columns(
        cls, run_id: str, about: dict[str, Any], curve: Mapping[str, Any], names: tuple[str, ...], measures: Any
    ) -> Self:
        """A record from the columns of its curve, and its measures in one array."""
        step, updates = (np.asarray(curve[name], np.int64) for name in ("step", "updates"))
        diverged = np.asarray(curve["diverged"], bool)
        return cls(run_id, about, step, updates, diverged, names, measures.reshape(len(step), len(names)))

    def final(self, measure: str) -> float:
        """A measure at the last checkpoint; NaN if it was not measured."""
        return float(self.measures[-1, self.names.index(measure)]) if measure in self.names else float("nan")

    def to_bytes(self) -> bytes:
        """Gzipped JSON. Gzip's CRC is the checksum."""
        data = {
            "format": FORMAT_VERSION,
            "run_id": self.run_id,
            "about": self.about,
            **{name: getattr(self, name).tolist() for name in CURVE_COLUMNS},
            "names": self.names,
            "measures": encode_floats(self.measures),
        }
        return gzip.compress(json.dumps(data).encode(), compresslevel=6, mtime=0)

    @classmethod
    def from_bytes(cls, content: bytes, source: str) -> Self:
        """The record that `to_bytes` wrote."""
        data = json.loads(gzip.decompress(content))
        check_format(data["format"], source)
        return cls.from_columns(
            data["run_id"], data["about"], data, tuple(data["names"]), decode_floats(data["measures"])
        )


def encode_floats(values: Any) -> str:
    """An array as base64 of little-endian float32, flattened."""
    return base64.b64encode(np.asarray(values).astype(_FLOAT).tobytes()).decode()


def decode_floats(text: str) -> NDArray[np.float32]:
    """The flat array that `encode_floats` wrote."""
    return np.frombuffer(base64.b64decode(text), _FLOAT)


def weights_file(training_id: str) -> str:
    """Where in a result folder the weights of a training are kept."""
    return f"weights/{training_id}.npz"

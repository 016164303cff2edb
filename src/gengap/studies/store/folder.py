"""A result folder. Every file in it appears whole or not at all, and can be checked for damage.

study.json                   the manifest and its claims, with the format version and a checksum
loose/RUN.json.gz            one finished run
packs/SHA256.parquet         many finished runs, named after the file's own hash; never altered
weights/TRAINING.npz         a saved run, if the study keeps weights
failures/RUN.json            why a run raised
damaged/                     files that failed their check, set aside
"""

import errno
import hashlib
import json
import os
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from gengap.errors import InputError
from gengap.files import PARTIAL_SUFFIX, atomic_write
from gengap.studies.spec.claims.register import register
from gengap.studies.spec.identity import digest
from gengap.studies.spec.manifest import Manifest
from gengap.studies.spec.study_file import borrowed_claims
from gengap.studies.store.parquet import from_parquet, to_parquet
from gengap.studies.store.record import Record, check_format, weights_file

MANIFEST = "study.json"
MANIFEST_FORMAT = 2  # Format 1 held no claims. Its key "report" could name a built-in study, whose claims it borrowed.
RUNS_PER_PACK = 5_000  # About 25 MB: well under what Git hosts accept in one file.
_PACK_DIGITS = 32
_LEFTOVER_SECONDS = 3600  # Any younger, and another command may still be writing it.
_DAMAGE = (ValueError, KeyError, TypeError, AttributeError, EOFError, OSError, zlib.error)


class _DamagedManifestError(InputError):
    """The manifest failed its check. The runs are still good, and running the study again rewrites it."""


@dataclass
class FolderContents:
    """What a folder held when it was read."""

    records: dict[str, Record] = field(default_factory=dict)
    packed: set[str] = field(default_factory=set)
    loose_files: list[Path] = field(default_factory=list)
    pack_files: list[Path] = field(default_factory=list)
    damaged: list[Path] = field(default_factory=list)


class Store:
    """Reads and writes one result folder."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, but results live in a folder. Name a folder.")

    def has_manifest(self) -> bool:
        """Whether a study was ever started here."""
        return (self.folder / MANIFEST).exists()

    def read_manifest(self) -> Manifest:
        """The study that was last run here."""
        path = self.folder / MANIFEST
        if not path.exists():
            raise InputError(
                f"{self.folder} is not a result folder: it has no {MANIFEST}. Name the folder that `gengap run` wrote."
            )
        content = path.read_bytes()
        try:
            data = json.loads(content)
            check_format(data["format"], str(self.folder), MANIFEST_FORMAT)
            if data["checksum"] != digest(data["study"]):
                raise ValueError("wrong checksum")
            report = data["study"].pop("report", None)
            manifest = Manifest.from_json(data["study"])
            return register(replace(manifest, claims=borrowed_claims(report))) if report else manifest
        except InputError:
            raise
        except _DAMAGE as error:
            raise _DamagedManifestError(
                f"{path} is damaged. Run the study again with this folder as --out: finished runs are kept."
            ) from error

    def earlier_manifest(self, name: str) -> Manifest | None:
        """The folder's manifest, if it has a whole one. A folder of another study than `name` is refused."""
        try:
            earlier = self.read_manifest() if self.has_manifest() else None
        except _DamagedManifestError:
            return None
        if earlier and earlier.name != name:
            raise InputError(
                f"{self.folder} holds the study {earlier.name!r}, not {name!r}. "
                f"Give another --out or, to continue that study from this file, set name = {earlier.name!r} in it."
            )
        return earlier

    def write_manifest(self, manifest: Manifest) -> None:
        """Make `manifest` the folder's study. Runs that it does not list stay, as stale ones."""
        study = manifest.to_json()
        data = {"format": MANIFEST_FORMAT, "checksum": digest(study), "study": study}
        content = json.dumps(data, separators=(",", ":")).encode() + b"\n"
        path = self.folder / MANIFEST
        if not path.exists() or path.read_bytes() != content:
            self._write(path, content)

    def read(self) -> FolderContents:
        """Every run in the folder. It is safe while other commands add or pack runs."""
        while True:
            # Packing writes its file before it removes any, so a file that vanishes means: look again.
            with suppress(FileNotFoundError):
                return self._read_once()

    def _read_once(self) -> FolderContents:
        contents = FolderContents()
        loose, packs = self._files("loose", "*.json.gz"), self._files("packs", "*.parquet")
        for path in [*packs, *loose]:
            is_pack = path.suffix == ".parquet"
            content = path.read_bytes()
            try:
                records = _read_pack(path, content) if is_pack else [_read_loose(path, content)]
            except InputError:
                raise
            except _DAMAGE:
                contents.damaged.append(path)
                continue
            (contents.pack_files if is_pack else contents.loose_files).append(path)
            for record in records:
                contents.records.setdefault(record.run_id, record)
                if is_pack:
                    contents.packed.add(record.run_id)
        return contents

    def add(self, record: Record, weights: bytes | None = None) -> None:
        """Keep one finished run, and its saved weights if it has any."""
        if weights:
            self._write(self.folder / record.about["weights"], weights)
        self._write(self.folder / "loose" / f"{record.run_id}.json.gz", record.to_bytes())
        (self.folder / "failures" / f"{record.run_id}.json").unlink(missing_ok=True)

    def read_weights(self, training_id: str) -> bytes | None:
        """The saved run of this training, if it was kept."""
        path = self.folder / weights_file(training_id)
        return path.read_bytes() if path.is_file() else None

    def copy_weights(self, source: "Store") -> None:
        """Keep the saved runs of `source` that are missing here."""
        for path in source._files("weights", "*.npz"):
            if not (target := self.folder / weights_file(path.stem)).exists():
                self._write(target, path.read_bytes())

    def add_packs(self, records: Sequence[Record]) -> list[Path]:
        """Keep many runs in as few Parquet files as their number allows."""
        # Runs with the same settings have much in common, and compress better side by side.
        ordered = sorted(records, key=lambda record: (digest(record.about["settings"]), record.about["seed"]))
        paths = []
        for start in range(0, len(ordered), RUNS_PER_PACK):
            content = to_parquet(ordered[start : start + RUNS_PER_PACK])
            paths.append(self.folder / "packs" / f"{_pack_name(content)}.parquet")
            self._write(paths[-1], content)
        return paths

    def add_failure(self, run_id: str, message: str, traceback: str) -> None:
        """Note why a run raised. The note goes when the run succeeds."""
        content = json.dumps({"message": message, "traceback": traceback}, indent=1).encode()
        self._write(self.folder / "failures" / f"{run_id}.json", content)

    def read_failures(self) -> dict[str, tuple[str, str]]:
        """The message and the traceback of each failed run."""
        failures = {}
        for path in self._files("failures", "*.json"):
            with suppress(*_DAMAGE):  # A lost note only leaves its run looking unfinished, which it is.
                data = json.loads(path.read_bytes())
                failures[path.stem] = (data["message"], data["traceback"])
        return failures

    def set_aside(self, path: Path) -> None:
        """Move a damaged file out of the way."""
        (self.folder / "damaged").mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # Another shard was quicker.
            path.replace(self.folder / "damaged" / path.name)

    def remove_leftovers(self) -> None:
        """Delete the half-written files of commands that were killed."""
        for path in [*self.folder.glob(f".*{PARTIAL_SUFFIX}"), *self.folder.glob(f"*/.*{PARTIAL_SUFFIX}")]:
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _LEFTOVER_SECONDS:
                    path.unlink()

    @contextmanager
    def lock(self, name: str, refusal: str | None = None) -> Iterator[None]:
        """Hold a lock that dies with the process. If it is taken, raise `refusal`, or wait if there is none."""
        locks = self.folder / ".locks"
        if not (locks / ".gitignore").exists():
            self._write(locks / ".gitignore", b"*\n")
        lock = FileLock(locks / name, fallback_to_soft=False)  # A marker file would outlive a killed command.
        try:
            lock.acquire(timeout=0 if refusal else -1)
        except Timeout:
            raise InputError(refusal) from None
        except OSError as error:
            # Some cluster file systems have no locks. They only save repeated work: writes are atomic anyway.
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
        try:
            yield
        finally:
            lock.release()

    def _files(self, kind: str, pattern: str) -> list[Path]:
        # macOS leaves "._NAME" files beside copies on foreign disks.
        found = (self.folder / kind).glob(pattern)
        return sorted((path for path in found if not path.name.startswith(".") and path.is_file()), key=str)

    @staticmethod
    def _write(path: Path, content: bytes) -> None:
        with atomic_write(path) as file:
            file.write(content)


def _pack_name(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_PACK_DIGITS]


def _read_pack(path: Path, content: bytes) -> list[Record]:
    if path.stem != _pack_name(content):
        raise ValueError("wrong checksum")
    return from_parquet(content, str(path))


def _read_loose(path: Path, content: bytes) -> Record:
    record = Record.from_bytes(content, str(path))
    if path.name != f"{record.run_id}.json.gz":
        raise ValueError("another run's file")
    return record

"""Packing a result folder, and merging several."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gengap.errors import InputError
from gengap.studies.spec.claims.register import merged
from gengap.studies.spec.manifest import Manifest
from gengap.studies.store.folder import Store


@dataclass(frozen=True)
class Transfer:
    """What packing or merging did."""

    runs: int
    written: list[Path]
    damaged: list[Path]  # Left where they were.


def pack(folder: str | os.PathLike[str], *, rewrite: bool = False) -> Transfer:
    """Move loose runs into a new Parquet file. It is safe while the study runs.

    Earlier packs stay as they are, so committing after each call stores no run twice. `rewrite` joins them instead.
    """
    store = Store(folder)
    store.read_manifest()
    with store.lock("pack"):
        contents = store.read()
        records = [record for record in contents.records.values() if rewrite or record.run_id not in contents.packed]
        written = store.add_packs(records)
        for path in [*contents.loose_files, *(contents.pack_files if rewrite else [])]:
            if path not in written:
                path.unlink(missing_ok=True)
    return Transfer(len(records), written, contents.damaged)


def merge(sources: Sequence[str | os.PathLike[str]], out: str | os.PathLike[str]) -> Transfer:
    """Add to `out` every run of `sources` that it lacks. All must hold the same study; the sources are only read."""
    target = Store(out)
    stores = [Store(source) for source in sources]
    if not stores:
        raise InputError("There is nothing to merge. Name at least one result folder.")
    manifest = _common_manifest([*stores, target] if target.has_manifest() else stores)
    found = [store.read() for store in stores]
    with target.lock("pack"):
        present = target.read()
        new = {}
        for contents in reversed(found):  # Of several copies of a run, the first is kept.
            new.update({key: record for key, record in contents.records.items() if key not in present.records})
        written = target.add_packs(list(new.values()))
        for store in stores:
            target.copy_weights(store)
            for run_id, (message, traceback) in store.read_failures().items():
                if run_id not in new and run_id not in present.records:
                    target.add_failure(run_id, message, traceback)
        target.write_manifest(manifest)
    return Transfer(len(new), written, [path for contents in [*found, present] for path in contents.damaged])


def _common_manifest(stores: Sequence[Store]) -> Manifest:
    """The manifest with the most seeds, if the others differ from it in nothing else that matters."""
    manifests = [store.read_manifest() for store in stores]
    widest = max(range(len(stores)), key=lambda index: manifests[index].seeds)
    for store, manifest in zip(stores, manifests, strict=True):
        if _essence(manifest, manifest.seeds) != _essence(manifests[widest], manifest.seeds):
            raise InputError(
                f"{store.folder} and {stores[widest].folder} hold different studies, or different versions of one: "
                "their settings, data, code or method version differ. Merge only folders from the same study file."
            )
    return merged(manifests[widest], manifests)


def _essence(manifest: Manifest, seeds: int) -> object:
    """What decides a study's runs. A later gengap may describe the same task by more settings."""
    lines = [
        (
            line.block,
            (line.label, line.measure, line.outputs),
            [candidate.id for candidate in line.candidates],
            task.fingerprints[:seeds],
            task.tuning_fingerprints,
        )
        for line in manifest.lines
        for task in [manifest.tasks[line.task]]
    ]
    tuning = [line.tuning_seeds for line in manifest.lines if not manifest.full_grid]
    return manifest.name, manifest.full_grid, lines, tuning

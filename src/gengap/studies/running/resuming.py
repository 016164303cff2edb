"""Making a folder ready for a study that may have changed since it was last run there."""

from gengap.studies.spec.claims.register import register, registrations
from gengap.studies.spec.manifest import FIRST_TUNING_SEED, Manifest, Slot
from gengap.studies.spec.planning import Plan
from gengap.studies.store.folder import MANIFEST, FolderContents, Store


def prepare_folder(plan: Plan, store: Store, contents: FolderContents) -> list[str]:
    """Set damaged files aside and write the manifest. Returns what the user should know about the folder."""
    records, asked, notes = contents.records, plan.manifest.seeds, []
    # Asking for fewer seeds must hide no finished run, so the folder keeps enough seeds to cover them all.
    widest = plan.with_seeds(_seeds_to_hold(plan, [record.about["seed"] for record in records.values()]))
    seeds = _seeds_to_hold(plan, [slot.seed for run, slot in _slots(widest.manifest).items() if run in records])
    manifest = widest.with_seeds(seeds).manifest
    existed, earlier = store.has_manifest(), store.earlier_manifest(manifest.name)
    for path in [*contents.damaged, *([store.folder / MANIFEST] if existed and earlier is None else [])]:
        store.set_aside(path)
        notes.append(f"{path} is damaged. It was moved to damaged/, and what it held is redone.")
    if seeds > asked:
        notes.append(
            f"The folder has finished runs of {seeds} seeds, and goes on reporting them all. "
            f"This command works on the first {asked}."
        )
    if earlier and earlier.full_grid and not manifest.full_grid:
        notes.append("The folder was run with --full-grid. Its winners are now chosen anew, on separate seeds.")
    slots = _slots(manifest)
    trainings = {slot.training_id for slot in slots.values()}
    dropped = [slot for run, slot in _slots(earlier).items() if run in records and run not in slots] if earlier else []
    if stale := sum(slot.training_id not in trainings for slot in dropped):
        notes.append(
            f"The study has changed in its settings, code, data or method, so {stale} of the folder's runs "
            "are now stale. They are kept but not reported, and count again if you undo the change."
        )
    if len(dropped) > stale:
        notes.append(
            "Other shifts, test sets or weights are asked for, so runs are graded again: from their kept weights, "
            "or else after the same training."
        )
    seeds_of_runs = {record.about["seed"] for record in records.values()}
    manifest = register(manifest, earlier.registrations if earlier else (), seeds_of_runs)
    if late := [f"“{each.says}”" for each in registrations(manifest)[0] if each.late]:
        notes.append(
            "The report will say that these claims, or their lines, were written or changed after runs existed: "
            f"{', '.join(late)}. To test them on seeds that you have not seen, raise first_seed."
        )
    store.remove_leftovers()
    store.write_manifest(manifest)
    return notes


def _seeds_to_hold(plan: Plan, found: list[int]) -> int:
    counts = (seed + 1 - plan.manifest.first_seed for seed in found if seed < FIRST_TUNING_SEED)
    return max([plan.manifest.seeds, *counts])


def _slots(manifest: Manifest) -> dict[str, Slot]:
    """The place of each of the manifest's candidates on each seed, by run."""
    slots = (
        manifest.slot(line, candidate, seed)
        for line in manifest.lines
        for candidate in line.candidates
        for seed in {*manifest.seed_range, *line.tuning_seeds}
    )
    return {slot.run_id: slot for slot in slots}

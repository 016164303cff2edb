"""When each claim was written. A folder keeps an entry for every version of a claim that it has ever been given."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from gengap.studies.spec.claims.model import Case, Claim, Registration
from gengap.studies.spec.claims.selectors import SAME, Selector
from gengap.studies.spec.identity import digest
from gengap.studies.spec.manifest import Manifest


def register(manifest: Manifest, earlier: Sequence[Registration] = (), seeds: Collection[int] = ()) -> Manifest:
    """`manifest` with the folder's `earlier` entries, and one more for each claim that is new to the folder.

    `seeds` are those of the folder's runs. A new entry is late if any run has one of the study's seeds. Stale runs
    count too, since a small change of settings gives much the same result.
    """
    has_runs = any(seed in manifest.seed_range for seed in seeds)
    entries = list(earlier) if seeds else []  # Until the first run, claims can be edited freely.
    for entry in _current(manifest):
        namesakes = [each for each in entries if each.text == entry.text]
        if not any(each.lines == entry.lines for each in namesakes):
            was_timely = any(not each.late for each in namesakes)
            entries.append(replace(entry, late="" if not has_runs else "lines" if was_timely else "claim"))
    return replace(manifest, registrations=tuple(entries))


def merged(manifest: Manifest, sources: Sequence[Manifest]) -> Manifest:
    """`manifest` for a folder that joins `sources`. A claim is late unless each of them had it before its runs."""
    timely = [{(each.text, each.lines) for each in source.registrations if not each.late} for source in sources]
    entries = {(each.text, each.lines): each for source in [*sources, manifest] for each in source.registrations}
    for key, entry in entries.items():
        if any(key not in each for each in timely):
            entries[key] = replace(entry, late=entry.late or "claim")
    return replace(manifest, registrations=tuple(entries.values()))


def registrations(manifest: Manifest) -> tuple[list[Registration], list[Registration]]:
    """The entry of each of the study's claims, and those of the claims that were since reworded or removed."""
    stored = {(each.text, each.lines): each for each in manifest.registrations}
    current = [stored.get((entry.text, entry.lines), entry) for entry in _current(manifest)]
    said = {entry.says for entry in current}
    return current, list({each.says: each for each in stored.values() if each.says not in said}.values())


def _current(manifest: Manifest) -> list[Registration]:
    """An entry for each claim, which is late until a folder shows otherwise."""
    if (claims := manifest.claims) is None:
        return []
    settings, found = [manifest.line_settings(line) for line in manifest.lines], []
    for claim in claims.claims:
        lines = [manifest.lines[index] for each in _selectors(claim) for index in each.find(settings)]
        text = digest([claim.says, [_rule(case) for case in claim.cases], claims.weights, manifest.first_seed])
        runs = [[manifest.fingerprint(x, manifest.first_seed), [each.id for each in x.candidates]] for x in lines]
        found.append(Registration(claim.says, text, digest(runs), claims.seeds, late="claim"))
    return found


def _selectors(claim: Claim) -> list[Selector]:
    """Those of all its cases. One that says "same" is widened to every line that it could come to mean."""
    every = [each for case in claim.cases for each in (*case.subjects, case.reference) if each]
    return [Selector({key: value for key, value in each.settings.items() if value != SAME}) for each in every]


def _rule(case: Case) -> list[object]:
    """All that decides a case's verdict. Stored entries rest on the hash of this list, so it must not change."""
    lines = [each and each.settings for each in (*case.subjects, case.reference)]
    return [lines, bool(case.trend), case.measure, case.expect, case.threshold, case.margin, case.checkpoints]

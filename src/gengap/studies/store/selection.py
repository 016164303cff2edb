"""Choosing hyperparameters. No figure from the test split is ever read here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from gengap.errors import InputError
from gengap.studies.spec.manifest import Candidate, LinePlan, Manifest
from gengap.studies.store.record import Record

Score = tuple[float, float]
_DECIMALS = 6  # Accuracies are stored as float32, whose rounding must not break a tie.


@dataclass(frozen=True)
class Selection:
    """The candidate that stands for a line. `score` is None for a lone candidate with no run yet."""

    winner: Candidate
    score: Score | None


def selection_measures(split: str) -> tuple[str, str]:
    """The only two measures that have a say. Both weight all seen states equally."""
    if split not in ("train", "validation"):
        raise InputError(f'Settings are selected on "validation" or "train", never on {split!r}.')
    return f"accuracy_seen_{split}", f"value_mse_seen_{split}"


def select(candidates: Sequence[Sequence[Mapping[str, float]]], split: str) -> tuple[int, Score]:
    """The index and the score of the best candidate, given each one's final measures on each seed.

    The score is (mean accuracy, -mean value_mse) on `split`, and higher is better. An agent with no values loses a
    tie, and a complete tie goes to the first. A diverged run counts, with its accuracy of 0 and its infinite error.
    """
    accuracy, error = selection_measures(split)
    scores = []
    for runs in candidates:
        mean_accuracy, mean_error = (fmean(run.get(name, math.nan) for run in runs) for name in (accuracy, error))
        if math.isnan(mean_accuracy):
            raise InputError(f"Selection needs {accuracy}, which these runs lack. Leave some images for {split}.")
        scores.append((round(mean_accuracy, _DECIMALS), -math.inf if math.isnan(mean_error) else -mean_error))
    best = scores.index(max(scores))
    return best, scores[best]


def select_for_line(manifest: Manifest, line: LinePlan, records: Mapping[str, Record]) -> Selection | None:
    """A line's winner, or None while its tuning is unfinished.

    A full grid, and a lone candidate, are scored on the study's own seeds: those that every candidate has finished.
    """
    names = selection_measures(line.selected_on)
    by_seed = []
    for seed in line.tuning_seeds or range(manifest.seeds):
        runs = [records.get(manifest.slot(line, candidate, seed).run_id) for candidate in line.candidates]
        if all(runs):
            by_seed.append([{name: run.final(name) for name in names} for run in runs if run])
        elif line.tuning_seeds and not manifest.full_grid:
            return None
    if len(line.candidates) == 1 and (not by_seed or math.isnan(by_seed[0][0][names[0]])):
        return Selection(line.candidates[0], None)
    if not by_seed:
        return None
    index, score = select(list(zip(*by_seed, strict=True)), line.selected_on)
    return Selection(line.candidates[index], score)

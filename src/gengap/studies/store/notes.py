"""The grader's notes on many runs, told in a few sentences."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping

_LINES_NAMED = 4
_FIGURES = re.compile(r"\([^()]*\d[^()]*\)|[-+]?\d[\d.,%]*|s\b|\band\b|\bmore\b|[^\w]")


def notes_column(settings: Container[str]) -> str:
    """The column of results that holds a run's notes. It gives way to an agent's own keyword of the same name."""
    return "grading notes" if "notes" in settings else "notes"


def summarize_notes(lines: Iterable[tuple[str, int, Mapping[str, int]]]) -> list[str]:
    """A sentence for each kind of note, given each line's name, its number of runs, and how many have each note.

    Notes that differ only in their figures are of one kind, and the first stands for them all.
    """
    texts: dict[str, dict[str, None]] = defaultdict(dict)
    places: dict[str, list[str]] = defaultdict(list)
    for name, runs, notes in lines:
        counts: Counter[str] = Counter()
        for note, count in notes.items():
            kind = _FIGURES.sub("", note)
            texts[kind][note] = None
            counts[kind] += count
        for kind, count in counts.items():
            places[kind].append(f"{name} ({min(count, runs)} of {runs} runs)")
    sentences = []
    for kind, (first, *others) in texts.items():
        named, rest = places[kind][:_LINES_NAMED], len(places[kind]) - _LINES_NAMED
        where = "; ".join([*named, f"and {rest} more"] if rest > 0 else named)
        sentences.append(f"{where}: {first}{' The figures are those of one run.' if others else ''}")
    return sentences

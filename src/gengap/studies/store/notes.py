"""The grader's notes on many runs, told in a few sentences."""

import re

import pandas as pd

NOTES = "grading_notes"  # The column of results that holds a run's notes, one to a line.
_LINES_NAMED = 4
_FIGURES = re.compile(r"\([^()]*\d[^()]*\)|[-+]?\d[\d.,%]*|s\b|\band\b|\bmore\b|[^\w]")


def summarize_notes(frame: pd.DataFrame) -> list[str]:
    """A sentence for each kind of note on the runs of `frame`. Notes that differ only in figures are of one kind."""
    if NOTES not in frame:
        return []
    runs = frame.loc[frame["final"], ["block", "line", NOTES]].reset_index(drop=True)
    names = runs["line"]
    if runs["block"].nunique() > 1:  # A block of one line names it.
        names = runs["block"] + (": " + names).where(names.groupby(runs["block"]).transform("nunique") > 1, "")
    notes, sizes, sentences = runs[NOTES].dropna().map(str.splitlines).explode().dropna(), names.value_counts(), []
    for _, texts in notes.groupby(notes.map(lambda note: _FIGURES.sub("", note)), sort=False):
        counts = names[texts.index.unique()].value_counts(sort=False)
        places = [f"{name} ({count} of {sizes[name]} runs)" for name, count in counts.items()]
        if len(places) > _LINES_NAMED:
            places[_LINES_NAMED:] = [f"and {len(places) - _LINES_NAMED} more"]
        where, text = "; ".join(places), texts.iloc[0]
        example = f"A note on one run says: “{text}” The same note, with different numbers, is on runs of {where}."
        sentences.append(example if texts.nunique() > 1 else f"{where}: {text}")
    return sentences

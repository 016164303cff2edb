"""The names under which a study's lines are printed, and the way back from such a name to its runs.

A name is `block: part, part`. Either side of the colon may be missing, and each part is a `setting_text`.
"""

import re
from collections.abc import Sequence

import pandas as pd

_SELF_NAMING = ("agent", "regime", "task", "dataset")  # Their values need no key in front.
_LONGEST_VALUE = 120


def setting_text(key: str, value: object) -> str:
    """`l2=0.001`, or `dqn` where the value speaks for itself."""
    text = f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    text = text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}…"
    return text if key in _SELF_NAMING else f"{key}={text}"


def rows_named(rows: pd.DataFrame, name: str, settings: Sequence[str]) -> pd.DataFrame:
    """The rows that a printed `name` can mean. They are of several lines only if the name does not tell them apart.

    The `line` column's own text comes first, then a name that gives its block, then one made of settings alone.
    """
    wanted = _squeezed(name)
    columns = [column for column in ("block", "line", *settings) if column in rows]
    groups = rows.groupby(columns, dropna=False, sort=False).ngroup().to_numpy()
    first = ~pd.Series(groups).duplicated().to_numpy()
    by_label, by_block, by_settings = [], [], []
    for group, line in zip(groups[first], rows.loc[first, columns].to_dict("records"), strict=True):
        label, block = _squeezed(line.get("line", "")), re.escape(_squeezed(line.get("block", "")))
        texts = [text for key, value in line.items() for text in _spellings(str(key), value)]
        part = "|".join(re.escape(_squeezed(text)) for text in texts)
        parts = f"(?:{part})(?:,(?:{part}))*"
        if wanted == label:
            by_label.append(group)
        if re.fullmatch(parts, wanted):
            by_settings.append(group)
        if re.fullmatch(f"{block}(?::{parts})?|(?=(?:.*,)?{block}=){parts}", wanted):
            by_block.append(group)
    readings = [found for found in (by_label, by_block, by_settings) if found]
    best = next((found for found in readings if len(found) == 1), readings[0] if readings else [])
    return rows[pd.Series(groups).isin(best).to_numpy()]


def _spellings(key: str, value: object) -> list[str]:
    """The ways to write a setting: as reports print it and as `compare` does. A float of 10.0 is also written 10."""
    values = [value, int(value)] if isinstance(value, float) and value.is_integer() else [value]
    return [text for each in values for text in (setting_text(key, each), f"{key}={each}")]


def _squeezed(text: object) -> str:
    """Less letter case, the spaces that wrapping adds, and the dagger of a line that did not learn."""
    return re.sub(r"[\s†]", "", str(text)).casefold()

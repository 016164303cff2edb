"""The names under which a study's lines are printed, and the way back from such a name to its runs.

A name is `block: part, part`. Either side of the colon may be missing, and each part is a `setting_text`.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol

import pandas as pd

_SELF_NAMING = ("agent", "regime", "task", "dataset")  # Their values need no key in front.
_LONGEST_VALUE = 120


class GridPoint(Protocol):
    """What a line's name is made from."""

    @property
    def block(self) -> str: ...
    @property
    def label(self) -> str: ...
    @property
    def point(self) -> Mapping[str, Any]: ...
    @property
    def settings(self) -> Mapping[str, Any]: ...


def setting_text(key: str, value: object) -> str:
    """`l2=0.001`, or `dqn` where the value speaks for itself."""
    text = f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    text = text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}…"
    return text if key in _SELF_NAMING else f"{key}={text}"


def line_names(lines: Sequence[GridPoint], ignore: Collection[str] = (), name_the_block: bool = False) -> list[str]:
    """Short names that tell `lines` apart: the block's where there are several, then the grid values that differ.

    A line that needs neither is called by its agent; with `name_the_block`, by its block too, lest it pass for plain.
    """
    blocks: dict[str, list[Mapping[str, Any]]] = {}
    for line in lines:
        blocks.setdefault(line.block, []).append(line.point)
    shown = {block: varying_keys(points) - set(ignore) for block, points in blocks.items()}
    names = []
    for line in lines:
        parts = [setting_text(key, value) for key, value in line.point.items() if key in shown[line.block]]
        says_block = any(part.partition("=")[0] == line.block for part in parts)
        name = ": ".join(filter(None, [line.block if len(blocks) > 1 and not says_block else "", ", ".join(parts)]))
        agent = str(line.settings.get("agent", line.label))
        names.append(name or (f"{line.block}: {agent}" if name_the_block and line.block != agent else agent))
    return numbered(names)


def varying_keys(mappings: Sequence[Mapping[str, Any]]) -> set[str]:
    """The keys on whose values `mappings` disagree."""
    keys = {key for mapping in mappings for key in mapping}
    return {key for key in keys if any(mapping.get(key) != mappings[0].get(key) for mapping in mappings)}


def numbered(names: Iterable[str]) -> list[str]:
    """`names`, with each repeat numbered."""
    seen: Counter[str] = Counter()
    found = []
    for name in names:
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return found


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
    """As reports print a setting, as `compare` and exports do, and as it was before a column made it a float."""
    values = [value, int(value)] if isinstance(value, float) and value.is_integer() else [value]
    return [text for each in values for text in (setting_text(key, each), f"{key}={each}")]


def _squeezed(text: object) -> str:
    """Less letter case, the spaces that wrapping adds, and the dagger of a line that did not learn."""
    return re.sub(r"[\s†]", "", str(text)).casefold()

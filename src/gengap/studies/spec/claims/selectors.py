"""How a claim or a figure points at one line of a study: by its block and its settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

SAME = "same"  # In `against`, a setting with this value takes the value that the claim's own line has.

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Selector:
    """The settings that pick out a line, among them perhaps `block`. `name` is its key under [lines], if it has one."""

    settings: dict[str, Any] = field(default_factory=dict)
    name: str = ""

    def __str__(self) -> str:
        parts = (str(value) if isinstance(value, str) else f"{key}={value}" for key, value in self.settings.items())
        return self.name or ", ".join(parts)

    def within(self, where: "Selector") -> "Selector":
        """This selector, with those settings of `where` that it does not give itself."""
        return replace(self, settings=where.settings | self.settings)

    def beside(self, line: Settings) -> "Selector":
        """This selector, with the value of `line` in place of each "same"."""
        if SAME not in self.settings.values():
            return self
        return Selector({key: line.get(key) if value == SAME else value for key, value in self.settings.items()})

    def matches(self, line: Settings) -> bool:
        """Whether `line` has all of these settings. A setting that it leaves unset matches 0 and false."""
        return all(_plain(line.get(key)) == _plain(value) for key, value in self.settings.items())

    def find(self, lines: Sequence[Settings]) -> list[int]:
        """The indices of the lines that match. Lines that differ only in their block count once."""
        found: dict[str, int] = {}
        for index, line in enumerate(lines):
            if self.matches(line):
                found.setdefault(repr({**line, "block": ""}), index)
        return list(found.values())


class _Tuned:
    """Stands for the value of a tuned setting. No selector matches it, so tuning cannot change which line is meant."""


TUNED = _Tuned()


def line_settings(block: str, settings: Settings, tuned: Sequence[str]) -> dict[str, Any]:
    """A line as selectors see it."""
    return {**settings, **dict.fromkeys(tuned, TUNED), "block": block}


def _plain(value: Any) -> Any:
    return value.casefold() if value and isinstance(value, str) else value or 0

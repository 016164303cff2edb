"""Reading episodes that were played elsewhere: from watchers, dictionaries and JSON Lines files."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from gengap.errors import InputError, check_choice, inside
from gengap.observations import SPLITS
from gengap.tasks.envs.watching import Watcher
from gengap.text import decode

_MOST_BYTES = 2**28
_EXAMPLE = '{"level": 17, "actions": [2, 2, 1]}'
_SPACE = re.compile(r"[\s\ufeff]*")


class RecordedEpisode(NamedTuple):
    """An episode as it was given. What the record does not say is None."""

    place: str  # Where it stands, for messages.
    actions: list[int]
    level: int | None  # The level's seed.
    split: str | None  # Of its images.
    states: list[int] | None  # The task's numbers of the states, from the first on.
    rewards: list[float] | None
    terminated: bool | None
    fingerprint: str | None
    running: bool  # A watcher was still in the middle of it.


def read_records(given: Any) -> Iterator[RecordedEpisode]:
    """The episodes in what was `given` as `evaluate(recorded=)`."""
    return _read(given, "recorded", {})


def _read(given: Any, place: str, sources: dict[Watcher | Path, str]) -> Iterator[RecordedEpisode]:
    """`sources` has the place of each watcher and file that was read so far."""
    if isinstance(given, Watcher | str | os.PathLike):
        first = sources.setdefault(given if isinstance(given, Watcher) else Path(given).resolve(), place)
        if first != place:  # An agent that samples would seem to repeat itself.
            raise InputError(f"{place} is the same recording as {first}. Give each once.")
    if isinstance(given, Mapping):
        yield _episode(given, place)
    elif isinstance(given, Watcher):
        yield from _read(given.episodes, f"{place}.episodes", sources)
    elif isinstance(given, gymnasium.Wrapper):
        yield from _read(given.env, place, sources)
    elif isinstance(given, list | tuple):
        for index, part in enumerate(given):
            yield from _read(part, f"{place}[{index}]", sources)
    elif isinstance(given, str | os.PathLike):
        yield from _read_file(Path(given))
    else:
        raise InputError(
            f"{place} is a {type(given).__name__}, but it must be what task.watch returned, a dictionary such as "
            f"{_EXAMPLE}, the path of a JSON Lines file, or a list of these."
        )


def _read_file(path: Path) -> Iterator[RecordedEpisode]:
    """JSON values one after another, each an episode or a list of episodes. A value may span several lines."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give the path of a JSON Lines file of episodes.")
    if (size := path.stat().st_size) > _MOST_BYTES:
        raise InputError(f"{path} has {size:,} bytes, but the limit is {_MOST_BYTES:,}. Give fewer episodes.")
    text, decoder = decode(path.read_bytes(), path), json.JSONDecoder()
    start, end, line = 0, 0, 1
    while (following := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, following), following
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"Line {line} of {path} is not JSON ({error}). Each line must be an episode, such as {_EXAMPLE}."
            ) from None
        for each in value if isinstance(value, list) else [value]:
            if not isinstance(each, dict):
                raise InputError(f"Line {line} of {path} holds {each!r:.60}, but an episode is like {_EXAMPLE}.")
            yield _episode(each, f"line {line} of {path}")


def _episode(given: Mapping[Any, Any], place: str) -> RecordedEpisode:
    """Keys may have any letter case. Those that gengap does not know are the user's own, and are passed over."""
    fields = {str(key).strip().lower(): value for key, value in given.items() if value is not None}
    if "actions" not in fields:
        raise InputError(f'The episode at {place} has the keys {list(given)}, but needs "actions", as in {_EXAMPLE}.')

    def numbers(name: str, are_whole: bool = True) -> Any:
        """A list of numbers or, for the level, one number."""
        if name not in fields:
            return None
        try:
            values = np.asarray(fields[name])
            values = values if values.dtype.kind in "iu" else values.astype(np.float64)
            is_valid = values.ndim == (name != "level") and bool(np.isfinite(values).all())
        except (TypeError, ValueError, OverflowError):
            is_valid = False
        if not is_valid or (are_whole and (values % 1).any()):
            rule = "a level's seed" if name == "level" else f"a list of {'whole ' * are_whole}numbers"
            raise InputError(f'The episode at {place} has "{name}": {fields[name]!r:.60}, but that must be {rule}.')
        return int(values) if name == "level" else [*map(int if are_whole else float, values.tolist())]

    with inside(f"the episode at {place}"):
        split = check_choice("split", str(fields["split"]).strip().lower(), SPLITS) if "split" in fields else None
    if not isinstance(terminated := fields.get("terminated"), bool | np.bool_ | None):
        raise InputError(
            f'The episode at {place} has "terminated": {terminated!r:.60}, but that must be true or false.'
        )
    return RecordedEpisode(
        place=place,
        actions=numbers("actions"),
        level=numbers("level"),
        split=split,
        states=numbers("states"),
        rewards=numbers("rewards", are_whole=False),
        terminated=None if terminated is None else bool(terminated),
        fingerprint=fields.get("fingerprint"),
        running=fields.get("running") is True,
    )

"""Replies on disk: a JSON Lines file for each model and its settings, which only grows."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from gengap.files import refusing_bad_paths

_WAY_OUT = "Give cache a folder that you can write to"


def digest(data: Any) -> str:
    """A hash of JSON data."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:32]


class ReplyStore:
    """One model's replies, by the digest of their question.

    With no `folder`, they are kept in the user's cache until `finish`. So a run that fails loses nothing, and a later
    one cannot mistake them for those of new weights under the same name. With no `identity`, nothing is kept.
    """

    def __init__(self, identity: Any, folder: Path | None) -> None:
        self._is_temporary = folder is None
        spare = os.environ.get("GENGAP_REPLY_CACHE") or platformdirs.user_cache_path("gengap") / "replies"
        self.path = None if identity is None else Path(folder or spare) / f"{digest(identity)}.jsonl"
        self.earlier: dict[str, str] = {}  # Those of earlier runs.
        if self.path is None:
            return
        with refusing_bad_paths(self.path, _WAY_OUT):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b") as file:  # A folder that cannot take replies is refused before any is paid for.
                file.seek(0)
                for line in file:
                    with suppress(ValueError, KeyError, TypeError):  # A kill cut this line short, so it is asked again.
                        entry = json.loads(line)
                        if isinstance(entry["reply"], str):
                            self.earlier.setdefault(entry["question"], entry["reply"])

    def add(self, question: str, reply: str) -> None:
        """Append a reply in one write. It begins a new line, so it cannot run into one that was cut short."""
        if self.path is not None:
            with refusing_bad_paths(self.path, _WAY_OUT), self.path.open("ab") as file:
                file.write(b"\n" + json.dumps({"question": question, "reply": reply}).encode())

    def finish(self) -> None:
        """The grading is done."""
        if self.path is not None and self._is_temporary:
            self.path.unlink(missing_ok=True)

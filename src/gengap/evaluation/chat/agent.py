"""A language model, and the agent that asks it."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gengap.errors import InputError
from gengap.text import counted

Conversation = list[dict[str, str]]  # Messages, each with a "role" and a "content".
_BATCH_SIZE = 32  # Small, so that a local model has the memory for it, and a kill loses little.


class ModelError(InputError):
    """A call to a language model failed. It is never scored as the model's mistake."""


class ChatModel(ABC):
    """Replies to conversations."""

    identity: Any = None  # JSON data that tells this model and its settings from all others. None if nothing does.
    greedy: bool | None = None  # Whether it always gives one conversation the same reply. None if that is not known.

    @abstractmethod
    def arriving(self, conversations: Sequence[Conversation], batch_size: int | None) -> Iterator[tuple[int, str]]:
        """Each reply as soon as it is there, with the place of its conversation."""

    def __call__(self, conversations: Sequence[Conversation]) -> list[str]:
        return [reply for _, reply in sorted(self.arriving(conversations, None))]


class FunctionModel(ChatModel):
    """A user's function from a list of conversations to a list of replies."""

    def __init__(self, function: Callable[[list[Conversation]], Any]) -> None:
        self._function = function

    def arriving(self, conversations: Sequence[Conversation], batch_size: int | None) -> Iterator[tuple[int, str]]:
        size = batch_size or _BATCH_SIZE
        for first in range(0, len(conversations), size):
            batch = conversations[first : first + size]
            replies = self._function(list(batch))
            if not isinstance(replies, list | tuple) or len(replies) != len(batch):
                what = f"{len(replies)} replies" if isinstance(replies, list | tuple) else f"a {type(replies).__name__}"
                raise ModelError(
                    f"reply returned {what} for {counted(len(batch), 'conversation')}, but it must return a list with "
                    "one string for each, in order."
                )
            yield from ((place, reply) for place, reply in enumerate(replies, first) if isinstance(reply, str))
            if others := [reprlib.repr(type(reply)) for reply in replies if not isinstance(reply, str)]:
                raise ModelError(
                    f"reply returned a {others[0]}, but each reply must be a string. Raise if a call fails."
                )


@dataclass(frozen=True)
class ChatAgent:
    """What `gengap.adapters.chat_agent` returns, whose docstring describes the fields."""

    model: ChatModel
    history: int
    system: str | None
    greedy: bool | None
    identity: Any
    cache: Path | None

    @property
    def samples(self) -> bool:
        return self.greedy is False

    def conversation(self, turns: Sequence[str]) -> Conversation:
        """The messages for `turns`, in which prompts and replies alternate."""
        messages = [{"role": ("user", "assistant")[place % 2], "content": turn} for place, turn in enumerate(turns)]
        return messages if self.system is None else [{"role": "system", "content": self.system}, *messages]

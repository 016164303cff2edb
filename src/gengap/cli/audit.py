"""`gengap audit`."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import typer

from gengap.errors import InputError

_FAMILY_HELP = "A Gymnasium id, `module:function`, or a built-in family such as `mazes` or `t-maze:length=5`."


def audit(
    family: Annotated[str, typer.Argument(help=_FAMILY_HELP)],
    levels: Annotated[str, typer.Option(help="The training seeds, such as `0-199` or `3,5,10-20`.")] = "0-199",
    test_levels: Annotated[str, typer.Option(help="The test seeds, likewise.")] = "200-399",
    view: Annotated[str | None, typer.Option(help="`centred` or `map`; for MiniGrid, `partial` or `full`.")] = None,
    state: Annotated[str | None, typer.Option(help="`module:function`, which gives an environment's state.")] = None,
    goal: Annotated[
        str | None, typer.Option(help="`module:function` of the last reward and `info`: a success?")
    ] = None,
) -> None:
    """Check a benchmark's test seeds, with no agent: how many repeat a training level or cannot be solved.

    It also tells how long the solutions are, how a random agent does, and whether memory is needed. Try
    `gengap audit MiniGrid-LavaCrossingS9N1-v0`.
    """
    from gengap.tasks.auditing import auditing

    seeds, test_seeds = _read_seeds("--levels", levels), _read_seeds("--test-levels", test_levels)
    print(auditing.audit(family, seeds, test_seeds, state=state, goal=goal, view=view))


def _read_seeds(flag: str, text: str) -> Iterator[int]:
    """A lone number is refused, since the other commands take it for a count."""
    ranges = []
    for part in text.strip().removeprefix("[").removesuffix("]").split(","):
        match = re.fullmatch(r"\s*(\d{1,20})\s*(?:-\s*(\d{1,20})\s*)?", part)
        if not match or text.strip().isdigit() or int(match[1]) > int(match[2] or match[1]):
            raise InputError(
                f"{flag} is {text!r}, but it must list seeds: a range with both ends included, as in 0-199, or a list, "
                "as in [7] or 3,5,10-20."
            )
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return chain.from_iterable(ranges)

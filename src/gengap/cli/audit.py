"""`gengap audit`."""

from typing import Annotated

import typer

from gengap.cli.task_options import read_seeds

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

    seeds, test_seeds = read_seeds("--levels", levels), read_seeds("--test-levels", test_levels)
    print(auditing.audit(family, seeds, test_seeds, state=state, goal=goal, view=view))

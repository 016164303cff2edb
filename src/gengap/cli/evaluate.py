"""`gengap evaluate`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from gengap.cli.task_options import SHIFT_HELP, TASK_HELP, build_task, given_options, read_shifts, with_task_options
from gengap.errors import InputError, check_choice
from gengap.references import is_reference, resolve

KINDS = ("q", "policy", "agent", "train")
_KIND_HELP = (
    "What the function is. `q`: observations to [n, A] values. `policy`: observations to [n] actions or [n, A] "
    "probabilities. `agent`: `(observations, memory)` to `(actions, memory)`; it plays. `train`: "
    "`train(task, record)`, as in a study; its last record is graded."
)
_AGENT_HELP = "Your code, such as `my_agent:q`; a saved run (.npz); or a JSON Lines file of episodes (.jsonl)."
_EPISODES_HELP = "How many episodes an agent plays in each split, where a sample is needed (1,000)."


@with_task_options
def evaluate(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help=_AGENT_HELP)],
    task: Annotated[str | None, typer.Option(help=TASK_HELP)] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of the task that the agent was trained on.")] = None,
    shift: Annotated[list[str] | None, typer.Option(help=SHIFT_HELP)] = None,
    kind: Annotated[str, typer.Option("--as", metavar="|".join(KINDS), help=_KIND_HELP)] = "q",
    episodes: Annotated[int | None, typer.Option(help=_EPISODES_HELP)] = None,
    out: Annotated[Path, typer.Option(help="Where to write the scorecard.")] = Path("scorecard.html"),
    **options: Any,
) -> None:
    """Grade your own agent: print its gaps, and write a scorecard that sets it beside DQN and QR-DQN.

    `gengap evaluate my_agent:q --task four-rooms --seed 0` imports `my_agent.py` from the working folder and calls `q`
    on batches of observations. A PyTorch module will do as well as a function. For a recurrent agent, add
    `--as agent`. `gengap evaluate episodes.jsonl --task my_env:make --seed 0` grades episodes played elsewhere.

    Give the very task that the agent was trained on. Another seed has other training images, so the agent would show
    no observation gap at all. A file from `run.save` holds its task: `gengap evaluate run.npz --shift standard`.
    """
    from gengap import evaluation
    from gengap.report import scorecard
    from gengap.report.document.html import check_page_path

    check_choice("kind of function", kind, KINDS)
    check_page_path(out)
    shifts = read_shifts(shift) if shift else None
    is_recorded = not is_reference(agent) and agent.lower().endswith((".jsonl", ".ndjson", ".json"))
    if not is_reference(agent) and not is_recorded and (agent.lower().endswith(".npz") or Path(agent).is_file()):
        others = {"--task": task, "--seed": seed, "--episodes": episodes}
        if flags := given_options(options) + [flag for flag, value in others.items() if value is not None]:
            raise InputError(
                f"A saved run holds its own task. Leave out {', '.join(flags)}, or name a file of episodes *.jsonl."
            )
        result = _saved(agent, shifts)
    elif task is None or seed is None:
        raise InputError(f"Give the --task and the --seed that {agent} was trained on. Only a saved run needs neither.")
    elif is_recorded:
        if shifts or episodes is not None:
            raise InputError(f"The episodes in {agent} were played already. Leave out --shift and --episodes.")
        result = evaluation.evaluate(build_task(task, seed, options), recorded=agent)
    else:
        given = {name: value for name, value in (("shifts", shifts), ("episodes", episodes)) if value is not None}
        result = _grade(build_task(task, seed, options), agent, kind, given)
    print(result)
    print(f"\nScorecard: {scorecard(result, out, name=agent)}")


def _saved(path: str, shifts: Any) -> Any:
    from gengap.training import load_run

    run = load_run(path)
    if run.diverged:
        raise InputError(f"The run in {path} diverged, so there is nothing to grade.")
    return (run.regrade(shifts) if shifts else run).evaluation


def _grade(task: Any, reference: str, kind: str, given: dict[str, Any]) -> Any:
    """`given` holds further arguments of `evaluate`."""
    from gengap import evaluation

    function = resolve(reference)
    if inspect.isclass(function):
        raise InputError(f"{reference} is a class. Name a trained instance of it, or a function that calls one.")
    if kind in ("q", "policy"):
        expected = (
            "a batch of observations. If it has a memory, add --as agent; if it is train(task, record), add --as train"
        )
        _check_arguments(function, reference, 1, expected)
    if kind != "train":
        return evaluation.evaluate(task, **given, **{kind: function})
    if not callable(function):
        raise InputError(f"{reference} is a {type(function).__name__}, but it must be a function train(task, record).")
    _check_arguments(function, reference, 2, "(task, record). If it gives values for observations, drop --as train")
    last: list[Any] = []

    def record(step: int, *arguments: Any, extra: Any = None, **keywords: Any) -> Any:
        # Graded at once: by the time training ends, the network that was passed here may have changed.
        last[:] = [evaluation.evaluate(task, *arguments, **keywords | given)]
        return last[0]

    function(task, record)
    if not last:
        raise InputError(f"{reference} never called record. End it with record(step, q=...), policy=... or agent=....")
    return last[0]


def _check_arguments(function: Any, reference: str, count: int, expected: str) -> None:
    if inspect.isfunction(function):
        try:
            inspect.signature(function).bind(*[None] * count)
        except TypeError:
            raise InputError(f"{reference} takes {inspect.signature(function)}, but it gets {expected}.") from None

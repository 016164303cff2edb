"""`gengap evaluate`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from gengap.cli import chat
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
_TEST_SET_HELP = "Other levels or rules to grade on, such as `slippery=mazes:slip=0.3`. It may be repeated."
_EPISODES_HELP = "How many episodes an agent plays in each split, where a sample is needed (1,000)."


@with_task_options
def evaluate(
    agent: Annotated[str | None, typer.Argument(metavar="[AGENT]", help=_AGENT_HELP)] = None,
    task: Annotated[str | None, typer.Option(help=TASK_HELP)] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of the task that the agent was trained on.")] = None,
    shift: Annotated[list[str] | None, typer.Option(help=SHIFT_HELP)] = None,
    test_set: Annotated[list[str] | None, typer.Option(metavar="NAME=TASK", help=_TEST_SET_HELP)] = None,
    kind: Annotated[str, typer.Option("--as", metavar="|".join(KINDS), help=_KIND_HELP)] = "q",
    episodes: Annotated[int | None, typer.Option(help=_EPISODES_HELP)] = None,
    out: Annotated[Path, typer.Option(help="Where to write the scorecard.")] = Path("scorecard.html"),
    model: chat.Model = None,
    base_url: chat.BaseUrl = None,
    api_key_env: chat.ApiKeyEnv = None,
    budget: chat.Budget = None,
    cache: chat.Cache = None,
    history: chat.History = None,
    temperature: chat.Temperature = None,
    max_tokens: chat.MaxTokens = None,
    concurrency: chat.Concurrency = None,
    table: Annotated[bool, typer.Option("--table", help="Print every score, and not only the summary.")] = False,
    **options: Any,
) -> None:
    """Grade your own agent: print its gaps, and write a scorecard that sets it beside DQN and QR-DQN.

    `gengap evaluate my_agent:q --task four-rooms --seed 0` imports `my_agent.py` from the working folder and calls `q`
    on batches of observations. A PyTorch module will do as well as a function. For a recurrent agent, add
    `--as agent`. `gengap evaluate episodes.jsonl --task my_env:make --seed 0` grades episodes played elsewhere.

    Give the very task that the agent was trained on. Another seed has other training images, so the agent would show
    no observation gap at all. A file from `run.save` holds its task: `gengap evaluate run.npz --shift standard`.

    `gengap evaluate --model NAME --base-url URL --task sokoban --budget 2000` grades a language model.
    """
    from gengap import evaluation
    from gengap.report import scorecard
    from gengap.report.document.html import check_page_path

    check_choice("kind of function", kind, KINDS)
    check_page_path(out)
    graded: dict[str, Any] = {"shifts": read_shifts(shift or []), "test_sets": _read_test_sets(test_set or [])}
    graded = {name: value for name, value in graded.items() if value}
    serving: dict[str, Any] = {"base_url": base_url, "api_key_env": api_key_env, "cache": cache, "history": history}
    serving |= {"temperature": temperature, "max_tokens": max_tokens, "concurrency": concurrency}
    serving = {name: value for name, value in serving.items() if value is not None}
    chat.check_choice_of_agent(agent, model, [*serving, *["budget"] * (budget is not None)])
    agent = agent or str(model)
    is_recorded = not is_reference(agent) and agent.lower().endswith((".jsonl", ".ndjson", ".json"))
    if model is not None:
        served, text_task = chat.served_agent(model, **serving), chat.text_task(task, seed or 0, options)
        result = evaluation.evaluate(text_task, agent=served, episodes=episodes, budget=budget, **graded)
    elif not is_reference(agent) and not is_recorded and (agent.lower().endswith(".npz") or Path(agent).is_file()):
        others = {"--task": task, "--seed": seed, "--episodes": episodes}
        if flags := given_options(options) + [flag for flag, value in others.items() if value is not None]:
            raise InputError(
                f"A saved run holds its own task. Leave out {', '.join(flags)}, or name a file of episodes *.jsonl."
            )
        result = _saved(agent, graded)
    elif task is None or seed is None:
        raise InputError(f"Give the --task and the --seed that {agent} was trained on. Only a saved run needs neither.")
    elif is_recorded:
        if graded or episodes is not None:
            raise InputError(
                f"The episodes in {agent} were played already. Leave out --shift, --test-set and --episodes."
            )
        result = evaluation.evaluate(build_task(task, seed, options), recorded=agent)
    else:
        given = graded | ({} if episodes is None else {"episodes": episodes})
        result = _grade(build_task(task, seed, options), agent, kind, given)
    print(result.table() if table else result.summary(whole="--table"))
    print(f"\nScorecard: {scorecard(result, out, name=agent)}")


def _read_test_sets(texts: list[str]) -> dict[str, str]:
    """The sets of `--test-set`, by name. One that is given no name goes by its task."""
    found = {}
    for text in map(str.strip, texts):
        name, equals, source = map(str.strip, text.partition("="))
        if not equals or ":" in name or "," in name:  # Then the "=" is that of an option, as in "mazes:slip=0.3".
            name = source = text
        if name in found:
            raise InputError(f"Two test sets are named {name!r}. Give each a name of its own.")
        found[name] = source
    return found


def _saved(path: str, graded: dict[str, Any]) -> Any:
    from gengap.training import load_run

    run = load_run(path)
    if run.diverged:
        raise InputError(f"The run in {path} diverged, so there is nothing to grade.")
    return (run.regrade(**graded) if graded else run).evaluation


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

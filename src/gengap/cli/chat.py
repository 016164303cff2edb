"""The options of `gengap evaluate` for a language model."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from gengap.cli.task_options import build_task
from gengap.errors import InputError


def _option(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="A language model")


Model = Annotated[str | None, _option("In place of AGENT: a model's name on an OpenAI-compatible server.")]
BaseUrl = Annotated[str | None, _option("Such as `http://127.0.0.1:8000/v1`. Default: OPENAI_BASE_URL, or OpenAI's.")]
ApiKeyEnv = Annotated[
    str | None, _option("The variable that holds the key. Only the default address gets OPENAI_API_KEY unasked.")
]
Budget = Annotated[int | None, _option("The most replies to use.")]
Cache = Annotated[Path | None, _option("The folder that keeps the replies (replies).")]
History = Annotated[int | None, _option("How many earlier prompts and replies the model sees (0).")]
Temperature = Annotated[float | None, _option("Above 0, episodes are sampled (0).")]
MaxTokens = Annotated[int | None, _option("The longest reply. Default: the server's.")]
Concurrency = Annotated[int | None, _option("The most requests at a time (8).")]


def check_choice_of_agent(agent: str | None, model: str | None, given: list[str]) -> None:
    """Refuses all but one of AGENT and --model, and the `given` options of a model without one."""
    if (agent is None) == (model is None):
        raise InputError("Give either an AGENT, such as my_agent:q, or a language model's name as --model.")
    if model is None and given:
        raise InputError(f"--{given[0].replace('_', '-')} goes with --model. Leave it out.")


def text_task(task: str | None, seed: int, options: dict[str, Any]) -> Any:
    """The task that the options describe. A built-in family is shown as text."""
    from gengap.levels.families import BUILT_IN

    if task is None:
        raise InputError("Give the --task that the model should play, such as sokoban.")
    is_built_in = task.partition(":")[0].strip().lower() in BUILT_IN
    needs_view = is_built_in and options["view"] is None and "view=" not in task.lower()
    return build_task(task, seed, options | {"view": "text"} if needs_view else options)


def served_agent(
    model: str, api_key_env: str | None = None, cache: Path = Path("replies"), history: int = 0, **options: Any
) -> Any:
    """The agent that the given options describe."""
    from gengap.adapters import chat_agent, openai_reply

    if api_key_env is not None and not os.environ.get(api_key_env):  # It is not quoted, in case it is the key itself.
        raise InputError("--api-key-env names no variable that is set. Give the variable's name, and not the key.")
    return chat_agent(openai_reply(model, api_key=api_key_env and os.environ[api_key_env], **options), history, cache)

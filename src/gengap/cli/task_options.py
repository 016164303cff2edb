"""The arguments of `make_task` as options, for the commands that build a task."""

import inspect
import re
import tomllib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from gengap.errors import InputError
from gengap.references import is_reference

TASK_HELP = (
    "corridor, corridor-actions, four-rooms or four-rooms-all; an .npz file or a drawn map; a description such as "
    "`gymnasium:FrozenLake-v1` or `maze:rows=9,columns=9,seed=3`; a family of levels: mazes, mazes-all, key-door, "
    "sokoban, frozen-lake or t-maze; or your own environment, as a Gymnasium id or as `module:function` for a function "
    "that gives an environment, a Simulator or, from a seed, a Level."
)
SHIFT_HELP = "Such as `rotate:30`, `standard`, `module:function` or a second dataset. It may be repeated."
_OPTIONS = {
    "dataset": (
        None,
        "A name (mnist-small), a path, or a table like `{path='a.csv', header=false}`. It paints levels.",
    ),
    "images_per_class": (None, "How many images of each class training sees (10)."),
    "corruption": (0.0, "The share of images whose labels are shuffled."),
    "held_out_states": (None, "States, `13,31`; a share, `0.1`; or `none`. Default: the task's own."),
    "held_out_actions": (None, "State:action pairs, `1:0,2:1`; a share; or `none`. Default: likewise."),
    "labels": (None, "What states show: `digits`, `coordinates`, or a list like `[[0,1],[1,0]]`."),
    "allow_unsound": (False, "Accept a hold-out that changes the optimal values."),
    "observation_format": ("flat", "`flat`, or `image` for [channels, height, width]."),
    "observation_dtype": ("float32", "`float32` or `uint8`."),
    "channels": (None, "For observations of your own with three axes: `first` or `last`."),
    "levels": (None, "How many training levels (100), or their seeds, like `0-199` or `[0,1,2]`."),
    "test_levels": (None, "Likewise (200)."),
    "validation_levels": (None, "Likewise (50)."),
    "view": (None, "`centred`, `map` or `text`; for MiniGrid, `partial` or `full`."),
    "cue": (None, "Tint each observation with an action's colour: an optimal one's with this chance, like `0.9`."),
    "distractors": (0, "How many images that mean nothing join each observation."),
    "horizon": (None, "The step at which an episode is cut. Default: the task's own limit, or ample time."),
    "discount": (None, "For your environment, the discount of the values that choices are graded against (0.99)."),
    "goal": (
        None,
        "What counts as success. For your environment, `module:function` of the last reward and `info`. For one MDP, "
        "terminal states, like `15,63`.",
    ),
    "action_words": (None, "What a reply calls each action of your text environment, like `north,south`."),
    "state": (None, "`module:function` that gives all of your environment's state, if its observation hides some."),
}


def with_task_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the task's options in place of the `**options` that `command` ends with."""
    *parameters, _ = inspect.signature(command).parameters.values()
    for name, (default, help) in _OPTIONS.items():
        option = typer.Option(_flag(name), help=help, rich_help_panel="The task")
        kind: Any = Annotated[str | None if default is None else type(default), option]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
    vars(command)["__signature__"] = inspect.Signature(parameters)
    return command


def build_task(task: str, seed: int, options: dict[str, Any]) -> Any:
    """The task that the options describe."""
    from gengap.tasks import make_task

    return make_task(task, seed=seed, **{name: _read(name, value) for name, value in options.items()})


def given_options(options: dict[str, Any]) -> list[str]:
    """The flags of those that are not at their defaults."""
    return [_flag(name) for name, value in options.items() if value != _OPTIONS[name][0]]


def read_shifts(texts: list[str]) -> dict[str, Any]:
    """The shifts of `--shift`, by name."""
    from gengap.studies.spec import shifts

    return shifts.with_functions(shifts.read_shifts(texts, Path.cwd()))


def read_seeds(flag: str, text: str) -> Iterator[int]:
    """The seeds in a list of ranges. A lone number is refused, since that stands for a count."""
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


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _read(name: str, text: Any) -> Any:
    """A list or a table is written as in a study file. A hold-out has shorter forms too."""
    if not isinstance(text, str):
        return text
    if name.endswith("levels") and re.search(r"\d\s*-\s*\d", text):
        return read_seeds(_flag(name), text)
    try:
        if text.lstrip().startswith("{" if name == "dataset" else "["):
            return tomllib.loads(f"value = {text}")["value"]
        if name == "action_words":
            return [word.strip() for word in text.split(",")]
        if name in ("cue", "discount"):
            return float(text)
        if name.endswith("levels") or name in ("images_per_class", "horizon"):
            return int(text)
        if not name.startswith("held_out_") and (name != "goal" or is_reference(text)):
            return text
        if "." in text:
            return float(text)
        items = [item.split(":") for item in text.lower().split(",") if item.strip() not in ("", "none")]
        return [int(item[0]) if len(item) == 1 else list(map(int, item)) for item in items]
    except ValueError:
        raise InputError(f"{_flag(name)} is {text!r}, which cannot be read. {_OPTIONS[name][1]}") from None

"""The arguments of `make_task` as options, for the commands that build a task."""

import tomllib
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gengap.errors import InputError

if TYPE_CHECKING:
    from gengap.tasks import Task

TASK_HELP = (
    "corridor, corridor-actions, four-rooms or four-rooms-all; an .npz file or a drawn map; or a description such as "
    "`gymnasium:FrozenLake-v1` or `maze:rows=9,columns=9,seed=3`."
)
_PANEL = "The task"


def _option(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=_PANEL)


Dataset = Annotated[str, _option("A name, a path, or a table as in a study file: `{path='a.csv', header=false}`.")]
ImagesPerClass = Annotated[int, _option("How many images of each class training sees.")]
Corruption = Annotated[float, _option("The share of images whose labels are shuffled.")]
HeldOutStates = Annotated[str | None, _option("States, `13,31`; a share, `0.1`; or `none`. Default: the task's own.")]
HeldOutActions = Annotated[str | None, _option("State:action pairs, `1:0,2:1`; a share; or `none`. Default: likewise.")]
Labels = Annotated[str | None, _option("What states show: `digits`, `coordinates`, or a list like `[[0,1],[1,0]]`.")]
AllowUnsound = Annotated[bool, _option("Accept a hold-out that changes the optimal values.", "--allow-unsound")]
ObservationFormat = Annotated[str, _option("`flat`, or `image` for [channels, height, width].")]
ObservationDtype = Annotated[str, _option("`float32` or `uint8`.")]


def build_task(
    task: str, dataset: str, held_out_states: str | None, held_out_actions: str | None, labels: str | None, **rest: Any
) -> "Task":
    """The task that the options describe. `rest` holds those that need no reading."""
    from gengap.tasks import make_task

    table = dataset.lstrip().startswith("{")
    return make_task(
        task,
        dataset=_toml("--dataset", dataset, "{path='a.csv', header=false}") if table else dataset,
        held_out_states=_hold_out("--held-out-states", held_out_states, "13,31"),
        held_out_actions=_hold_out("--held-out-actions", held_out_actions, "1:0,2:1"),
        labels=_toml("--labels", labels, "[[0,1],[1,0]]") if labels and labels.lstrip().startswith("[") else labels,
        **rest,
    )


def _hold_out(option: str, text: str | None, example: str) -> Any:
    if text is None:
        return None
    text = text.strip()
    if text.lower() in ("", "none"):
        return []
    if text.startswith("["):
        return _toml(option, text, example)
    try:
        if "." in text:
            return float(text)
        items = [[int(part) for part in item.split(":")] for item in text.split(",") if item.strip()]
    except ValueError:
        raise InputError(f"{option} is {text!r}, but it must be like {example}, a share like 0.1, or none.") from None
    return [item[0] if len(item) == 1 else item for item in items]


def _toml(option: str, text: str, example: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        raise InputError(f"{option} is {text!r}, which cannot be read. Write it like {example}.") from None

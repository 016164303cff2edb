"""The shifts that a study file or a command names: built-in ones, a user's functions, and second datasets."""

from pathlib import Path
from typing import Any

from gengap.observations import KINDS, Shift, parse_shifts
from gengap.references import is_reference, resolve
from gengap.studies.spec.inputs import beside

Shifts = dict[str, Shift | str]  # By name. A user's function stays "module:function", for a worker to import.


def read_shifts(given: Any, folder: Path) -> Shifts:
    """`given` is one shift, a list of them, or a table of them by name. Paths are taken from `folder`."""
    is_named = isinstance(given, dict)
    entries = given if is_named else {str(each): each for each in (given if isinstance(given, list) else [given])}
    functions = {name: each for name, each in entries.items() if _is_function(each)}
    others = {
        name: beside(each, folder) if isinstance(each, str | dict) else each
        for name, each in entries.items()
        if name not in functions
    }
    return {**parse_shifts(others if is_named else list(others.values())), **functions}


def _is_function(shift: Any) -> bool:
    """Whether `shift` names a user's code. "cue:chance" only looks as if it did."""
    return is_reference(shift) and shift.partition(":")[0].lower() not in (*KINDS, "cue")


def with_functions(shifts: Shifts) -> dict[str, Any]:
    """`shifts` as `gengap.evaluate` takes them."""
    return {name: resolve(shift) if isinstance(shift, str) else shift for name, shift in shifts.items()}

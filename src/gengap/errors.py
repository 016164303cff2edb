"""The error for bad input, and the checks that every layer shares."""

import difflib
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A `ValueError` for bad input. The message names the value, the rule it breaks and the way out."""


@contextmanager
def inside(place: str) -> Iterator[None]:
    """Start the message of any InputError with the place that it is about, as in "In claim 2: ..."."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {place}: {error}") from error


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with its nearest match."""
    choices = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def check_choice(kind: str, name: object, known: Iterable[str]) -> str:
    """`name`, if it is one of `known`."""
    choices = list(known)
    if not isinstance(name, str) or name not in choices:
        raise unknown_name(kind, name, choices)
    return name


def plain_scalar(value: Any) -> Any:
    """The number in an array that has no axes, such as `numpy.array(3)`. Any other value is returned as it is."""
    return value.item() if getattr(value, "shape", None) == () else value


def check_count(name: str, value: object, minimum: int = 1, maximum: int | None = None) -> int:
    """`value` as an int, if it is a whole number in range. Booleans are not numbers here."""
    value = plain_scalar(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        count = int(value)
        if count >= minimum and (maximum is None or count <= maximum):
            return count
    span = f"of {minimum} or more" if maximum is None else f"from {minimum} to {maximum:,}"
    raise InputError(f"{name} is {value!r}, but it must be a whole number {span}.")


def check_number(name: str, value: object, minimum: float = 0.0, maximum: float = math.inf) -> float:
    """`value` as a float, if it is a finite number from `minimum` to `maximum`, both included."""
    value = plain_scalar(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and minimum <= number <= maximum:
            return number
    span = f"of {minimum:g} or more" if maximum == math.inf else f"from {minimum:g} to {maximum:g}"
    raise InputError(f"{name} is {value!r}, but it must be a finite number {span}.")

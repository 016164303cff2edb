"""Shifts: changes to the observations at grading time, as users name them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gengap.datasets import Dataset, load_dataset
from gengap.datasets.catalogue import NAMES as DATASETS
from gengap.errors import InputError, unknown_name
from gengap.observations.cues import Cued
from gengap.observations.model import ObservationModel
from gengap.observations.shift_kinds import KINDS
from gengap.observations.shifted import by_cue, by_dataset, by_function, by_kind
from gengap.observations.worded import TEXT_SHIFTS, WordedTiles, by_text

STANDARD = tuple(f"{kind}:{strength:g}" for kind in KINDS for strength in KINDS[kind].standard)
CUE_SHIFTS = ("cue:chance", "cue:0")

_NAMES = (*KINDS, "cue", *TEXT_SHIFTS)
_KIND_AND_STRENGTH = re.compile(r"\s*([a-z]+)\s*[:= ]\s*(chance|[-+]?[0-9]*\.?[0-9]+\.?(?:e[-+]?[0-9]+)?)\s*")


@dataclass(frozen=True)
class Shift:
    """A built-in kind at a strength (None for "cue:chance" and for text), or else the user's function or dataset."""

    name: str
    kind: str | None = None
    strength: float | None = None
    source: Any = field(default=None, repr=False)

    def applied_to(self, model: ObservationModel) -> ObservationModel:
        """A task's model, shifted. A shift that does not fit the model is refused here."""
        if self.kind in TEXT_SHIFTS:
            return by_text(model, self.kind)
        if isinstance(model, WordedTiles):
            raise InputError(f"The shift {self.name!r} cannot change text. Use {' or '.join(TEXT_SHIFTS)}.")
        if self.kind == "cue":
            return by_cue(model, self.name, self.strength)
        if self.kind:
            return by_kind(model, self.name, self.kind, self.strength or 0)
        return (by_dataset if isinstance(self.source, Dataset) else by_function)(model, self.name, self.source)


def parse_shift(shift: Any) -> Shift:
    """One shift, from text such as "rotate:30", a function `(rng, images) -> images`, or a dataset."""
    if isinstance(shift, Shift):
        return shift
    if callable(shift):
        return Shift(
            getattr(shift, "__name__", type(shift).__name__).replace("<lambda>", "your function"), source=shift
        )
    if isinstance(shift, str) and not _names_dataset(shift):
        return _built_in(shift)
    if not isinstance(shift, str | os.PathLike | Dataset | Mapping | tuple | list):
        raise InputError(f'A shift has the type {type(shift).__name__}. Give "rotate:30", a function or a dataset.')
    dataset = load_dataset(shift)
    return Shift(dataset.name, source=dataset)


def parse_shifts(shifts: Any, model: ObservationModel | None = None) -> dict[str, Shift]:
    """Shifts by name, from None, one shift, "standard", a list of those, or a dict that names each.

    Given a task's `model`, each is checked against it, and those of its cue are added.
    """
    if isinstance(shifts, Mapping):
        parsed = [_named(name, parse_shift(shift)) for name, shift in shifts.items()]
    else:
        listed = shifts if isinstance(shifts, list | tuple) else [] if shifts is None else [shifts]
        standard = TEXT_SHIFTS if isinstance(model, WordedTiles) else STANDARD
        parsed = [parse_shift(each) for shift in listed for each in (standard if _is_standard(shift) else [shift])]
    found: dict[str, Shift] = {}
    for shift in [*parsed, *map(_built_in, CUE_SHIFTS if isinstance(model, Cued) else ())]:
        if found.setdefault(shift.name, shift) != shift:
            raise InputError(f'Two shifts are called {shift.name!r}. Name each: shifts={{"one": ..., "other": ...}}.')
        if model is not None:
            shift.applied_to(model)
    return found


def shift_name(name: str) -> str:
    """The one spelling of a shift's name: "Rotate: 30.0" is "rotate:30". A name of the user's stays as it is."""
    if (plain := name.strip().casefold()) in TEXT_SHIFTS:
        return plain
    match = _KIND_AND_STRENGTH.fullmatch(name.casefold())
    if not match or match[1] not in _NAMES:
        return name
    return f"{match[1]}:chance" if match[2] == "chance" else f"{match[1]}:{float(match[2]) + 0.0:.12g}"


def _built_in(text: str) -> Shift:
    name = shift_name(text)
    kind, _, strength = name.partition(":")
    kind = kind.strip().casefold()
    if _is_standard(text):
        raise InputError('"standard" is a suite of many shifts, but just one is needed here, such as "rotate:30".')
    if kind not in _NAMES:
        raise InputError(
            f"{unknown_name('kind of shift', kind, _NAMES)} Write a kind with a strength, as in "
            '"rotate:30", or give "standard", a function, or the path of a dataset.'
        )
    if kind in TEXT_SHIFTS and strength:
        raise InputError(f"The shift {text!r} has a strength, but {kind} takes none. Leave it out.")
    if name == "cue:chance" or kind in TEXT_SHIFTS:
        return Shift(name, kind)
    least, most = (KINDS[kind].least, KINDS[kind].most) if kind in KINDS else (0, 1)
    if not _KIND_AND_STRENGTH.fullmatch(name) or strength == "chance" or not least <= float(strength) <= most:
        unit = KINDS[kind].unit if kind in KINDS else "the chance that the colour is right"
        choices = ", ".join(each for each in STANDARD + CUE_SHIFTS if each.startswith(f"{kind}:"))
        raise InputError(
            f"The shift {text!r} needs a strength from {least:g} to {most:g} ({unit}). The standard ones are {choices}."
        )
    return Shift(name, kind, float(strength))


def _named(name: object, shift: Shift) -> Shift:
    """Pages read a kind and a strength from a name, so the user's must not pass for another shift's."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f'A shift is called {name!r}, but a name must be text, such as "mine".')
    name = shift_name(name)
    if name.partition(":")[0] in _NAMES and ":" in name and name != shift.name:
        raise InputError(f"A shift of your own is called {name!r}, as a built-in one is. Give it another name.")
    return replace(shift, name=name)


def _is_standard(shift: object) -> bool:
    return isinstance(shift, str) and shift.strip().casefold() == "standard"


def _names_dataset(text: str) -> bool:
    """A kind wins over a folder of its name, which is written ./blur."""
    if _is_standard(text) or re.split("[:= ]", text.strip().casefold())[0] in _NAMES:
        return False
    return text in DATASETS or os.path.exists(text) or bool(re.search(r"[/\\]|\.[a-z]+$", text))

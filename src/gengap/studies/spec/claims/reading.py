"""Reading claims and figures from the tables of a study file."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from gengap.errors import InputError, check_choice, check_count, check_number, inside
from gengap.evaluation import describe_measure
from gengap.mdps import BUILTIN_PROBLEMS
from gengap.studies.spec.claims.model import Case, Claim, Claims, FigurePlan, PanelPlan
from gengap.studies.spec.claims.selectors import Selector
from gengap.studies.spec.inputs import without_folders
from gengap.studies.spec.keys import KEYS, PATH_KEYS, as_meant, as_text, spelt

TABLES = ("claim", "figure", "lines", "verdicts")
MAX_PARTS = 1_000
_SUBJECTS = ("line", "best_of", "trend")
_TRAINERS_MEASURES = ("training_loss", "gradient_norm")

Reader = Callable[[str, Any], Any]  # From a key and its value in the file, to the checked value.


def read_claims(data: Mapping[str, Any], seeds: int, borrowed: bool = False) -> Claims:
    """The claims in a study file's `data`. `seeds` is the study's own number."""
    tables = {key: data[key] for key in TABLES if key in data}
    with inside("[lines]"):
        names = {name: _settings(name, table, name) for name, table in _table("lines", data.get("lines", {})).items()}
    with inside("[verdicts]"):
        readers: dict[str, Reader] = {
            "source": as_text,
            "weights": _choice("uniform", "experience"),
            "seeds": lambda key, value: check_count(key, as_meant(key, value)),
            "assumes": _assumed,
            "notes": lambda key, value: {head: as_text(head, text) for head, text in _table(key, value).items()},
        }
        about: dict[str, Any] = {"seeds": seeds} | _read("verdicts", data.get("verdicts", {}), readers)
    selector = partial(_selector, names)
    claims = _each("claim", data.get("claim", []), partial(_claim, selector))
    figures = _each("figure", data.get("figure", []), partial(_figure, selector))
    count = sum(len(claim.cases) for claim in claims) + sum(len(figure.panels) for figure in figures)
    if count > MAX_PARTS:
        raise InputError(f"It has {count:,} cases and panels, but the limit is {MAX_PARTS:,}. Split the study.")
    return Claims(tables, claims, figures, tuple(names.values()), borrowed=borrowed, **about)


def is_graded(measure: str) -> bool:
    """Whether the grader makes this column. The others come from the trainer or from a user's agent."""
    return not measure.startswith("extra_") and measure not in _TRAINERS_MEASURES


def _claim(selector: Reader, table: Any) -> Claim:
    readers: dict[str, Reader] = {
        "measure": _measure,
        "expect": _choice("lower", "higher", "similar", "no-better"),
        **dict.fromkeys(("line", "against", "where"), selector),
        **dict.fromkeys(("best_of", "trend"), _list_of(selector)),
        "threshold": _number,
        "margin": partial(_number, minimum=0.0),
        "checkpoints": _choice("final", "mean"),
        "caveat": as_text,
    }
    shared = _read("claim", table, {"says": as_text, "source": as_text, "cases": lambda key, value: value, **readers})
    _require(shared, "says", 'says = "L2 narrows the observation gap"')
    own = {key: shared.pop(key) for key in ("says", "source", "caveat") if key in shared}
    if not (cases := shared.pop("cases", None)):
        return Claim(cases=(_case(shared, {}),), **own)
    return Claim(cases=_each("case", cases, lambda case: _case(shared, _read("case", case, readers))), **own)


def _case(shared: dict[str, Any], own: dict[str, Any]) -> Case:
    """A case takes from its claim whatever it does not say itself."""
    has_subject = any(key in own for key in _SUBJECTS)
    given = {key: value for key, value in shared.items() if not (has_subject and key in _SUBJECTS)} | own
    _require(given, "measure", 'measure = "observation_gap_accuracy"')
    _require(given, "expect", 'expect = "lower"')
    if sum(key in given for key in _SUBJECTS) != 1:
        raise InputError('It needs exactly one of line, best_of and trend. Most claims have line = "a block\'s name".')
    case = Case(**given)
    if case.trend and (case.against or len(case.trend) < 2):
        raise InputError("A trend lists two lines or more, in order, and is compared with nothing. Drop against.")
    if not (case.against or case.trend or "threshold" in given):
        raise InputError("It compares its line with nothing. Add against = another line, or threshold = a number.")
    criterion = describe_measure(case.measure).criterion if is_graded(case.measure) else ""
    if case.expect in ("lower", "higher"):
        if case.margin is not None:
            raise InputError(
                f'expect = "{case.expect}" has no margin. To ask for an effect of some size, give threshold.'
            )
    elif case.expect == "no-better" and not criterion:
        raise InputError(f'gengap does not know which way {case.measure} is better. Expect "lower" or "higher".')
    elif case.margin is None and criterion in ("", "return"):
        raise InputError(
            f"{case.measure} has no default margin. Add margin = the largest difference that is too small to matter."
        )
    return case


def _figure(selector: Reader, table: Any) -> FigurePlan:
    readers: dict[str, Reader] = {
        "lines": _list_of(selector),
        "measures": _list_of(_measure),
        "where": selector,
        "reference": lambda key, value: value if value == "constant" else _number(key, value),
        "title": as_text,
    }
    own_readers: dict[str, Reader] = {
        **dict.fromkeys(("name", "title", "caption", "section"), as_text),
        "kind": _choice("scores", "curves", "maps"),
        "table": _list_of(_measure),
        "tasks": _list_of(_choice(*BUILTIN_PROBLEMS)),
    }
    shared = _read("figure", table, readers | own_readers | {"panels": lambda key, value: value})
    _require(shared, "title", 'title = "Test accuracy"')
    own = {"name": shared["title"]} | {key: shared.pop(key) for key in own_readers if key in shared}
    tables = shared.pop("panels", [] if "tasks" in own else [{}])

    def panel(table: Any) -> PanelPlan:
        given: dict[str, Any] = {"measures": ("accuracy_seen_train",)} if own.get("kind") == "maps" else {}
        given |= shared | _read("panel", table, readers)
        _require(given, "lines", 'lines = ["plain", "L2"]')
        _require(given, "measures", 'measures = ["accuracy_seen_test"]')
        return PanelPlan(**given)

    return FigurePlan(panels=_each("panel", tables, panel), **own)


def _read(kind: str, table: Any, readers: Mapping[str, Reader]) -> dict[str, Any]:
    """The values of a table, each checked by the reader for its key."""
    found = {}
    for typed, value in _table(kind, table).items():
        if spelt(typed) not in readers and spelt(typed) in (*KEYS, "seeds", "grid", "tune"):
            raise InputError(
                f"{typed} is a key of the study. Move its line above every [heading], or into a [[block]]."
            )
        if (key := check_choice("key", spelt(typed), readers)) in found:
            raise InputError(f"{key} is given twice, in different spellings. Keep one.")
        found[key] = readers[key](key, value)
    return found


def _each(kind: str, tables: Any, read: Callable[[Any], Any]) -> tuple[Any, ...]:
    if not isinstance(tables, list):
        how = f"[[{kind}]], in double brackets" if kind in TABLES else f"{{ ... }} in the list {kind}s = [...]"
        raise InputError(f"Write each {kind} as a table: {how}.")
    found = []
    for number, table in enumerate(tables, 1):
        with inside(f"{kind} {number}"):
            found.append(read(table))
    return tuple(found)


def _selector(names: Mapping[str, Selector], key: str, value: Any) -> Selector:
    """A name under [lines], a block's name, or a table of settings."""
    if isinstance(value, str):
        name = as_text(key, value)
        return names.get(name, Selector({"block": name}))
    return _settings(key, value)


def _settings(key: str, table: Any, name: str = "") -> Selector:
    given = dict(_table(key, table))
    given |= _table("settings", given.pop("settings", {}))  # The keywords of a user's agent are columns like any other.
    settings = {}
    for typed, value in given.items():
        setting = spelt(typed) if spelt(typed) in (*KEYS, "block") else typed
        settings[setting] = as_meant(setting, value)
        if setting in PATH_KEYS and (short := without_folders(value)) != value:
            raise InputError(f"Results keep only the last part of an absolute path, so write {setting} = {short!r}.")
    return Selector(settings, name)


def _assumed(key: str, table: Any) -> dict[str, list[Any]]:
    return {name: x if isinstance(x, list) else [x] for name, x in _settings(key, table).settings.items()}


def _measure(key: str, value: Any) -> str:
    stem, at, shift = as_text(key, value).partition("@")
    as_spelt = stem if stem.startswith("follows_") else stem.lower()  # A proxy's name is the user's own.
    return describe_measure(as_spelt + at + shift).name if is_graded(stem) else stem


def _number(key: str, value: Any, minimum: float = -math.inf) -> float:
    return check_number(key, as_meant("learning_rate", value) if isinstance(value, str) else value, minimum)


def _choice(*known: str) -> Reader:
    return lambda key, value: check_choice(f"value of {key}", spelt(as_text(key, value)).replace("_", "-"), known)


def _list_of(read: Reader) -> Reader:
    def read_list(key: str, values: Any) -> tuple[Any, ...]:
        if not isinstance(values, list) or not values:
            raise InputError(f"{key} is {values!r}, but it must be a list of one value or more, in square brackets.")
        return tuple(read(key, value) for value in values)

    return read_list


def _table(key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{key} is {value!r}, but it must be a table, such as {{ key = value }}.")
    return value


def _require(given: Mapping[str, Any], key: str, example: str) -> None:
    if key not in given:
        raise InputError(f"{key} is missing. Add a line such as {example}.")

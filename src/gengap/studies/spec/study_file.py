"""Reading a study file into blocks of fixed, swept and tuned settings."""

import math
import os
import re
import tomllib
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gengap.errors import InputError, check_choice, check_count, inside, unknown_name
from gengap.studies.spec.claims.model import Claims
from gengap.studies.spec.claims.reading import TABLES as CLAIM_TABLES
from gengap.studies.spec.claims.reading import read_claims
from gengap.studies.spec.keys import (
    KEYS,
    OUTPUT_KEYS,
    OWN,
    TASK_DEFAULTS,
    as_meant,
    as_text,
    is_optional,
    part_of,
    spelt,
    takes_list,
)
from gengap.studies.spec.manifest import CURVE_COLUMNS, RUN_COLUMNS
from gengap.studies.spec.typography import as_typed
from gengap.text import decode

BUILTIN_FOLDER = Path(__file__).parents[1] / "builtin"
DEFAULT_SEEDS = 5
DEFAULT_TUNING_SEEDS = 2
MAX_SEEDS = 10_000
MAX_COMBINATIONS = 10_000
MAX_FILE_BYTES = 1_000_000
_STUDY_KEYS = ("name", "title", "description", "seeds", "first_seed", "report", "block")
_TOP_KEYS = (*_STUDY_KEYS, *CLAIM_TABLES)
_TABLES = ("grid", "tune", "settings")


@dataclass(frozen=True)
class Block:
    """Settings by key. A key is in just one of the three tables; those of a user's agent start with `OWN`."""

    name: str = ""
    fixed: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    tune: dict[str, list[Any]] = field(default_factory=dict)
    tuning_seeds: int = DEFAULT_TUNING_SEEDS
    tuning_measure: str = ""  # Empty for the task's own.
    given_here: frozenset[str] = frozenset()  # The keys that it does not merely inherit.

    @property
    def keys(self) -> list[str]:
        """Those of all three tables."""
        return [*self.fixed, *self.grid, *self.tune]


@dataclass(frozen=True)
class Study:
    """A study file's content, with inheritance applied."""

    name: str
    title: str
    description: str
    claims: Claims | None
    seeds: int
    blocks: list[Block]
    path: Path
    first_seed: int = 0


def builtin_studies() -> dict[str, Path]:
    """The study files that come with gengap, by name."""
    return {path.stem: path for path in sorted(BUILTIN_FOLDER.glob("*.toml"))}


def read_study(source: str | os.PathLike[str]) -> Study:
    """The study with this built-in name, or in this file."""
    path = _locate(os.fspath(source))
    try:
        return _parse(_respelt(_load(path)), path.absolute())
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def borrowed_claims(name: str) -> Claims:
    """The claims of a built-in study, for a study file or a result folder that names it as its `report`."""
    files = {each: _load(path) for each, path in builtin_studies().items()}
    data = files[check_choice("report", name, [each for each in files if "claim" in files[each]])]
    return read_claims(data, data["seeds"], borrowed=True)


def _locate(source: str) -> Path:
    builtin, path = builtin_studies(), Path(source).expanduser()
    if source in builtin or (source.lower() in builtin and not os.path.isfile(path)):
        return builtin[source.lower()]
    if os.path.isfile(path):
        return path
    if os.path.isdir(path):
        raise InputError(f"{source} is a folder. Name a study file, and give a result folder as --out.")
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no study file {source}. `gengap template` prints one to start from.")
    raise InputError(f"{unknown_name('study', source, builtin)} Or give the path of a .toml file.")


def _load(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"It is larger than {MAX_FILE_BYTES:,} bytes, the limit. Is it the right file?")
    text = as_typed(decode(content, "It"))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
        advice = (
            "In a path, use forward slashes or 'single quotes'."
            if "\\" in line
            else "Text needs quotes, and numbers are written like 0.5."
        )
        raise InputError(f"It is not valid TOML: {error}. The line is {line[:100]!r}. {advice}") from error


def _respelt(table: dict[str, Any], own: Container[str] = ()) -> dict[str, Any]:
    """`table` with gengap's keys as it spells them: Learning-Rate is learning_rate. The keywords in `own` stay."""
    respelt = {}
    for key, value in table.items():
        name = spelt(key)
        name = name if name in (*KEYS, *_TOP_KEYS, *_TABLES, "seed", "measure") and OWN + key not in own else key
        if name in respelt:
            raise InputError(f"{name} is given twice, in different spellings. Keep one.")
        respelt[name] = value
    return respelt


def _parse(data: dict[str, Any], path: Path) -> Study:
    name = as_text("name", data.get("name", path.stem))
    top = _parse_block(data, Block(), name, _TOP_KEYS)
    tables = data.get("block", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError("A block starts with [[block]], in double brackets.")
    blocks: dict[str, Block] = {}
    for number, table in enumerate(map(_respelt, tables), 1):
        block_name = as_text("A block's name", table.get("name", f"block {number}"))
        if block_name in blocks:
            raise InputError(f"Two blocks are named {block_name!r}. Give each a name of its own.")
        with inside(f"block {block_name!r}"):
            blocks[block_name] = _parse_block(table, top, block_name, ("name",))
    seeds = check_count("seeds", as_meant("seeds", data.get("seeds", DEFAULT_SEEDS)), 1, MAX_SEEDS)
    claims = read_claims(data, seeds) if data.keys() & CLAIM_TABLES else None
    if claims and "report" in data:
        raise InputError("It has claims of its own, and report borrows those of another study. Remove report.")
    study = Study(
        name=name,
        title=as_text("title", data.get("title", name)),
        description=as_text("description", data.get("description", ""), may_be_empty=True),
        claims=borrowed_claims(as_text("report", data["report"]).lower()) if "report" in data else claims,
        seeds=seeds,
        blocks=list(blocks.values()) or [top],
        path=path,
        first_seed=check_count("first_seed", as_meant("seeds", data.get("first_seed", 0)), 0, MAX_SEEDS),
    )
    size = sum(math.prod(map(len, [*block.grid.values(), *block.tune.values()])) for block in study.blocks)
    if size > MAX_COMBINATIONS:
        raise InputError(
            f"Its lists make {size:,} combinations, but the limit is {MAX_COMBINATIONS:,}. "
            "Shorten them, or vary one setting at a time in separate blocks."
        )
    return study


def _parse_block(table: dict[str, Any], parent: Block, name: str, other_keys: tuple[str, ...]) -> Block:
    fixed = {_own_key(key): as_meant(OWN + key, value) for key, value in _table(table, "settings").items()}
    for key, value in table.items():
        if key in KEYS or part_of(key):
            if isinstance(value, list) and not takes_list(key):
                raise InputError(f"{key} is the list {value!r}. To try each value, put that line under [grid].")
            fixed[key] = as_meant(key, value)
        elif key not in (*_TABLES, *other_keys):
            raise _unknown_key(key, [*other_keys, *_TABLES, *KEYS])
    declared = {key for key in [*fixed, *parent.keys] if key.startswith(OWN)}
    tune_table = _respelt(_table(table, "tune"), declared)
    tuning_seeds = as_meant("seeds", tune_table.pop("seeds", parent.tuning_seeds))
    is_own = OWN + "measure" in declared and isinstance(tune_table.get("measure"), list)
    measure = parent.tuning_measure if is_own else tune_table.pop("measure", parent.tuning_measure)
    grid, tune = (
        _lists("grid", _respelt(_table(table, "grid"), declared), declared),
        _lists("tune", tune_table, declared),
    )
    for key in [*grid, *tune]:
        if (key in grid and key in tune) or (key in fixed and not key.startswith(OWN)):
            raise InputError(f"{key} is given twice. Keep it in one place: on its own, under [grid] or under [tune].")
        if key in OUTPUT_KEYS:
            raise InputError(
                f"{key} changes nothing that a run learns, so it is not swept. Move it above [grid] and [tune]."
            )
        if key in tune and key in TASK_DEFAULTS:
            raise InputError(f"{key} is under [tune], but tuning would only pick the easiest task. Move it to [grid].")
        fixed.pop(key, None)
    given_here = frozenset([*fixed, *grid, *tune])

    def inherited(settings: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if key not in given_here}

    return Block(
        name,
        inherited(parent.fixed) | fixed,
        inherited(parent.grid) | grid,
        inherited(parent.tune) | tune,
        check_count("seeds under [tune]", tuning_seeds, 1, MAX_SEEDS),
        as_text("measure under [tune]", measure, may_be_empty=True).lower(),
        given_here,
    )


def _lists(heading: str, table: dict[str, Any], declared: set[str]) -> dict[str, list[Any]]:
    entries = {_own_key(key): values for key, values in _table(table, "settings").items()}
    table.pop("settings", None)
    lists = {}
    for key, values in [*table.items(), *entries.items()]:
        if OWN + key in declared and is_optional(key):
            key = OWN + key
        elif key not in KEYS and key not in entries and not part_of(key):
            raise _unknown_key(key, [*KEYS, *sorted(name.removeprefix(OWN) for name in declared)], heading)
        if not isinstance(values, list) or not values:
            raise InputError(
                f"{key} is {values!r} under [{heading}], but it must be a list of one value or more. "
                f"Put it in square brackets, or move the line above [{heading}]."
            )
        lists[key] = [as_meant(key, value) for value in values]
    return lists


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(table := parent.get(key, {}), dict):
        raise InputError(f"{key} is {table!r}, but it must be a table: a line [{key}], with settings under it.")
    return dict(table)


def _own_key(name: str) -> str:
    taken = (*RUN_COLUMNS, *CURVE_COLUMNS, "agent", "record", "seeds")
    if not name.isidentifier() or name in taken or (name in TASK_DEFAULTS and not is_optional(name)):
        raise InputError(
            f"{name!r} cannot be a keyword of your agent: it must be a Python name that gengap does not use itself. "
            "Rename it or, if it is meant for the study, move its line above [settings]."
        )
    return OWN + name


def _unknown_key(key: str, known: list[str], heading: str = "") -> InputError:
    if key == "seed":
        return InputError("A study has no key 'seed'. Write seeds = N at the top, which runs N from first_seed or 0.")
    if key in _STUDY_KEYS:
        return InputError(f"{key} belongs at the top of the file, above every [heading]. Move its line there.")
    where = f"[{heading}] key" if heading else "key"
    return InputError(f"{unknown_name(where, key, known)} The keywords of your own agent go under [settings].")

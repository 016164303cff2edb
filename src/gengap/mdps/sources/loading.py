"""From whatever names a problem (in Python, in a study file or on the command line) to the problem."""

import hashlib
import inspect
import os
import reprlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from gengap.errors import InputError, check_choice, unknown_name
from gengap.mdps.arrays import frozen
from gengap.mdps.sources import generators
from gengap.mdps.sources.builtin import BUILTIN_PROBLEMS, builtin_problem
from gengap.mdps.sources.map_files import MAX_MAP_BYTES, read_map
from gengap.mdps.sources.npz_files import MAX_NPZ_BYTES, read_problem
from gengap.mdps.sources.problem import Problem
from gengap.mdps.tabular import TabularMDP
from gengap.references import is_reference, resolve

_GENERATORS: dict[str, Callable[..., TabularMDP]] = {
    "corridor": generators.corridor,
    "maze": generators.maze,
    "random": generators.random_mdp,
}
PREFIXES = (*_GENERATORS, "gymnasium")
_MAP_SUFFIXES = (".txt", ".map", ".csv", ".tsv")
_OTHER_FORMS = (
    'A task can also be a TabularMDP, the path of an .npz file or a .txt map, "gymnasium:FrozenLake-v1", a '
    'generator ("corridor:length=20", "maze:rows=9,columns=9,seed=0", "random:states=20,actions=4,branching=2") or a '
    'family of levels ("mazes", "mazes-all", "key-door", "sokoban", "frozen-lake", "t-maze", '
    '"minigrid:MiniGrid-FourRooms-v0").'
)


def load_problem(spec: Any) -> Problem:
    """The problem that `spec` names.

    `spec` is a built-in name, a `TabularMDP`, a toy-text environment, the path of an .npz file or a drawn map,
    "gymnasium:ID,option=value,...", or "corridor:...", "maze:..." or "random:..." with a generator's options.
    A study makes hundreds of tasks from one spec, so each is built, and then solved, only once.
    """
    if isinstance(spec, Problem):
        return spec
    if isinstance(spec, TabularMDP):
        return Problem("custom", spec)
    if isinstance(spec, os.PathLike):
        return _from_file(Path(spec))
    if hasattr(spec, "unwrapped"):
        return Problem(getattr(spec.spec, "id", "custom"), TabularMDP.from_gymnasium(spec), horizon=_time_limit(spec))
    if not isinstance(spec, str):
        raise InputError(f"The task is {reprlib.repr(spec)}, which is not a task's name. {_OTHER_FORMS}")
    if spec.strip().lower() in BUILTIN_PROBLEMS:
        return builtin_problem(spec.strip().lower())
    if spec.lower().endswith((".npz", *_MAP_SUFFIXES)):
        return _from_file(Path(spec))
    family, colon, options = spec.partition(":")
    if (family := family.strip().lower()) in _GENERATORS:
        return _generated(spec.strip().lower())
    if family == "gymnasium":
        return _from_gymnasium(options)
    if os.path.isfile(spec):
        return _from_file(Path(spec))
    if _is_registered(spec.partition(",")[0].strip()):
        return _from_gymnasium(spec)
    if colon:
        raise InputError(f"{unknown_name('kind of task', family, PREFIXES)} {_OTHER_FORMS}")
    raise InputError(f"{unknown_name('task', spec, BUILTIN_PROBLEMS)} {_OTHER_FORMS}")


def _from_file(path: Path) -> Problem:
    try:
        path = path.expanduser()
        if not path.is_file():
            raise InputError(f"There is no such file (the working folder is {Path.cwd()}). Check the path.")
        is_npz = path.suffix.lower() == ".npz"
        limit = MAX_NPZ_BYTES if is_npz else MAX_MAP_BYTES
        if (size := path.stat().st_size) > limit:
            raise InputError(f"It has {size:,} bytes, but the limit is {limit:,}. Use a smaller MDP.")
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        return _read(path, is_npz, digest)
    except (InputError, OSError, RuntimeError) as error:
        raise InputError(str(error) if f"{path} " in str(error) else f"{path}: {error}") from error


@lru_cache(maxsize=8)
def _read(path: Path, is_npz: bool, digest: bytes) -> Problem:
    """The digest is part of the cache's key, so that an edited file is read again."""
    return read_problem(path.name, path) if is_npz else read_map(path.name, path.read_bytes())


@lru_cache(maxsize=8)
def _generated(spec: str) -> Problem:
    family, _, text = (part.strip() for part in spec.partition(":"))
    mdp = _GENERATORS[family](**options_for(_GENERATORS[family], family, text))
    return Problem(spec, mdp, goal=frozen(mdp.terminal & mdp.in_reach()))  # A generator's MDP has no hazards.


def options_for(maker: Callable[..., Any], family: str, text: str) -> dict[str, Any]:
    """The keywords for `maker` that `text` gives."""
    options = parse_options(text)
    for name in options:
        check_choice(f"{family} option", name, inspect.signature(maker).parameters)
    return options


def _from_gymnasium(text: str) -> Problem:
    import gymnasium

    env_id, _, rest = (part.strip() for part in text.partition(","))
    env_id = registered_id(env_id)
    # The entry in the registry is part of the cache's key, since an id can be registered anew.
    return _made_by_gymnasium(env_id, rest, repr(gymnasium.registry.get(env_id)))


@lru_cache(maxsize=8)
def _made_by_gymnasium(env_id: str, text: str, entry: str) -> Problem:
    options = parse_options(text)
    discount = options.pop("discount", 0.99)
    with make_gymnasium(env_id, options, example="gymnasium:FrozenLake-v1,map_name=8x8,is_slippery=false") as env:
        mdp = TabularMDP.from_gymnasium(env, discount)
    return Problem(f"{env_id},{text}" if text else env_id, mdp, horizon=_time_limit(env))


def _time_limit(env: Any) -> int | None:
    """The step at which the outermost `TimeLimit` around `env` cuts an episode, if there is one."""
    from gymnasium.wrappers import TimeLimit

    while env is not env.unwrapped and not isinstance(env, TimeLimit):
        env = env.env
    return env._max_episode_steps if isinstance(env, TimeLimit) else None


def make_gymnasium(env_id: str, options: dict[str, Any], example: str) -> Any:
    """The environment that a task's text names. `example` is such a text, for the error."""
    import gymnasium

    for name, value in options.items():
        if name.startswith("is_") and value not in (True, False):  # Any word would count as true, even "no".
            raise InputError(f"{name} is {value!r}, but it must be true or false.")
    if is_reference(module := f"{env_id.rpartition(':')[0]}:__name__"):
        resolve(module)  # Gymnasium imports the module before the colon too, but does not look in the working folder.
    try:
        return gymnasium.make(registered_id(env_id), **options)
    except (gymnasium.error.Error, AssertionError, ImportError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"Gymnasium cannot make {env_id!r} with the options {options} ({type(error).__name__}: {error}). "
            f'Write the task like "{example}".'
        ) from error


def _is_registered(env_id: str) -> bool:
    from gymnasium import registry

    return registered_id(env_id.rpartition(":")[2]) in registry


def registered_id(env_id: str) -> str:
    """`env_id` in the letter case of Gymnasium's registry."""
    from gymnasium import registry

    return env_id if env_id in registry else next((key for key in registry if key.lower() == env_id.lower()), env_id)


def parse_options(text: str) -> dict[str, Any]:
    """Text such as `rows=9,slip=0.1,is_slippery=false`, as a dict."""
    options: dict[str, Any] = {}
    for item in filter(str.strip, text.split(",")):
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals and value) or name in options:
            raise InputError(
                f"The task's options {text!r} cannot be read at {item!r}. Write each once, as name=value, "
                "with commas between them and a point for decimals."
            )
        options[name] = _value(value)
    return options


def _value(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)

"""A user's modules: finding them, hashing them, and running exactly the text that was hashed.

The source is read once, when a study is planned, and workers import from that copy. So an edit during a study cannot
slip in under the old identity, and a worker on another machine needs none of the files.
"""

import ast
import hashlib
import importlib.abc
import importlib.machinery
import importlib.util
import linecache
import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from gengap.errors import InputError
from gengap.studies.spec.identity import digest


@dataclass(frozen=True)
class Source:
    """One module's text. A folder with no `__init__.py` is a package with empty text."""

    path: str
    text: str
    is_package: bool


def gather(reference: str, folder: Path, known: Mapping[str, Source]) -> dict[str, Source]:
    """The module of `module:name` and the user's modules that it imports, however indirectly, by name.

    Modules are looked for in `folder`, in the working folder, then wherever Python looks. Installed libraries are not
    followed, except the one that `reference` itself names. A module that is `known` is not read a second time.
    """
    module = reference.partition(":")[0]
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names:
        raise InputError(f"{top!r} in {reference!r} is a module of Python's own. Give your file another name.")
    roots: dict[str, Path | None] = {}
    sources: dict[str, Source] = {}
    waiting, tried = [module], set()
    while waiting:
        name = waiting.pop()
        if not name or name in tried:
            continue
        tried.add(name)
        head, *rest = name.split(".")
        if head not in roots:
            roots[head] = _find_top(head, folder, follow_installed=head == top)
        root = roots[head]
        if root and (source := known.get(name) or _read(root.joinpath(*rest))):
            sources[name] = source
            waiting += [name.rpartition(".")[0], *_imports(name, source)]
    if module not in sources:
        raise InputError(
            f"There is no Python source for the module {module!r} of {reference!r}. "
            "Put its file beside the study file, or install it."
        )
    return sources


def source_hash(sources: Mapping[str, Source]) -> str:
    """A hash of the modules' names and text. Where they lie and how their lines end play no part."""
    return digest({name: hashlib.sha256(source.text.encode()).hexdigest() for name, source in sources.items()})


def portable(sources: Mapping[str, Source]) -> dict[str, Source]:
    """The modules that a worker cannot be expected to have installed."""
    return {name: source for name, source in sources.items() if not _is_installed(Path(source.path))}


def activate(sources: Mapping[str, Source]) -> None:
    """From now on, importing one of these modules runs the given text, in place of any earlier set."""
    if sources == _IMPORTER.sources:
        return
    for name in {*_IMPORTER.sources, *sources}:
        sys.modules.pop(name, None)
    _IMPORTER.sources = dict(sources)
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)


def forget(reference: str) -> None:
    """Have the next import run the module of `module:name` afresh. Not a package: it would lose its submodules."""
    name = reference.partition(":")[0]
    if name in _IMPORTER.sources and not _IMPORTER.sources[name].is_package:
        sys.modules.pop(name, None)


def refuse_unhashed(folder: Path) -> None:
    """Raise if code from `folder` or the working folder has run here without being part of the runs' identity."""
    nearby = tuple(os.path.join(place, "") for place in (folder, Path.cwd()))
    for name, module in list(sys.modules.items()):
        path = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        is_nearby = isinstance(path, str) and path.endswith(".py") and os.path.abspath(path).startswith(nearby)
        is_exempt = name in _IMPORTER.sources or name in ("__main__", "sitecustomize", "usercustomize")
        if is_nearby and not is_exempt and not _is_installed(Path(str(path)).absolute()):
            raise InputError(
                f"The module {name!r} was imported in a way that cannot be seen from the source, so edits to it would "
                f"go unnoticed. Add `import {name}` at the top of your module, below any change to sys.path."
            )


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if (source := self.sources.get(fullname)) is None:
            return None
        locations = [str(Path(source.path).parent)] if source.is_package else None
        return importlib.util.spec_from_file_location(
            fullname, source.path, loader=self, submodule_search_locations=locations
        )

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        # Tracebacks then quote the text that ran, even where the file has changed or is on another machine.
        linecache.cache[source.path] = (len(source.text), None, source.text.splitlines(keepends=True), source.path)
        exec(compile(source.text, source.path, "exec"), module.__dict__)


_IMPORTER = _Importer()


def _find_top(name: str, folder: Path, follow_installed: bool) -> Path | None:
    """Where a top-level module lies, without its suffix; None if it is not the user's."""
    if name in sys.stdlib_module_names or name == "__main__" or (name == "gengap" and not follow_installed):
        return None
    nearby = [folder / name, Path.cwd() / name]
    for stem in nearby:
        if (stem / "__init__.py").is_file() or stem.with_suffix(".py").is_file():
            return stem
    for finder in sys.meta_path:
        if finder is not _IMPORTER and (spec := finder.find_spec(name, None)):
            places: Sequence[str] = list(spec.submodule_search_locations or [spec.origin or ""])
            stem = Path(places[0]).with_suffix("").absolute()
            if spec.origin or _is_installed(stem):
                return stem if follow_installed or not _is_installed(stem) else None
            nearby.append(stem)
            break
    return next((stem for stem in nearby if stem.is_dir()), None)


def _is_installed(path: Path) -> bool:
    if "site-packages" in path.parts:
        return True
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    homes.append(str(Path(__file__).parents[2]))
    return any(path.is_relative_to(home) for home in homes)


def _read(stem: Path) -> Source | None:
    for path, is_package in ((stem / "__init__.py", True), (stem.with_suffix(".py"), False)):
        if path.is_file():
            try:
                return Source(str(path), importlib.util.decode_source(path.read_bytes()), is_package)
            except (SyntaxError, UnicodeDecodeError) as error:
                raise InputError(f"{path} cannot be read as Python: {error}. Save it as UTF-8.") from error
    return Source(str(stem / "__init__.py"), "", True) if stem.is_dir() else None


def _imports(name: str, source: Source) -> Iterator[str]:
    """Every name that an import anywhere in the module might mean, in functions and untaken branches too."""
    try:
        tree = ast.parse(source.text, source.path)
    except SyntaxError as error:
        raise InputError(f"{source.path}, line {error.lineno}: {error.msg}. Fix it, and run again.") from error
    package = name.split(".") if source.is_package else name.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else []
            base = ".".join([*parents, *filter(None, [node.module])])
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names if base)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            for argument in node.args[:1]:
                if isinstance(argument, ast.Constant) and str(argument.value).replace(".", "_").isidentifier():
                    text = str(argument.value)
                    yield ".".join(package) + text if text.startswith(".") and package else text.lstrip(".")

"""A user's modules: finding them, hashing them, and running exactly the text that was hashed.

The source is read once, when a study is planned, and workers import from that copy. So an edit during a study cannot
slip in under the old identity, and a worker on another machine needs none of the files.
"""

import ast
import hashlib
import importlib.abc
import importlib.util
import linecache
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from gengap.errors import InputError
from gengap.references import resolve
from gengap.studies.spec.identity import digest

ModuleText = tuple[Path, str]  # A module's file and text. A folder with no `__init__.py` is a package with no text.


class UserCode(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """The modules that a study in `folder` names, and those of the user's that they import, however indirectly."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: dict[str, ModuleText] = {}  # Those that a worker cannot be expected to have installed.
        self.hashes: dict[str, str] = {}  # By `module:name`. Where files lie and how their lines end play no part.

    def hash(self, reference: str) -> str:
        """A hash of the source behind `module:name`, which is read and imported the first time."""
        if reference not in self.hashes:
            self.activate()
            self._gather(reference)
            try:
                resolve(reference)
            except InputError:
                raise
            except (Exception, SystemExit) as error:
                raise InputError(
                    f"Importing {reference} raised {type(error).__name__}: {error}. Fix the module, and put any code "
                    'that should run only as a script under `if __name__ == "__main__":`.'
                ) from error
            # Importing may have added to sys.path, and brought more of the user's modules into view.
            self.hashes[reference] = self._gather(reference)
        return self.hashes[reference]

    def activate(self) -> None:
        """From now on, importing one of these modules runs the text that was read, in place of any earlier study's."""
        for other in [finder for finder in sys.meta_path if isinstance(finder, UserCode)]:
            sys.meta_path.remove(other)
            for name in () if other is self else [*other.sources, *self.sources]:
                sys.modules.pop(name, None)
        sys.meta_path.insert(0, self)

    def forget(self, reference: str) -> None:
        """Have the next import run the module of `module:name` afresh. Not a package: it would lose its submodules."""
        name = reference.partition(":")[0]
        if name in self.sources and self.sources[name][0].stem != "__init__":
            sys.modules.pop(name, None)

    def refuse_unhashed(self) -> None:
        """Raise if code from the study's or the working folder has run here without being part of the identity."""
        nearby = tuple(os.path.join(place, "") for place in (self.folder, Path.cwd()))
        for name in sys.modules.keys() - {*self.sources, "__main__", "sitecustomize", "usercustomize"}:
            file = vars(module).get("__file__") if isinstance(module := sys.modules[name], ModuleType) else None
            is_nearby = isinstance(file, str) and file.endswith(".py") and os.path.abspath(file).startswith(nearby)
            if is_nearby and not _is_installed(Path(str(file)).absolute()):
                raise InputError(
                    f"The module {name!r} was imported in a way that cannot be seen from the source, so edits to it "
                    f"would go unnoticed. Add `import {name}` at the top of your module, below any change to sys.path."
                )

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname not in self.sources:
            return None
        file = self.sources[fullname][0]
        inside = [str(file.parent)] if file.stem == "__init__" else None
        return importlib.util.spec_from_file_location(fullname, file, loader=self, submodule_search_locations=inside)

    def exec_module(self, module: ModuleType) -> None:
        file, text = map(str, self.sources[module.__name__])
        # Tracebacks then quote the text that ran, even where the file has changed or is on another machine.
        linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
        exec(compile(text, file, "exec"), module.__dict__)

    def _gather(self, reference: str) -> str:
        """Read the modules behind `reference`, and hash them. Of installed libraries only the one it names counts."""
        module = reference.partition(":")[0]
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names:
            raise InputError(f"{top!r} in {reference!r} is a module of Python's own. Give your file another name.")
        hashes, waiting, tried = {}, {module}, {""}
        while waiting:
            tried.add(name := waiting.pop())
            head, *rest = name.split(".")
            root = _find_top(head, self.folder, follow_installed=head == top)
            if root and (source := self.sources.get(name) or _read(root.joinpath(*rest))):
                hashes[name] = hashlib.sha256(source[1].encode()).hexdigest()
                waiting |= {name.rpartition(".")[0], *_imports(name, *source)} - tried
                if name not in self.sources and not _is_installed(source[0]):
                    self.sources[name] = source
                    sys.modules.pop(name, None)
        if module not in hashes:
            raise InputError(
                f"There is no Python source for the module {module!r} of {reference!r}. "
                "Put its file beside the study file, or install it."
            )
        return digest(hashes)


def _find_top(name: str, folder: Path, follow_installed: bool) -> Path | None:
    """Where a top-level module lies, without its suffix: in `folder`, the working folder, or wherever Python looks."""
    if name in sys.stdlib_module_names or name == "__main__" or (name == "gengap" and not follow_installed):
        return None
    nearby = [folder / name, Path.cwd() / name]
    for stem in nearby:
        if (stem / "__init__.py").is_file() or stem.with_suffix(".py").is_file():
            return stem
    for finder in sys.meta_path:
        if not isinstance(finder, UserCode) and (spec := finder.find_spec(name, None)):
            stem = Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).with_suffix("").absolute()
            if spec.origin or _is_installed(stem):
                return stem if follow_installed or not _is_installed(stem) else None
            nearby.append(stem)
            break
    return next((stem for stem in nearby if stem.is_dir()), None)


def _is_installed(path: Path) -> bool:
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return "site-packages" in path.parts or any(map(path.is_relative_to, [*homes, str(Path(__file__).parents[2])]))


def _read(stem: Path) -> ModuleText | None:
    for path in (stem / "__init__.py", stem.with_suffix(".py")):
        if path.is_file():
            try:
                return path, importlib.util.decode_source(path.read_bytes())
            except (SyntaxError, UnicodeDecodeError) as error:
                raise InputError(f"{path} cannot be read as Python: {error}. Save it as UTF-8.") from error
    return (stem / "__init__.py", "") if stem.is_dir() else None


def _imports(name: str, path: Path, text: str) -> Iterator[str]:
    """Every name that an import anywhere in the module might mean, in functions and untaken branches too."""
    try:
        tree = ast.parse(text, path)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. Fix it, and run again.") from error
    package = name.split(".") if path.stem == "__init__" else name.split(".")[:-1]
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
                    named = str(argument.value)
                    yield ".".join(package) + named if named.startswith(".") and package else named.lstrip(".")

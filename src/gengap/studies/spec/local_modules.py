"""Finding the user's modules that one module imports, however indirectly, without running any of them."""

import importlib.util
import site
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from modulefinder import Module, ModuleFinder
from pathlib import Path
from types import CodeType
from typing import Any

from gengap.errors import InputError

ModuleText = tuple[Path, str]  # A module's file and text. A folder with no `__init__.py` is a package with no text.


def local_modules(name: str, folder: Path, known: Mapping[str, ModuleText], hook: object) -> dict[str, ModuleText]:
    """The source of the module `name` and of the user's modules behind it, by name.

    Imports inside functions count too. An installed library is followed only if `name` lies in it. A module in `known`
    is not read again, and `hook`, the finder in `sys.meta_path` that serves those modules, is not asked.
    """
    finder = _Finder(name.partition(".")[0], folder, known, hook)
    with suppress(ImportError):
        finder.import_hook(name)
    return finder.sources


class _Finder(ModuleFinder):
    """The standard library's walk through import statements, told where the user's modules lie."""

    def __init__(self, top: str, folder: Path, known: Mapping[str, ModuleText], hook: object) -> None:
        super().__init__()
        self.top, self.folder, self.known, self.hook = top, folder, known, hook
        self.sources: dict[str, ModuleText] = {}

    def import_module(self, partname: str, fqname: str, parent: Module | None) -> Module | None:
        if fqname in self.modules:
            return self.modules[fqname]
        head, *rest = fqname.split(".")
        root = _find_top(head, self.folder, follow_installed=head == self.top, skipped=self.hook)
        if not root or not (source := self.known.get(fqname) or _read(root.joinpath(*rest))):
            return None
        path, text = self.sources[fqname] = source
        module: Any = self.add_module(fqname)
        module.__path__ = [str(path.parent)] if path.stem == "__init__" else None
        try:
            code = compile(text, path, "exec")
        except SyntaxError as error:
            raise InputError(f"{path}, line {error.lineno}: {error.msg}. Fix it, and run again.") from error
        self.scan_code(code, module)
        return module

    def scan_code(self, co: CodeType, m: Module) -> None:
        super().scan_code(co, m)
        # In code that calls `import_module("helper")`, any string may be the name of a module.
        if {"import_module", "__import__"} & {*co.co_names}:
            for name in co.co_consts:
                if isinstance(name, str) and all(map(str.isidentifier, name.lstrip(".").split("."))):
                    with suppress(ImportError):
                        self.import_hook(name.lstrip("."), m, level=len(name) - len(name.lstrip(".")))

    def _add_badmodule(self, name: str, caller: Module) -> None:
        """Remember no failures. After `import random`, the base class would also skip `from .random import x`."""

    def determine_parent(self, caller: Module | None, level: int = -1) -> Module | None:
        # The base class stops at `from . import helper` outside a package, which scripts try before a plain import.
        try:
            return super().determine_parent(caller, level)
        except ImportError:
            return caller


def _find_top(name: str, folder: Path, follow_installed: bool, skipped: object) -> Path | None:
    """The path of a top-level module, without its suffix: in `folder`, the working folder, or where Python looks.

    A folder with no `__init__.py` comes last, as it does in Python's own search.
    """
    if name in sys.stdlib_module_names or name == "__main__" or (name == "gengap" and not follow_installed):
        return None
    nearby = [folder / name, Path.cwd() / name]
    for stem in nearby:
        if (stem / "__init__.py").is_file() or stem.with_suffix(".py").is_file():
            return stem
    for finder in sys.meta_path:
        if finder is not skipped and (spec := finder.find_spec(name, None)):
            stem = Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).with_suffix("").absolute()
            if spec.origin or is_installed(stem):
                return stem if follow_installed or not is_installed(stem) else None
            nearby.append(stem)
            break
    return next((stem for stem in nearby if stem.is_dir()), None)


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python, an installed library or gengap, and so is not the user's."""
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

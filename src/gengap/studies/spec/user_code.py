"""A user's modules: hashing them, and running exactly the text that was hashed.

The source is read once, when a study is planned, and workers import from that copy. So an edit during a study cannot
slip in under the old identity, and a worker on another machine needs none of the files.
"""

import hashlib
import importlib.abc
import importlib.util
import linecache
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from gengap.errors import InputError
from gengap.references import resolve
from gengap.studies.spec.identity import digest
from gengap.studies.spec.local_modules import ModuleText, is_installed, local_modules


class UserCode(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """The modules that a study in `folder` names, and those of the user's that they import, however indirectly."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: dict[str, ModuleText] = {}  # By module name. Installed modules are left out: workers have them.
        self.hashes: dict[str, str] = {}  # By `module:name`. A hash ignores where files lie and how their lines end.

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
        """Make `import` run the text that was read for this study, and drop the modules of any earlier study."""
        for other in [finder for finder in sys.meta_path if isinstance(finder, UserCode)]:
            sys.meta_path.remove(other)
            for name in () if other is self else [*other.sources, *self.sources]:
                sys.modules.pop(name, None)
        sys.meta_path.insert(0, self)

    def forget(self, reference: str) -> None:
        """Make the next import run the module of `module:name` afresh.

        A package is not run again, because it would lose its submodules.
        """
        name = reference.partition(":")[0]
        if name in self.sources and self.sources[name][0].stem != "__init__":
            sys.modules.pop(name, None)

    def refuse_unhashed(self) -> None:
        """Raise if code from the study's or the working folder has run here without being part of the identity."""
        nearby = tuple(os.path.join(place, "") for place in (self.folder, Path.cwd()))
        for name in sys.modules.keys() - {*self.sources, "__main__", "sitecustomize", "usercustomize"}:
            file = vars(module).get("__file__") if isinstance(module := sys.modules[name], ModuleType) else None
            is_nearby = isinstance(file, str) and file.endswith(".py") and os.path.abspath(file).startswith(nearby)
            if is_nearby and not is_installed(Path(str(file)).absolute()):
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
        """Read the modules behind `reference`, keep those that are not installed, and hash them all."""
        module = reference.partition(":")[0]
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names:
            raise InputError(f"{top!r} in {reference!r} is a module of Python's own. Give your file another name.")
        found = local_modules(module, self.folder, known=self.sources, hook=self)
        if module not in found:
            raise InputError(
                f"There is no Python source for the module {module!r} of {reference!r}. "
                "Put its file beside the study file, or install it."
            )
        for name, (path, text) in found.items():
            if name not in self.sources and not is_installed(path):
                self.sources[name] = path, text
                sys.modules.pop(name, None)  # It may have been imported before an edit.
        return digest({name: hashlib.sha256(text.encode()).hexdigest() for name, (_, text) in found.items()})

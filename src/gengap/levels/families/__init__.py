"""The built-in families. Each is a function from its options to a `Family`, in a file of the same name.

They are found here, so a new family needs no entry anywhere else: `key_door` in key_door.py is "key-door".
"""

import importlib
import pkgutil
from collections.abc import Callable

from gengap.levels.level import Family


def _find_families() -> dict[str, Callable[..., Family]]:
    files = [each.name for each in pkgutil.iter_modules(__path__) if not each.ispkg]
    contents = {name: vars(importlib.import_module(f"{__name__}.{name}")) for name in files}
    return {name.replace("_", "-"): found[name] for name, found in contents.items() if name in found}


BUILT_IN = _find_families()

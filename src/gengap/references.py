"""Finding a user's code from the text `module:name`."""

import importlib
import os
import sys
from typing import Any

from gengap.errors import InputError


def is_reference(text: object) -> bool:
    """Whether `text` has the form `module:name`."""
    if not isinstance(text, str):
        return False
    module, colon, name = text.partition(":")
    return bool(colon) and all(part.isidentifier() for part in [*module.split("."), *name.split(".")])


def resolve(reference: str) -> Any:
    """The object that `module:name` names. The module is looked for on `sys.path`, then in the working folder."""
    if not is_reference(reference):
        raise InputError(f"{reference!r} does not name any code. Write module:name, such as my_agent:train.")
    module_name, _, name = reference.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    importlib.invalidate_caches()
    try:
        found = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise InputError(f"{module_name} imports {error.name}, which is not installed. Install it.") from error
        raise InputError(
            f"There is no module {module_name!r} for {reference!r}. Put its file in the working folder, or install it."
        ) from error
    for part in name.split("."):
        if not hasattr(found, part):
            raise InputError(f"The module {module_name!r} has no {name!r}. Check the name after the colon.")
        found = getattr(found, part)
    return found

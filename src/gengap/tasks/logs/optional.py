"""Libraries that gengap does not require, imported when they are asked for."""

from importlib import import_module
from types import ModuleType

from gengap.errors import InputError


def import_optional(name: str, requirement: str) -> ModuleType:
    """The module `name`, which pip installs as `requirement`."""
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f"{name} cannot be imported ({error}). Install it with: pip install '{requirement}'"
        ) from error

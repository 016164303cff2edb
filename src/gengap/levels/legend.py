"""What it takes to put a family's tiles into words."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Legend:
    """The rules of a game, and the name and usual symbol of each kind of tile. Kind 0 is the background."""

    rules: str  # They use the tiles' names, and never their symbols.
    tiles: Mapping[int, tuple[str, str]]

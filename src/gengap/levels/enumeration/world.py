"""What enumeration needs from a Gymnasium environment or a `Simulator`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gengap.errors import InputError
from gengap.levels.drawing import Drawing
from gengap.levels.enumeration.table import Move, MoveTable, RealStep
from gengap.mdps import TabularMDP


class World(ABC):
    """The real thing, which a `MoveTable` models one level at a time."""

    name: str
    n_actions: int
    action_names: Sequence[str] | None = None
    observation_space: Any = None
    discount = 0.99
    stated_horizon: int | None = None  # The time limit that it declares, if any.
    names_goal = False  # Whether its steps say which endings are goals.
    has_hazards = False  # Whether endings that pay alike may still differ, as MiniGrid's lava and goal can.
    channels: str | None = None  # As in `Family`, like the next.
    identify: Callable[[int], Hashable] | None = None
    can_be_copied = True  # Whether a pickled copy may stand in for it in another process.
    ways_on: dict[str, str]  # What its owner can do about "hidden state", "a clock", "randomness", "reset" and "size".

    @abstractmethod
    def explore(self, table: MoveTable) -> None:
        """Try every move that `table` lacks, in every state that those moves lead to."""

    @abstractmethod
    def play(self, seed: int, moves: Sequence[Move], watchful: bool = False) -> Iterator[RealStep]:
        """The start of the level, and then a step for each move until the episode ends.

        If `watchful`, the steps carry their `extras`.
        """

    def shake(self, number: int) -> None:  # noqa: B027
        """Make the random draws of the episode that has just begun go otherwise than its seed would have them."""

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Surrounds every use of the real thing, so that it can be handed back as it was."""
        yield

    def shown(self, observations: list[Any], n_states: int) -> dict[str, Any]:
        """The arguments of a `Level` whose first states show `observations`."""
        return {"raw": observations + [None] * (n_states - len(observations))}

    def drawing(self, keys: Sequence[Any], mdp: TabularMDP) -> Drawing | None:
        """The level from above, if the `keys` of its first states tell where things are."""
        return None

    def picture(self, seed: int, actions: Sequence[int] = ()) -> Any:
        """A level after `actions` from its start, as an RGB image; or None."""
        return None


def called(name: str, how_it_is_called: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """What a user's `state` or `goal` gives. An error in it is not the world's."""
    try:
        return function(*arguments)
    except Exception as error:
        raise InputError(f"The function given as {name}= raised {error!r}. {how_it_is_called}") from error

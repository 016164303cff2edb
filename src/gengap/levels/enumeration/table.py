"""What is known of one level: its states, and where each move leads. Every repeated move checks it."""

import math
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gengap import nested
from gengap.errors import InputError
from gengap.levels.level import MAX_LEVEL_STATES

Move = tuple[int, int]  # An action, and which of its listed outcomes follows. With fixed dynamics that is always 0.

# Where a move leads if it is not to a state. An episode that runs into the time limit is OUT_OF_TIME.
TERMINATED, TRUNCATED, GOAL, OUT_OF_TIME = -1, -2, -3, -4

MAX_LEVEL_BYTES = 2**29
MAX_STATES_WITHOUT_REPEATS = 5_000
_STATES_BETWEEN_REPORTS = 10_000  # In a family's first levels, which tell whether it is too large.
_MOST_FLAG_VALUES = 16  # An attribute with more values than this is taken for a clock or a tally.


class RealStep(NamedTuple):
    """What the real thing gave for a reset or a move."""

    state: Hashable
    observe: Callable[[], Any]  # Call it before the next step. It spares a simulator the work where none is needed.
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    is_goal: bool = False
    chance: float = 1.0
    extras: Mapping[str, Hashable] | None = None  # What it remembers besides its state, by name.

    @property
    def ending(self) -> int | None:
        if not (self.terminated or self.truncated):
            return None
        return GOAL if self.is_goal else TERMINATED if self.terminated else TRUNCATED

    def summary(self) -> Hashable:
        return self.state, nested.key_of(self.observe()), self.reward, self.ending, self.chance


class Edge(NamedTuple):
    """A move of one state, as it went the first time."""

    target: int
    reward: float
    chance: float
    time: int  # It was this step of its episode, counted from 1.
    episode: Sequence[Move] | None  # The moves of that episode. None in a breadth-first search, which has none.


class Line(NamedTuple):
    """A reward that changes with the time: `reward + time * slope`."""

    reward: float
    slope: float

    def fits(self, time: int, reward: float) -> bool:
        return is_close(self.reward + time * self.slope, reward, abs(self.reward) * (self.slope != 0))


class Outcome(NamedTuple):
    """How the last of some moves went. No moves stand for a reset."""

    moves: list[Move]
    reward: float
    ends: bool
    observation: Any
    chance: float
    is_goal: bool = False


class DisagreementError(Exception):
    """Two outcomes that the table takes for one. Both episodes pass through `state`, and then make `last_moves`."""

    def __init__(self, expected: Outcome, found: Outcome, state: int, last_moves: list[Move]) -> None:
        super().__init__(expected, found, state, last_moves)
        self.expected, self.found, self.state, self.last_moves = expected, found, state, last_moves


class TooLargeError(Exception):
    """The level is past a limit. The message says which."""


def is_close(first: float, second: float, scale: float = 0.0) -> bool:
    """Equal but for the rounding of float32, in numbers of their own size or of the size `scale`."""
    return first == second or math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-6 * scale + 1e-12)


def as_reward(value: Any) -> float:
    if type(value) in (float, int) or (np.size(value) == 1 and np.asarray(value).dtype.kind in "biuf"):
        reward = float(value if isinstance(value, float | int) else np.asarray(value).item())
        if math.isfinite(reward):
            return reward
    raise InputError(
        f"A step paid {value!r}, but a reward must be one finite number. Add up a vector of rewards in a wrapper."
    )


class MoveTable:
    """State 0 is the start.

    A `watchful` table also notes which of the steps' extras vary within a state. Given `flags`, it counts the extras of
    those names as part of the state.
    """

    def __init__(
        self, seed: int, watchful: bool = False, flags: Sequence[str] = (), max_states: int = MAX_LEVEL_STATES - 3
    ) -> None:
        self.seed, self.watchful, self.flags = seed, watchful or bool(flags), flags
        self.keys: list[Hashable] = []
        self.numbers: dict[Hashable, int] = {}
        self.observations: list[Any] = []
        self.edges: list[dict[Move, Edge]] = []
        self.lines: dict[tuple[int, Move], Line] = {}  # For the moves that end an episode, once they are timed.
        self.survived = 0  # The most steps that an episode has gone on after.
        self.limit: int | None = None  # The step at which episodes were seen to run out of time.
        self.limit_terminates = False  # Whether they then say `terminated`, and not `truncated`.
        self.wins_at_limit = False  # Whether the user's goal held for some episode that only ran out of time.
        self._if_outlasted: DisagreementError | None = None  # What was taken for the time limit, should it be none.
        self._looks: dict[int, Hashable] = {}  # The keys of those observations that have been compared.
        self._found_by: list[tuple[int, Move] | None] = []  # The state and move that first led to each state.
        self._max_states, self._repeats = max_states, 0
        self._first_extras: list[Mapping[str, Hashable]] = []
        self._values: dict[str, set[Hashable]] = {}  # Of each extra that varies within a state.
        self._outlast_resets: set[str] = set()

    def start(self, step: RealStep) -> None:
        """Record or check a reset."""
        if not self.keys:
            self._add(self._key(step), step, None)
        self._check_arrival(0, step, [])
        if self.watchful:
            self._outlast_resets.update(self._watch(0, step))

    def record(self, state: int, move: Move, step: RealStep, time: int, episode: Sequence[Move] | None = None) -> int:
        """Note where a new move led, and return that."""
        if step.terminated or step.truncated:
            target = step.ending
        else:
            if time > self.survived:
                self._survive(time)
            key = self._key(step) if self.flags else step.state
            if (target := self.numbers.get(key)) is None:
                target = self._add(key, step, (state, move))
            else:
                self._repeats += 1
            if self.watchful:
                self._watch(target, step)
        assert target is not None
        self.edges[state][move] = Edge(target, step.reward, step.chance, time, episode)
        return target

    def follow(self, state: int, step: RealStep, episode: Sequence[Move]) -> int:
        """Record or check the last move of `episode`, which was taken in `state`. Returns where it led."""
        move, time = episode[-1], len(episode)
        if (edge := self.edges[state].get(move)) is None:
            target = self.record(state, move, step, time, episode)
        elif not self._goes_alike(state, move, step, time):
            raise DisagreementError(self._known(state, move), outcome_of(episode, step), state, [move])
        elif (target := edge.target) >= 0 and step.ending is not None:
            self.limit, self.limit_terminates = time, step.terminated
            self.wins_at_limit |= step.is_goal
            self._if_outlasted = DisagreementError(self._known(state, move), outcome_of(episode, step), state, [move])
            return OUT_OF_TIME
        if target >= 0:
            self._survive(time)
            self._check_arrival(target, step, episode)
            if self.watchful:
                self._watch(target, step)
        return target

    def possible_flags(self, most_values: int = _MOST_FLAG_VALUES) -> list[str]:
        """The extras that vary within a state, and are no clock or tally. They may be hidden state."""
        few = (name for name, values in self._values.items() if len(values) <= most_values)
        return sorted(name for name in few if name not in self._outlast_resets)

    def _key(self, step: RealStep) -> Hashable:
        extras = step.extras or {}
        return (step.state, *[extras.get(name) for name in self.flags]) if self.flags else step.state

    def _goes_alike(self, state: int, move: Move, step: RealStep, time: int) -> bool:
        edge = self.edges[state][move]
        if not is_close(step.chance, edge.chance):
            return False
        if edge.target < 0:
            line = self.lines.get((state, move))
            # Until it has a line, an ending may pay something else at another time.
            pays_alike = line.fits(time, step.reward) if line else time != edge.time or step.reward == edge.reward
            return pays_alike and step.ending is not None and edge.target in (step.ending, OUT_OF_TIME)
        if step.ending is not None:  # Only the time limit may end an episode with a move that goes on at other times.
            return time > self.survived and self.limit in (None, time) and is_close(step.reward, edge.reward)
        return self._key(step) == self.keys[edge.target] and is_close(step.reward, edge.reward)

    def _check_arrival(self, state: int, step: RealStep, episode: Sequence[Move]) -> None:
        if state not in self._looks:
            self._looks[state] = nested.key_of(self.observations[state])
        if self._key(step) != self.keys[state] or nested.key_of(step.observe()) != self._looks[state]:
            found_by = self._found_by[state]
            first = self._known(*found_by) if found_by else Outcome([], 0.0, False, self.observations[0], 1.0)
            raise DisagreementError(first, outcome_of(episode, step), state, [])

    def _survive(self, time: int) -> None:
        if self._if_outlasted and self.limit is not None and time >= self.limit:
            raise self._if_outlasted
        self.survived = max(self.survived, time)

    def _known(self, state: int, move: Move) -> Outcome:
        """How a move went the first time."""
        edge = self.edges[state][move]
        moves = list(edge.episode[: edge.time]) if edge.episode else [move]
        while len(moves) < edge.time and (found_by := self._found_by[state]):
            state = found_by[0]
            moves.insert(0, found_by[1])
        observation = self.observations[edge.target] if edge.target >= 0 else None
        return Outcome(moves, edge.reward, edge.target < 0, observation, edge.chance, edge.target == GOAL)

    def _add(self, key: Hashable, step: RealStep, found_by: tuple[int, Move] | None) -> int:
        number = len(self.keys)
        self.observations.append(nested.copy_of(step.observe()))
        if not number:
            self._bytes_each = nested.byte_count(nested.stack(self.observations))
        if number >= self._max_states:
            raise TooLargeError(f"it has more than {MAX_LEVEL_STATES:,} states, which is the limit")
        if number * self._bytes_each > MAX_LEVEL_BYTES:
            raise TooLargeError(f"its observations take more than {MAX_LEVEL_BYTES:,} bytes, which is the limit")
        if number == MAX_STATES_WITHOUT_REPEATS and self._repeats < number // 100:
            raise TooLargeError(
                f"its states never repeat: of {number + self._repeats:,} steps, {number:,} led to a new one"
            )
        if self.watchful and number and not number % _STATES_BETWEEN_REPORTS:
            print(f"The level of seed {self.seed} has {number:,} states so far", file=sys.stderr)
        self.keys.append(key)
        self.numbers[key] = number
        self.edges.append({})
        self._found_by.append(found_by)
        self._first_extras.append(step.extras or {})
        return number

    def _watch(self, state: int, step: RealStep) -> list[str]:
        """Note the extras that differ from the first visit's, and return their names."""
        first = self._first_extras[state]
        changed = [name for name, value in (step.extras or {}).items() if first.get(name) != value]
        for name in changed:
            if len(values := self._values.setdefault(name, set())) <= _MOST_FLAG_VALUES:
                values.update([first.get(name), (step.extras or {})[name]])
        return changed


def outcome_of(moves: Sequence[Move], step: RealStep) -> Outcome:
    observation = nested.copy_of(step.observe())
    return Outcome(list(moves), step.reward, step.ending is not None, observation, step.chance, step.is_goal)

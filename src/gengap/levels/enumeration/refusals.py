"""Why a world cannot be modelled, in words: the actions, both outcomes, the likely cause and the way on."""

import random
import reprlib
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from gengap import nested
from gengap.errors import InputError
from gengap.levels.enumeration.routes import Detours
from gengap.levels.enumeration.table import DisagreementError, Move, MoveTable, Outcome, is_close, outcome_of
from gengap.levels.enumeration.world import World

_TRIALS = 6
_MOST_SHOWN = 6  # Numbers of an observation.
_MOST_ACTIONS = 60


def refusal(world: World, seed: int, reason: str, cause: str) -> InputError:
    return InputError(
        f"{world.name} cannot be modelled exactly. In the level of seed {seed}, {reason}. {world.ways_on[cause]}"
    )


def refuse_random_steps(world: World, seed: int, moves: list[Move]) -> None:
    """Refuse a world in which the same moves from the same reset can go in two ways."""

    def played(number: int) -> Iterator[tuple[Hashable, Outcome]]:
        for time, step in enumerate(world.play(seed, moves)):
            yield step.summary(), outcome_of(moves[:time], step)
            if number and not time:
                world.shake(number)

    first = list(played(0))
    for number in range(1, _TRIALS):
        for (expected, one), (found, other) in zip(first, played(number), strict=False):
            if expected != found:
                raise _disagreement(world, seed, one, other, "randomness")


def explained(world: World, table: MoveTable, error: DisagreementError) -> InputError:
    """The refusal for a disagreement. It plays a few more episodes to find the likely cause."""
    first, second = error.expected.moves, error.found.moves
    for moves in (second, first):
        refuse_random_steps(world, table.seed, moves)
    if first == second:  # It went otherwise only this once.
        return _disagreement(world, table.seed, error.expected, error.found, "randomness")
    for outcome in (error.found, error.expected):  # A rare draw shows in that it does not happen again.
        again = outcome_of(outcome.moves, deque(world.play(table.seed, outcome.moves), maxlen=1)[0])
        if not _are_alike(outcome, again):
            return _disagreement(world, table.seed, outcome, again, "randomness")
    routes = [moves[: len(moves) - len(error.last_moves)] for moves in (first, second)]
    is_timed = len(first) != len(second) and _depends_on_time(world, table, error, routes)
    cause, detail = "a clock" if is_timed else "hidden state", _differing_extras(world, table.seed, routes, is_timed)
    return _disagreement(world, table.seed, error.expected, error.found, cause, detail)


def _are_alike(one: Outcome, other: Outcome) -> bool:
    looks_alike = one.ends or nested.key_of(one.observation) == nested.key_of(other.observation)
    return one.ends == other.ends and is_close(one.reward, other.reward) and looks_alike


def _disagreement(world: World, seed: int, one: Outcome, other: Outcome, cause: str, detail: str = "") -> InputError:
    if not one.moves and not other.moves:
        reason = (
            "two resets gave different starts. The likely cause is a reset that ignores its seed, or something that "
            "carries over from one episode to the next"
        )
        return refusal(world, seed, reason, "reset")
    expected, found = _contrasted(one, other)
    if one.moves == other.moves:
        reason = f"the last of the actions {_actions(one.moves)} once {expected}, and another time {found}"
        detail = ", or something that carries over from one episode to the next"
    else:
        reason = (
            f"the last of the actions {_actions(one.moves)} {expected}, but the last of {_actions(other.moves)} "
            f"{found}. Going by the states, these two steps should go alike"
        )
    return refusal(world, seed, f"{reason}. The likely cause is {cause}{detail}", cause)


def _depends_on_time(world: World, table: MoveTable, error: DisagreementError, routes: list[list[Move]]) -> bool:
    """Whether other routes to the state have the same outcome as the one of `routes` that is as long."""

    def outcome(route: list[Move]) -> Hashable:
        return [step.summary() for step in world.play(table.seed, route + error.last_moves)][-1]

    detours = Detours(table, random.Random(0))
    others = [(route, detours.arriving(error.state, len(route))) for route in routes * _TRIALS]
    return all(outcome(other) == outcome(route) for route, other in others if len(other) == len(route))


def _differing_extras(world: World, seed: int, routes: list[list[Move]], is_timed: bool) -> str:
    """Names the attributes that differ after the two `routes`: the clocks, or else the others."""
    one, other = (list(world.play(seed, route, watchful=True))[-1].extras or {} for route in routes)
    found = []
    for name in sorted(one.keys() & other.keys()):
        values: Any = one[name], other[name]
        are_numbers = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
        is_clock = are_numbers and abs(values[0] - values[1]) == abs(len(routes[0]) - len(routes[1]))
        if values[0] != values[1] and is_clock == is_timed and "._" not in name:
            found.append(f"{name} was {reprlib.repr(values[0])} and then {reprlib.repr(values[1])}")
    return f" ({'; '.join(found[:3])})" if found else ""


def _contrasted(first: Outcome, second: Outcome) -> tuple[str, str]:
    """Each outcome in words, with as much of the observations as tells them apart."""
    shown = ["", ""]
    if not first.ends and not second.ends:
        for pair in zip(nested.leaves(first.observation), nested.leaves(second.observation), strict=False):
            one, other = map(np.asarray, pair)
            if one.shape != other.shape or one.size <= _MOST_SHOWN:
                place: Any = ...
            else:
                place = tuple(np.argwhere(one != other)[:1].ravel().tolist())
            if not np.array_equal(one, other):
                where = "" if place is ... else f" at {list(place)}"
                shown = [f", showing {reprlib.repr(each[place].tolist())}{where}" for each in (one, other)]
                break
        else:
            shown = ["", " in another state"] if is_close(first.reward, second.reward) else shown
    one_text, other_text = (
        f"paid {each.reward:g} and {'ended the episode' if each.ends else 'went on'}{sight}"
        + " as a success" * each.is_goal
        + f" with the chance {each.chance:g}" * (first.chance != second.chance)
        for each, sight in zip((first, second), shown, strict=True)
    )
    return one_text, other_text


def _actions(moves: Sequence[Move]) -> str:
    actions = [str(action) for action, _ in moves]
    if len(actions) > _MOST_ACTIONS:
        actions[_MOST_ACTIONS // 2 : -_MOST_ACTIONS // 2] = [f"...{len(actions) - _MOST_ACTIONS:,} more..."]
    return f"[{', '.join(actions)}]"

"""`Simulator`: a family of levels given as three plain functions."""

import copy
import math
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from gengap.errors import InputError, check_count, check_number, unknown_name
from gengap.levels.enumeration.keys import fields_of, state_key
from gengap.levels.enumeration.table import Move, MoveTable, RealStep, as_reward
from gengap.levels.enumeration.world import World, called

MAX_ACTIONS = 10_000
_GOAL_CALL = "It gets the last reward and an info, which for a Simulator is empty. Tell a success by its reward."


@dataclass(frozen=True, eq=False)
class Simulator:
    """A family of levels, given as plain functions. Pass it to `make_task` or `audit`.

    A state is any hashable value, or a pytree of arrays. If it holds JAX arrays, `step` and `observe` are compiled
    and run in batches.

    Args:
        reset: `reset(seed)` gives the first state of a level.
        step: `step(state, action)` gives `(state, reward, terminated)`. With random dynamics it gives a list of
            `(probability, state, reward, terminated)`, and draws nothing itself.
        observe: `observe(state)` gives what the agent sees: an array, a number, a string, or a dictionary of these.
        actions: how many actions there are, or their names.
        horizon: the step at which episodes are truncated. None leaves the optimal policy ample time.
        ignore: the fields that are no part of the state, such as a clock. Write a nested one as "inner.time".
        discount: of the values that agents are graded against. Returns are not discounted.
        name: for messages and pages.
    """

    reset: Callable[[int], Any]
    step: Callable[[Any, Any], Any]
    observe: Callable[[Any], Any]
    actions: int | Sequence[str]
    horizon: int | None = None
    ignore: Sequence[str] = ()
    _: KW_ONLY
    discount: float = 0.99
    name: str = "your simulator"

    def __post_init__(self) -> None:
        for name in ("reset", "step", "observe"):
            if not callable(function := getattr(self, name)):
                raise InputError(f"A Simulator's {name} is a {type(function).__name__}, but it must be a function.")
        is_named = isinstance(self.actions, list | tuple)
        check_count("actions", len(self.actions) if is_named else self.actions, 1, MAX_ACTIONS)  # type: ignore[arg-type]
        if self.horizon is not None:
            check_count("horizon", self.horizon, maximum=10**6)
        check_number("discount", self.discount, 0.0, 1.0)
        ignore = [self.ignore] if isinstance(self.ignore, str) else self.ignore
        object.__setattr__(self, "ignore", tuple(map(str, ignore)))


Successor = tuple[Move, RealStep, Any]  # The last part is the simulator's own state after the step.


class SimulatorWorld(World):
    """Explores breadth first, keeping for each state the first of the simulator's own states that stood for it."""

    def __init__(self, simulator: Simulator, goal: Callable[[float, dict[str, Any]], Any] | None) -> None:
        self.simulator, self.goal = simulator, goal
        self.name, self.discount, self.stated_horizon = simulator.name, simulator.discount, simulator.horizon
        self.action_names = simulator.actions if isinstance(simulator.actions, list | tuple) else None
        self.n_actions = len(self.action_names) if self.action_names else int(simulator.actions)  # type: ignore[arg-type]
        self.names_goal = goal is not None
        self.ways_on = {
            "hidden state": "Keep all that the rules depend on in the state, and out of ignore=.",
            "a clock": "Take the clock out of ignore=. Or let nothing depend on it but the time limit and, in a "
            "straight line, the last reward.",
            "randomness": "Let step return a list of (probability, state, reward, terminated), and not draw one.",
            "reset": "Draw all of the level from the seed, as in numpy.random.default_rng(seed).",
            "size": 'If the state holds a clock, a tally or a random key, name that field, as in ignore=["time"].',
        }

    def explore(self, table: MoveTable) -> None:
        step, own = self._start(table.seed, table.watchful)
        table.start(step)
        layer, time = {0: own}, 0
        while layer:
            time, following = time + 1, {}
            found = self._expand(list(layer.values()), time, table.watchful)
            for state, successors in zip(layer, found, strict=True):
                for move, step, own in successors:
                    known = len(table.keys)
                    if table.record(state, move, step, time) == known:
                        following[known] = own
            layer = following

    def play(self, seed: int, moves: Sequence[Move], watchful: bool = False) -> Iterator[RealStep]:
        step, own = self._start(seed, watchful)
        yield step
        for time, move in enumerate(moves, 1):
            outcomes = list(self._successors(own, move[0], time, watchful))
            # An outcome that is no longer listed has the chance 0, which disagrees with any table.
            _, step, own = next((each for each in outcomes if each[0] == move), (move, step._replace(chance=0.0), own))
            yield step
            if step.ending is not None:
                return

    def _start(self, seed: int, watchful: bool) -> tuple[RealStep, Any]:
        own = self.simulator.reset(seed)
        key, extras = self._split(own)
        return RealStep(key, partial(self.simulator.observe, own), extras=extras), own

    def _expand(self, states: list[Any], time: int, watchful: bool) -> Iterator[Iterable[Successor]]:
        """For each state, the outcomes of all its actions as step number `time`."""
        for own in states:
            yield [each for action in range(self.n_actions) for each in self._successors(own, action, time, watchful)]

    def _successors(self, own: Any, action: int, time: int, watchful: bool) -> Iterator[Successor]:
        outcomes = listed_outcomes(self.simulator.step(_safe_from_changes(own), action))
        check_chances([chance for chance, *_ in outcomes])
        for index, (chance, after, reward, terminated) in enumerate(outcomes):
            if chance > 0:
                key, extras = self._split(after)
                observe = partial(self.simulator.observe, after)
                step = self._step(key, observe, as_reward(reward), bool(terminated), float(chance), time, extras)
                yield (action, index), step, after

    def _step(
        self,
        key: Hashable,
        observe: Callable[[], Any],
        reward: float,
        ends: bool,
        chance: float,
        time: int,
        extras: Any,
    ) -> RealStep:
        truncated = time == self.stated_horizon
        is_goal = ends and self.goal is not None and bool(called("goal", _GOAL_CALL, self.goal, reward, {}))
        return RealStep(key, observe, reward, ends, truncated, is_goal, chance, extras)

    def _split(self, own: Any) -> tuple[Hashable, dict[str, Hashable]]:
        """The key of a state without its ignored fields, and those fields."""
        if not (ignore := self.simulator.ignore):
            return state_key(own), {}
        fields = fields_of(own)
        for path in ignore:
            for end, letter in enumerate(path):
                if letter == "." and path[:end] in fields:
                    inner = fields_of(fields.pop(path[:end]))
                    fields |= {f"{path[:end]}.{name}": part for name, part in inner.items()}
            if path not in fields:
                raise unknown_name("field in ignore=,", path, fields)
        extras = {path: state_key(fields.pop(path)) for path in dict.fromkeys(ignore)}
        return state_key(fields), extras


def listed_outcomes(result: Any) -> list[tuple[Any, Any, Any, Any]]:
    """What `step` returned, as a list of (probability, state, reward, terminated)."""
    if isinstance(result, tuple) and len(result) == 3:
        return [(1.0, *result)]
    if (
        isinstance(result, list)
        and result
        and all(isinstance(each, tuple | list) and len(each) == 4 for each in result)
    ):
        return result
    found = f"{type(result).__name__} of {len(result)}" if isinstance(result, tuple | list) else type(result).__name__
    raise InputError(
        f"The simulator's step returned a {found}, but it must return the tuple (state, reward, terminated), or a "
        "list of (probability, state, reward, terminated)."
    )


def check_chances(chances: Sequence[float]) -> None:
    if min(chances) < 0 or not math.isclose(sum(chances), 1, abs_tol=1e-5):
        raise InputError(
            f"The simulator's step listed the probabilities {list(map(float, chances))}, but they must be 0 or more "
            "and sum to 1."
        )


def _safe_from_changes(own: Any) -> Any:
    """A state is stepped once for each action, so a step that writes into it must get a copy."""
    try:
        hash(own)
    except TypeError:
        return copy.deepcopy(own)
    return copy.deepcopy(own) if type(own).__hash__ is object.__hash__ and own is not None else own


def holds_jax_arrays(state: Any) -> bool:
    jax = sys.modules.get("jax")  # If nobody has imported JAX, it holds none.
    return jax is not None and any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(state))

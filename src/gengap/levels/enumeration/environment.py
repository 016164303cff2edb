"""A Gymnasium environment as a world. It is explored by walking, with nothing but `reset(seed=...)` and `step`."""

import random
import reprlib
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence, Sized
from contextlib import contextmanager, suppress
from typing import Any

import gymnasium
import numpy as np

from gengap import nested
from gengap.errors import InputError
from gengap.levels.enumeration.keys import fields_of, state_key
from gengap.levels.enumeration.routes import Routes
from gengap.levels.enumeration.table import Move, MoveTable, RealStep, as_reward
from gengap.levels.enumeration.world import World, called

_RESET_COST = 3  # In steps, roughly.
_MOST_WATCHED_ITEMS = 256  # Larger attributes are mostly maps and logs, and would be slow to read at each step.
_STATE = "state=lambda env: (env.unwrapped.position, env.unwrapped.{})"
_STEP_PARTS = ("observation", "reward", "terminated", "truncated", "info")
_STATE_CALL = "It gets the environment with its wrappers, at each reset and step. Take attributes from env.unwrapped."
_GOAL_CALL = "It gets the last reward and info of every episode, even one that runs out of time. Use info.get(...)."


class EnvironmentWorld(World):
    """`state` and `goal` are those of `make_task`."""

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        name: str,
        state: Callable[[Any], Any] | None = None,
        goal: Callable[[float, dict[str, Any]], Any] | None = None,
    ) -> None:
        self.env, self.name, self._state, self._goal = env, name, state, goal
        self.n_actions = _count_actions(name, getattr(env, "action_space", None))
        self.observation_space = getattr(env, "observation_space", None)
        self.stated_horizon = getattr(env.spec, "max_episode_steps", None)
        self.names_goal = goal is not None
        # A pickled EzPickle is made anew from its arguments, and loses whatever was set on it since.
        self.can_be_copied = not isinstance(env.unwrapped, gymnasium.utils.EzPickle)
        self.ways_on = {
            "hidden state": f"Give all that its rules depend on as state=, such as {_STATE.format('has_key')}.",
            "a clock": f"Make the step count part of the state, as in {_STATE.format('steps')}. Or let nothing depend "
            "on it but the time limit and, in a straight line, the last reward.",
            "randomness": "Turn its randomness off, or draw all of it in reset, from the seed, and take off "
            "wrappers that keep running statistics. Or list each step's outcomes with their chances, in a "
            "gengap.Simulator or in the table P that FrozenLake has.",
            "reset": "Call super().reset(seed=seed), draw the level from self.np_random alone, and take off wrappers "
            "that keep running statistics.",
            "size": "Exact grading needs a finite set of states, so it cannot serve continuous ones. If the state "
            "holds a clock or a tally, leave that out of the observation and of state=.",
        }

    def explore(self, table: MoveTable) -> None:
        """Go to the nearest untried action by known steps, or from a reset if that is quicker."""
        unfinished = _Unfinished(table, self.n_actions)
        if not table.keys:
            table.start(self._reset(table.seed, table.watchful))
        while (route := unfinished.from_start()) is not None:
            table.start(self._reset(table.seed, table.watchful))
            state, episode = 0, list[Move]()
            while state >= 0 and route is not None:
                for move in route:
                    episode.append(move)
                    if (state := table.follow(state, self._step(move[0], table.watchful), episode)) < 0:
                        break
                else:
                    route = unfinished.near(state)

    def play(self, seed: int, moves: Sequence[Move], watchful: bool = False) -> Iterator[RealStep]:
        yield self._reset(seed, watchful)
        for action, _ in moves:
            yield (step := self._step(action, watchful))
            if step.ending is not None:
                return

    def shake(self, number: int) -> None:
        self.env.unwrapped.np_random = np.random.default_rng(number)
        skipped = 53 * number  # Other generators may be held in several places, so they skip ahead.
        for holder in (self.env.unwrapped, *self._wrappers()):
            for generator in _generators(holder):
                if isinstance(generator, random.Random):
                    generator.getrandbits(64 * skipped)
                else:
                    generator.random(skipped)
        random.getrandbits(64 * skipped)
        np.random.random(skipped)  # noqa: NPY002

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """The owner's next unseeded reset must not go on from one of our seeds, and nor must its global generators."""
        core = self.env.unwrapped
        generator = core._np_random, core._np_random_seed
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            yield
        finally:
            core._np_random, core._np_random_seed = generator
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002

    def picture(self, seed: int, actions: Sequence[int] = ()) -> Any:
        core, mode = self.env.unwrapped, self.env.unwrapped.render_mode
        if "rgb_array" not in (mode, *core.metadata.get("render_modes", ())):
            return None
        with self.borrowed():
            self._reset(seed, False)
            for action in actions:
                self.env.step(action)
        core.render_mode = "rgb_array"
        try:
            with suppress(gymnasium.error.DependencyNotInstalled):
                return core.render()
        finally:
            core.render_mode = mode

    def _reset(self, seed: int, watchful: bool) -> RealStep:
        observation, _ = self._checked("reset", self.env.reset(seed=seed), ("observation", "info"))
        return RealStep(self._key(observation), lambda: observation, extras=self._attributes() if watchful else None)

    def _step(self, action: int, watchful: bool) -> RealStep:
        observation, reward, terminated, truncated, info = self._checked("step", self.env.step(action), _STEP_PARTS)
        reward, terminated, truncated = as_reward(reward), bool(terminated), bool(truncated)
        is_goal = (
            self._goal is not None
            and (terminated or truncated)
            and bool(called("goal", _GOAL_CALL, self._goal, reward, info))
        )
        extras = self._attributes() if watchful else None
        return RealStep(
            self._key(observation), lambda: observation, reward, terminated, truncated, is_goal, 1.0, extras
        )

    def _checked(self, method: str, result: Any, parts: tuple[str, ...]) -> Any:
        if not isinstance(result, tuple | list) or len(result) != len(parts):
            raise InputError(
                f"The {method} of {self.name} returned {reprlib.repr(result)}, but Gymnasium's must return "
                f"({', '.join(parts)}). The old Gym's form will not do."
            )
        return result

    def _key(self, observation: Any) -> Hashable:
        if self._state is None:
            return nested.key_of(observation)
        return state_key(called("state", _STATE_CALL, self._state, self.env))

    def _wrappers(self) -> Iterator[Any]:
        layer = self.env
        while isinstance(layer, gymnasium.Wrapper):
            yield layer
            layer = layer.env

    def _wrappers_attributes(self) -> dict[str, Hashable]:
        return dict(each for layer in self._wrappers() for each in _plain_fields(layer, f"{type(layer).__name__}."))

    def _attributes(self) -> dict[str, Hashable]:
        """The plain attributes of the environment, of its wrappers, and of the objects that they hold."""
        return dict(_plain_fields(self.env.unwrapped, "")) | self._wrappers_attributes()


def _generators(holder: Any, depth: int = 2) -> Iterator[Any]:
    """The random generators among the attributes of `holder`, and of the objects that it holds."""
    for value in (vars(holder) if isinstance(holder, gymnasium.Env) else fields_of(holder)).values():
        if isinstance(value, random.Random | np.random.Generator | np.random.RandomState):
            yield value
        elif depth and not isinstance(value, gymnasium.Env | gymnasium.Space | Sized):
            yield from _generators(value, depth - 1)


def _plain_fields(holder: Any, prefix: str, depth: int = 2) -> Iterator[tuple[str, Hashable]]:
    for name, value in (vars(holder) if isinstance(holder, gymnasium.Env) else fields_of(holder)).items():
        if value is None or isinstance(value, int | float | str | np.generic):
            yield prefix + name, value
        elif isinstance(value, tuple | list | set | frozenset | dict | deque | np.ndarray):
            if _is_small(value):
                yield prefix + name, state_key(value)
        elif depth and not isinstance(value, gymnasium.Env) and not type(value).__module__.startswith("gymnasium."):
            yield from _plain_fields(value, f"{prefix}{name}.", depth - 1)


def _is_small(value: Sized, depth: int = 2) -> bool:
    """Whether a collection holds few items, all of them numbers, strings or small collections."""
    if isinstance(value, np.ndarray):
        return value.size <= _MOST_WATCHED_ITEMS and not value.dtype.hasobject
    if not isinstance(value, tuple | list | set | frozenset | dict | deque):
        return value is None or isinstance(value, int | float | str | np.generic)
    parts = value.values() if isinstance(value, dict) else value
    return depth > 0 and len(value) <= _MOST_WATCHED_ITEMS and all(_is_small(part, depth - 1) for part in parts)


class _Unfinished:
    """Finds routes that end in an untried action."""

    def __init__(self, table: MoveTable, n_actions: int) -> None:
        self._table, self._moves = table, [(action, 0) for action in range(n_actions)]
        self._routes = Routes(table)
        self._waiting: deque[int] = deque()  # Unfinished states, as the last search from the start met them.

    def from_start(self) -> list[Move] | None:
        """None if every state is finished."""
        while self._waiting and self._untried(self._waiting[0]) is None:
            self._waiting.popleft()
        if not self._waiting:  # One search serves many resets.
            self._routes = Routes(self._table)
            self._waiting = deque(state for state in self._routes if self._untried(state))
        if not self._waiting:
            return None
        return [*self._routes.to(self._waiting[0]), *filter(None, [self._untried(self._waiting[0])])]

    def near(self, source: int) -> list[Move] | None:
        """None if a reset is the quicker way to one."""
        if move := self._untried(source):
            return [move]
        routes, from_start = Routes(self._table, source), None
        for state in routes:
            if move := self._untried(state):
                return [*routes.to(state), move]
            if routes.lengths[state] > _RESET_COST:
                from_start = from_start or self.from_start()
                if from_start is None or routes.lengths[state] > len(from_start) + _RESET_COST:
                    return None
        return None

    def _untried(self, state: int) -> Move | None:
        """States start with different actions, or the walk would leave each by the same one and go round in circles."""
        tried, count = self._table.edges[state], len(self._moves)
        if len(tried) == count:
            return None
        return next(move for turn in range(count) if (move := self._moves[(state + turn) % count]) not in tried)


def _count_actions(name: str, space: Any) -> int:
    if not isinstance(space, gymnasium.spaces.Discrete) or space.start != 0:
        kind = "continuous " * isinstance(space, gymnasium.spaces.Box)
        raise InputError(
            f"{name} has the {kind}actions {space}, but exact grading needs Discrete actions that are numbered from 0. "
            "Wrap it in a gymnasium.ActionWrapper that offers a list of actions to choose from."
        )
    return int(space.n)

"""A world as a family of levels, each enumerated and checked against the real thing."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from random import Random
from typing import NamedTuple

import numpy as np

from gengap.errors import InputError
from gengap.levels.enumeration.as_level import as_level, goals_of, named_goals, state_order
from gengap.levels.enumeration.refusals import explained, refusal, refuse_random_steps
from gengap.levels.enumeration.simulator import SimulatorWorld, holds_jax_arrays
from gengap.levels.enumeration.table import DisagreementError, Move, MoveTable, TooLargeError
from gengap.levels.enumeration.tabulating import WATCHED_LEVELS, Earlier, replay, tabulate
from gengap.levels.enumeration.world import World
from gengap.levels.level import Level
from gengap.mdps import solve
from gengap.mdps.arrays import Mask

_TRIAL_STEPS = 50
_LONGEST_OPTIMAL_PATH = 10_000


class Model(NamedTuple):
    """A level, and some episodes that it was checked with."""

    level: Level
    episodes: list[list[Move]]


class Modeller:
    """Makes the levels of one world."""

    def __init__(self, world: World) -> None:
        self.world, self.earlier = world, Earlier()

    def model(self, seed: int) -> Model:
        """The level that `reset(seed)` begins. Anything that cannot be modelled exactly is refused."""
        with self._using_world(seed):
            model = self._model(seed)
        self.earlier.levels += 1
        return model

    def transcript(self, seed: int, episodes: Sequence[Sequence[Move]]) -> list[Hashable]:
        """All that the real thing gives in `episodes`."""
        with self._using_world(seed):
            return [step.summary() for moves in episodes for step in self.world.play(seed, moves)]

    def goals(self, levels: Sequence[Level]) -> Mask | None:
        """The endings of all `levels` that are a success."""
        return named_goals(levels) if self.world.names_goal else goals_of(levels, self.world.has_hazards)

    def _model(self, seed: int) -> Model:
        world, rng, table = self.world, Random(seed), MoveTable(seed, watchful=self.earlier.levels < WATCHED_LEVELS)
        if table.watchful:  # A walk would notice random steps only once it repeats a state, which can take long.
            refuse_random_steps(world, seed, [(rng.randrange(world.n_actions), 0) for _ in range(_TRIAL_STEPS)])
        try:
            detours = tabulate(world, table, self.earlier)
            order = state_order(table)
            level = as_level(world, table, order, detours.longest_episode)
            episodes = [_optimal_episode(table, order, level, rng), detours.lasting(_TRIAL_STEPS)]
            replay(world, table, episodes[0])
        except DisagreementError as error:
            raise explained(world, table, error) from None
        except TooLargeError as error:
            raise refusal(world, seed, str(error), "size") from None
        return Model(level, episodes)

    @contextmanager
    def _using_world(self, seed: int) -> Iterator[None]:
        try:
            with self.world.borrowed():
                yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            raise InputError(
                f"{self.world.name} raised {error!r} in the level of seed {seed}. To be enumerated, it must take every "
                "action in every state, a reset at any time, and any seed below 2**31 unless you list the seeds."
            ) from error


class SimulatorModeller(Modeller):
    """Only a state shows whether a simulator is written in JAX, and only the caller knows a seed that it takes."""

    world: SimulatorWorld

    def _model(self, seed: int) -> Model:
        simulator = self.world.simulator
        if not self.earlier.levels and holds_jax_arrays(first := simulator.reset(seed)):
            from gengap.levels.enumeration.compiled import CompiledWorld

            self.world = CompiledWorld(simulator, self.world.goal, first)
        return super()._model(seed)


def _optimal_episode(table: MoveTable, order: Sequence[int], level: Level, rng: Random) -> list[Move]:
    actions = dict(zip(order, np.argmax(solve(level.mdp).optimal, axis=1).tolist(), strict=False))
    moves: list[Move] = []
    state = 0
    while state >= 0 and len(moves) < (level.horizon or _LONGEST_OPTIMAL_PATH):
        moves.append(rng.choice([move for move in table.edges[state] if move[0] == actions[state]]))
        state = table.edges[state][moves[-1]].target
    return moves

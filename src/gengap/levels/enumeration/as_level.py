"""From a finished table to a `Level`, and which of its endings are a success."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gengap.levels.enumeration.table import GOAL, OUT_OF_TIME, TERMINATED, Line, Move, MoveTable
from gengap.levels.enumeration.world import World
from gengap.levels.level import Level
from gengap.mdps import TabularMDP
from gengap.mdps.arrays import Mask, frozen

# A level's last states are its endings. It has the state STOPPED only if a truncation depends on the state, or if
# the time limit hides what some move leads to.
STOPPED, WON, ENDED = -3, -2, -1


class EnumeratedLevel(Level):
    """It knows what each single ending pays, which the MDP's expected rewards do not show."""

    endings: set[tuple[int, Line]]


def state_order(table: MoveTable) -> list[int]:
    """The table's states, breadth first. So a level's numbering does not depend on how the walk went."""
    order, known = [0], {0}
    for state in order:
        for _, edge in sorted(table.edges[state].items()):
            if edge.target >= 0 and edge.target not in known:
                known.add(edge.target)
                order.append(edge.target)
    return order


def as_level(world: World, table: MoveTable, order: Sequence[int], longest_episode: float) -> Level:
    """State i of the level is state `order[i]` of the table."""
    horizon = table.limit or world.stated_horizon or (None if np.isinf(longest_episode) else int(longest_episode))
    number = {state: index for index, state in enumerate(order)}
    pairs, targets, chances, rewards, endings = [], [], [], [], set()
    slopes, is_settled = np.zeros((len(order) + 3) * world.n_actions), True
    for index, state in enumerate(order):
        for move, edge in table.edges[state].items():
            pairs.append(index * world.n_actions + move[0])
            chances.append(edge.chance)
            if edge.target >= 0:
                targets.append(number[edge.target])
                rewards.append(edge.reward)
                continue
            line = table.lines[state, move]
            targets.append(_ending(world, table, state, move))
            rewards.append(line.reward)
            endings.add((targets[-1], line))
            slopes[pairs[-1]] += edge.chance * line.slope
            # An ending that pays more than 0 at some times and not at others is not one kind of ending.
            signs = {line.reward + time * line.slope > 0 for time in (1, horizon or 10**9)}
            is_settled &= world.names_goal or len(signs) == 1
    n_states = len(order) + (3 if STOPPED in targets else 2)
    shape = (n_states, world.n_actions)
    mdp = TabularMDP(
        sparse.coo_array((chances, (pairs, np.array(targets) % n_states)), shape=(shape[0] * shape[1], n_states)),
        np.bincount(pairs, np.multiply(chances, rewards), shape[0] * shape[1]).reshape(shape),
        terminal=list(range(len(order), n_states)),
        discount=world.discount,
        action_names=world.action_names,
        infer_terminal=False,
    )
    shown: list[Any] = [table.observations[state] for state in order]
    level = EnumeratedLevel(
        mdp,
        **world.shown(shown, n_states),
        goal=[n_states + WON] if is_settled else "unknown",
        horizon=horizon,
        reward_slopes=slopes[: mdp.rewards.size].reshape(shape),
        drawing=world.drawing([table.keys[state] for state in order], mdp),
    )
    level.endings = endings
    return level


def _ending(world: World, table: MoveTable, state: int, move: Move) -> int:
    edge = table.edges[state][move]
    if edge.target == GOAL or (not world.names_goal and edge.target != OUT_OF_TIME and edge.reward > 0):
        return WON
    return ENDED if edge.target == TERMINATED else STOPPED


def goals_of(levels: Sequence[Level]) -> Mask | None:
    """Success is an ending whose last reward is positive. If no level has one, it is any ending, if all end alike.

    The rule is chosen for all the levels together. Alone, a level that can only be lost would seem to end all alike.
    """
    goals = [level.goal for level in levels if level.goal is not None]
    if len(goals) < len(levels):
        return None
    endings = {ending for level in levels if isinstance(level, EnumeratedLevel) for ending in level.endings}
    if any(kind == WON for kind, _ in endings):
        return frozen(np.concatenate(goals))
    alike = len({line for kind, line in endings if kind == ENDED}) == 1
    return frozen(np.concatenate([np.roll(goal, ENDED - WON) for goal in goals])) if alike else None

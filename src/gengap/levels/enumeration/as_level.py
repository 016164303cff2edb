"""From a finished table to a `Level`, and which of its endings are a success."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gengap.errors import InputError
from gengap.levels.enumeration.table import GOAL, OUT_OF_TIME, TERMINATED, Line, Move, MoveTable, is_close
from gengap.levels.enumeration.world import World
from gengap.levels.level import Level
from gengap.mdps import TabularMDP
from gengap.mdps.arrays import Mask, frozen
from gengap.mdps.endings import looks_like_a_hazard

# A level's last states are its endings. It has the state STOPPED only if a truncation depends on the state, or if
# the time limit hides what some move leads to.
STOPPED, WON, ENDED = -3, -2, -1


class EnumeratedLevel(Level):
    """It knows what each single ending pays, which the MDP's expected rewards do not show."""

    endings: set[tuple[int, Line]]
    least_reward: float  # Of the steps that end no episode; inf if there are none.
    always_terminates: bool  # Whatever the agent does.
    wins_at_limit: bool  # As in `MoveTable`.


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
    level.endings, level.always_terminates = endings, np.isfinite(longest_episode) and STOPPED not in targets
    level.least_reward = min((pay for pay, to in zip(rewards, targets, strict=True) if to >= 0), default=np.inf)
    level.wins_at_limit = table.wins_at_limit
    level.is_cut_short = any(edge.target == OUT_OF_TIME for edges in table.edges for edge in edges.values())
    means = mdp.rewards.ravel()[pairs].tolist()
    if varied := [pair for pair, pay, mean in zip(pairs, rewards, means, strict=True) if not is_close(pay, mean)]:
        level.random_rewards = frozen(np.isin(np.arange(mdp.rewards.size), varied).reshape(shape))
    return level


def _ending(world: World, table: MoveTable, state: int, move: Move) -> int:
    edge = table.edges[state][move]
    if edge.target == GOAL or (not world.names_goal and edge.target != OUT_OF_TIME and edge.reward > 0):
        return WON
    return ENDED if edge.target == TERMINATED else STOPPED


def named_goals(levels: Sequence[Level]) -> Mask:
    """The endings that the user's `goal` picks. Running out of time is no ending."""
    found = [level for level in levels if isinstance(level, EnumeratedLevel)]
    if any(level.wins_at_limit for level in found) and not any(to == WON for each in found for to, _ in each.endings):
        raise InputError(
            "goal holds only for episodes that run out of time, which is no ending, so no agent could succeed. To make "
            "it one, put the step count in the state, as in state=lambda env: (env.unwrapped.position, "
            "env.unwrapped.steps)."
        )
    return frozen(np.concatenate([level.goal for level in levels]))


def goals_of(levels: Sequence[Level], has_hazards: bool = False) -> Mask | None:
    """Success is an ending whose last reward is positive. If no level has one, it is any ending, if all end alike.

    The rule is chosen for all the levels together. Alone, a level that can only be lost would seem to end all alike.
    Where the endings that it picks may be hazards or time-outs, there is no success.
    """
    goals = [level.goal for level in levels if level.goal is not None]
    if len(goals) < len(levels):
        return None
    found = [level for level in levels if isinstance(level, EnumeratedLevel)]
    won, ended = ({line for level in found for to, line in level.endings if to == kind} for kind in (WON, ENDED))
    least_reward = min(level.least_reward for level in found)
    if any(looks_like_a_hazard(line.reward, least_reward) for line in won or ended):
        return None
    if won:
        return frozen(np.concatenate(goals))
    if has_hazards or len(ended) != 1 or all(level.always_terminates for level in found):
        return None
    return frozen(np.concatenate([np.roll(goal, ENDED - WON) for goal in goals]))

"""`audit`: make each seed's level in turn, and keep only a few numbers of it."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from gengap import nested
from gengap.errors import InputError
from gengap.levels import Level, load_family
from gengap.levels.choosing import ARGUMENTS, Chosen, count_or_seeds, each_level
from gengap.levels.level import MAX_FRAME_BYTES
from gengap.levels.union import goal_of, join
from gengap.mdps.arrays import MAX_PAIRS, MAX_STATES
from gengap.tasks.auditing.endings import Endings
from gengap.tasks.auditing.memory import TOO_LARGE, check_memory
from gengap.tasks.auditing.report import AuditReport
from gengap.tasks.sources import underlying_family


def audit(
    env: Any,
    levels: Iterable[int] = range(200),
    test_levels: Iterable[int] = range(200, 400),
    *,
    state: Any = None,
    goal: Any = None,
    view: str | None = None,
) -> AuditReport:
    """Check a benchmark's test seeds, with no agent: do they repeat training levels, and what does solving them take?

    Args:
        env: an environment, or anything else that `make_task` takes as a family of levels.
        levels: the seeds for training.
        test_levels: the seeds for the test.
        state: a function of the environment that gives its whole state, as in `make_task`.
        goal: a function of the last reward and `info` that says whether an ending is a success, as in `make_task`.
        view: how a built-in family or MiniGrid is shown, as in `make_task`.
    """
    seeds, test_seeds = _seeds("train", levels), _seeds("test", test_levels)
    family = load_family(underlying_family(env), view, state, goal)
    identities, endings, outlines = [], [], []
    together: list[Chosen] = []  # The test levels, for as long as they would fit in one task.
    size = np.zeros(3, dtype=np.int64)
    for place, (seed, level) in enumerate(each_level(family, [*test_seeds, *seeds])):
        identities.append(level.identity)
        outlines.append(_outline(level))
        if place < len(test_seeds):
            endings.append(Endings.of(level, has_own_goal=family.goals is None))
            size += (level.mdp.n_states, level.mdp.rewards.size, nested.byte_count(level.frames))
            together.append(
                Chosen("train", seed, level)
            )  # Joined levels need a training split, and this is the only one.
            if (size > (MAX_STATES, MAX_PAIRS, MAX_FRAME_BYTES)).any():
                together.clear()
    memory = check_memory(join(family, together, []), "train") if together else TOO_LARGE

    unsolvable = lengths = random_success = None
    if (goals := goal_of(family, outlines)) is not None:
        with_goals = list(zip(endings, np.split(goals, np.cumsum([each.n_states for each in endings])), strict=False))
        shortest = [each.shortest_solution(mask) for each, mask in with_goals]
        unsolvable = [seed for seed, steps in zip(test_seeds, shortest, strict=True) if np.isinf(steps)]
        lengths = [steps for steps in shortest if np.isfinite(steps)]
        random_success = float(np.mean([each.random_success(mask) for each, mask in with_goals]))
    tested, trained = identities[: len(test_seeds)], set(identities[len(test_seeds) :])
    return AuditReport(
        name=family.name,
        seeds=seeds,
        test_seeds=test_seeds,
        distinct_levels=len(trained),
        distinct_test_levels=len(set(tested)),
        repeated_seeds=[seed for seed, identity in zip(test_seeds, tested, strict=True) if identity in trained],
        unsolvable_seeds=unsolvable,
        solution_lengths=lengths,
        random_success=random_success,
        random_return=float(np.mean([each.random_return for each in endings])),
        needs_memory=memory.needed,
        best_returns=memory.best_returns,
        memory_finding=memory.finding,
    )


def _seeds(split: str, value: Any) -> list[int]:
    seeds = count_or_seeds(split, value)
    if isinstance(seeds, int) or not seeds:
        raise InputError(
            f"{ARGUMENTS[split]} is {seeds}, but an audit needs the benchmark's own seeds. List them, as in "
            "levels=range(200), test_levels=range(200, 400)."
        )
    return seeds


def _outline(level: Level) -> Level:
    """`level` without its large parts. What is left serves `goal_of`, which must see all the levels together."""
    outline = copy.copy(level)
    del outline.frames, outline.drawing, outline.reward_slopes, outline.proxies
    if level.names_goal:
        del outline.mdp
    return outline

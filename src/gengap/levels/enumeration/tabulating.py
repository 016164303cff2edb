"""From a world and a seed to a whole table, with its time limit and the rewards that change with the time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, repeat
from random import Random

from gengap.levels.enumeration.routes import Detours, Routes
from gengap.levels.enumeration.table import (
    GOAL,
    OUT_OF_TIME,
    TRUNCATED,
    DisagreementError,
    Edge,
    Line,
    Move,
    MoveTable,
    RealStep,
    TooLargeError,
    is_close,
    outcome_of,
)
from gengap.levels.enumeration.world import World

LONGEST_WAIT = 20_000  # An episode that goes on for this many steps is taken to have no time limit.
_LONGEST_CHECK = 1_000  # Steps of one random episode, where there is no time limit.
# The levels of a family share their code, so what is wrong with one is mostly wrong with the first.
WATCHED_LEVELS = 3
_CHECKED_STEPS = 3_000  # Level number n gets at most this many steps of random episodes, divided by n.
_FEWEST_CHECKED_STEPS = 50
_MOST_REPEATS = 40  # Of each move, in the first level.
_TIMED_ENDINGS = 3  # In a watched level, so many endings are timed even where a known line fits.
_TRIES_AT_A_LENGTH = 10  # A random route often falls one step short.
_MOST_FLAG_PAIRS = 50_000


@dataclass
class Earlier:
    """What the family's earlier levels have shown."""

    levels: int = 0
    limits: set[int | None] = field(default_factory=set)
    lines: set[tuple[int, Line]] = field(default_factory=set)  # Each with the kind of ending that pays it.
    switches: set[str] = field(default_factory=set)  # The possible flags that had just two values, as `has_key` has.


def tabulate(world: World, table: MoveTable, earlier: Earlier) -> Detours:
    """Fill an empty `table`, and check it with random episodes. Raises `DisagreementError` or `TooLargeError`."""
    world.explore(table)
    while _reopen_last_steps(table):
        world.explore(table)
    detours = Detours(table, Random(table.seed))
    has_lasted = table.limit is None or table.limit not in earlier.limits or table.watchful
    if has_lasted:  # Otherwise the walk itself ran into the limit that earlier levels have.
        _play_to_the_limit(world, table, detours, earlier)
    _mark_hidden_moves(table)
    earlier.limits.add(table.limit)
    _time_endings(world, table, detours, earlier)
    # A flag that changes nothing in the watched levels may open a door in a later one.
    earlier.switches.update(table.possible_flags(most_values=2))
    _try_flags(world, table, table.possible_flags() if table.watchful else sorted(earlier.switches))
    if table.watchful and not _endings(table):
        _run_out_of_time_everywhere(world, table, detours)
    steps = min(_CHECKED_STEPS, 500 + 10 * sum(map(len, table.edges))) // (earlier.levels + 1)
    if steps < _FEWEST_CHECKED_STEPS and not has_lasted:
        replay(world, table, detours.lasting(_FEWEST_CHECKED_STEPS))
    lucks = count(1) if table.watchful else repeat(0)
    while steps >= _FEWEST_CHECKED_STEPS:
        moves = detours.roaming(table.limit or _LONGEST_CHECK)
        replay(world, table, moves, next(lucks))
        steps -= len(moves) + 1
    if not earlier.levels:
        _repeat_every_move(world, table, detours.shortest)
    return detours


def replay(world: World, table: MoveTable, moves: Sequence[Move], luck: int = 0) -> RealStep:
    """Play `moves` for real, check each step against the table, and return the last.

    A `luck` other than 0 changes the random draws after the reset, which the level's seed would fix otherwise.
    """
    steps = world.play(table.seed, moves)
    table.start(step := next(steps))
    if luck:
        world.shake(luck)
    state, episode = 0, list[Move]()
    for move, step in zip(moves, steps, strict=False):
        episode.append(move)
        state = table.follow(state, step, episode)
    return step


def _repeat_every_move(world: World, table: MoveTable, shortest: Routes) -> None:
    """Random episodes try some moves only a few times, and would miss a random outcome there. Only in a small level
    is there time for this.
    """
    steps = sum((length + 1) * len(table.edges[state]) for state, length in shortest.lengths.items())
    for luck in range(1, 1 + min(_MOST_REPEATS, _CHECKED_STEPS // steps)):
        for state in shortest.lengths:
            for move in table.edges[state]:
                replay(world, table, [*shortest.to(state), move], luck)


def _endings(table: MoveTable) -> list[tuple[int, Move, Edge]]:
    return [(state, m, edge) for state, edges in enumerate(table.edges) for m, edge in edges.items() if edge.target < 0]


def _last_steps(table: MoveTable) -> Iterator[tuple[int, Move, Edge]]:
    """The endings that came later than any episode has gone on. The time limit may have caused them."""
    return (each for each in _endings(table) if each[2].time > table.survived)


def _reopen_last_steps(table: MoveTable) -> bool:
    """Forget those last steps that can be tried earlier in an episode. Returns whether there were any."""
    late = [each for each in _last_steps(table) if each[2].episode is not None]
    depth = Routes.everywhere(table).lengths if late else {}
    late = [(state, move, edge) for state, move, edge in late if depth[state] + 1 < edge.time]
    for state, move, _ in late:
        del table.edges[state][move]
    return bool(late)


def _play_to_the_limit(world: World, table: MoveTable, detours: Detours, earlier: Earlier) -> None:
    """Play a random episode for as long as it can go on."""
    likely = max(filter(None, [world.stated_horizon, table.limit, *earlier.limits]), default=_LONGEST_CHECK)
    last = replay(world, table, detours.lasting(likely))
    if last.ending is None and None not in earlier.limits:
        replay(world, table, detours.lasting(max(2 * likely, LONGEST_WAIT)))


def _run_out_of_time_everywhere(world: World, table: MoveTable, detours: Detours) -> None:
    """A level with no ending often pays for where the agent stands when the time is up."""
    if table.limit:
        for state in list(detours.shortest.lengths)[-1 - LONGEST_WAIT // table.limit :]:
            routes = (detours.arriving(state, table.limit) for _ in range(_TRIES_AT_A_LENGTH))
            replay(world, table, next((route for route in routes if len(route) == table.limit), []))


def _mark_hidden_moves(table: MoveTable) -> None:
    """A move that can be made only as the last step ends the episode, wherever it leads. That is no ending."""
    for state, move, edge in _last_steps(table):
        by_the_clock = table.limit_terminates and edge.target != GOAL and edge.reward <= 0
        if edge.target == TRUNCATED or by_the_clock:
            table.limit, table.edges[state][move] = edge.time, edge._replace(target=OUT_OF_TIME)


def _time_endings(world: World, table: MoveTable, detours: Detours, earlier: Earlier) -> None:
    """Give each ending its line. Timing one takes long episodes, so it is skipped where one known line fits."""
    timed = 0
    for state, move, edge in _endings(table):
        known = [line for kind, line in earlier.lines if kind == edge.target and line.fits(edge.time, edge.reward)]
        if edge.time > table.survived:  # It can be reached at no other time.
            table.lines[state, move] = Line(edge.reward, 0.0)
        elif len(known) == 1 and not (table.watchful and timed < _TIMED_ENDINGS):
            table.lines[state, move] = known[0]
        else:
            _time_ending(world, table, detours, state, move, earlier)
            timed += 1


def _time_ending(world: World, table: MoveTable, detours: Detours, state: int, move: Move, earlier: Earlier) -> None:
    """Reach an ending as early as can be, as late, and halfway between. Its rewards must lie on one line."""
    edge, longest = table.edges[state][move], (table.limit or _LONGEST_CHECK) - 1
    early, late = detours.shortest.to(state), detours.arriving(state, longest)
    if len(early) == len(late):
        table.lines[state, move] = Line(edge.reward, 0.0)
        return
    far, near = sorted((early, late), key=lambda route: -abs(len(route) + 1 - edge.time))
    farthest = outcome_of([*far, move], replay(world, table, [*far, move]))
    points = [(edge.time, edge.reward), (len(far) + 1, farthest.reward)]
    # Equal endings must be worth exactly the same, or rounding would decide which of them is optimal.
    known = (line for _, line in earlier.lines if all(line.fits(*point) for point in points))
    table.lines[state, move] = line = next(known, None) or _line_through(*sorted(points))
    for route in (near, detours.arriving(state, (len(early) + len(late)) // 2)):
        try:
            replay(world, table, [*route, move])
        except DisagreementError as error:
            if error.found.ends and error.expected.ends and is_close(error.found.reward, error.expected.reward):
                error.expected = farthest  # Two equal rewards would not show the user what is wrong.
            raise
    earlier.lines.add((edge.target, line))


def _line_through(first: tuple[int, float], last: tuple[int, float]) -> Line:
    if is_close(first[1], last[1]):
        return Line(first[1], 0.0)
    reward = first[1] - first[0] * (last[1] - first[1]) / (last[0] - first[0])
    if is_close(reward, round(reward, 3)):  # Such as MiniGrid's 1, but for rounding.
        reward = round(reward, 3)
    return Line(reward, (last[1] - reward) / last[0])


def _try_flags(world: World, table: MoveTable, flags: list[str]) -> None:
    """Explore again with `flags` as part of the state, and replay whatever then goes otherwise.

    Random episodes seldom set a flag in one corner of a level and then test it in another. This does.
    """
    most = min(16 * len(table.keys) + 200, _MOST_FLAG_PAIRS // world.n_actions)
    # A tally among them never lets the search finish, so then each is tried alone.
    for names in [flags, *([name] for name in flags if len(flags) > 1)] if flags else []:
        finer, finished = MoveTable(table.seed, flags=names, max_states=most), False
        with suppress(DisagreementError, TooLargeError):
            world.explore(finer)
            while _reopen_last_steps(finer):
                world.explore(finer)
            finished = True
        for moves in _other_outcomes(table, finer):
            replay(world, table, moves)
        if finished and names is flags:
            return


def _other_outcomes(table: MoveTable, finer: MoveTable) -> Iterator[list[Move]]:
    """Episodes whose last move goes otherwise in `finer`, a table with flags, than in `table`. Shortest first."""
    coarse = [table.numbers.get(key[0]) for key in finer.keys]  # type: ignore[index]
    routes = Routes(finer)
    for state in routes if finer.keys else ():
        for move, edge in finer.edges[state].items():
            if (number := coarse[state]) is None or (known := table.edges[number].get(move)) is None:
                continue
            line = table.lines.get((number, move), Line(known.reward, 0.0))
            target = edge.target if edge.target < 0 else coarse[edge.target]
            if edge.time != table.limit and (target != known.target or not line.fits(edge.time, edge.reward)):
                yield [*routes.to(state), move]

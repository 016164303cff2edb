"""Test sets: other levels or other rules, shown to an agent just as its own task is."""

import reprlib
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from gengap import nested
from gengap.errors import InputError, check_choice, inside
from gengap.levels import Levels, is_family
from gengap.levels.families import BUILT_IN
from gengap.levels.loading import opened
from gengap.mdps import TabularMDP, hold_out, solve
from gengap.mdps.arrays import some
from gengap.observations import ObservationModel
from gengap.tasks.sources import CARRIED_OVER, load_source
from gengap.tasks.task import Task

MAX_TEST_SETS = 1000
_EXAMPLE = '{"slippery": "mazes:slip=0.3"}'


@dataclass(frozen=True)
class TestSet:
    """What a test set is made from. Its levels are made only while it is graded, so many take no more memory."""

    name: str
    source: Any  # What `make_task` takes as its first argument.
    seeds: list[int] | None = None  # None for those of the task's test levels.
    options: Mapping[str, Any] = field(default_factory=dict)  # Any of `CARRIED_OVER`, in place of the task's.

    @property
    def text(self) -> str:
        """The source as it was written, such as "mazes:slip=0.3". It is empty for an object."""
        return self.source if isinstance(self.source, str) else ""

    def levels(self, task: Task, seeds: list[int] | None = None) -> Levels:
        """Its levels or only those of `seeds`, all in the split "train", and checked against `task`."""
        with _about(self.name):
            return self._other_levels(task, seeds) if task.levels.is_family else self._other_rules(task)

    def as_task(self, task: Task) -> Task:
        """A task with this set's levels as its training levels, nothing held out, and the images of `task`."""
        levels = self.levels(task)
        truth = solve(levels.mdp)
        with _about(self.name):
            model = _model(task, levels)
        return replace(
            task,
            name=levels.name,
            mdp=levels.mdp,
            truth=truth,
            holdout=hold_out(levels.mdp, truth, allow_unsound=True),
            observation_model=model,
            format=task.format.of(model),
            arguments=None,
            levels=levels,
        )

    def check(self, task: Task) -> None:
        """Refuses a set that does not suit `task`, at the cost of making one level."""
        self.levels(task, self.seeds_for(task)[:1])

    def seeds_for(self, task: Task) -> list[int]:
        """The seeds of its levels."""
        return task.levels.level_seeds("test") if self.seeds is None else self.seeds

    def _other_levels(self, task: Task, seeds: list[int] | None) -> Levels:
        """The test set of a family: levels of any size, whose observations the agent can read."""
        options = self._options_for(task)
        if not (seeds := seeds or self.seeds_for(task)):
            raise InputError("The task has no test levels to take seeds from. List some, as (family, [0, 1, 2]).")
        options |= {"levels": seeds, "test_levels": 0, "validation_levels": 0}
        if not is_family(opened(self.source)[0], options):
            raise self._must_be(f"a family of levels, such as {', '.join(BUILT_IN)} or an environment", task)
        levels = self._load(task, options)
        _check_observations(task.levels, levels)
        return levels

    def _other_rules(self, task: Task) -> Levels:
        """The test set of a plain MDP: another MDP over the same states, which look as they do in the task."""
        options = self._options_for(task)
        if is_family(opened(self.source)[0], options):
            raise self._must_be("one MDP over the same states", task)
        if self.seeds is not None:
            raise InputError(f"It lists seeds, but {task.name} is one MDP, with no levels. Leave them out.")
        levels = self._load(task, options)
        _check_states(task.levels, levels)
        return levels

    def _options_for(self, task: Task) -> dict[str, Any]:
        """The arguments of `make_task` that the set is made with: its own, and otherwise those of `task`."""
        carried = {name: value for name, value in task.levels.options.items() if f"{name}=" not in self.text}
        if lost := [name for name, value in carried.items() if value is None and name not in self.options]:
            raise InputError(
                f"The task was made with {lost[0]}=, and a saved run holds no code. Give it again, as "
                f'{{"task": ..., "{lost[0]}": ...}}.'
            )
        return {name: value for name, value in (carried | dict(self.options)).items() if value is not None}

    def _load(self, task: Task, options: dict[str, Any]) -> Levels:
        choice = {name: value for name, value in options.items() if name not in ("horizon", "goal")}
        levels = load_source(self.source, choice, task.seed, options.get("horizon"), options.get("goal")).levels
        _check_actions(task.mdp, levels.mdp)
        return levels

    def _must_be(self, needed: str, task: Task) -> InputError:
        return InputError(f"It is {reprlib.repr(self.source)}, but a test set for {task.name} must be {needed}.")


def parse_test_sets(given: Any) -> dict[str, TestSet]:
    """What `evaluate(test_sets=)` takes, by name."""
    if not isinstance(given := {} if given is None else given, Mapping):
        raise InputError(f"test_sets is a {type(given).__name__}, but it must give each set a name, as {_EXAMPLE}.")
    if len(given) > MAX_TEST_SETS:
        raise InputError(f"There are {len(given):,} test sets, but the limit is {MAX_TEST_SETS:,}. Give fewer.")
    for name in given:
        if not isinstance(name, str) or not name or name != name.strip():
            raise InputError(f"A test set is named {name!r}, but a name must be text with no space at either end.")
    return {name: _parsed(name, entry) for name, entry in given.items()}


def checked_test_sets(task: Task, given: Any) -> dict[str, TestSet]:
    """`parse_test_sets`, for callers that train first and should learn of a mistake before they do."""
    test_sets = parse_test_sets(given)
    for each in test_sets.values():
        each.check(task)
    return test_sets


def _parsed(name: str, entry: Any) -> TestSet:
    if isinstance(entry, TestSet):
        return replace(entry, name=name)
    with _about(name):
        if isinstance(entry, tuple | list):
            if len(entry) != 2:
                raise InputError(f"It lists {len(entry)} things, but must be a family, or the pair (family, seeds).")
            entry = {"task": entry[0], "levels": entry[1]}
        options = dict(entry) if isinstance(entry, Mapping) else {"task": entry}
        for key in options:
            check_choice("key", key, ("task", "levels", *CARRIED_OVER))
        source, seeds = options.pop("task", None), options.pop("levels", None)
        if source is None or isinstance(source, Task):
            raise InputError(f"It must name what make_task takes as its first argument, as in {_EXAMPLE}.")
        if seeds is not None and (isinstance(seeds, str) or not isinstance(seeds, Iterable) or not (seeds := [*seeds])):
            raise InputError(f"Its levels are {seeds!r}, but they must be a list of seeds, such as [0, 1, 2].")
    return TestSet(name, source, seeds, options)


def _about(name: str) -> AbstractContextManager[None]:
    return inside(f"the test set {name!r}")


def _model(task: Task, levels: Levels) -> ObservationModel:
    """The states of a plain MDP look just as they do in the task, a cue's colours included."""
    return task.observation_model.for_levels(levels) if levels.is_family else task.observation_model


def _check_actions(own: TabularMDP, other: TabularMDP) -> None:
    numbers = tuple(map(str, range(own.n_actions)))  # What actions are called if nobody named them.
    names = [tuple(name.lower() for name in mdp.action_names) for mdp in (own, other)]
    if own.n_actions != other.n_actions or (names[0] != names[1] and numbers not in names):
        raise InputError(
            f"Its actions are {', '.join(other.action_names)}, but the task's are {', '.join(own.action_names)}. The "
            "agent can play it only if they are the same, in the same order."
        )


def _check_states(own: Levels, other: Levels) -> None:
    sizes = [(mdp.n_states, mdp.grid and mdp.grid.shape) for mdp in (own.mdp, other.mdp)]
    if sizes[0][0] != sizes[1][0] or (own.mdp.grid and other.mdp.grid and sizes[0] != sizes[1]):
        words = [f"{count:,} states" + f" on a grid of shape {shape}" * bool(shape) for count, shape in sizes]
        raise InputError(
            f"It has {words[1]}, but the task has {words[0]}. Give an MDP over the same states. To test on other "
            'sizes, train on a family, such as "mazes:window=13".'
        )
    if (unshown := (other.states("train") & own.mdp.terminal).nonzero()[0]).size:
        raise InputError(
            f"It plays on in {some(unshown)}, where the task ends and so has no observation. Keep the task's terminal "
            "states, or use a family, whose levels have their own observations."
        )


def _check_observations(own: Levels, other: Levels) -> None:
    if own.options.get("view") == "text" and other.legend:
        return  # A prompt can show a grid of any size, and has its own legend.
    if _observation(own) != _observation(other):
        are_tiles = own.tile_kinds and other.tile_kinds
        way_out = (
            'Give both the same window, as in "mazes:window=13", so that levels of any size look alike.'
            if are_tiles
            else "Give both observations of one shape and type."
        )
        shown = ["{} of {}".format(*_observation(each)) for each in (own, other)]
        raise InputError(f"It shows {shown[1]}, but the task shows {shown[0]}. {way_out}")
    if own.tile_kinds and (kinds := int(other.frames.max()) + 1) > own.tile_kinds:
        raise InputError(
            f"It has {kinds} kinds of tile, but the task's observations can show only {own.tile_kinds}. Use a family "
            "with the task's kinds."
        )


def _observation(levels: Levels) -> tuple[str, Any]:
    return "tiles" if levels.tile_kinds else "raw observations" if levels.is_raw else "arrays", nested.layout(
        levels.frames
    )

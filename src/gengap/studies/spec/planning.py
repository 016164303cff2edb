"""From a study file to its manifest. Every setting is checked here, before anything is trained."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from gengap.errors import InputError, check_count
from gengap.evaluation import describe_measure, diverged_measures, tuning_measure
from gengap.studies.spec.candidates import resolve_candidate
from gengap.studies.spec.claims.checking import check_claims
from gengap.studies.spec.identity import canonical, digest
from gengap.studies.spec.inputs import Inputs, without_folders
from gengap.studies.spec.keys import (
    OWN,
    PATH_KEYS,
    SEED,
    TASK_DEFAULTS,
    TRAIN_DEFAULTS,
    is_optional,
    names_as_meant,
    part_of,
)
from gengap.studies.spec.manifest import FIRST_TUNING_SEED, Candidate, LinePlan, Manifest, TaskPlan
from gengap.studies.spec.shifts import read_shifts, with_functions
from gengap.studies.spec.study_file import MAX_SEEDS, Block, Study
from gengap.studies.spec.test_sets import plan_test_sets, test_sets_of
from gengap.tasks import Task
from gengap.version import METHOD_VERSION

MAX_RUNS = 200_000
_ONE_MDP = {"dataset": "mnist-small", "images_per_class": 10}


@dataclass(frozen=True)
class Plan:
    """A manifest, and what is needed to run it but is never stored."""

    manifest: Manifest
    inputs: Inputs
    notes: list[str]  # Of settings that are given to no purpose.

    def with_seeds(self, seeds: int) -> "Plan":
        """The same study with another number of seeds."""
        manifest, tasks = replace(self.manifest, seeds=seeds), {}
        for key, task in manifest.tasks.items():
            added = [self.inputs.make_task(key, x).fingerprint for x in manifest.seed_range[len(task.fingerprints) :]]
            tasks[key] = replace(task, fingerprints=task.fingerprints[:seeds] + added)
        lines = [
            replace(line, tuning_seeds=list(manifest.seed_range)) if manifest.full_grid and line.tuning_seeds else line
            for line in manifest.lines
        ]
        return replace(self, manifest=replace(manifest, tasks=tasks, lines=lines))


def plan_study(study: Study, *, seeds: int | None = None, full_grid: bool = False) -> Plan:
    """Every run of `study`. `seeds` overrides the file's; `full_grid` tunes on all of them, not on separate ones."""
    seeds = study.seeds if seeds is None else check_count("seeds", seeds, 1, MAX_SEEDS)
    try:
        _check_size(study, seeds, full_grid)
        return _Planner(study, full_grid).plan().with_seeds(seeds)
    except InputError as error:
        raise InputError(f"{study.path.name}: {error}") from error


def _check_size(study: Study, seeds: int, full_grid: bool) -> None:
    runs = 0
    for block in study.blocks:
        lines, candidates = (len(list(_combinations(lists))) for lists in (block.grid, block.tune))
        tuning = candidates * block.tuning_seeds if candidates > 1 else 0
        runs += lines * (candidates * seeds if full_grid else tuning + seeds)
    if runs > MAX_RUNS:
        raise InputError(f"It makes {runs:,} runs, but the limit is {MAX_RUNS:,}. Use fewer seeds or shorter lists.")


class _Planner:
    """Plans seed 0, which stands for each task, and the tuning seeds."""

    def __init__(self, study: Study, full_grid: bool) -> None:
        self.study, self.full_grid, self.inputs = study, full_grid, Inputs(study.path.parent)
        self.first: dict[str, tuple[str, Task, dict[str, str]]] = {}  # What `_task` gave, by the arguments as JSON.
        self.notes: list[str] = []
        self.measures: dict[tuple[str, ...], set[str]] = {}  # By task and outputs.
        self.tasks: dict[str, TaskPlan] = {}
        self.keys_in_effect: dict[str, set[str]] = defaultdict(set)  # By block.
        self.columns = {key for block in study.blocks for key in block.keys}

    def plan(self) -> Plan:
        study, lines = self.study, []
        for block in study.blocks:
            try:
                lines += self._lines(block)
            except InputError as error:
                raise InputError(f"In block {block.name!r}: {error}" if study.blocks[1:] else str(error)) from error
        notes = dict.fromkeys([*self.notes, *(note for block in study.blocks for note in self._check_effect(block))])
        texts = (study.name, study.title, study.description, study.claims)
        manifest = Manifest(*texts, 1, self.full_grid, METHOD_VERSION, self.tasks, lines, study.first_seed)
        return Plan(manifest, self.inputs, [*notes, *check_claims(manifest, self._measures)])

    def _measures(self, line: LinePlan) -> set[str]:
        """The names of all that the grader can measure in a line's runs."""
        shifts = {name: self.inputs.shifts[key] for name, key in line.outputs.get("shifts", {}).items()}
        if (key := (line.task, canonical(line.outputs))) not in self.measures:
            task = next(task for each, task, _ in self.first.values() if each == line.task)
            shifts, test_sets = with_functions(shifts), test_sets_of(line.outputs, task, self.inputs)
            self.measures[key] = set(diverged_measures(task, shifts=shifts, test_sets=test_sets, critic=True))
        return self.measures[key]

    def _lines(self, block: Block) -> list[LinePlan]:
        """A line for each point of the grid. Points that differ only in settings with no effect make one line."""
        lines: dict[tuple[str, ...], LinePlan] = {}
        labels: dict[str, int] = {}
        for point in _combinations(block.grid):
            line = self._line(block, point)
            content = (line.task, *(candidate.id for candidate in line.candidates))
            if content not in lines:
                labels[line.label] = count = labels.get(line.label, 0) + 1
                lines[content] = line if count == 1 else replace(line, label=f"{line.label} ({count})")
        return list(lines.values())

    def _line(self, block: Block, point: dict[str, Any]) -> LinePlan:
        candidates: dict[str, Candidate] = {}
        in_effect: set[str] = set()
        for choice in _combinations(block.tune):
            given = names_as_meant(block.fixed | point | choice, self.inputs.folder)
            key, task, hashes = self._task(given)  # A task's settings are never tuned, so it is the same each time.
            if task.logs_each_pair and (point | choice).get("log_epsilon") == 0 and "log_episodes" not in given:
                raise InputError(
                    "log_epsilon is varied, but on levels 0 logs each pair once and any other value logs episodes, so "
                    "the size of the log would vary too. Give log_episodes."
                )
            candidate, used = resolve_candidate(given, task, self.inputs.code, hashes, self.columns)
            in_effect |= used | {"shifts", "test_sets"} | ({"keep_weights"} if candidate.is_builtin else set())
            tuned = _shown(given, [name for name in choice if name in used])
            candidates.setdefault(candidate.id, replace(candidate, choice=tuned))
        self.keys_in_effect[block.name] |= in_effect
        first_seed, count = (0, 1) if self.full_grid else (FIRST_TUNING_SEED, block.tuning_seeds)
        tuning_seeds = list(range(first_seed, first_seed + count)) if len(candidates) > 1 else []
        known = self.tasks[key].tuning_fingerprints
        for seed in [] if self.full_grid else tuning_seeds[len(known) :]:
            known.append(self.inputs.make_task(key, seed).fingerprint)
        shown = _shown(given, [name for name in point if name in in_effect])
        agents = {candidate.settings["agent"] for candidate in candidates.values()}
        label = _label(shown) or (agents.pop() if len(agents) == 1 else block.name)
        selection = self._selection(task, block.tuning_measure, bool(tuning_seeds))
        outputs = self._outputs({name: given[name] for name in given if name in in_effect}, task)
        return LinePlan(block.name, label, shown, key, list(candidates.values()), tuning_seeds, *selection, outputs)

    def _task(self, given: dict[str, Any]) -> tuple[str, Task, dict[str, str]]:
        """The task's key, its seed 0, and the hashes of its code."""
        if "task" not in given:
            raise InputError('No task is given. Add a line such as task = "corridor", above every [heading].')
        listed = [name for name in TASK_DEFAULTS if name in self.columns or not is_optional(name)]
        arguments = {name: given.get(name, TASK_DEFAULTS[name]) for name in listed}
        if not ("observations" in given or self.inputs.has_levels(given)):
            # Results name the defaults of one MDP's images.
            arguments |= {name: value for name, value in _ONE_MDP.items() if name not in given}
        if (text := canonical(arguments)) not in self.first:
            shown, (task, made_by, hashes) = _shown(arguments, arguments), self.inputs.first_task(arguments)
            key = digest([shown, task.fingerprint])
            self.first[text], self.inputs.arguments[key] = (key, task, hashes), made_by
            summary = task.summary() | ({"name": shown["task"]} if SEED in shown["task"] else {})
            self.tasks.setdefault(
                key, TaskPlan(shown, summary, [] if self.study.first_seed else [task.fingerprint], [])
            )
            if isinstance(seeds := given.get("levels"), list) and not isinstance(given.get("test_levels"), list):
                self.notes.append(
                    f"levels = {seeds} lists the seeds of {len(seeds)} levels. To sweep counts, use [grid]."
                )
        return self.first[text]

    def _selection(self, task: Task, measure: str, is_tuned: bool) -> tuple[str, str]:
        """The split and the measure that pick a line's winner."""
        if not measure and task.corruption > 0:
            return "train", ""  # Corrupted labels leave nothing to generalize to.
        if measure and not describe_measure(measure).for_tuning:
            raise InputError(
                f"measure is {measure!r} under [tune], but tuning reads only the validation split. "
                f"Name one of its scores or returns, such as {tuning_measure(task)} or return_validation."
            )
        if measure and is_tuned and measure not in diverged_measures(task, critic=True):
            raise InputError(f"{task.name} has no {measure} to tune on. Its own measure is {tuning_measure(task)}.")
        if measure and is_tuned and _reads_hold_out(task, measure):
            raise InputError(
                f"{measure} depends on the states or actions that {task.name} holds out, and those are the test of its "
                f"state and action gaps. Tune on what is seen, as with {tuning_measure(task)}."
            )
        if is_tuned and not task.levels.played_in("validation").any():
            self.notes.append("There are no validation levels, so settings are chosen on the training levels.")
        measure = measure or tuning_measure(task)
        return "validation", "" if measure == "accuracy_seen_validation" else measure

    def _outputs(self, given: dict[str, Any], task: Task) -> dict[str, Any]:
        """What is stored of a line's runs beside their usual measures. Shifts and test sets are checked on `task`."""
        if not isinstance(keep := given.get("keep_weights", False), bool):
            raise InputError(f"keep_weights is {keep!r}, but it must be true or false.")
        shifts, hashes = read_shifts(given.get("shifts", []), self.inputs.folder), {}
        for name, shift in shifts.items():
            if isinstance(shift, str):
                hashes[name] = digest([shift, self.inputs.code.hash(shift)])
            else:
                dataset = None if shift.source is None else shift.source.fingerprint
                hashes[name] = digest([shift.kind, shift.strength, dataset])
            self.inputs.shifts[hashes[name]] = shift
        task.parse_shifts(with_functions(shifts))
        test_sets = plan_test_sets(given.get("test_sets"), task, self.inputs)
        outputs = {"shifts": hashes, "test_sets": test_sets, "keep_weights": keep}
        return {name: value for name, value in outputs.items() if value}

    def _check_effect(self, block: Block) -> Iterator[str]:
        """Refuse a setting that no agent reads, which would seem to make no difference.

        An inherited setting may be meant for another block; one that the block gives itself must act in it.
        """
        here, anywhere = self.keys_in_effect[block.name], set().union(*self.keys_in_effect.values())
        for key in block.keys:
            is_local = key in block.given_here and len(self.study.blocks) > 1
            is_idle = key not in (here if is_local else anywhere)
            scope = f"block {block.name!r}" if is_local else "this study"
            if is_idle and key.startswith(OWN):
                raise InputError(
                    f'{key} has no effect in {scope}: [settings] is for your own agent, agent = "module:name". '
                    "Move the line above [settings], or remove it."
                )
            if is_idle and (part := part_of(key)):
                raise InputError(f'{key} has no effect in {scope}: it is an argument for {part} = "module:name".')
            if key not in block.fixed and OWN + key in block.fixed and OWN + key in here:
                advice = f"{key} is varied, but your agent keeps its value in [settings]. To vary it, list {OWN}{key}."
                if is_idle:
                    raise InputError(advice)
                yield advice
            elif is_idle and key not in block.fixed:
                raise InputError(
                    f"{key} is varied, but has no effect on any agent and regime of {scope}. Remove it or, "
                    "for your own agent, add it to the function's arguments. It gets the study's log as `experience`."
                )
            elif is_idle and block.fixed[key] != TRAIN_DEFAULTS.get(key):
                raise InputError(f"{key} has no effect on any agent and regime of {scope}. Remove it.")


def _reads_hold_out(task: Task, measure: str) -> bool:
    """Episodes go wherever the policy leads, unless they are played in validation levels, which hold nothing out."""
    row = describe_measure(measure).group or ("validation_levels" if "levels" in tuning_measure(task) else "episodes")
    holds_out = task.holdout.held_out_states.any() or task.holdout.held_out_actions.any()
    return bool(holds_out) and row not in ("seen", "validation_levels")


def _combinations(lists: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values()))


def _shown(settings: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """Some settings under the names of their columns."""
    return {
        key.removeprefix(OWN): without_folders(settings[key]) if key in PATH_KEYS else settings[key] for key in keys
    }


def _label(point: dict[str, Any]) -> str:
    parts = []
    for key, value in point.items():
        text = value if isinstance(value, str) else canonical(value)
        parts.append(text if key in ("agent", "task", "regime", "dataset") else f"{key}={text}")
    return ", ".join(parts)

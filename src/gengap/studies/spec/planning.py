"""From a study file to its manifest. Every setting is checked here, before anything is trained."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from gengap.errors import InputError, check_count
from gengap.levels import is_family
from gengap.studies.spec.candidates import resolve_candidate
from gengap.studies.spec.identity import canonical, digest
from gengap.studies.spec.inputs import Inputs, without_folders
from gengap.studies.spec.keys import OPTIONAL_KEYS, OWN, PATH_KEYS, TASK_DEFAULTS, names_as_meant
from gengap.studies.spec.manifest import FIRST_TUNING_SEED, Candidate, LinePlan, Manifest, TaskPlan
from gengap.studies.spec.study_file import MAX_SEEDS, Block, Study
from gengap.tasks import Task, make_task
from gengap.version import METHOD_VERSION

MAX_RUNS = 200_000


@dataclass(frozen=True)
class Plan:
    """A manifest, and what is needed to run it but is never stored."""

    manifest: Manifest
    inputs: Inputs
    notes: list[str]  # Of settings that are given to no purpose.

    def with_seeds(self, seeds: int) -> "Plan":
        """The same study with another number of seeds."""
        manifest, tasks = self.manifest, {}
        for key, task in manifest.tasks.items():
            added = [self.inputs.make_task(key, seed).fingerprint for seed in range(manifest.seeds, seeds)]
            tasks[key] = replace(task, fingerprints=task.fingerprints[:seeds] + added)
        lines = [
            replace(line, tuning_seeds=list(range(seeds))) if manifest.full_grid and line.tuning_seeds else line
            for line in manifest.lines
        ]
        return replace(self, manifest=replace(manifest, seeds=seeds, tasks=tasks, lines=lines))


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
    """Plans the first seed, and the tuning seeds."""

    def __init__(self, study: Study, full_grid: bool) -> None:
        self.study, self.full_grid, self.inputs = study, full_grid, Inputs(study.path.parent)
        self.first: dict[str, tuple[str, Task]] = {}  # The key and seed 0's task, by the arguments as JSON.
        self.tasks: dict[str, TaskPlan] = {}
        self.keys_in_effect: dict[str, set[str]] = defaultdict(set)  # By block.
        self.hidden = OPTIONAL_KEYS - {key for block in study.blocks for key in block.keys}

    def plan(self) -> Plan:
        study, lines = self.study, []
        for block in study.blocks:
            try:
                lines += self._lines(block)
            except InputError as error:
                raise InputError(f"In block {block.name!r}: {error}" if study.blocks[1:] else str(error)) from error
        notes = dict.fromkeys(note for block in study.blocks for note in self._check_effect(block))
        texts = (study.name, study.title, study.description, study.report)
        return Plan(Manifest(*texts, 1, self.full_grid, METHOD_VERSION, self.tasks, lines), self.inputs, list(notes))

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
            key, task = self._task(given)  # A task's settings are never tuned, so it is the same each time.
            identity, settings, used = resolve_candidate(given, task, self.inputs.code)
            settings = {
                name: value for name, value in settings.items() if name not in self.hidden or OWN + name in used
            }
            in_effect |= used
            candidates.setdefault(
                identity, Candidate(identity, _shown(given, [k for k in choice if k in used]), settings)
            )
        self.keys_in_effect[block.name] |= in_effect
        first_seed, count = (0, 1) if self.full_grid else (FIRST_TUNING_SEED, block.tuning_seeds)
        tuning_seeds = list(range(first_seed, first_seed + count)) if len(candidates) > 1 else []
        known = self.tasks[key].tuning_fingerprints
        for seed in [] if self.full_grid else tuning_seeds[len(known) :]:
            known.append(self.inputs.make_task(key, seed).fingerprint)
        shown = _shown(given, [name for name in point if name in in_effect])
        agents = {candidate.settings["agent"] for candidate in candidates.values()}
        label = _label(shown) or (agents.pop() if len(agents) == 1 else block.name)
        split = "train" if task.corruption > 0 else "validation"  # Corrupted labels leave nothing to generalize to.
        return LinePlan(block.name, label, shown, key, list(candidates.values()), tuning_seeds, split)

    def _task(self, given: dict[str, Any]) -> tuple[str, Task]:
        if "task" not in given:
            raise InputError('No task is given. Add a line such as task = "corridor", above every [heading].')
        arguments = {
            name: given.get(name, default) for name, default in TASK_DEFAULTS.items() if name not in self.hidden
        }
        if not ("dataset" in given or "observations" in given or is_family(given["task"])):
            arguments["dataset"] = "mnist-small"
        if not ("images_per_class" in given or is_family(given["task"])):
            arguments["images_per_class"] = 10
        if (text := canonical(arguments)) not in self.first:
            loaded, shown = self.inputs.load(arguments), _shown(arguments, arguments)
            task = make_task(**loaded)
            key = digest([shown, task.fingerprint])
            self.first[text], self.inputs.arguments[key] = (key, task), loaded
            self.tasks.setdefault(key, TaskPlan(shown, task.summary(), [task.fingerprint], []))
        return self.first[text]

    def _check_effect(self, block: Block) -> Iterator[str]:
        """Refuse to sweep a setting that no agent reads, which would seem to make no difference. Note a fixed one.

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
            if key not in block.fixed and OWN + key in block.fixed and OWN + key in here:
                advice = f"{key} is varied, but your agent keeps its value in [settings]. To vary it, list {OWN}{key}."
                if is_idle:
                    raise InputError(advice)
                yield advice
            elif is_idle and key not in block.fixed:
                raise InputError(
                    f"{key} is varied, but has no effect on any agent and regime of {scope}. Remove it or, "
                    "for your own agent, add it to the function's arguments."
                )
            elif is_idle:
                yield f"{key} has no effect on any agent and regime of {scope}."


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

"""The scores of built-in agents that ship with the package, and how they are taken from a study's results."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from gengap.plot.measures import ALL_ACTIONS_ACCURACY, GAPS, TRAINING_ACCURACY, held_out, meaning_of
from gengap.plot.scores import Scores
from gengap.plot.style import line_style
from gengap.report.lines import ReportLine, by_task
from gengap.report.regrading import stand_ins
from gengap.studies import StudyResults
from gengap.tasks import Task, make_task
from gengap.training.recipes import ingredients
from gengap.training.settings import TrainSettings
from gengap.version import METHOD_VERSION

FILE = "baselines.json"
FORMAT = 1
AGENT_NAMES = {"dqn": "DQN", "qr-dqn": "QR-DQN", "recipe": "DQN with the recipe"}

_FREE_SETTINGS = ("learning_rate", "gradient_steps", "online_episodes")
_MEASURES = (
    *(name for gap in GAPS if not meaning_of(gap).is_of_shifts for name in (gap, held_out(gap))),
    TRAINING_ACCURACY,
    ALL_ACTIONS_ACCURACY,
    "accuracy_seen_all_actions_test",
    "return_test",
)


@dataclass(frozen=True)
class Baseline:
    """A built-in agent, plain or with the recipe, on one task: each seed's final measures."""

    task: str
    fingerprint: str  # Of the task at seed 0, which stands for its content at any seed.
    agent: str
    regime: str
    settings: dict[str, Any]
    seeds: list[int]
    diverged: list[int]  # Their seeds.
    measures: dict[str, list[float | str]]  # JSON has no infinity, so that is "inf".

    def scores(self, all_actions: bool = False) -> Scores:
        """The runs. `all_actions` grades seen states on all actions, as a bare policy is graded."""
        frame = pd.DataFrame(self.measures).astype(float)
        frame = frame.assign(seed=self.seeds, final=True, diverged=np.isin(self.seeds, self.diverged))
        frame = frame.assign(**stand_ins(frame)) if all_actions else frame
        style = line_style(list(AGENT_NAMES).index(self.agent))
        return Scores(f"{self.regime} {AGENT_NAMES[self.agent]}", frame, style=style)


def baselines_for(task: Task) -> list[Baseline]:
    """The shipped baselines whose task is `task` in all but the seed. Tasks are compared by content, not by name."""
    fingerprint = _at_seed_zero(task).fingerprint
    return [baseline for baseline in _shipped() if baseline.fingerprint == fingerprint]


def _at_seed_zero(task: Task) -> Task:
    """The same task with seed 0. A seed also picks the levels, so a task of levels has to be made again."""
    if task.levels.is_family and task.seed and task.arguments and any(each.task == task.name for each in _shipped()):
        chosen = {key: value for key, value in task.arguments.items() if key in ("levels", "view")}
        if make_task(task.name, seed=task.seed, **chosen).fingerprint == task.fingerprint:
            return make_task(task.name, **chosen)
    return replace(task, seed=0)


@cache
def _shipped() -> list[Baseline]:
    return parse(files("gengap.report").joinpath(FILE).read_text(encoding="utf-8"))


def parse(text: str) -> list[Baseline]:
    """The baselines in a file's text; none if they were made with other mathematics than this release's."""
    data = json.loads(text)
    current = (data["format"], data["method_version"]) == (FORMAT, METHOD_VERSION)
    return [Baseline(**entry) for entry in data["baselines"]] if current else []


def summarize(studies: Iterable[StudyResults]) -> str:
    """The file's text for the plain lines of `studies`. For each task and agent, the most seeds win."""
    found: dict[tuple[str, str, str], Baseline] = {}
    for results in studies:
        if results.provenance["method_version"] != METHOD_VERSION:
            continue
        for line in (line for task in by_task(results) for line in task.finished if is_plain(line)):
            baseline = _baseline(line)
            key = (baseline.fingerprint, baseline.regime, baseline.agent)
            if key not in found or len(baseline.seeds) > len(found[key].seeds):
                found[key] = baseline
    ordered = sorted(found.values(), key=lambda each: (each.task, each.fingerprint, each.regime, each.agent))
    entries = ",\n".join(json.dumps(asdict(each), separators=(",", ":"), allow_nan=False) for each in ordered)
    return f'{{"format":{FORMAT},"method_version":{METHOD_VERSION},"baselines":[\n{entries}\n]}}\n'


def is_plain(line: ReportLine) -> bool:
    """Whether a line is DQN, QR-DQN or DQN with a recipe, and changes only its learning rate and its budget."""
    settings = line.results.settings
    free = ("agent", "regime", "checkpoints", *_FREE_SETTINGS)  # Checkpoints do not alter what is learned.
    fixed = {k: v for k, v in TrainSettings().as_dict().items() if k not in free} | ingredients_of(line)
    return (
        settings.get("agent") in (("dqn",) if ingredients_of(line) else AGENT_NAMES)
        and not line.holds_out_by_seed
        and not any(value for name, value in settings.items() if name.startswith(("log_", "same_for")))
        and all(settings.get(name, default) == default for name, default in fixed.items())
    )


def ingredients_of(line: ReportLine) -> dict[str, Any]:
    """What the recipe of a line on a built-in task asks for, if it has one."""
    settings = line.results.settings
    if (recipe := settings.get("recipe", "none")) == "none":
        return {}
    return ingredients(make_task(settings["task"]), TrainSettings(), recipe)


def _baseline(line: ReportLine) -> Baseline:
    results = line.results
    return Baseline(
        task=results.task_summary["name"],
        fingerprint=results.task_summary["fingerprint"],
        agent="recipe" if ingredients_of(line) else results.settings["agent"],
        regime=results.settings["regime"],
        settings={name: results.settings[name] for name in _FREE_SETTINGS if results.settings.get(name) is not None},
        seeds=line.seeds.tolist(),
        diverged=line.seeds[line.diverged].tolist(),
        measures={
            name: [float(f"{value:.5g}") if np.isfinite(value) else str(value) for value in values]
            for name in _MEASURES
            if (values := line.values(name)) is not None
        },
    )

"""What a study's numbers rest on: which runs there are, which are missing, and what made them."""

from collections import Counter

import pandas as pd

from gengap.evaluation import CAUSES
from gengap.plot.measures import label
from gengap.plot.numbers import listed
from gengap.plot.style import printable
from gengap.report.document.blocks import Block, Code, Entry, Fold, Note, Table
from gengap.report.lines import TaskLines
from gengap.report.parts.captions import REGRADED, UNSOUND, quoted, settings_text
from gengap.report.parts.tables import seeds_entry
from gengap.studies import FailedRun, LineResults, StudyResults
from gengap.studies.store.notes import NOTES, summarize_notes
from gengap.text import counted
from gengap.training.settings import AGENTS, TrainSettings
from gengap.version import METHOD_VERSION

_DIAGNOSED = CAUSES["fit"].measure()
_MAX_FAILURES = 20
_MAX_TRACEBACK = 4000
_SHOWN_WITH_THE_TASK = ("task", "dataset", "images_per_class", "corruption", "allow_unsound", "seed")
_FORMAT_DEFAULTS = {"observation_format": "flat", "observation_dtype": "float32"}


def progress(results: StudyResults, tasks: list[TaskLines]) -> tuple[int, int]:
    """How many runs are in, and how many were planned, less those that only tune settings."""
    return sum(line.runs for task in tasks for line in task.lines), results.seeds * len(results.lines)


def study_notes(results: StudyResults, tasks: list[TaskLines]) -> list[Note]:
    """What the reader must know: runs that are missing or failed, unsound hold-outs, and withdrawn claims."""
    done, planned = progress(results, tasks)
    texts = []
    if done < planned:
        texts.append(
            f"This study is unfinished: {done:,} of its {counted(planned, 'run')} are in, not counting those that only "
            "tune settings. Running it again does the rest."
        )
    if results.failures:
        texts.append(
            f"{counted(len(results.failures), 'run')} failed with an error, and no figure here includes a failed run. "
            "The errors are listed with the runs, below."
        )
    if withdrawn := [f"“{each.says}”" for each in results.withdrawn]:
        texts.append(f"After runs existed, these claims were reworded or removed: {listed(withdrawn, len(withdrawn))}.")
    if results.damaged:
        texts.append(f"Damaged results are left out: {listed(results.damaged)}.")
    if unsound := [task.title for task in tasks if not task.sound]:
        texts.append(f"The hold-out of {listed(unsound)} {UNSOUND}")
    if mixed := [task.title for task in tasks if task.lines[0].regraded]:
        texts.append(f"On {listed(mixed)}: {REGRADED} Only maps and shifts keep each agent's own rule.")
    lines = (line for task in tasks for line in task.finished if _DIAGNOSED in line.frame)
    if partly := [line.name for line in lines if line.values(_DIAGNOSED) is None]:
        texts.append(f"Some runs of {listed(partly)} were stored before there was a diagnosis, so none is given.")
    if (version := results.provenance["method_version"]) != METHOD_VERSION:
        texts.append(f"These runs have method version {version}. Do not pool them with version {METHOD_VERSION}'s.")
    return [Note(printable(text)) for text in texts]


def grading_notes(tasks: list[TaskLines]) -> list[Note]:
    """What the grader noted of the runs. A line has its short name, and its runs on all tasks count together."""
    lines = [line for task in tasks for line in task.lines]
    counts = Counter(line.name for line in lines)
    names = {name: quoted(name) + f" on {count} tasks" * (count > 1) for name, count in counts.items()}
    runs = pd.concat(line.frame.filter(["final", NOTES]).assign(block="", line=names[line.name]) for line in lines)
    return [Note(printable(text)) for text in summarize_notes(runs)]


def runs_fold(results: StudyResults, tasks: list[TaskLines]) -> Fold:
    """Each line's settings and counts, the failures, and the software that made the runs."""
    about = results.provenance
    mixed = len(about["devices"]) > 1
    rows = [
        [
            Entry(line.name, task.marked_title),
            Entry(_settings(line.results)),
            _choice(line.results),
            *[Entry(listed(list(line.results.devices)))] * mixed,
            seeds_entry(line),
        ]
        for task in tasks
        for line in task.lines
    ]
    caption = "For a built-in agent, a setting that is not listed has its default."
    caption += " Devices round differently, which adds noise to a paired difference between them." * mixed
    columns = [*map(Entry, ["Agent", "Settings", "Chosen by tuning", *["Trained on"] * mixed, "Seeds"])]
    blocks: list[Block] = [Table("runs", "Settings and seeds", columns, rows, caption, len(columns) - 1)]
    if about["runs"]:
        seconds = about["seconds"]
        time = f"{seconds / 3600:,.1f} hours" if seconds >= 5400 else f"{seconds / 60:.1f} minutes"
        versions = ", ".join(f"{library} {' and '.join(found)}" for library, found in about["versions"].items())
        tuned = ", tuning included," * any(line.chosen for line in results.lines)
        blocks.append(
            f"{counted(about['runs'], 'run')}{tuned} took {time} in all on {listed(about['devices'])}. "
            f"Method version {about['method_version']}; {versions}."
        )
    return Fold("The runs and their settings", [*_failures(results.failures), *blocks])


def _settings(line: LineResults) -> str:
    defaults = _FORMAT_DEFAULTS
    if line.settings.get("agent", AGENTS[0]) in AGENTS:
        defaults = defaults | TrainSettings().as_dict()
    shown = {
        key: value
        for key, value in line.settings.items()
        if key not in (*line.chosen, *_SHOWN_WITH_THE_TASK)
        and (key in ("agent", "regime", "learning_rate") or value != defaults.get(key))
        and value is not None
    }
    return settings_text(shown)


def _choice(line: LineResults) -> Entry:
    if line.chosen:
        return Entry(settings_text(line.chosen), f"by {label(line.selected_by)}")
    return Entry("not yet chosen" if len(line.tuning) else "none", tone="muted")


def _failures(failures: list[FailedRun]) -> list[Block]:
    alike: dict[str, list[FailedRun]] = {}
    for failure in failures:
        alike.setdefault(failure.message, []).append(failure)
    blocks: list[Block] = []
    for message, runs in list(alike.items())[:_MAX_FAILURES]:
        where = listed([printable(f"{run.block} {run.line}, seed {run.seed}").strip() for run in runs], 10)
        title = f"{counted(len(runs), 'run')} failed: {printable(message)[:300]}"
        blocks.append(Fold(title, [where, Code(runs[0].traceback[-_MAX_TRACEBACK:])], "bad"))
    if len(alike) > _MAX_FAILURES:
        blocks.append(f"The result folder holds {counted(len(alike) - _MAX_FAILURES, 'other error')}.")
    return blocks

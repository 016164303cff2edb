"""What a study's numbers rest on: which runs there are, which are missing, and what made them."""

from typing import TYPE_CHECKING

from gengap.report import regrading
from gengap.report.blocks import Block, Cell, Code, Details, Heading, Notice, Section, Table
from gengap.report.captions import UNSOUND, chosen_text
from gengap.report.lines import Line, by_task, setting_text
from gengap.report.numbers import counted, listed
from gengap.report.style import printable
from gengap.training.settings import AGENTS, TrainSettings
from gengap.version import METHOD_VERSION

if TYPE_CHECKING:
    from gengap.studies import FailedRun, LineResults, StudyResults

_MAX_FAILURES = 20
_MAX_TRACEBACK = 4000
_SHOWN_WITH_THE_TASK = ("task", "dataset", "images_per_class", "corruption", "allow_unsound", "seed")
_FORMAT_DEFAULTS = {"observation_format": "flat", "observation_dtype": "float32"}


def caveats(results: "StudyResults") -> list[Notice]:
    """What the reader must know first: runs that are missing or failed, and hold-outs that are unsound."""
    tasks = by_task(results)
    done, planned = sum(line.runs for task in tasks for line in task.lines), results.seeds * len(results.lines)
    texts = []
    if done < planned:
        texts.append(
            f"This study is unfinished: {done:,} of its {counted(planned, 'run')} are in, not counting those that only "
            "tune settings. Running it again does the rest."
        )
    if results.failures:
        texts.append(
            f"{counted(len(results.failures), 'run')} failed with an error, and no figure here includes a failed run. "
            "The errors are listed under Runs."
        )
    if results.damaged:
        texts.append(f"Damaged results are left out: {listed(results.damaged)}.")
    if unsound := [task.title for task in tasks if not task.sound]:
        texts.append(f"The hold-out of {listed(unsound)} {UNSOUND}")
    if mixed := [task.title for task in tasks if task.lines[0].regraded]:
        texts.append(f"On {listed(mixed)}: {regrading.NOTE} The maps alone keep each agent's own rule.")
    if (version := results.provenance["method_version"]) != METHOD_VERSION:
        texts.append(f"These runs have method version {version}. Do not pool them with version {METHOD_VERSION}'s.")
    return [Notice(text) for text in texts]


def runs_section(results: "StudyResults") -> Section:
    """Each line's settings and counts, the failures, and the software that made the runs."""
    mixed = len(results.provenance["devices"]) > 1
    rows: list[list[str | Cell]] = [
        [
            Cell(line.name, task.marked_title),
            _settings(line.results),
            _choice(line.results),
            *[listed(list(line.results.devices))] * mixed,
            seeds_cell(line),
        ]
        for task in by_task(results)
        for line in task.lines
    ]
    caption = "For a built-in agent, a setting that is not listed has its default."
    columns = ["Line", "Settings", "Chosen by tuning", *["Trained on"] * mixed, "Seeds"]
    table = Table("runs", "Settings and seeds", columns, rows, caption, len(columns) - 1)
    blocks: list[Block] = [table if len(rows) <= 12 else Details(f"Settings and seeds of {len(rows):,} lines", [table])]
    if results.failures:
        blocks += [Heading("Failures"), *_failures(results.failures)]
    about = results.provenance
    if about["runs"]:
        seconds = about["seconds"]
        time = f"{seconds / 3600:,.1f} hours" if seconds >= 5400 else f"{seconds / 60:.1f} minutes"
        versions = ", ".join(f"{library} {' and '.join(found)}" for library, found in about["versions"].items())
        blocks.append(
            f"{counted(about['runs'], 'run')}, tuning included, took {time} in all on {listed(about['devices'])}. "
            f"Method version {about['method_version']}; {versions}."
        )
    return Section("Runs", blocks)


def seeds_cell(line: Line) -> Cell:
    """How many runs a line has, and how many of them diverged."""
    return Cell(str(line.runs), f"{line.diverged} diverged" if line.diverged else "")


def _settings(line: "LineResults") -> str:
    defaults = _FORMAT_DEFAULTS
    if line.settings.get("agent", AGENTS[0]) in AGENTS:
        defaults = defaults | TrainSettings().as_dict()
    return ", ".join(
        setting_text(key, value)
        for key, value in line.settings.items()
        if key not in line.chosen
        and key not in _SHOWN_WITH_THE_TASK
        and (key in ("agent", "regime", "learning_rate") or value != defaults.get(key))
        and value is not None
    )


def _choice(line: "LineResults") -> Cell:
    if line.chosen:
        return Cell(chosen_text(line), f"by {line.selected_on} accuracy")
    return Cell("not yet chosen" if len(line.tuning) else "none", tone="muted")


def _failures(failures: "list[FailedRun]") -> list[Block]:
    alike: dict[str, list[FailedRun]] = {}
    for failure in failures:
        alike.setdefault(failure.message, []).append(failure)
    blocks: list[Block] = []
    for message, runs in list(alike.items())[:_MAX_FAILURES]:
        where = listed([printable(f"{run.block} {run.line}, seed {run.seed}").strip() for run in runs], 10)
        title = f"{counted(len(runs), 'run')}: {printable(message)[:300]}"
        blocks.append(Details(title, [where, Code(runs[0].traceback[-_MAX_TRACEBACK:])]))
    if len(alike) > _MAX_FAILURES:
        blocks.append(f"The result folder holds {counted(len(alike) - _MAX_FAILURES, 'other error')}.")
    return blocks

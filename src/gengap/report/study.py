"""The page for any study: findings first, then each task's evidence."""

from typing import TYPE_CHECKING

from gengap.report.blocks import Block, Details, Figure, Findings, Page, Section, Table
from gengap.report.captions import means_caption, task_sentence, warnings_caption
from gengap.report.differences import Contest
from gengap.report.findings import task_findings
from gengap.report.gaps import GLOSSARY
from gengap.report.lines import TaskLines, by_task
from gengap.report.numbers import counted
from gengap.report.perfect_targets import perfect_target_blocks
from gengap.report.ranking import MIN_LINES, ranking_blocks
from gengap.report.runs import caveats, runs_section
from gengap.report.sample_size import find_sweeps, sweep_finding, sweep_section
from gengap.report.tables import further_tables, gaps_table
from gengap.report.task_figures import curve_figures, gaps_figure, map_figure
from gengap.version import __version__

if TYPE_CHECKING:
    from gengap.studies import StudyResults

# A large study keeps all its tables, but not all its figures: they take most of the time and of the file.
_MAX_PANELS = 40  # Once this many are drawn, later tasks get none.
_MAX_OPEN_TASKS = 4
_MAX_OPEN_ROWS = 30
_PRIMER = (
    "A gap is how much worse an agent does on what training held out: new images of the states it knows (observation), "
    "new states (state), or actions it never took (action)."
)


def study_page(results: "StudyResults") -> Page:
    """The report of a study, finished or not."""
    tasks = by_task(results)
    contests = {task: Contest(task) for task in tasks if len(task.agents) > 1}
    sweeps = find_sweeps(tasks)
    swept = {line for sweep in sweeps for line in sweep.lines.values()}
    leading = [task for task in tasks if task.finished and not swept >= set(task.finished)]

    findings = [sweep_finding(sweep) for sweep in sweeps[:_MAX_OPEN_TASKS]]
    for task in leading[:_MAX_OPEN_TASKS]:
        findings += task_findings(task, contests.get(task), name_the_task=len(tasks) > 1)
    basis = means_caption([line for task in tasks for line in task.lines])
    first: list[Block] = [*caveats(results), f"{_PRIMER} {basis}", Findings(findings)]
    if later := leading[_MAX_OPEN_TASKS:]:
        warnings = warnings_caption([line for task in later for line in task.lines])
        first.append(f"The tables below have {counted(len(later), 'more task')}.{warnings}")
    if len(sweeps) > _MAX_OPEN_TASKS:
        first.append(f"The section on sample size has {counted(len(sweeps) - _MAX_OPEN_TASKS, 'more line')}.")
    if overview := gaps_figure(leading):
        first.append(overview)
    sections = [Section("Findings", first)]
    if sweeps:
        sections.append(sweep_section(sweeps))

    evidence, panels = {}, 0
    for task in tasks:
        evidence[task.marked_title] = blocks = _evidence(task, contests.get(task), draw=panels < _MAX_PANELS)
        panels += sum(len(block.panels) for block in blocks if isinstance(block, Figure))
    if len(tasks) <= _MAX_OPEN_TASKS:
        sections += [Section(title, blocks) for title, blocks in evidence.items()]
    else:
        sections.append(Section("Each task", [Details(title, blocks) for title, blocks in evidence.items()]))
    sections += [Section("How to read this", GLOSSARY), runs_section(results)]
    return Page(results.title or results.name, results.description, sections, footer(results))


def footer(results: "StudyResults") -> str:
    """Where the page came from."""
    return f"Drawn by gengap {__version__} from the stored runs of the study “{results.name}”."


def _evidence(task: TaskLines, contest: Contest | None, draw: bool) -> list[Block]:
    redrawn = " That is on seed 0; each seed draws its own hold-out." * task.lines[0].holds_out_by_seed
    blocks: list[Block] = [task_sentence(task.summary) + redrawn, _fold_if_long(gaps_table(task))]
    if not task.finished:
        return blocks
    if contest:
        if len(task.agents) >= MIN_LINES:
            blocks += ranking_blocks(contest, draw)
        blocks += [_fold_if_long(contest.table(by_gap)) for by_gap in (True, False)]
    blocks += perfect_target_blocks(task)
    if draw:
        blocks += [*curve_figures(task), *filter(None, [map_figure(task)])]
    else:
        blocks.append("To keep this page small, figures are drawn only for the study's first tasks.")
    return [*blocks, *(Details(table.title, [table]) for table in further_tables(task))]


def _fold_if_long(table: Table) -> Block:
    return table if len(table.rows) <= _MAX_OPEN_ROWS else Details(f"{table.title} ({len(table.rows):,} rows)", [table])

"""The page for any study: its findings, the verdicts on its claims if it has any, and each task's evidence."""

from dataclasses import replace

from gengap.plot.amounts import AMOUNTS
from gengap.plot.style import N_COLOURS
from gengap.report.claims.lines import ClaimLines
from gengap.report.differences import MIN_RANKED, AgainstFirst
from gengap.report.document.blocks import Block, Figure, Finding, Fold, Page
from gengap.report.lines import TaskLines, by_task
from gengap.report.pages.study.claim_figures import claim_figures
from gengap.report.pages.study.claims import claim_blocks
from gengap.report.pages.study.findings import task_findings
from gengap.report.pages.study.runs import grading_notes, progress, runs_fold, study_notes
from gengap.report.pages.study.sweeps import find_sweeps, sweep_evidence, sweep_finding
from gengap.report.parts.captions import GLOSSARY, basis, task_sentence
from gengap.report.parts.diagnosis import diagnosis_finding
from gengap.report.parts.figures import (
    curve_figures,
    diagnosis_figure,
    gaps_figure,
    ranking_figure,
    task_maps,
    task_shifts,
)
from gengap.report.parts.tables import differences_table, perfect_targets_table, task_tables
from gengap.report.parts.test_sets import parameters_figure, sets_finding, sets_table
from gengap.studies import StudyResults
from gengap.text import counted
from gengap.version import __version__

# A large study keeps all its tables, but not all its figures: they take most of the time and of the file.
_MAX_PANELS = 40  # Once this many are drawn, later tasks get none.
_MAX_OPEN = 4  # Findings on further tasks and sweeps stay in their folds.
_MAX_TWINNED = 20


def study_page(results: StudyResults) -> Page:
    """The report of a study, finished or not."""
    tasks = by_task(results)
    compared = {task: AgainstFirst(task) for task in tasks if len(task.agents) > 1}
    findings = {
        task: [*filter(None, [sets_finding(task.finished)]), *task_findings(task, compared.get(task))]
        for task in tasks
        if task.finished
    }
    opening, more, folds = _overview(tasks, findings, compared)
    has_own_figures = bool(results.claims and results.claims.figures)
    if results.claims:
        opening, more = _with_claims(results, ClaimLines(results, results.claims), opening, more)
    panels = _MAX_PANELS if has_own_figures else 0
    evidence: list[Block] = []
    for task in tasks:
        blocks = _evidence(task, compared.get(task), draw=panels < _MAX_PANELS)
        panels += sum(len(block.panels) for block in blocks if isinstance(block, Figure))
        folded = findings.get(task, []) if len(tasks) > 1 or has_own_figures else []
        evidence.append(Fold(f"All numbers on {task.marked_title}", [*folded, *blocks]))
    if len(tasks) > _MAX_OPEN:
        evidence = [Fold(f"All numbers, on each of {counted(len(tasks), 'task')}", evidence)]
    noted = grading_notes(tasks)
    body = [*opening, *study_notes(results, tasks), *more, *_parameter_figures(tasks), *noted, *folds, *evidence]
    body += [GLOSSARY, runs_fold(results, tasks)]
    footer = f"Drawn by gengap {__version__} from the stored runs of the study “{results.name}”."
    done, planned = progress(results, tasks)
    title = f"Unfinished ({done:,} of {planned:,} runs): " * (done < planned) + (results.title or results.name)
    return Page(title, results.description, body, footer, "gengap report . --export")


def _with_claims(
    results: StudyResults, lines: ClaimLines, opening: list[Block], more: list[Block]
) -> tuple[list[Block], list[Block]]:
    """The verdicts go ahead of the general findings. A study with figures of its own keeps those findings in folds."""
    sections = claim_figures(lines)
    first, figures = opening[:1], sections.pop("", opening[1:])
    if lines.claims.claims:
        count, verdicts = claim_blocks(results, lines)
        first, more = count, verdicts if lines.claims.figures else [*verdicts, *first, *more]
    return [*first, *figures], [*more, *(Fold(f"Figures: {title}", blocks) for title, blocks in sections.items())]


def _overview(
    tasks: list[TaskLines], findings: dict[TaskLines, list[Finding]], compared: dict[TaskLines, AgainstFirst]
) -> tuple[list[Block], list[Block], list[Block]]:
    """The first finding with its figure, the further findings, and a fold for each sweep."""
    found: list[Finding] = []
    figures: list[Block] = []
    folds: list[Block] = []
    swept = set()
    for option, (_, counts) in AMOUNTS.items():
        if sweeps := find_sweeps(tasks, option):
            figure, table = sweep_evidence(sweeps, option)
            own = [sweep_finding(sweep, option) for sweep in sweeps]
            swept |= {line for sweep in sweeps for line in sweep.lines.values()}
            most, line = max(sweeps[0].lines.items())
            diagnosed = diagnosis_finding(replace(line, name=sweeps[0].name), amount=f"{most:,} {counts}")
            found += [*own[:_MAX_OPEN], *filter(None, [diagnosed])]
            figures.append(figure)
            folds.append(Fold(f"All numbers against {counts}", [*own[_MAX_OPEN:], table]))
    leading = [task for task in findings if not swept >= set(task.finished)]
    for task in leading[:_MAX_OPEN]:
        if len(tasks) == 1:
            found += findings[task]
        else:
            kept = [each for place, each in enumerate(findings[task]) if place < 2 or each.tone == "bad"]
            found += [replace(each, headline=f"{task.marked_title} · {each.headline}") for each in kept]
    if leading:
        # The first figure matches the first finding: who wins if there is a winner, or else where the return went.
        count, causes = len(leading[0].agents), diagnosis_figure(leading[:_MAX_OPEN])
        sides = [gaps_figure(leading[:1], scores=True) if count > 1 else None, gaps_figure(leading)]
        on_wins = count >= MIN_RANKED or (count > 1 and compared[leading[0]].largest)
        figures += filter(None, [*sides, causes] if on_wins else [causes, *sides])
    return [*found[:1], *figures[:1]], [*found[1:], *figures[1:]], folds


def _parameter_figures(tasks: list[TaskLines]) -> list[Figure]:
    """For the first few tasks whose test sets vary a parameter: the score against it."""
    figures = (
        parameters_figure(f"{task.title} parameters", f"Test sets of {task.marked_title}", lines, basis(lines))
        for task in tasks
        if (lines := task.finished[:N_COLOURS])
    )
    return [figure for figure in figures if figure.panels][:_MAX_OPEN]


def _evidence(task: TaskLines, compared: AgainstFirst | None, draw: bool) -> list[Block]:
    redrawn = " That is on seed 0; each seed draws its own hold-out." * task.lines[0].holds_out_by_seed
    gaps, *further = task_tables(task)
    blocks: list[Block] = [task_sentence(task.summary) + redrawn, gaps]
    for what in compared.bases if compared else ():
        assert compared
        blocks += [ranking_figure(compared, what)] if draw and len(task.agents) >= MIN_RANKED else []
        blocks.append(differences_table(compared, what))
    twinned = [*filter(None, (perfect_targets_table(task, agent) for agent in task.agents[:_MAX_TWINNED]))]
    blocks += twinned[:1]
    if (test_sets := sets_table(f"{task.title} test sets", f"Test sets of {task.marked_title}", task.finished)).rows:
        blocks.append(test_sets)
    if draw and task.finished:
        blocks += [task_shifts(task), *curve_figures(task), task_maps(task)]
    return [*blocks, *(Fold(table.title, [table]) for table in [*twinned[1:], *further])]

"""The page: findings first, then the verdicts with their evidence, then the paper's figures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gengap.report.blocks import Block, Details, Figure, Heading, Notice, Page, Section, Table
from gengap.report.numbers import listed
from gengap.report.paper import figures, findings, protocol, scores, wording
from gengap.report.paper.claims import Experiment
from gengap.report.paper.lines import ACTIONS, CORRUPTED, TRAINING_ACCURACY, UNCORRUPTED, PaperLines
from gengap.report.paper.verdict_tables import claim_table, summary_table
from gengap.report.paper.verdicts import JudgedClaim, judge
from gengap.report.runs import caveats, runs_section
from gengap.report.study import footer

if TYPE_CHECKING:
    from gengap.studies import StudyResults

_REGIMES = ("offline", "online")
_OBSERVATION_SCORES = (TRAINING_ACCURACY, "accuracy_seen_test", "observation_gap_accuracy")
_OBSERVATION_GAP = "The observation gap is training minus test accuracy, so higher is worse"
_SUBTITLE = (
    f"The experiments of the paper {wording.PAPER}, run again. A small MDP is hidden behind handwritten digits, so an "
    "agent that sees only images can be graded against the exact solution."
)
_SCALES = "Each panel has its own scale."
_FINAL = "at the final checkpoint"
_PARTS_TITLE = "The paper's state gap and its two parts"
_KEY = (
    "Accuracy is the share of observations on which an agent picks the best action. A gap is how much worse it does on "
    "what was held out: new images (the observation gap), states that it never entered, or actions that it never took. "
    "A case gives a line's value against its reference's, then their paired difference and its 95% interval. Beside a "
    "gap stands the score on what was held out."
)


def paper_page(study: "StudyResults") -> Page:
    """The report on a study of the paper, whole or partial."""
    lines = PaperLines(study)
    claims = judge(lines)
    sections = [
        Section("Findings", _findings(lines, claims)),
        Section("Verdicts", _verdicts(lines, claims)),
        Section("The tasks", [figures.corridor_figure(), figures.four_rooms_figure()]),
        Section("Observations", _observations(lines)),
        Section("Corrupted labels", _corrupted(lines)),
        Section("Actions", _actions(lines)),
        Section("States", _states(lines)),
        Section("Returns", _returns(lines)),
    ]
    sections = [Section(section.title, _finished(section.blocks)) for section in sections] + [runs_section(study)]
    return Page(study.title or study.name, _SUBTITLE, sections, footer(study))


def _finished(blocks: Sequence[Block]) -> list[Block]:
    """`blocks` without the tables that have no rows yet, and with a sentence for each figure that has no panel."""
    kept: list[Block] = []
    for block in blocks:
        if isinstance(block, Details):
            kept += [block] if _finished(block.blocks) else []
        elif isinstance(block, Figure) and not block.panels:
            kept.append(f"{block.title}. Not run yet.")
        elif not isinstance(block, Table) or block.rows:
            kept.append(block)
    return kept


def _findings(lines: PaperLines, claims: list[JudgedClaim]) -> list[Block]:
    # The general notice of an unfinished study would only repeat ours.
    blocks: list[Block] = [*caveats(replace(lines.study, seeds=0))]
    if changed := findings.changed_settings(lines):
        blocks.append(Notice(f"These are not the paper's settings, so they do not test its claims: {listed(changed)}."))
    lead = f"The paper makes {len(claims)} claims, put here in our own words. Some cover several cases."
    if findings.is_complete(lines):
        blocks.append(f"{lead} {findings.progress(lines)}")
    else:
        blocks += [Notice(findings.progress(lines)), lead]
    blocks += [
        findings.verdict_tiles(claims),
        _KEY,
        findings.claim_findings(claims),
        findings.weights_finding(claims),
    ]
    if (gaps := findings.axis_findings(lines)).items:
        blocks += [Heading("How far offline DQN generalizes"), gaps, scores.overview_figure(lines)]
    return blocks


def _verdicts(lines: PaperLines, claims: list[JudgedClaim]) -> list[Block]:
    return [
        protocol.rules_paragraph(),
        Heading("What may explain a difference from the paper"),
        protocol.explanations(lines),
        Heading("The evidence, claim by claim"),
        *(claim_table(judged) for judged in claims if any(case.finding for case in judged.cases)),
        Details("Every verdict in one table", [summary_table(claims)]),
    ]


def _plot(
    number: int,
    title: str,
    lines: PaperLines,
    experiment: Experiment,
    plotted: Sequence[str],
    tabled: Sequence[str],
    meaning: str,
) -> list[Block]:
    """One of the paper's figures, and its last checkpoint as a table."""
    return [
        figures.mechanism_figure(number, title, lines, experiment, plotted, meaning),
        scores.score_table(f"figure-{number:02}-scores", lines, [experiment], tabled, f"{title}, {_FINAL}"),
    ]


def _observations(lines: PaperLines) -> list[Block]:
    train, test, gap = _OBSERVATION_SCORES
    blocks: list[Block] = []
    for task, first, plotted, meaning in (
        ("corridor", 1, (train, gap), f"{_OBSERVATION_GAP}; the paper's caption subtracts the other way."),
        ("four-rooms", 9, (test, train, gap), f"{_OBSERVATION_GAP}; the paper shows only the two accuracies."),
    ):
        for number, regime in enumerate(_REGIMES, first):
            experiment = Experiment(task, regime)
            blocks += _plot(number, "New observations", lines, experiment, plotted, _OBSERVATION_SCORES, meaning)
    return blocks


def _corrupted(lines: PaperLines) -> list[Block]:
    measures = (TRAINING_ACCURACY, "accuracy_seen_test")
    meaning = (
        "Every image has a random label, so accuracy above the best constant action's can come only from memory. That "
        "is much higher in four-rooms than in the corridor; the table gives both."
    )
    return [
        figures.corruption_figure(3, "Memorizing corrupted labels", lines, TRAINING_ACCURACY, meaning),
        scores.score_table("figure-03-scores", lines, CORRUPTED, measures, f"Accuracy, {_FINAL}"),
    ]


def _actions(lines: PaperLines) -> list[Block]:
    plotted = ("q_mse_held_out_actions_train", "paper_action_gap_q_mse", "action_gap_q_mse")
    meaning = (
        "The log never takes action s − 1 in state s. The error is that action's squared error against q*, on training "
        "images. The paper's gap is the same error on test images minus that, so it changes the images alone. Our "
        "action gap, which the paper lacks, is the error of held-out actions minus that of seen ones."
    )
    tabled = (TRAINING_ACCURACY, plotted[0], "q_mse_held_out_actions_test", *plotted[1:])
    return _plot(4, "Untaken actions", lines, ACTIONS, plotted, tabled, meaning)


def _states(lines: PaperLines) -> list[Block]:
    plotted = (TRAINING_ACCURACY, *scores.STATE_GAP_PARTS[:2])
    tabled = (TRAINING_ACCURACY, "accuracy_held_out_states_train", "state_gap_accuracy")
    parts = ("accuracy_held_out_states_test", *scores.STATE_GAP_PARTS)
    meaning = (
        "The paper's state gap is training accuracy minus accuracy in the eight held-out walls on test images, so "
        "higher is worse; the paper's caption subtracts the other way. Our state gap keeps to training images."
    )
    blocks: list[Block] = []
    for number, regime in enumerate(_REGIMES, 5):
        experiment = Experiment("four-rooms", regime)
        blocks += _plot(number, "New states", lines, experiment, plotted, tabled, meaning)
        blocks.append(scores.score_table(f"figure-{number:02}-parts", lines, [experiment], parts, _PARTS_TITLE))
    maps = scores.state_maps(lines)
    return [*blocks, scores.state_gap_figure(lines), *([maps] if maps else [])]


def _returns(lines: PaperLines) -> list[Block]:
    plotted = ("mc_return_train", "mc_return_test")
    tabled = (*plotted, "return_train", "return_test")
    meaning = "Monte-Carlo returns of the greedy policy, undiscounted, over at most 100 steps, on training"
    pairs = [
        _plot(number, "Returns", lines, experiment, plotted, tabled, f"{meaning} and on test images.")
        for number, experiment in enumerate(UNCORRUPTED, 11)
    ]
    corrupted = figures.corruption_figure(
        15, "Returns with corrupted labels", lines, plotted[0], f"{meaning} images. {_SCALES}"
    )
    pairs.append([corrupted, scores.score_table("figure-15-scores", lines, CORRUPTED, tabled, f"Returns, {_FINAL}")])
    return [block for figure, table in pairs for block in (figure, Details("In numbers, with exact returns", [table]))]

"""What the study found, in sentences. Every number in them is computed from the results."""

from types import SimpleNamespace
from typing import Any, cast

from gengap.report.blocks import Cell, Finding, Findings, Tiles
from gengap.report.curves import seed_span
from gengap.report.numbers import counted, estimate_cell, listed, number
from gengap.report.paper import wording
from gengap.report.paper.claims import Claim, Experiment
from gengap.report.paper.lines import ACTIONS, CORRIDOR, ROOMS, TRAINING_ACCURACY, PaperLine, PaperLines
from gengap.report.paper.verdicts import NOT_RUN, PAPER_SEEDS, JudgedClaim, Judgement
from gengap.training.settings import TrainSettings

_SWEPT = ("agent", "regime", "learning_rate", "l2", "dropout", "quantiles", "checkpoints")
_SPELT_OUT = 4  # A claim with more cases than this gets them listed by verdict, without their numbers.


def is_complete(lines: PaperLines) -> bool:
    """Whether every line of the protocol has the seeds that the paper has."""
    return min(lines.seed_counts()) >= PAPER_SEEDS


def progress(lines: PaperLines) -> str:
    """How many lines and seeds are in."""
    counts = lines.seed_counts()
    started = [count for count in counts if count]
    if is_complete(lines):
        return f"All {len(counts)} lines have {seed_span(counts)}."
    if not started:
        return f"None of the paper's {len(counts)} lines has a finished run yet."
    return (
        f"Results are in for {len(started)} of the paper's {len(counts)} lines, with {seed_span(started)} each. A case "
        f"gets its verdict at {PAPER_SEEDS} seeds; until then it is provisional, or not run yet."
    )


def changed_settings(lines: PaperLines) -> list[str]:
    """Settings of the study that are not the paper's, such as `width = 16`."""
    changed: dict[str, None] = {}
    for line in lines.all():
        experiment, settings = line.experiment, line.results.settings
        task = SimpleNamespace(name=experiment.task, corruption=float(experiment.corrupted))
        paper = TrainSettings(regime=experiment.regime).resolved(cast(Any, task)).as_dict()
        paper |= {"images_per_class": 10, "corruption": task.corruption}
        for name, value in paper.items():
            if name not in _SWEPT and settings.get(name, value) != value:
                changed[f"{name} = {settings[name]}"] = None
    return list(changed)


def verdict_tiles(claims: list[JudgedClaim]) -> Tiles:
    """The count of cases with each verdict."""
    counts = wording.tally(claims)
    cases = f"of {sum(counts.values())} cases"
    return Tiles([(wording.capital(name), Cell(str(counts[name]), cases, wording.TONES[name])) for name in counts])


def claim_findings(claims: list[JudgedClaim]) -> Findings:
    """Each claim with its outcome and the effects behind it. Those with no results yet share the last place."""
    items, waiting = [], []
    for judged in claims:
        verdicts = {judgement.status for judgement in judged.cases}
        if verdicts == {NOT_RUN}:
            waiting.append(f"({judged.claim.number}) {judged.claim.says}.")
            continue
        tone = wording.TONES[verdicts.pop()] if len(verdicts) == 1 else "plain"
        headline = f"{wording.heading(judged.claim)}: {wording.outcome(judged)}."
        evidence, points = _evidence(judged)
        items.append(Finding(headline, evidence, tone, points))
    if waiting:
        items.append(Finding(f"Not run yet: {counted(len(waiting), 'claim')}.", " ".join(waiting)))
    return Findings(items)


def _evidence(judged: JudgedClaim) -> tuple[str, list[str]]:
    """What all the cases of a claim share, and a line for each."""
    claim, cases = judged.claim, judged.cases
    if len(cases) > _SPELT_OUT:
        points = []
        for verdict in sorted(set(map(wording.verdict_text, cases))):
            labels = [_in_short(claim, each) for each in cases if wording.verdict_text(each) == verdict]
            points.append(f"{wording.capital(verdict)}: {listed(labels, len(cases))}.")
        return f"In brackets is the change in {wording.measure_label(cases[0].case)}.", points
    subjects = {_subject(judgement) for judgement in cases if judgement.finding}
    shared = f"{wording.capital(subjects.pop())}." if len(subjects) == 1 else ""
    mixed = len({judgement.status for judgement in cases}) > 1
    return shared, [_sentence(claim, judgement, mixed, with_subject=not shared) for judgement in cases]


def _subject(judgement: Judgement) -> str:
    return wording.sides(judgement) if judgement.reference else judgement.lines[0].label


def _in_short(claim: Claim, judgement: Judgement) -> str:
    label = wording.case_label(claim, judgement.case)
    if judgement.finding is None:
        return label
    lost = sum(map(judgement.diverged, judgement.lines))
    return f"{label} ({wording.effect_text(judgement)[0]}" + (f", with {lost} diverged)" if lost else ")")


def _sentence(claim: Claim, judgement: Judgement, with_verdict: bool, with_subject: bool) -> str:
    case = judgement.case
    if judgement.finding is None:
        return f"{wording.capital(wording.case_label(claim, case))}: {NOT_RUN}."
    effect = " ".join(wording.effect_text(judgement)).strip()
    text = f"{wording.measure_label(case)} {effect}"
    if judgement.reference:
        text = f"{wording.values_text(judgement)}, or {effect}"
    if held_out := wording.held_out_text(judgement):
        text += f", with {held_out}"
    if label := ", ".join(filter(None, [wording.own_place(claim, case), _subject(judgement) * with_subject])):
        text = f"{label}: {text}"
    remarks: list[str] = [judgement.verdict] if with_verdict else []
    if judgement.status != judgement.verdict:
        remarks = [f"{judgement.verdict} so far, on {counted(len(judgement.fingerprints), 'seed')}"]
    remarks += wording.notes(judgement, on_weights=False)
    return f"{wording.capital(text)}." + (f" {wording.capital('; '.join(remarks))}." if remarks else "")


def weights_finding(claims: list[JudgedClaim]) -> str:
    """Where uniform weights would change a verdict."""
    changed = [
        f"claim {judged.claim.number} ({wording.case_label(judged.claim, each.case, whole=True)}) "
        f"from {each.verdict} to {each.uniform_verdict}"
        for judged in claims
        for each in judged.cases
        if each.uniform_verdict
    ]
    lead = "Verdicts weight each seen state by its share of the agent's experience, as the paper does."
    if not changed:
        return f"{lead} Counting all states equally would change none of them."
    return f"{lead} Counting all states equally would change {len(changed)}: {listed(changed, len(changed))}."


def axis_findings(lines: PaperLines) -> Findings:
    """The size of each gap for offline DQN, beside its held-out score and what no learning at all would score."""
    items = []
    if line := _finished(lines, CORRIDOR):
        items.append(
            Finding(
                f"New observations: a gap of {_gap(line, 'observation_gap_accuracy')} in accuracy{_early(line)}.",
                f"On the corridor its accuracy is {_level(line, TRAINING_ACCURACY)} on the images that it trained on, "
                f"and {_level(line, 'accuracy_seen_test')} on test images.",
            )
        )
    if line := _finished(lines, ROOMS):
        held_out = "accuracy_held_out_states_train"
        items.append(
            Finding(
                f"New states: a gap of {_gap(line, 'state_gap_accuracy')} in accuracy{_early(line)}.",
                f"In four-rooms it scores {_level(line, held_out)} in held-out states, where the best constant action "
                f"scores {_constant(line, held_out)}. The paper's state gap is "
                f"{_level(line, 'paper_state_gap_accuracy')}: it also changes the images, which accounts for "
                f"{_level(line, 'held_out_state_observation_gap_accuracy')}.",
            )
        )
    if line := _finished(lines, ACTIONS):
        held_out = "q_mse_held_out_actions_train"
        items.append(
            Finding(
                f"Untaken actions: a gap of {_gap(line, 'action_gap_q_mse')} in squared error{_early(line)}.",
                f"On corridor-actions its median error for held-out actions is {_level(line, held_out)}, where the "
                f"best constant value has {_constant(line, held_out)} (counting all states equally). "
                "The paper's action gap, "
                f"{_level(line, 'paper_action_gap_q_mse')}, changes the images and not the actions.",
            )
        )
    return Findings(items)


def _finished(lines: PaperLines, experiment: Experiment) -> PaperLine | None:
    line = lines.find(experiment, "dqn")
    return line if line and line.seeds else None


def _early(line: PaperLine) -> str:
    return f", on {counted(line.seeds, 'seed')} so far" if line.seeds < PAPER_SEEDS else ""


def _gap(line: PaperLine, measure: str) -> str:
    return str(estimate_cell(line.summary(measure)))


def _level(line: PaperLine, measure: str) -> str:
    return number(line.summary(measure).value)


def _constant(line: PaperLine, measure: str) -> str:
    return number(line.results.yardsticks.get("constant", {}).get(measure))

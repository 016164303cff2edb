"""A scorecard's table of gaps, each with the scores on both its sides."""

import math

from gengap.evaluation import AXES, GROUPS, Evaluation
from gengap.evaluation.display import one_at_a_time
from gengap.evaluation.scores.uncertainty import margin
from gengap.plot.measures import criterion, held_out, meaning_of
from gengap.plot.numbers import capital, number
from gengap.plot.scores import Scores, common_gaps, episode_gaps
from gengap.report.document.blocks import Entry, Table
from gengap.report.pages.scorecard.all_scores import number_entry
from gengap.report.pages.task.page import observation_noun
from gengap.report.parts.captions import GAP, joined, terms


def gaps_table(result: Evaluation, line: Scores) -> list[Table]:
    """The gaps in success or return come first. Accuracy can hide them, since one wrong step may lose an episode."""
    gaps = [*episode_gaps(line), *common_gaps([line])]
    constant = result.yardsticks()["constant"]
    rows = [_row(result, line, gap, constant) for gap in gaps]
    columns = [*map(Entry, ("", "Familiar", "Held out", "Gap")), Entry("Best constant", "on the held-out side")]
    caption = joined(
        GAP,
        one_at_a_time(result.task, bool(result.shifts)),
        terms(gaps),
        "The best constant makes one choice whatever it sees.",
        "Its accuracy is left blank, because this agent's accuracy covers only the states that the agent visited."
        * result.played,
        "No agent can pass a ceiling, since some states look alike." * any("ceiling" in row[2].detail for row in rows),
    )
    return [Table("main gaps", "Its gaps", columns, rows, caption)] if rows else []


def _row(result: Evaluation, line: Scores, gap: str, constant: dict[str, float]) -> list[Entry]:
    meaning = meaning_of(gap)
    axis = AXES[str(meaning.axis)]
    sides, errors = result.sides(axis.name, meaning.criterion), result.side_errors(axis.name, meaning.criterion)
    new, known = (number_entry(side).above(margin(error).strip()) for side, error in zip(sides, errors, strict=True))
    familiar = axis.familiar.measure(meaning.criterion)
    # A constant ignores what it sees, so its score on other images of the same levels stands in.
    if meaning.is_of_episodes:
        level = constant[f"{meaning.criterion}_{GROUPS[axis.held_out.group].levels}"]
    else:
        level = constant.get(held_out(gap), constant.get(familiar, math.nan))
    higher_is_better = meaning.is_of_episodes or meaning_of(held_out(gap)).higher_is_better
    is_beaten = (level - sides[0]) * (1 if higher_is_better else -1) > 1e-9 + 2 * errors[0]
    beside = Entry(number(level), "beats this agent", "bad") if is_beaten else number_entry(level)
    noun = observation_noun(result.task)
    known_words, new_words = (each.replace("observations", noun) for each in (axis.familiar_words, axis.held_out_words))
    if result.task.has_observation_gap and result.task.levels.has_own("test"):  # Say what stays familiar.
        kept = {"level": f", training {noun}", "observation": ", training levels"}.get(axis.name, "")
        known_words, new_words = known_words + kept, new_words + kept
    side = f"mean of {len(result.shifts)} shifts" if meaning.is_of_shifts and result.shifts[1:] else ""
    return [
        Entry(capital(axis.label), criterion(gap)),
        known.above(known_words, _ceiling(line, familiar)),
        new.above(side or new_words, _ceiling(line, held_out(gap))),
        number_entry(result.measures()[gap]).above(line.margin(gap).strip()),
        beside if meaning.is_of_episodes or not result.played else Entry(""),
    ]


def _ceiling(line: Scores, measure: str) -> str:
    return f"ceiling {number(line.ceiling(measure))}" * (line.ceiling(measure) < 0.9995)

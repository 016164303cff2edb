"""A diagnosis in sentences: the cause that costs the most, how sure that is, and what to try."""

import re
from dataclasses import replace

import numpy as np

from gengap.evaluation import Diagnosis, Evaluation
from gengap.plot.causes import cause_words, loss_measure, mean_diagnosis, return_measure, worst_of_kinds, worst_shift
from gengap.plot.numbers import capital, listed, number, percent
from gengap.plot.scores import Scores
from gengap.plot.style import printable
from gengap.plot.test_sets import test_set_names
from gengap.report.document.blocks import Finding
from gengap.report.parts.captions import joined, quoted
from gengap.report.parts.tables import entry
from gengap.statistics import mean_interval
from gengap.text import counted


def diagnosis_finding(line: Scores, result: Evaluation | None = None, amount: str = "") -> Finding | None:
    """The diagnosis of a line, or of `result` if the line is a single agent. None if the runs store no diagnosis.

    `amount`, such as "100 training levels", says which line of a sweep this is.
    """
    shift = worst_shift([line])
    if (found := mean_diagnosis(line, shift)) is None:
        return None
    found, further = result.diagnose(shift) if result else found, ""
    # The headline is then about the plain test, so the returns must be too.
    if shift and found.largest != "shift" and (plain := result.diagnose() if result else mean_diagnosis(line)):
        loss = _part(line, loss_measure("shift", shift))
        total = number(found.optimal_return - found.expected_return)
        further = capital(f"{_under(shift)}its test return falls by a further {loss}, for a total loss of {total}.")
        found, shift = replace(plain, notes=found.notes), None
    opening = f"With {amount}, " if amount else "On the training task, " * bool(test_set_names(line))
    name, mean = opening_name(opening + quoted(line.name)), "mean " * (line.runs > 1)
    returns = capital(
        f"{_under(shift)}its {mean}test return is {number(found.expected_return)}{line.margin(return_measure(shift))}, "
        f"where the best is {number(found.optimal_return)}."
    )
    if (cause := found.largest) is None:
        return Finding(f"{name} loses no return.", returns, "good")
    doubt = _doubt(line, found, shift)
    words, (alike, _) = cause_words(cause, shift), worst_of_kinds(line)
    if cause == "shift" and shift in alike and alike[1:]:
        words = f"shifted observations: at their worst, {len(alike)} kinds of shift cost nearly the same"
    headline = f"largest loss of return {'may come' if doubt else 'comes'} from {words}."
    if line.estimate(success := f"success_shifted@{shift}" if cause == "shift" else "success_test"):
        where = "shifted" if cause == "shift" else "test" if "level" in found.losses else "its"
        has_familiar = where == "test" and line.estimate("success_train")
        familiar = f" ({stated_share(line, 'success_train')} in training)" if has_familiar else ""
        lead = f"{name} reaches the goal in {stated_share(line, success)} of {where} episodes{familiar}. Its"
    else:
        lead = capital(f"{opening}for {quoted(line.name)}, the")
    other_trial = _unshifted(line) if cause == "shift" else further
    evidence = joined(returns, _cost(line, found, shift), doubt, other_trial, *found.notes)
    return Finding(f"{lead} {headline}", evidence, advice=re.sub(r"(?<= )-(?=\d)", "−", found.advice))


def _under(shift: str | None) -> str:
    if shift == "cue:chance":
        return "once the colour is random, "
    return f"under “{printable(shift)}”, the worst shift that was graded, " if shift else ""


def opening_name(name: str) -> str:
    """An agent's name at the start of a sentence. "my agent" gets a capital, and "dqn" keeps its spelling."""
    return capital(name) if name.partition(" ")[0] in ("this", "the", "a", "an", "my", "our") else name


def stated(line: Scores, measure: str) -> str:
    """A measure's value, with its standard error if it is that of one agent that was sampled."""
    found = line.estimate(measure)
    return number(found and found.value) + line.margin(measure)


def stated_share(line: Scores, measure: str) -> str:
    """Like `stated`, in per cent."""
    found, error = line.estimate(measure), line.standard_error(measure)
    assert found is not None
    if not error:
        return percent(found.value)
    return f"{percent(found.value)} ± ?" if np.isnan(error) else f"{found.value:.1%} ± {max(error, 0.001):.1%}"


def _part(line: Scores, measure: str) -> str:
    return stated(line, measure) if line.runs == 1 else str(entry(line.estimate(measure)))


def _cost(line: Scores, found: Diagnosis, shift: str | None) -> str:
    """What the largest cause costs. If gains elsewhere make that more than the total loss, they are listed too."""
    total, cause = found.optimal_return - found.expected_return, str(found.largest)
    costs = {name: _part(line, loss_measure(name, shift)) for name, x in found.losses.items() if x > 0}
    cost, words = costs.pop(cause), cause_words(cause, shift)
    lost = number(total) + line.margin(return_measure(shift))
    gains = [
        f"{number(-x)}{line.margin(loss_measure(name, shift))} on {cause_words(name, shift)}"
        for name, x in found.losses.items()
        if x < 0
    ]
    others = [f"{part} from {cause_words(name, shift)}" for name, part in costs.items() if line.runs == 1]
    if not gains or max(found.losses.values()) <= total:
        won = f" It wins back {listed(gains)}." * bool(gains and line.runs == 1)
        if not costs and not gains and line.runs == 1:
            return f"All of the {lost} that it loses comes from {words}."
        return f"Of the {lost} lost, {listed([f'{cost} comes from {words}', *others], 10)}.{won}"
    rest = sum(x for name, x in found.losses.items() if x > 0 and name != cause)
    others = others or [f"{number(rest)} from other causes"] * (rest > 0)
    return (
        f"It loses {listed([f'{cost} from {words}', *others], 10)}, but wins back "
        f"{listed(gains)}, which leaves {lost} lost. Such a gain need not be skill: an agent that is stuck in "
        "a loop can be freed by anything that changes its choices."
    )


def _doubt(line: Scores, found: Diagnosis, shift: str | None) -> str:
    """A warning, if the seeds cannot show at 95% that the largest cause costs anything, or more than the others."""
    if line.runs < 2:
        return ""
    parts = {name: np.asarray(line.values(loss_measure(name, shift))) for name in found.losses}
    largest = parts.pop(str(found.largest))
    rivals = [cause_words(name, shift) for name, x in parts.items() if x.any() and mean_interval(largest - x).low <= 0]
    seeds = f"{counted(line.runs, 'seed')} are too few to be sure that this costs"
    if mean_interval(largest).low <= 0:
        return f"{seeds} anything."
    return f"{seeds} more than {listed(rivals)}." * bool(rivals)


def _unshifted(line: Scores) -> str:
    found = mean_diagnosis(line)
    if found is None or found.largest is None:
        return "With no shift it loses nothing."
    total = number(found.optimal_return - found.expected_return) + line.margin("return_test")
    return f"With no shift it loses {total}, and the largest part comes from {cause_words(found.largest, None)}."

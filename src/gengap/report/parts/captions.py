"""The sentences that give a figure or a table its evidence, and those that explain the terms."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from gengap.evaluation import FITTED, MAIN_AXES
from gengap.evaluation.scores.uncertainty import ERROR_PREFIX
from gengap.observations import describe
from gengap.plot.measures import label, meaning_of
from gengap.plot.numbers import listed, number
from gengap.plot.scores import Scores
from gengap.plot.style import printable
from gengap.report.document.blocks import Fold
from gengap.report.lines import ReportLine
from gengap.statistics import mean_interval
from gengap.statistics.names import setting_text
from gengap.text import counted

UNSOUND = (
    "is unsound: some seen state has lost every optimal action, so even a perfect learner would not find the q* that "
    "it is graded against. The scores mix that error with the failure to generalize."
)
REGRADED = (
    "Some agents give only a policy, so in seen states every agent's accuracy and regret are on all actions, and not "
    "only on those seen in training."
)
DIVERGED_SCORES = "accuracy 0, accuracy gaps of 1, the worst return and infinite errors"
GAP = "A gap is how much worse an agent does on what was held out of training than on what it trained on."
ACCURACY = "Accuracy is the share of observations on which it picks a best action."
FALSE_CHOICE = "The false-choice rate is how often it picks each wrong action, on average over the wrong actions."
_TERMS = {
    "accuracy": ACCURACY,
    "q_mse": "Q MSE is the squared error of its action values.",
    "false_choice": FALSE_CHOICE,
}
GLOSSARY = Fold(
    "What the terms mean",
    [
        "The agent sees only observations. Each stands for a hidden state of a world whose exact solution is known, so "
        f"every choice can be graded. {GAP} The two sides of a gap differ in one thing only, and a positive gap "
        "always means that the held-out side is worse.",
        " ".join(f"The {axis.label} compares {axis.held_out_words} with {axis.familiar_words}." for axis in MAIN_AXES)
        + " The distribution gap compares a test set, such as larger mazes, with the training task's test split.",
        f"{ACCURACY} For a stochastic policy, accuracy is the probability of sampling a best action. If some actions "
        "were held out of training, an agent that gives action values is graded on its choice among the other actions. "
        "Regret is the value that the chosen action loses. Value MSE and q MSE are squared errors against the exact "
        f"values v* and q*. {FALSE_CHOICE} The return is the sum of an episode's rewards. Success is the chance of "
        "reaching a goal in time. A number with ± was estimated from sampled episodes, and any other is exact.",
        "The diagnosis splits the lost return among causes. It first lets the agent play the training task, and then "
        "adds one difficulty at a time, such as new levels, until the agent plays the whole test. Each cause is "
        "charged the extra return that is lost when it is added. The parts add up to the total, but they depend on "
        "the order, and a part can be negative.",
        "A ceiling is the best accuracy that any agent can have, where states with different best actions look alike. "
        "“May miss an effect under 0.02” means that, with this many seeds, a true effect of 0.02 would be found 80% "
        "of the time, and a smaller effect less often.",
        "A gap is also small when nothing was learned, so read it with the held-out score. The random policy and the "
        "best constant (one action or value for all observations) show what no learning looks like. The method is from "
        "the paper “Disentangling Generalization in Reinforcement Learning”.",
    ],
)


def joined(*sentences: str) -> str:
    """The sentences that are not empty, as one paragraph."""
    return " ".join(filter(None, sentences))


def quoted(name: str) -> str:
    """An agent's name as it stands in a sentence: in quotation marks, if a comma in it would break the sentence."""
    return f"“{name}”" if ", " in name else name


def terms(measures: Sequence[str]) -> str:
    """What the criteria of `measures` mean."""
    return joined(*(text for name, text in _TERMS.items() if any(meaning_of(x).criterion == name for x in measures)))


def seed_span(counts: Sequence[int]) -> str:
    """`30 seeds`, or `12 to 30 seeds`."""
    return counted(max(counts), "seed") if min(counts) == max(counts) else f"{min(counts)} to {max(counts)} seeds"


def basis(lines: Sequence[Scores], measures: Sequence[str] = ()) -> str:
    """The sentences that give the number of seeds, the kind of interval, and the meaning of any mark."""
    lines = [line for line in lines if line.runs and not line.is_yardstick]
    if not lines:
        return "No run has finished."
    counts = [line.runs for line in lines]
    text = f"Means over {seed_span(counts)} at the end of training, with 95% t intervals."
    if min(counts) < max(counts):
        text = f"Means at the end of training, with 95% t intervals. The agents have from {seed_span(counts)} each."
    if max(counts) == 1:
        is_sampled = any(line.frame.filter(like=ERROR_PREFIX).notna().any(axis=None) for line in lines)
        text = (
            "One seed, so 95% intervals are over its sampled episodes."
            if is_sampled
            else "One seed, so there are no intervals."
        )
    elif lines[0].summarize_errors is not mean_interval and any(meaning_of(m).is_error for m in measures):
        text += " Errors are medians, with 95% intervals."
    return joined(text, marks(lines, not measures or any(meaning_of(each).is_gap for each in measures)))


def marks(lines: Sequence[Scores], has_gaps: bool = True) -> str:
    """How states are weighted, what the dagger means, and how diverged runs and bare policies count."""
    lost = [f"{line.n_diverged} of {line.runs} for {line.name}" for line in lines if line.diverged.any()]
    meaning = "a small gap may only mean that little was learned" if has_gaps else "the agent did not fit its data"
    return joined(
        "Seen states count by their share of experience." * any(line.weights != "uniform" for line in lines),
        f"† Mean training accuracy is under {FITTED} of the best possible, so {meaning}."
        * any(line.unfitted for line in lines),
        f"Diverged runs stay in, with {DIVERGED_SCORES}: {listed(lost, 12)}." * bool(lost),
        REGRADED * any(line.regraded for line in lines),
    )


def tuning(lines: Sequence[ReportLine]) -> str:
    """Which split picked the settings, and what it picked for each line."""
    tuned = [line.results for line in lines if line.results.chosen]
    if not tuned:
        return "The settings were fixed before the study, which did no tuning."
    measures = " or ".join(sorted({label(each.selected_by) for each in tuned}))
    reused = any(set(each.tuning["seed"]) & set(each.frame["seed"]) for each in tuned)
    how = f"Settings were chosen by final {measures}, on {'these same' if reused else 'separate'} seeds"
    choices: dict[str, list[str]] = {}
    for line in lines:
        choices.setdefault(settings_text(line.results.chosen), []).append(line.name)
    if len(tuned) > 16:
        return f"{how}; the table of runs lists them."
    return f"{how}: {'; '.join(f'{choice} for {listed(names, 16)}' for choice, names in choices.items() if choice)}."


def settings_text(settings: Mapping[str, Any]) -> str:
    """`dqn, l2=0.001`."""
    return printable(", ".join(setting_text(key, value) for key, value in settings.items()))


def task_sentence(summary: Mapping[str, Any]) -> str:
    """The task that `Task.summary` describes."""
    levels, kinds = summary.get("levels"), {"held_out_states": "state", "held_out_actions": "state-action pair"}
    counts = {kind: levels[key] if levels else len(summary[key]) for key, kind in kinds.items()}
    held = [counted(count, kind) for kind, count in counts.items() if count]
    size = f"{counted(summary['n_states'], 'state')} and {counted(summary['n_actions'], 'action')}."
    if levels:
        splits = f"{counted(levels['train'], 'training level')} and {counted(levels['test'], 'test level')}"
        size = f"{splits}. The whole task has {size}"
        if levels["overlap"] is not None:
            size += f" Of the test levels' states, {levels['overlap']:.1%} look identical to a training state."
    unheld = "" if levels else "No state or action is held out."
    return joined(size, printable(describe(dict(summary))), f"Held out: {' and '.join(held)}." if held else unheld)


def could_show(effects: Sequence[float], has_threshold: bool = False) -> str:
    """A phrase that gives the largest of `effects`, each of which is the smallest effect that one test could detect.

    With a threshold, such an effect is counted from the threshold and not from 0.
    """
    known = [effect for effect in effects if not math.isnan(effect)]
    if not known:
        return "these seeds are too few, or too alike, to say what they may miss"
    size = number(max(known))
    if has_threshold:
        return f"these seeds may not settle it if the true value is within {size} of the threshold"
    return f"these seeds may miss an effect under {size}"

"""The sentences that give a figure or a table its evidence."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gengap.report import regrading
from gengap.report.curves import DIVERGED_SCORES, seed_span
from gengap.report.gaps import LEARNED
from gengap.report.lines import Line, setting_text
from gengap.report.numbers import counted, listed
from gengap.report.style import printable

if TYPE_CHECKING:
    from gengap.studies import LineResults

UNSOUND = (
    "is unsound: some seen state has lost every optimal action, so even a perfect learner would not find the q* that "
    "it is graded against. The scores mix that error with the failure to generalize."
)
_SPLIT_NAMES = {"train": "training"}


def tuning_caption(lines: "Mapping[str, LineResults] | Sequence[LineResults]") -> str:
    """Which split picked the settings, and what it picked for each line. Lines come by name, or use their labels."""
    named = lines.items() if isinstance(lines, Mapping) else [(line.label, line) for line in lines]
    tuned = [(name, line) for name, line in named if line.chosen]
    if not tuned:
        return "No setting was tuned."
    splits = " or ".join(sorted({_SPLIT_NAMES.get(line.selected_on, line.selected_on) for _, line in tuned}))
    reused = any(set(line.tuning["seed"]) & set(line.frame["seed"]) for _, line in tuned)
    how = f"Settings were chosen by final {splits} accuracy, on {'these same' if reused else 'separate'} seeds"
    choices: dict[str, list[str]] = {}
    for name, line in tuned:
        choices.setdefault(chosen_text(line), []).append(name)
    if len(tuned) > 16:
        return f"{how}; the table of runs lists them."
    if len(choices) == 1 and len(tuned) == len(named) > 1:
        return f"{how}: {next(iter(choices))} for every line."
    return f"{how}: {'; '.join(f'{choice} for {listed(names, 16)}' for choice, names in choices.items())}."


def chosen_text(line: "LineResults") -> str:
    """The settings that tuning picked for a line."""
    return ", ".join(setting_text(key, value) for key, value in line.chosen.items())


def means_caption(lines: Sequence[Line]) -> str:
    """What the means at the final checkpoint are over, and what their brackets hold."""
    counts = [line.runs for line in lines if line.runs]
    if not counts:
        return "No run has finished."
    if max(counts) == 1:
        return "One seed at the final checkpoint, so there are no intervals."
    return f"Means over {seed_span(counts)} at the final checkpoint, with 95% t intervals."


def warnings_caption(lines: Sequence[Line]) -> str:
    """What the dagger means, how diverged runs count and how bare policies do, where `lines` have any."""
    text = ""
    if any(line.runs and not line.learned for line in lines):
        text += f" † Mean training accuracy is under {LEARNED}, so a small gap may only mean that little was learned."
    if lost := sum(line.diverged for line in lines):
        text += f" {counted(lost, 'run')} diverged; such a run stays in, with {DIVERGED_SCORES}."
    if any(line.regraded for line in lines):
        text += f" {regrading.NOTE}"
    return text


def task_sentence(summary: Mapping[str, Any]) -> str:
    """The task that `Task.summary` describes."""
    noun, per_observation = summary["class_noun"], summary["images_per_observation"]
    text = (
        f"{counted(summary['n_states'], 'state')} and {counted(summary['n_actions'], 'action')}. A state shows "
        f"{counted(per_observation, 'image')} from {printable(summary['dataset'])}, and training sees "
        f"{counted(summary['images_per_class'], 'image')} of each {noun}."
    )
    if summary["corruption"]:
        text += f" Labels are shuffled among {100 * summary['corruption']:g}% of each split's images."
    kinds = {"held_out_states": "state", "held_out_actions": "state-action pair"}
    held = [counted(len(summary[key]), kind) for key, kind in kinds.items() if summary[key]]
    return f"{text} Held out: {' and '.join(held)}." if held else f"{text} No state or action is held out."

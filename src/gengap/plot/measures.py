"""The measures that a report leads with, and the words for any measure. Both follow the list of axes."""

from gengap.evaluation import AXES, CAUSES, CRITERION_LABELS, GROUPS, MAIN_AXES, Measure, describe_measure
from gengap.evaluation.scores.axes import TRAINING
from gengap.plot.style import printable

TRAINING_ACCURACY = "accuracy_seen_train"
ALL_ACTIONS_ACCURACY = "accuracy_seen_all_actions_train"  # The same with a free choice, where actions are held out.
GAPS = tuple(axis.measure(criterion) for axis in MAIN_AXES for criterion in axis.headlines)

_SPLITS = {"train": "training", "validation": "validation", "test": "test", "shifted": "shifted"}
_OF_TRAINING = ("loss", "training_loss", "gradient_norm")


def is_extra(column: object) -> bool:
    """Whether a column of results holds numbers that the grader did not make: the user's own, or the trainer's."""
    return str(column).startswith("extra_") or column in _OF_TRAINING[1:]


def meaning_of(measure: str) -> Measure:
    """What `describe_measure` says; an extra column has no criterion, so neither direction counts as better."""
    if is_extra(measure) or measure in _OF_TRAINING:
        return Measure(measure, printable(measure.removeprefix("extra_").replace("_", " ")), "score", "")
    return describe_measure(measure)


def held_out(measure: str) -> str:
    """The score on the held-out side of a gap. Any other measure is returned unchanged."""
    meaning = meaning_of(measure)
    if meaning.test_set and meaning.is_gap:
        return f"{meaning.criterion}_test_set@{meaning.test_set}"
    if not meaning.axis:
        return measure
    return AXES[meaning.axis].held_out.measure(meaning.criterion) + f"@{meaning.shift}" * bool(meaning.shift)


def criterion(measure: str) -> str:
    """`accuracy`, `q MSE` or `return`."""
    name = meaning_of(measure).criterion
    return CRITERION_LABELS.get(name, name)


def unit(measure: str) -> str:
    """`accuracy`, or `gap in accuracy`."""
    if meaning_of(measure).kind == "follows":
        return "share of choices"
    return "gap in " * meaning_of(measure).is_gap + criterion(measure) or "value"


def subject(measure: str) -> str:
    """What a measure is taken on: `state gap`, `test observations` or `held-out states, test observations`."""
    meaning = meaning_of(measure)
    if meaning.test_set:
        return printable(meaning.label)
    shift = f" ({printable(meaning.shift)})" * bool(meaning.shift)
    if meaning.axis:
        return AXES[meaning.axis].label + shift
    if meaning.cause:
        return f"lost to {CAUSES[meaning.cause].words}{shift}" + ", from any state" * (meaning.start == "any")
    if meaning.kind == "optimal_return":
        return "optimal policy" + (f", {_SPLITS[meaning.split]}" if meaning.split else "")
    if meaning.split is None or meaning.kind == "ceiling":
        return meaning.label
    if meaning.group is None:  # A return or a success. Its split picks both the levels and the images.
        return _SPLITS[meaning.split] + ", sampled" * (meaning.kind == "mc_return") + shift
    if (meaning.group, meaning.split) == TRAINING:
        return "training data"  # Its images, its levels or both.
    if meaning.group == "validation_levels":
        return GROUPS[meaning.group].label
    shown = f"{_SPLITS[meaning.split]} observations{shift}"
    return shown if meaning.group == "seen" else GROUPS[meaning.group].label + f", {shown}" * (meaning.split != "train")


def label(measure: str) -> str:
    """A measure in a sentence: `state gap`, `action gap in q MSE`, `test accuracy` or `q MSE on held-out actions`."""
    meaning = meaning_of(measure)
    if meaning.axis:
        return subject(measure) + f" in {criterion(measure)}" * (AXES[meaning.axis].headlines != (meaning.criterion,))
    if meaning.shift and meaning.group == "seen":
        return f"{criterion(measure)} under {printable(meaning.shift)}"
    if meaning.split is None or meaning.shift or meaning.kind in ("ceiling", "optimal_return"):
        return printable(meaning.label)
    if meaning.group in (None, "seen"):
        return "sampled " * (meaning.kind == "mc_return") + f"{_SPLITS[meaning.split]} {criterion(measure)}"
    return f"{criterion(measure)} on {subject(measure)}"

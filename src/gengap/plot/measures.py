"""The measures that a report leads with, and the words for any measure. Both follow the list of axes."""

from gengap.evaluation import AXES, CRITERION_LABELS, MAIN_AXES, ROWS, describe_measure

TRAINING_ACCURACY = "accuracy_seen_train"
ALL_ACTIONS_ACCURACY = "accuracy_seen_all_actions_train"  # The same with a free choice, where actions are held out.
GAPS = tuple(axis.measure(criterion) for axis in MAIN_AXES for criterion in axis.headlines)

_SPLITS = {"train": "training", "validation": "validation", "test": "test"}


def held_out(measure: str) -> str:
    """The score on the held-out side of a gap. A score is its own."""
    meaning = describe_measure(measure)
    return AXES[meaning.axis].held_out.measure(meaning.criterion) if meaning.axis else measure


def criterion(measure: str) -> str:
    """`accuracy`, `q MSE` or `return`."""
    name = describe_measure(measure).criterion
    return CRITERION_LABELS.get(name, name)


def unit(measure: str) -> str:
    """`accuracy`, or `gap in accuracy`."""
    return "gap in " * describe_measure(measure).is_gap + criterion(measure)


def subject(measure: str) -> str:
    """What a measure is taken on: `state gap`, `test images` or `held-out states, test images`."""
    meaning = describe_measure(measure)
    if meaning.axis:
        return AXES[meaning.axis].label
    if meaning.split is None:
        return "optimal policy"
    images = f"{_SPLITS[meaning.split]} images"
    if meaning.row in (None, "seen"):
        return images + ", sampled" * (meaning.kind == "mc_return")
    return ROWS[meaning.row].label + f", {images}" * (meaning.split != "train")


def label(measure: str) -> str:
    """A measure in a sentence: `state gap`, `action gap in q MSE`, `test accuracy` or `q MSE on held-out actions`."""
    meaning = describe_measure(measure)
    if meaning.axis:
        return subject(measure) + f" in {criterion(measure)}" * (AXES[meaning.axis].headlines != (meaning.criterion,))
    if meaning.split and meaning.row in (None, "seen"):
        return "sampled " * (meaning.kind == "mc_return") + f"{_SPLITS[meaning.split]} {criterion(measure)}"
    return f"{criterion(measure)} on {subject(measure)}"

"""Work out what helped against each cause in results/, for the diagnosis to quote: python scripts/make_advice.py

Each line is paired by seed with plain DQN on the same task and regime. It is judged by the held-out score, never by
the gap, and only if it fitted its training data. A gain's interval has Bonferroni's correction over all that was tried
against the cause, so it holds for the best of them too. A cost is judged without it: a missed warning is worse.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

from gengap.evaluation import AXES, CAUSES
from gengap.plot.measures import TRAINING_ACCURACY, label, meaning_of
from gengap.plot.numbers import listed, number
from gengap.plot.scores import paired
from gengap.report.baselines import ingredients_of, is_plain
from gengap.report.lines import TASK_SETTINGS, by_task
from gengap.statistics import paired_differences
from gengap.statistics.estimates import ALPHA
from gengap.studies import open_results
from gengap.text import counted
from gengap.training.settings import TrainSettings

ROOT = Path(__file__).resolve().parents[1]
FILE = ROOT / "src" / "gengap" / "evaluation" / "advice.json"
SEEDS = 10  # A line with fewer is not quoted.
# What a user may change of a task without changing the question, and the values that the reference may have.
DATA = {"images_per_class": (None, 10), "levels": (None, 100), "view": (None, "centred")}
MEASURES = {
    cause: AXES[cause].held_out.measure(AXES[cause].headlines[-1]) if cause in AXES else TRAINING_ACCURACY
    for cause in CAUSES
    if cause != "distribution"  # What helps there depends on how the test set differs.
}


def pairs(study):
    """Each line with its plain DQN. That has the task's default data if it can, and else the line's own."""
    tasks = [x for x in by_task(study) if x.sound and not x.summary["corruption"] and x.summary.get("cue") is None]
    lines = [line for task in tasks for line in task.agents if not line.results.settings.get("log_policy")]
    plain = [x for x in lines if is_plain(x) and x.results.settings["agent"] == "dqn" and not ingredients_of(x)]
    for line in lines:
        same = ["task", "regime", *(key for key in TASK_SETTINGS if key not in DATA)]
        alike = [each for each in plain if not changes(line, each).keys() & set(same)]
        usual = [each for each in alike if all(each.results.settings.get(key) in DATA[key] for key in DATA)]
        own = [each for each in alike if not changes(line, each).keys() & DATA.keys()]
        # A method is compared on its own data, and plain DQN on other data with the usual.
        for reference in (usual if line in plain else own)[:1]:
            if changes(line, reference):
                yield line, reference


def changes(line, reference):
    """The settings of `line` that neither the reference nor its own recipe has, less defaults of no use to those."""
    ours, defaults = line.results.settings, TrainSettings().as_dict()
    theirs = reference.results.settings | ingredients_of(line)
    keys = dict.fromkeys([*ours, *(key for key in theirs if key in (*TASK_SETTINGS, "task", "regime"))])
    return {
        key: ours.get(key) for key in keys if ours.get(key) != theirs.get(key, defaults.get(key)) and key != "shifts"
    }


class Trial(NamedTuple):
    """What one change did to one measure. A gain is at `least` this with the correction, and at `most` that without."""

    changed: dict
    ingredients: dict
    advisable: bool
    least: float
    most: float
    as_help: str
    as_cost: str


def trial(line, reference, measure, cause, count):
    changed = changes(line, reference)
    ours, theirs = paired(line, reference)
    effects = paired_differences(ours.values(measure), theirs.values(measure))
    wide, plain = stats.t.isf([ALPHA / 2 / count, ALPHA / 2], len(effects) - 1) * stats.sem(effects)
    before, after = (number(np.mean(side.values(measure))) for side in (theirs, ours))
    low, high = (number(effects.mean() + side * wide) for side in (-1, 1))
    task, regime = (line.results.settings[key] for key in ("task", "regime"))
    effect = f"{number(effects.mean(), signed=True)} [{low}, {high}]; {task}, {regime}, {len(effects)} seeds"
    as_help = f"took DQN's {label(measure)} from {before} to {after} ({effect})"
    as_cost = f"{label(measure)} by {number(abs(effects.mean()))} on {task}"
    gain = effects.mean() * (1 if meaning_of(measure).higher_is_better else -1) if plain > 0 else np.nan
    is_ablation = "recipe" in changed and len(changed) > 1
    is_easier = cause == "fit" and changed.keys() & DATA.keys()  # Less data is easier to fit, which is no remedy.
    advisable = not (ours.unfitted or is_ablation or is_easier)
    return Trial(changed, ingredients_of(line), advisable, gain - wide, gain + plain, as_help, as_cost)


def trials(every, cause):
    """Of the (line, reference) pairs, all whose task has the cause."""
    # Where test images are the training images, there is a test accuracy but no gap.
    needed = AXES[cause].measure(AXES[cause].headlines[-1]) if cause in AXES else MEASURES[cause]
    tried = [pair for pair in every if all(side.runs >= SEEDS and side.estimate(needed) for side in paired(*pair))]
    # Each shift is a trial of its own: a mean over shifts would hide that what helps under one harms under another.
    prefix = f"{MEASURES[cause]}@"
    cases = [
        (line, reference, measure)
        for line, reference in tried
        for measure in ([x for x in line.frame if x.startswith(prefix)] if cause == "shift" else [MEASURES[cause]])
        if line.estimate(measure) and reference.estimate(measure)
    ]
    return [trial(*case, cause, len(cases)) for case in cases]


def sentences(cause, tried):
    """The advice on one cause: the surest method and the surest change of data, each with its surest cost by cause."""
    count, said = counted(len(tried[cause]), "comparison"), {}
    for found in sorted((x for x in tried[cause] if x.advisable and x.least > 0), key=lambda x: -x.least):
        changed = sorted(found.changed.items(), key=lambda item: item[0] == "learning_rate")
        text = f"{listed([f'{key}={value!r}' for key, value in changed], 20)} {found.as_help}"
        same = found.changed, found.ingredients
        harms = ([x for x in each if (x.changed, x.ingredients) == same and x.most < 0] for each in tried.values())
        costs = " and ".join(min(each, key=lambda x: x.most).as_cost for each in harms if each)
        text += f", but worsened {costs}" * bool(costs)
        said.setdefault(bool(found.changed.keys() & DATA.keys()), text)
    if not said:
        score = label(MEASURES[cause])
        return f"In {count} with DQN in gengap's studies, no change that fitted was shown to improve its {score}."
    best = ". Also, ".join(said.values())
    return f"In gengap's studies, {best}. Intervals are 95%, corrected for {count}.".replace("−", "-")


def advice(studies):
    """The file's text. A cause against which nothing was tried is left out."""
    every = [pair for study in studies for pair in pairs(study)]
    tried = {cause: trials(every, cause) for cause in MEASURES}
    return json.dumps({cause: sentences(cause, tried) for cause in tried if tried[cause]}, indent=1) + "\n"


def folders():
    return sorted(path.parent for path in ROOT.glob("results/*/study.json"))


if __name__ == "__main__":
    FILE.write_text(advice(map(open_results, folders())), encoding="utf-8")
    print(FILE.read_text(encoding="utf-8"))

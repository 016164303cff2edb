"""Study results with numbers of the test's own choosing, on real tasks."""

from dataclasses import replace
from functools import cache
from html.parser import HTMLParser

import numpy as np
import pandas as pd
from evaluation.planting import FromRows

import gengap
from gengap.evaluation import diverged_measures, yardsticks
from gengap.report.document.blocks import Finding, Note, Table
from gengap.studies import FailedRun, LineResults, Record, Store, StudyResults, encode_floats, plan_study, read_study
from gengap.training.settings import AGENTS, TrainSettings

HOSTILE = '<img src=x onerror="document.title=1"></td>$\\frac{a$ [/bold] 50% & #_ \x1b[31m 名'


@cache
def task_named(name, **arguments):
    return gengap.make_task(name, **arguments)


@cache
def _about(task):
    return task.summary(), yardsticks(task), diverged_measures(task)


def summary_of(task, corruption=0.0):
    return _about(task_named(task, corruption=corruption))[0]


def line(
    agent="dqn",
    *,
    task="four-rooms-all",
    task_arguments=None,
    block="",
    point=None,
    settings=None,
    chosen=None,
    seeds=range(10),
    train=0.98,
    test=0.7,
    states=0.5,
    q_mse=4.0,
    false_choice=0.2,
    noise=0.0,
    diverged=(),
    steps=(100, 200),
):
    """A line whose final scores are as given: a number, or one for each seed. Earlier ones rise towards them.

    Seen actions have a q MSE of 1 and no false choices. With `q_mse=None` the agent has no values.
    """
    made = task_named(task, **task_arguments or {})
    summary, sticks, worst = _about(made)
    rng = np.random.default_rng(list((agent + block + repr(point)).encode()))
    seeds = np.array(seeds, int)
    progress = 1 - 0.5 * np.linspace(1, 0, len(steps) + 1)[1:] ** 2

    def curve(final, jitter=noise):
        return np.outer(final + jitter * rng.standard_normal(len(seeds)), progress).ravel()

    known, unseen, new = curve(train, noise / 5), curve(test), curve(states)
    measures = {"accuracy_seen_train": known, "accuracy_seen_test": unseen, "observation_gap_accuracy": known - unseen}
    measures |= {"accuracy_held_out_states_train": new, "state_gap_accuracy": known - new}
    measures |= {"paper_state_gap_accuracy": known - 0.9 * new, "held_out_state_observation_gap_accuracy": 0.1 * new}
    wrong = curve(false_choice)
    measures |= {"false_choice_held_out_actions_train": wrong, "action_gap_false_choice": wrong}
    if q_mse is not None:
        errors = curve(q_mse, 10 * noise)
        measures |= {"q_mse_seen_train": 1.0, "q_mse_held_out_actions_train": errors, "action_gap_q_mse": errors - 1}
    by_row = np.repeat(seeds, len(steps))
    lost = np.isin(by_row, diverged)
    frame = pd.DataFrame(
        {
            "run_id": [f"run{seed}" for seed in by_row],
            "block": block,
            "line": agent,
            "regime": (settings or {}).get("regime", "offline"),
            "seed": by_row,
            "fingerprint": [f"{summary['fingerprint']}{seed}" for seed in by_row],
            "sound": summary["sound"],
            "step": np.tile(steps, len(seeds)),
            "final": np.tile(steps, len(seeds)) == steps[-1],
            "diverged": lost,
            **{name: np.where(lost, worst[name], values) for name, values in measures.items() if name in worst},
        }
    )
    training = TrainSettings(agent=agent).as_dict() if agent in AGENTS else {"agent": agent}
    holdout = made.holdout

    def accuracy(level):
        scores = np.where(holdout.seen_states, np.mean(level), np.nan)
        scores[holdout.held_out_states] = np.mean(states)
        return np.tile(scores, (len(seeds), 1))

    return LineResults(
        block=block,
        label=agent,
        point={"agent": agent} if point is None else point,
        settings={"task": task, **(task_arguments or {}), **training, **(settings or {}), **(chosen or {})},
        chosen=chosen or {},
        selection_score=None,
        frame=frame,
        tuning=pd.DataFrame({"seed": [1_000_000] if chosen else []}),
        task_summary=summary,
        yardsticks=sticks if len(seeds) else {},
        state_accuracy={"train": accuracy(train), "test": accuracy(test)}
        if len(seeds) and not made.levels.is_family
        else {},
    )


def study(*lines, seeds=10, title="A planted study", failures=(), damaged=()):
    provenance = {"method_version": 1, "runs": 1, "seconds": 60.0, "devices": ["cpu"], "versions": {"jax": ["0.10"]}}
    return StudyResults("planted", title, "", None, seeds, list(failures), list(damaged), provenance, list(lines))


def table(page, title):
    """The first table whose title starts so, as {first cell: {column: cell}}."""
    found = next(block for block in page.blocks() if isinstance(block, Table) and block.title.startswith(title))
    columns = [str(column) for column in found.columns]
    return {row[0].text: dict(zip(columns, row, strict=True)) for row in found.rows}


def findings(page):
    return [block for block in page.blocks() if isinstance(block, Finding)]


def notes(page):
    return " ".join(block.text for block in page.blocks() if isinstance(block, Note))


class Parsed(HTMLParser):
    """The tags, with their attributes, and the text of an HTML page."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def result_folder(folder, study_text, grade):
    """A real result folder for a study file, where `grade(task, settings)` stands in for training."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.toml").write_text(study_text, encoding="utf-8")
    manifest, store = plan_study(read_study(folder / "study.toml")).manifest, Store(folder / "results")
    store.write_manifest(manifest)
    for slot in (slot for each in manifest.lines for slot in manifest.final_slots(each, each.candidates[0])):
        task = task_named(manifest.tasks[slot.line.task].settings["task"], seed=slot.seed)
        result = grade(task, slot.candidate.settings)
        about = {
            "seed": slot.seed,
            "fingerprint": task.fingerprint,
            "method_version": manifest.method_version,
            "sound": True,
            "settings": slot.candidate.settings,
            "state_accuracy": {"test": encode_floats(result.state_scores("accuracy", "test"))},
            "yardsticks": result.yardsticks(),
            "versions": {},
            "device": "cpu",
            "seconds": 1.0,
        }
        store.add(Record.from_rows(slot.run_id, about, [{"step": 1, "updates": 1, "diverged": 0, **result.measures()}]))
    return store.folder


class Oracle(FromRows):
    """q*, except that on test images of the states in `wrong` it has every value upside down."""

    def __init__(self, wrong=()):
        self.wrong = wrong

    def answer(self, task, split, rows):
        shown = np.searchsorted(task.split(split).offsets, rows, side="right") - 1
        states = (shown[:, None] == task.labels).all(axis=2).argmax(axis=1)
        flipped = np.isin(states, self.wrong) & (split == "test")
        return np.where(flipped[:, None], -1, 1) * task.truth.q_star[states]


def hostile_study():
    """Every name that a user chooses is `HOSTILE`, in a study that has every part of the report."""
    long = "W" * 300
    named = {**_about(task_named("four-rooms-all"))[0], "name": HOSTILE + long, "dataset": HOSTILE}
    lines = [line(block=HOSTILE, point={HOSTILE: f"{n}{HOSTILE}{long}"}, chosen={HOSTILE: HOSTILE}) for n in range(4)]
    failure = FailedRun("run", HOSTILE, HOSTILE, 3, HOSTILE + long, f"</pre>{HOSTILE}{long}")
    return study(*(replace(each, task_summary=named) for each in lines), title=HOSTILE + long, failures=[failure])

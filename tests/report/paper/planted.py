"""A study of the paper whose results are whatever a test says they are."""

import numpy as np
import pandas as pd
from report.planted import summary_of

from gengap.report.claims.lines import ClaimLines
from gengap.report.claims.verdicts import judge
from gengap.studies import LineResults, StudyResults, read_study
from gengap.studies.spec.claims.model import Registration

PAPER = read_study("paper").claims
STEPS = (100, 200, 300, 400)
LEVELS = {
    "accuracy_seen_train": 0.99,
    "accuracy_seen_test": 0.7,
    "observation_gap_accuracy": 0.29,
    "accuracy_held_out_states_train": 0.6,
    "accuracy_held_out_states_test": 0.5,
    "paper_state_gap_accuracy": 0.49,
    "state_gap_accuracy": 0.39,
    "held_out_state_observation_gap_accuracy": 0.1,
    "q_mse_held_out_actions_train": 10.0,
    "q_mse_held_out_actions_test": 12.0,
    "paper_action_gap_q_mse": 2.0,
    "action_gap_q_mse": 9.0,
}
RETURNS = {
    "mc_return_train": -10,
    "mc_return_test": -15,
    "return_train": -10,
    "return_test": -15,
    "optimal_return": -10,
}


def wobble(size, seeds=30):
    """Noise of mean 0 and standard deviation about 0.6 `size`, so that a 95% interval reaches 0.22 `size` each way."""
    return np.linspace(-size, size, seeds)


def line(task, regime, agent="dqn", *, seeds=30, score=0.7, uniform=None, diverged=(), early=None, **given):
    """A line. A measure is a number or one for each seed; `uniform` and `early` override it under uniform weights
    and before the last checkpoint. Every other keyword is a setting."""
    measures = LEVELS | {name: given.pop(name) for name in list(given) if name in LEVELS}
    settings = {"task": task, "dataset": "mnist-small", "corruption": 0.0, "regime": regime, "agent": agent}
    settings |= {"learning_rate": 0.001, "l2": 0.0, "dropout": 0.0, "quantiles": 10, **given}
    is_mechanism = settings["l2"] or settings["dropout"]
    steps, by_row = np.repeat(STEPS, seeds), np.tile(np.arange(seeds), len(STEPS))
    is_final, is_lost = steps == STEPS[-1], np.isin(by_row, diverged)

    def column(name, last, before):
        values = np.where(is_final, *(np.resize(np.asarray(x, float), len(steps)) for x in (last, before)))
        worst = np.inf if "mse" in name else float("gap" in name) if "accuracy" in name else values
        return np.where(is_lost, worst, values)

    columns = {name: column(name, value, (early or {}).get(name, value)) for name, value in measures.items()}
    columns |= {f"{name}_experience": values for name, values in columns.items()}
    columns |= {name: column(name, value, value) for name, value in (RETURNS | (uniform or {})).items()}
    runs = {"run_id": [f"run {seed}" for seed in by_row], "seed": by_row, "sound": True}
    frame = pd.DataFrame(runs | {"final": is_final, "step": steps, "diverged": is_lost} | columns)
    return LineResults(
        block=f"{task} {regime}",
        label=", ".join(f"{name}={value}" for name, value in {"agent": agent, **given}.items()),
        point={"agent": agent, **given},
        settings=settings,
        chosen={"learning_rate": 0.001} | ({"agent": agent} if is_mechanism else {}),
        tuned=("learning_rate", "agent") if is_mechanism else ("learning_rate",),
        selection_score=None if score is None else (score, -1.0),
        selected_by="accuracy_seen_train" if settings["corruption"] else "accuracy_seen_validation",
        frame=frame.sample(frac=1, random_state=len(agent)),  # Nothing may rest on the order of the rows.
        tuning=pd.DataFrame({"seed": [10**6, 10**6 + 1]}),
        task_summary=summary_of(task, settings["corruption"]),
        yardsticks={},
        state_accuracy={},
    )


def study(*lines, claims=PAPER):
    provenance = {"method_version": 1, "runs": 0, "seconds": 0, "devices": [], "versions": {}}
    entries = [Registration(claim.says, "", "", claims.seeds, late="") for claim in claims.claims]
    return StudyResults("paper", "Planted", "", claims, 30, [], [], provenance, list(lines), entries)


def cases(number, *lines):
    """The judgements of one claim. A mechanism's strengths that the test leaves out have lost in tuning."""
    for mechanism, values in (("l2", {0.0001, 0.001, 0.1}), ("dropout", {0.02, 0.1})):
        if given := [each.settings for each in lines if each.settings[mechanism]]:
            place = given[0]["task"], given[0]["regime"]
            rest = values - {settings[mechanism] for settings in given}
            lines += tuple(line(*place, score=0.0, **{mechanism: value}) for value in rest)
    return judge(PAPER.claims[number - 1], ClaimLines(study(*lines), PAPER))

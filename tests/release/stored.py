"""What a user reads from the samples of release 0.1.0. `record_stored.py` and `test_stored.py` both call this."""

import numpy as np

import gengap

TASKS = {
    "minigrid": {
        "task": "minigrid:MiniGrid-LavaCrossingS9N1-v0",
        "levels": 2,
        "test_levels": 1,
        "validation_levels": 1,
    },
    # Its shortest solution is longer than the 100 steps that the release gave every episode.
    "large-maze": {"task": "maze:rows=21,columns=21", "images_per_class": 2},
}
RUNS = ["run-minigrid", "run-large-maze", "run-ppo"]


def read_run(name):
    run = gengap.load_run(f"{name}.npz")
    states = np.flatnonzero(run.task.holdout.seen_states)[:5]
    return {
        "task": [run.fingerprint, run.task.horizon],
        "curves": run.curves.to_dict("list"),
        "measures": run.evaluation.measures(),
        "q": [np.asarray(run.q(run.task.observations(int(state), "train")[:1])) for state in states],
    }


def read_log(name):
    log = gengap.make_task(**TASKS[name]).load_log(f"log-{name}.npz")
    columns = ["states", "actions", "next_states", "rewards", "terminated", "truncated"]
    # The release divided MiniGrid's codes by 255, so observations are compared up to a factor.
    shown = log.observations.reshape(len(log), -1).astype(float)
    return {column: getattr(log, column) for column in columns} | {"shown": shown.mean(axis=1) / shown.max()}

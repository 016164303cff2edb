"""A study that costs milliseconds a run: a tiny dataset, and an agent that can be told to misbehave."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from typer.testing import CliRunner

from gengap import load_results
from gengap.cli import app
from gengap.executors import Failure
from gengap.studies.running.runner import run_study
from gengap.studies.spec.identity import digest
from gengap.studies.spec.planning import plan_study
from gengap.studies.spec.study_file import read_study

# With skill 1 it reads the class off the image and acts as q* does. With skill 0 it is noise.
AGENT = """
import os, time
from pathlib import Path
import numpy as np

def train(task, record, skill=0.5, flavour=0):
    control = Path(os.environ["CONTROL"])
    with open(control / "calls", "a") as calls:
        calls.write(f"{task.seed} {skill} {os.getpid()}\\n")
    while (control / f"stall-{task.seed}").exists():
        time.sleep(0.01)
    if (control / f"raise-{task.seed}").exists():
        open(control / "no such file")
    noise = np.random.normal(size=(task.observation_size, task.mdp.n_actions))
    for step in (1, 2):
        weights = skill * task.truth.q_star[:10] + (1 - skill) * noise / step
        record(step, q=lambda observations: observations @ weights)
"""

HEAD = 'task = "corridor"\ndataset = "data.npz"\nimages_per_class = 2\nagent = "toy:train"\n'
GRID = HEAD + "seeds = 3\n[grid]\nsettings.skill = [0.3, 0.6]\n"
TUNED = HEAD + "seeds = 3\n[grid]\nsettings.flavour = [0, 1]\n[tune]\nseeds = 1\nsettings.skill = [0.0, 1.0]\n"

# The real command, but for the report, which has tests of its own and takes longer than the whole study.
COMMAND = "import gengap.cli as cli; cli.run._report = lambda folder: None; {setup}; cli.main()"


def cli(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def save_dataset(path, seed=0):
    """Ten classes, each a noisy one-hot vector."""
    rng = np.random.default_rng(seed)
    labels = np.tile(np.arange(10), 9)
    images = (np.eye(10)[labels] + 0.001 * rng.random((90, 10))).astype(np.float32)
    np.savez(path, x_train=images[:60], y_train=labels[:60], x_test=images[60:], y_test=labels[60:])


class InProcess:
    """An executor with no processes, for tests of what is run rather than of where."""

    workers = 1

    def __init__(self, workers, initializer=lambda: None):
        self.initializer = initializer

    def __enter__(self):
        self.initializer()
        return self

    def __exit__(self, *exception):
        pass

    def map_unordered(self, function, jobs):
        for job in jobs:
            try:
                result = function(job)
            except (Exception, SystemExit) as error:
                result = Failure.from_exception(error)
            yield job, result


class Lab:
    """A user's folder, with the agent and the dataset in it."""

    def __init__(self, root, shelf):
        self.shelf = shelf
        self.root, self.folder, self.control = root, root / "my project", root / "control"
        self.out, self.file = root / "out", self.folder / "study.toml"
        self.folder.mkdir()
        self.control.mkdir()
        self.write("toy.py", AGENT)
        save_dataset(self.folder / "data.npz")

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")

    def plan(self, text=None, **options):
        if text is not None:
            self.write("study.toml", text)
        return plan_study(read_study(self.file), **options)

    def run(self, text=None, out=None, seeds=None, full_grid=False, **options):
        return run_study(self.plan(text, seeds=seeds, full_grid=full_grid), out or self.out, **options)

    def finish(self, text=None, out=None, **options):
        """Leave what `run` would in a new folder. All tests share one run of each study, which stays on the shelf."""
        if text is not None:
            self.write("study.toml", text)
        shared = self.shelf / digest(
            [self.file.read_text("utf-8"), (self.folder / "toy.py").read_text("utf-8"), options]
        )
        if not shared.exists():
            self.run(out=shared, **options)
        shutil.copytree(shared, out or self.out)

    def calls(self, forget=False):
        """The seed, the skill and the process of each call of the agent so far."""
        path = self.control / "calls"
        lines = path.read_text().splitlines() if path.exists() else []
        if forget:
            path.unlink(missing_ok=True)
        return [(int(seed), float(skill), int(pid)) for seed, skill, pid in map(str.split, lines)]

    def start(self, *arguments, setup="pass"):
        command = [sys.executable, "-c", COMMAND.format(setup=setup), "run", self.file, "--out", self.out, *arguments]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def assert_as_if_undisturbed(self, **options):
        self.finish(out=self.root / "undisturbed", **options)
        assert_same(self.out, self.root / "undisturbed")


def assert_same(folder, other):
    frame = load_results(folder, tuning=True)
    assert len(frame) > 0
    pd.testing.assert_frame_equal(frame, load_results(other, tuning=True), check_exact=True)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)


def is_gone(pid):
    assert pid != os.getpid()
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

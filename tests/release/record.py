"""Writes `samples/` and `numbers/` with the gengap that is installed, which must be release 054eff2.

`python record.py` makes the samples and records every part that needs no other library; `python record.py PART`
records one part.
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import program

import gengap

HERE = Path(__file__).absolute().parent


def make_samples():
    np.savez(
        "mdp.npz",
        version=1,
        transitions=[[[1, 0], [2, 0]], [[2, 1], [3, 0]], [[3, 2], [3, 0]], [[3, 3], [3, 3]]],
        probabilities=np.tile([0.75, 0.25], (4, 2, 1)),
        rewards=-np.arange(8.0).reshape(4, 2),
        start=0,
        terminal=[3],
        discount=0.9,
        action_names=["walk", "leap"],
        labels=[2, 1, 0, 0],
        held_out_actions=[(2, 1)],
    )
    task = gengap.make_task("four-rooms-all", seed=1)
    task.collect(3, max_steps=20).save("log.npz")
    short = {**program.TINY, "gradient_steps": 10, "width": 4}
    gengap.train(gengap.make_task("corridor-actions", seed=1), "qr-dqn", quantiles=3, **short).save("run.npz")
    features = np.sin(np.arange(1500.0) ** 2).reshape(300, 5), np.repeat(np.arange(10), 30)
    gengap.train(gengap.make_task("map.txt", features, images_per_class=3), **short).save("run-own-task.npz")
    program.command("run study.toml --out loose --workers 1")
    for extra in [*Path("loose").glob("report.html"), *Path("loose").rglob("*lock*")]:
        shutil.rmtree(extra) if extra.is_dir() else extra.unlink(missing_ok=True)
    shutil.copytree("loose", "packed")
    program.command("pack packed")


if not sys.argv[1:]:
    with contextlib.chdir(HERE / "samples"):
        make_samples()
for part in [getattr(program, name) for name in sys.argv[1:]] or program.PARTS + program.TRAINED:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(HERE / "samples", folder, dirs_exist_ok=True)
        (HERE / "numbers" / f"{part.__name__}.json").write_text(program.as_json(part()) + "\n", "utf-8")

"""Writes the samples that `test_stored.py` opens, and what release 0.1.0 (c3c6b90) read from them.

Run it with that release installed. The files are written once and never again: they stand for what users have stored.
"""

import contextlib
import shutil
from pathlib import Path

import program
import stored

import gengap

HERE = Path(__file__).absolute().parent
SHORT = {"width": 4, "checkpoints": 2, "learning_rate": 0.01}

with contextlib.chdir(HERE / "samples"):
    for name, arguments in stored.TASKS.items():
        task = gengap.make_task(**arguments)
        log = task.collect(3, max_steps=15)
        log.save(f"log-{name}.npz")
        gengap.train(task, experience=log, gradient_steps=200, batch_size=16, **SHORT).save(f"run-{name}.npz")
    rollouts = {"env_steps": 128, "envs": 2, "rollout_steps": 16, "batch_size": 16}
    gengap.train(gengap.make_task("corridor", seed=1), "ppo", "online", **rollouts, **SHORT).save("run-ppo.npz")
    program.command("run levels.toml --out levels --workers 1")
    program.command("pack levels")
    for extra in [*Path("levels").glob("report.html"), *Path("levels").rglob("*lock*")]:
        shutil.rmtree(extra) if extra.is_dir() else extra.unlink(missing_ok=True)

    numbers = {name: stored.read_run(name) for name in stored.RUNS}
    numbers |= {f"log-{name}": stored.read_log(name) for name in stored.TASKS}
    numbers["levels"] = program.about_frame(gengap.load_results("levels"))
(HERE / "numbers" / "stored.json").write_text(program.as_json(numbers) + "\n", "utf-8")

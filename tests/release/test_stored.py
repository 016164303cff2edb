"""Runs, logs and a result folder that release 0.1.0 stored open whole. Never edit a sample to make a test pass."""

from pathlib import Path

import numpy as np
import pytest
from release import program, stored
from release.comparing import assert_as_released, recorded

import gengap

THEN = recorded("stored")
FLOAT32 = 1e-4


@pytest.mark.parametrize("name", stored.RUNS)
def test_a_run_opens_with_its_task_scores_and_action_values(name):
    assert_as_released(stored.read_run(name), THEN[name], FLOAT32)


@pytest.mark.parametrize("name", ["run-minigrid", "run-large-maze"])
def test_grading_a_stored_agent_again_gives_its_stored_scores(name):
    run = gengap.load_run(f"{name}.npz")
    assert_as_released(
        gengap.evaluate(run.task, q=run.q, experience=run.evaluation.visits).measures(), THEN[name]["measures"], FLOAT32
    )


def test_grading_a_stored_policy_again_gives_its_stored_scores():
    run = gengap.load_run("run-ppo.npz")
    agent = {"policy": run.q.of("probabilities"), "critic": run.q.of("critic")}
    result = gengap.evaluate(run.task, experience=run.evaluation.visits, **agent)
    assert_as_released(result.measures(), THEN["run-ppo"]["measures"], FLOAT32)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "longer", "steps"),
    [("run-ppo", {"env_steps": 192}, [64, 128, 192]), ("run-minigrid", {"gradient_steps": 300}, [100, 200, 300])],
)
def test_a_stored_run_resumes(name, longer, steps):
    run = gengap.load_run(f"{name}.npz")
    resumed = gengap.train(run.task, resume=run, checkpoints=3, **longer)
    assert resumed.curves["step"].tolist() == steps
    assert_as_released(resumed.curves[:2].to_dict("list"), THEN[name]["curves"], FLOAT32)
    observations = run.task.observations(0, "train")
    assert not resumed.diverged
    assert not np.array_equal(resumed.q(observations), run.q(observations))


@pytest.mark.parametrize("name", stored.TASKS)
def test_a_log_opens_in_the_task_that_the_same_call_makes_now(name):
    assert_as_released(stored.read_log(name), THEN[f"log-{name}"])


def test_a_result_folder_on_levels_loads_and_reports():
    assert_as_released(program.about_frame(gengap.load_results("levels")), THEN["levels"])
    program.command("report levels")
    assert "levels-sample" in Path("levels/report.html").read_text("utf-8")

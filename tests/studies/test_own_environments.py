"""A user's own environment and an agent that plays, in a study and on the command line."""

import json
import pickle
import sys

import gymnasium
import numpy as np
import pytest
from enumeration.test_environments import Hall
from real_play import rollout
from studies.helpers import cli

import gengap
from gengap import InputError, load_results
from gengap.report.lines import by_task
from gengap.report.parts.tables import task_tables
from gengap.studies import open_results

# The door at the far end opens only to one who took the key at the start, which no observation shows.
HALL = """
import gymnasium, numpy as np
import gengap

resets = []

class Hall(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 9, (2,), np.int64), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        resets.append(seed)
        self.length, self.place, self.has_key = 2 + seed % 6, 0, False
        return np.array([0, self.length]), {}

    def step(self, action):
        self.has_key |= action == 0 and self.place == 0
        self.place += action
        ended = bool(self.place == self.length)
        return np.array([self.place, self.length]), float(ended and self.has_key), ended, False, {"won": self.has_key}

def make():
    return gymnasium.wrappers.TimeLimit(Hall(), 12)

def simulator():
    def step(state, action):
        ended = state[0] + action == state[1]
        return (state[0] + action, state[1]), float(ended), ended
    return gengap.Simulator(lambda seed: (0, 2 + seed % 6), step, np.array, actions=2, horizon=12)
"""
RULES = """
def state(env):
    return env.unwrapped.place, env.unwrapped.has_key

def goal(reward, info):
    return info["won"]
"""
AGENT = """
import numpy as np

def agent(observations, memory):
    "It takes the key only in halls of an even length."
    return (np.ones(len(observations), int) if memory else observations[:, 1] % 2), True

def coin(observations, memory):
    return np.full((len(observations), 2), 0.5), None

def train(task, record, way="agent"):
    if way == "recorded":
        episodes = [{"level": seed, "actions": [0] + [1] * (2 + seed % 6)} for seed in task.level_seeds("test")]
        record(1, recorded=episodes * 2)
    elif way == "coin":
        record(1, agent=coin, episodes=40)
        record(2, agent=lambda *given: (coin(*given)[0] * (np.nan if task.seed else 1), None), episodes=40)
    else:
        record(1, agent=agent)
"""
LEVELS = "levels = [0, 1]\ntest_levels = [2, 3, 5]\nvalidation_levels = 0\n"
HEAD = f'agent = "player:train"\nseeds = 1\n{LEVELS}'
STUDY = HEAD + 'task = "hall:make"\nstate = "rules:state"\ngoal = "rules:goal"\n'
OPTIONS = ["--levels", "[0,1]", "--test-levels", "[2,3,5]", "--validation-levels", "0", "--state", "rules:state"]


@pytest.fixture
def lab(lab):
    for name, text in (("hall", HALL), ("rules", RULES), ("player", AGENT)):
        lab.write(f"{name}.py", text)
    yield lab
    for name in ("hall", "rules", "player", "Registering"):
        sys.modules.pop(name, None)
    gymnasium.registry.pop("Hall-v0", None)


def identity(plan):
    return plan.manifest.lines[0].candidates[0].id


@pytest.mark.slow
def test_a_study_walks_each_level_once_and_grades_play_and_records(lab):
    lab.plan(STUDY + '[grid]\nsettings.way = ["agent", "recorded"]\n')
    planned = len(sys.modules["hall"].resets)
    lab.run()
    assert len(sys.modules["hall"].resets) == planned
    played, recorded = load_results(lab.out).to_dict("records")
    assert (played["success_train"], played["success_test"]) == (0.5, pytest.approx(1 / 3))
    assert recorded["success_test"] == 1
    assert np.isnan(recorded["success_train"])
    assert cli("report", lab.out).exit_code == 0
    assert not by_task(open_results(lab.out))[0].lines[1].unfitted
    assert "Level gap success" in " ".join(map(str, task_tables(by_task(open_results(lab.out))[0])[0].columns))


@pytest.mark.parametrize("module", ["hall", "rules"])
def test_the_environments_code_is_in_the_identity_and_goes_to_the_workers(lab, module):
    before = lab.plan(STUDY)
    (path := lab.folder / f"{module}.py").write_text(path.read_text() + "# An edit.\n")
    assert identity(lab.plan()) != identity(before)
    path.unlink()
    inputs, [(key, task)] = pickle.loads(pickle.dumps(before.inputs)), before.manifest.tasks.items()
    inputs.code.activate()
    assert inputs.make_task(key, 0).fingerprint == task.fingerprints[0]


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_an_id_may_name_the_module_that_registers_it(lab):
    lab.write("Registering.py", 'import gymnasium\ngymnasium.register("Hall-v0", "hall:Hall", max_episode_steps=12)\n')
    before = lab.plan(STUDY.replace("hall:make", "Registering:Hall-v0"))
    assert {"Registering", "hall"} <= before.inputs.code.sources.keys()
    lab.write("hall.py", HALL + "# An edit.\n")
    assert identity(lab.plan()) != identity(before)


@pytest.mark.parametrize(
    ("lines", "test_levels"),
    [
        (HEAD + 'task = "hall:simulator"', 3),
        (
            HEAD.replace(LEVELS, "levels = [0]\ntest_levels = 0\nvalidation_levels = 0\n")
            + 'task = "FrozenLake-v1,is_slippery=false"',
            0,
        ),
    ],
    ids=["simulator", "walked table"],
)
def test_simulators_and_ids_with_levels_are_families(lab, lines, test_levels):
    [task] = lab.plan(lines).manifest.tasks.values()
    assert task.summary["levels"]["test"] == test_levels


@pytest.mark.slow
def test_sampled_runs_store_their_errors_and_a_diverged_one_has_the_same_measures(lab):
    lab.run(STUDY.replace("seeds = 1", "seeds = 2") + '[settings]\nway = "coin"\n')
    frame = load_results(lab.out)
    healthy, diverged = (row.dropna() for _, row in frame[frame.final].iterrows())
    assert healthy["standard_error_success_test"] == pytest.approx((0.25 / 40) ** 0.5, rel=0.3)
    assert (diverged["diverged"], diverged["success_test"]) == (True, 0)
    assert set(diverged.index) == {name for name in healthy.index if not name.startswith("standard_error_")}


def test_recorded_episodes_cannot_meet_a_studys_shifts(lab):
    lab.write("rules.py", RULES + "def same(rng, images):\n    return images\n")
    lab.run(STUDY + 'shifts = ["rules:same"]\n[settings]\nway = "recorded"\n')
    with pytest.warns(UserWarning, match="recorded episodes cannot meet them"):
        load_results(lab.out)


@pytest.mark.slow
def test_the_commands_show_an_environment_and_grade_play_and_a_file(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    monkeypatch.setattr("gengap.report.scorecard", lambda result, path, name: results.append(result))
    results = []
    assert "2 training levels" in cli("show", "hall:make", *OPTIONS, "--goal", "rules:goal").output
    lab.write(
        "episodes.jsonl", "\n".join(json.dumps({"level": 2, "actions": [x, 1, 1, 1, 1][: 5 - x]}) for x in (0, 1))
    )
    task = ["--task", "hall:make", "--seed", "0", *OPTIONS]
    cli("evaluate", "player:coin", "--as", "agent", "--episodes", "30", *task)
    cli("evaluate", "episodes.jsonl", *task)
    assert results[0].steps().episode.nunique() == 30
    assert results[1].success("test") == 0.5
    with pytest.raises(InputError, match="add --as agent"):
        cli("evaluate", "player:agent", *task)


@pytest.mark.slow
def test_a_built_in_agent_learns_an_environment_from_its_log_and_its_run_is_saved(tmp_path):
    task = gengap.make_task(Hall(), levels=3, test_levels=1, validation_levels=0)
    envs = task.make_vector_env(2)
    assert envs.reset(seed=0)[0] in envs.observation_space
    run = gengap.train(task, agent="bc", gradient_steps=200, checkpoints=1, width=16, learning_rate=0.01)
    q = gengap.load_run(run.save(tmp_path / "run.npz")).q
    for seed in task.level_seeds("train"):
        assert rollout(Hall(), seed, lambda seen: int(q(seen[None]).argmax()), 30)[0] == 1

"""A user's Gymnasium environment, enumerated by walking, against rollouts on the real thing."""

import itertools
import random
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from real_play import NO_OTHERS, assert_agrees, graded, rollout

import gengap
from gengap import InputError
from gengap.levels.enumeration import parallel, table


class Hall(gymnasium.Env):
    """Actions: left, right, take. The seed sets the length. The far end pays 1, and the near end is a pit."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space, action_space = spaces.Box(0, 99, (2,), np.int16), spaces.Discrete(3)

    def __init__(self, limit=30, goal_pays=lambda time: 1.0, pit_pays=-1.0, step_pays=0.0, says="truncated"):
        self.limit, self.goal_pays, self.pit_pays, self.step_pays = limit, goal_pays, pit_pays, step_pays
        self.says, self.shown = says, np.zeros(2, np.int16)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.length, self.place, self.time = 4 + int(self.np_random.integers(8)), 1, 0
        return self.observe(), {}

    def observe(self):
        self.shown[:] = self.place, self.length  # It writes over the last observation.
        return self.shown

    def move(self, action):
        return self.place + (-1, 1, 0)[action]

    def step(self, action):
        self.place, self.time = self.move(action), self.time + 1
        won, fell, late = self.place == self.length, self.place == 0, self.time == self.limit
        reward = self.goal_pays(self.time) if won else self.pit_pays if fell else self.step_pays
        terminated = won or fell or (late and self.says == "terminated")
        return self.observe(), reward, terminated, late and self.says == "truncated", {"won": won}

    def render(self):
        return np.full((2, self.length, 3), self.place, np.uint8)


class Locked(Hall):
    """The last cell opens only to one who took the key in the first, which no observation shows."""

    def reset(self, **arguments):
        self.has_key = False
        return super().reset(**arguments)

    def move(self, action):
        self.has_key |= action == 2 and self.place == 1
        return min(super().move(action), self.length - (not self.has_key))


def task_of(env, levels=3, **arguments):
    return gengap.make_task(env, levels=levels, **NO_OTHERS | arguments)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"step_pays": -0.1},
        {"says": "terminated", "step_pays": -0.1},
        {"limit": 7, "step_pays": -0.1},  # Some levels are longer than that.
        {"limit": 7, "says": "terminated"},
        {"limit": None, "step_pays": -0.1},
        {"goal_pays": lambda time: 1 - 0.9 * time / 30},
    ],
)
def test_returns_and_success_are_those_of_real_rollouts(settings):
    task = task_of(Hall(**settings), levels=range(6), test_levels=2)
    assert task.horizon == (settings.get("limit", 30) or 100)
    assert_agrees(task, Hall(**settings), errs=(0.0, 0.3, 0.6))


def test_a_reward_that_falls_with_time_leaves_q_star_markov():
    task = task_of(Hall(goal_pays=lambda time: 1 - 0.9 * time / 30), levels=[0])
    steps = task.mdp.n_states - 2  # One for each cell between the pit and the goal.
    assert task.truth.v_star[0] == pytest.approx(0.99 ** (steps - 1))
    assert graded(task, lambda _: 1).optimal_return == pytest.approx(1 - 0.9 * steps / 30)


def test_wrappers_are_stepped_through():
    def make():
        env = wrappers.TransformReward(wrappers.TimeLimit(Hall(limit=None), 12), lambda reward: 3 * reward - 0.5)
        env = wrappers.TransformAction(env, lambda action: 1 - action, spaces.Discrete(2))
        space = spaces.Dict({"pixels": spaces.Box(0, 255, (2, 2), np.uint8), "text": spaces.Text(20)})
        return wrappers.TransformObservation(
            env, lambda shown: {"pixels": np.diag(shown).astype(np.uint8), "text": f"cell{shown[0]}"}, space
        )

    task = task_of(make())
    assert (task.horizon, task.mdp.n_actions) == (12, 2)
    shown = task.observations(0, "train")
    assert (shown["pixels"].dtype, shown["pixels"].shape, shown["text"]) == (np.uint8, (1, 2, 2), ["cell1"])
    assert_agrees(task, make())


def test_an_environment_with_a_table_is_read_unless_levels_are_asked_for():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    assert gengap.make_task(env).mdp.n_states == gengap.make_task("FrozenLake-v1").mdp.n_states == 16
    for given in (env, "FrozenLake-v1,is_slippery=false", "gymnasium:frozenlake-v1,is_slippery=false"):
        task = task_of(given, levels=1)
        assert task.levels.states("train").sum() == 11  # Of 16 cells, four are holes and one is the goal.
    assert_agrees(task, env)


@pytest.mark.slow
def test_taxi_is_as_its_real_rollouts():
    name = next(name for name in gymnasium.registry if name.startswith("Taxi"))
    task = task_of(gymnasium.make(name), levels=[1, 2])
    assert task.horizon == 200
    assert_agrees(task, gymnasium.make(name), errs=(0.0, 0.05))


def test_a_class_a_function_and_a_reference_make_the_same_task(tmp_path, monkeypatch):
    (tmp_path / "my_lake.py").write_text(
        "import gymnasium\ndef make():\n    return gymnasium.make('FrozenLake-v1', is_slippery=False)\n"
        "def won(reward, info):\n    return reward == 0\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert task_of(Hall).fingerprint == task_of(lambda: Hall()).fingerprint == task_of(Hall()).fingerprint
    assert graded(task_of("my_lake:make", 1, goal="my_lake:won"), lambda _: 1).success() == 1  # Down, into a hole.


def test_success_is_a_positive_last_reward_or_any_ending_if_all_end_alike_or_what_goal_says():
    right, left = (lambda _: 1), (lambda _: 0)
    alike = task_of(gymnasium.wrappers.TransformReward(Hall(), lambda _: -1.0))
    assert graded(alike, right).success() == graded(alike, left).success() == 1
    assert graded(alike, lambda _: 2).success() == 0  # Running out of time is no ending.
    unlike = Hall(goal_pays=lambda _: 0.0)
    assert task_of(unlike).goal is None
    named = task_of(unlike, goal=lambda reward, info: info["won"])
    assert (graded(named, right).success(), graded(named, left).success()) == (1, 0)
    assert task_of(Hall(goal_pays=lambda time: 15.0 - time)).goal is None  # The last reward's sign is up to the time.


def test_a_level_that_can_only_be_lost_does_not_make_losing_a_success():
    task = task_of(Hall(limit=6), levels=range(8))
    assert {0, 1} == set(graded(task, lambda _: 1).level_scores("train")["success"])
    assert graded(task, lambda _: 0).success() == 0


def test_a_truncation_that_depends_on_the_state_is_an_ending():
    class Fenced(Hall):
        def step(self, action):
            shown, _, terminated, truncated, info = super().step(action)
            fell = self.place == 0
            return shown, -1.0, terminated and not fell, truncated or fell, info

    task = task_of(Fenced())
    assert (graded(task, lambda _: 0).expected_return(), graded(task, lambda _: 0).success()) == (-1, 0)
    assert_agrees(task, Fenced(), won=lambda reward, terminated: terminated)


def test_hidden_state_is_refused_by_name_and_state_mends_it():
    with pytest.raises(InputError, match=r"actions \[[\d, ]+\].*\[[\d, ]+\].*hidden state \(has_key was.*state="):
        task_of(Locked())
    task = task_of(Locked(), state=lambda env: (env.place, env.has_key))
    lengths = [Hall().reset(seed=seed)[0][1] for seed in task.level_seeds("train")]
    assert task.levels.states("train").sum() == sum(2 * (length - 1) for length in lengths)
    assert_agrees(task, Locked(), errs=(0.0, 0.3))


def test_a_flag_that_random_play_would_hardly_find_is_refused():
    class Safe(gymnasium.Env):
        """One of 30 actions in the first of 20 rooms unlocks one of 30 in the last."""

        observation_space, action_space = spaces.Discrete(20), spaces.Discrete(30)

        def reset(self, *, seed=None, options=None):
            self.room, self.unlocked = 0, False
            return 0, {}

        def step(self, action):
            self.unlocked |= (self.room, action) == (0, 17)
            won = self.unlocked and (self.room, action) == (19, 5)
            self.room = min(self.room + (action == 0), 19)
            return self.room, float(won), won, False, {}

    with pytest.raises(InputError, match=r"hidden state \(unlocked was"):
        task_of(wrappers.TimeLimit(Safe(), 22), levels=1)


class Windy(Hall):
    def move(self, action):
        return super().move(2 if self.np_random.random() < 0.1 else action)


class Dicey(Hall):
    dice = random.Random(0)

    def move(self, action):
        return super().move(2 if self.dice.random() < 0.02 else action)


class Unseeded(Hall):
    seeds = itertools.count()

    def reset(self, **arguments):
        return super().reset(seed=next(self.seeds))


class Tiring(Hall):
    def move(self, action):
        return super().move(2 if self.time > 20 else action)


class Broken(Hall):
    def move(self, action):
        return super().move(action + 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Windy, r"actions \[.*once paid.*another time.*cause is randomness.*gengap.Simulator"),
        (Dicey, "cause is randomness"),
        (lambda: gymnasium.make("FrozenLake-v1"), "cause is randomness"),
        (Unseeded, "ignores its seed.*super\\(\\).reset"),
        (Tiring, r"cause is a clock \(time was"),
        (lambda: Hall(goal_pays=lambda time: 0.9**time), "cause is a clock"),
        (lambda: Hall(goal_pays=lambda time: float(time < 25)), "cause is a clock"),
        (lambda: wrappers.NormalizeObservation(Hall()), "running statistics"),
        (Broken, "Broken raised IndexError.* seed"),
        (lambda: Hall(step_pays=np.zeros(2)), "one finite number"),
        (lambda: gymnasium.make("Pendulum-v1"), "continuous actions.*ActionWrapper"),
        (lambda: gymnasium.make("CartPole-v1"), "states never repeat.*finite set of states"),
        (lambda: gymnasium.make_vec("CartPole-v1", 2), "single environment"),
    ],
)
def test_what_has_no_exact_model_is_refused_with_the_cause(make, message, monkeypatch):
    monkeypatch.setattr(table, "MAX_STATES_WITHOUT_REPEATS", 500)
    with pytest.raises(InputError, match=message):
        task_of(make())


@pytest.mark.parametrize(("discount", "accuracy"), [(0.5, 0.0), (1.0, 1.0)])
def test_the_discount_decides_between_a_near_prize_and_a_far_one(discount, accuracy):
    task = gengap.make_task(Hall(pit_pays=0.9), levels=[0], discount=discount, **NO_OTHERS)
    result = gengap.evaluate(task, policy=lambda seen: np.ones(len(seen), int))
    assert task.truth.optimal[0, 1] == accuracy  # The pit pays 0.9 after one step, and the far end 1 after many.
    assert (result.expected_return(), result.optimal_return) == pytest.approx((1, 0.9 + accuracy / 10))
    assert ("only under a discount of 0.5" in str(result)) == (discount == 0.5)
    larger = gengap.evaluate(
        task, policy=lambda seen: np.ones(len(seen), int), test_sets={"new": (Hall(pit_pays=0.9), [1])}
    )
    assert larger.diagnose(test_set="new").optimal_return == pytest.approx(result.optimal_return)
    with pytest.raises(InputError, match="discount is for environments"):
        gengap.make_task("mazes", discount=discount)


def test_a_level_is_pictured_at_its_start_or_after_some_actions():
    levels = task_of(Hall()).levels
    assert (levels.picture(0).max(), levels.picture(0, [1, 1, 2]).max()) == (1, 3)  # Two steps right from place 1.


def test_the_environment_goes_on_with_its_own_random_numbers_afterwards():
    used, untouched = Hall(), Hall()
    for env in (used, untouched):
        env.reset(seed=5)
    task = task_of(used)
    assert task.levels.picture(0).shape == (2, Hall().reset(seed=task.level_seeds("train")[0])[0][1], 3)
    assert [used.reset()[0][1] for _ in range(9)] == [untouched.reset()[0][1] for _ in range(9)]


@pytest.mark.slow
def test_other_processes_make_the_same_levels_and_a_copy_that_differs_is_not_used(monkeypatch, tmp_path):
    (tmp_path / "my_prices.py").write_text("HOLE = 0.0\ndef paid(reward):\n    return reward or HOLE\n")
    monkeypatch.syspath_prepend(tmp_path)
    import my_prices

    def fingerprint():
        env = wrappers.TransformReward(gymnasium.make("FrozenLake-v1", is_slippery=False), my_prices.paid)
        return task_of(env, levels=range(12)).fingerprint

    made, make = [], parallel.LevelMaker.make
    for my_prices.HOLE, made_here in ((0.0, 3), (-1.0, 12)):  # Other processes import the module anew.
        alone = fingerprint()
        with monkeypatch.context() as patch:
            patch.setattr(parallel, "SECONDS_ALONE", 0)
            patch.setattr(parallel, "usable_cores", lambda: 2)
            patch.setattr(parallel.multiprocessing, "parent_process", lambda: None)
            patch.setattr(parallel.LevelMaker, "make", lambda self, seed: made.append(seed) or make(self, seed))
            made.clear()
            assert (fingerprint(), len(made)) == (alone, made_here)


@pytest.mark.slow
def test_the_demos_agent_has_the_success_of_its_real_rollouts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "first_look.py"))
    for split in ("train", "test"):
        seeds = names["task"].level_seeds(split)
        real = [rollout(names["env"], seed, lambda shown: names["policy"]([shown])[0], 20)[1] > 0 for seed in seeds]
        assert names["result"].success(split) == pytest.approx(np.mean(real))
    assert names["result"].diagnose().largest == "level"
    assert (tmp_path / "runs" / "first-look.html").exists()


def test_a_reward_that_drops_at_a_deadline_is_shown_from_both_sides():
    with pytest.raises(InputError, match=r"(?s)(?=.*paid 1 and ended)(?=.*paid 0.5 and ended)"):
        gengap.make_task(Hall(goal_pays=lambda time: 1.0 if time < 25 else 0.5), levels=[0], **NO_OTHERS)


class LateDoor(gymnasium.Env):
    """A hall with a key at its near end. Only the level of seed 15 has a door, at the far end."""

    observation_space, action_space = spaces.Discrete(31), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.has_door, self.has_key = seed == 15, False
        self.length = 30 if self.has_door else 4
        self.place = self.length // 2
        return self.place, {}

    def step(self, action):
        self.place = max(self.place + 2 * action - 1, 0)
        self.has_key |= self.place == 0
        self.place -= self.place == self.length and self.has_door and not self.has_key
        return self.place, float(self.place == self.length), self.place == self.length, False, {}


def test_a_hidden_flag_that_matters_only_in_a_late_level_is_found():
    with pytest.raises(InputError, match="has_key"):
        gengap.make_task(wrappers.TimeLimit(LateDoor(), 48), levels=range(16), **NO_OTHERS)


def test_a_longer_horizon_is_refused_only_where_the_time_limit_hides_states():
    def door(limit):
        return wrappers.TimeLimit(LateDoor(), limit)

    arguments = {"levels": [0], "horizon": 9, **NO_OTHERS}
    with pytest.raises(InputError, match="Raise its own time limit"):  # The goal is two steps away.
        gengap.make_task(door(1), **arguments)
    assert gengap.make_task(door(5), **arguments).best_return("train", sees="state") == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": lambda self, action: (0, 0.0, True, {})}, r"must return \(observation, reward, terminated"),
        ({"reset": lambda self, seed: np.zeros(2)}, r"must return \(observation, info\)"),
    ],
)
def test_the_form_of_the_old_gym_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        gengap.make_task(type("Old", (LateDoor,), changes)(), levels=[0], **NO_OTHERS)


def test_an_environment_without_spaces_is_asked_for_its_actions():
    with pytest.raises(InputError, match="needs Discrete actions"):
        gengap.make_task(gymnasium.Env())

"""MiniGrid's own environments, and users' subclasses and wrappers, against the real thing."""

import sys
from functools import partial

import gymnasium
import numpy as np
import pytest
from minigrid.core.world_object import Ball, Floor, Goal, Lava, Wall
from minigrid.envs import CrossingEnv, EmptyEnv
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper, NoDeath, RGBImgPartialObsWrapper
from real_play import NO_OTHERS, assert_agrees, graded

import gengap
from gengap import InputError, solve
from gengap.levels import TILES, load_levels
from gengap.levels.families.minigrid import board, stock


def replay(env_id, seeds, view, episodes=6, longest=60):
    """Play random actions in both, with a growing share of optimal ones so as to get far. Returns the endings met."""
    levels = load_levels(f"minigrid:{env_id}", seeds, 0, 0, view=view)
    env = FullyObsWrapper(gymnasium.make(env_id)) if view == "full" else gymnasium.make(env_id)
    following, optimal = levels.mdp.successors()[0][..., 0], solve(levels.mdp).optimal
    rng, endings = np.random.default_rng(0), set()
    assert levels.horizon == env.unwrapped.max_steps
    for level, seed in enumerate(levels.level_seeds("train")):
        drawing, first = levels.drawings[level], levels.offsets[level]
        for skill in np.linspace(0, 1, episodes):
            (shown, _), (state,) = env.reset(seed=seed), np.flatnonzero(levels.level_start * (levels.level_of == level))
            for _ in range(min(longest, levels.horizon)):
                assert shown["image"].tobytes() == levels.frames[levels.frame_of[state]].tobytes()
                assert tuple(drawing.places[state - first, :0:-1]) == tuple(env.unwrapped.agent_pos)
                assert [(0, -1), (0, 1), (-1, 0), (1, 0)][drawing.facing[state - first]] == tuple(env.unwrapped.dir_vec)
                action = rng.choice(np.flatnonzero(optimal[state] | (rng.random() >= skill)))
                shown, reward, terminated, _, _ = env.step(action)
                paid, state = levels.mdp.rewards[state, action], following[state, action]
                assert (terminated, reward > 0, reward > 0) == (levels.mdp.terminal[state], levels.goal[state], paid)
                if terminated:
                    endings.add("won" if reward else "lost")
                    break
    return endings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "view"),
    [
        *((name, view) for name in ("Empty-Random-6x6", "DoorKey-5x5") for view in ("partial", "full")),
        *((name, "partial") for name in ("FourRooms", "LavaCrossingS9N1", "SimpleCrossingS9N2", "DistShift1")),
        *((name, "partial") for name in ("LavaGapS5", "MemoryS7", "MultiRoom-N2-S4", "RedBlueDoors-6x6", "Unlock")),
        ("KeyCorridorS3R1", "partial"),
    ],
)
def test_random_actions_show_and_end_as_in_the_real_environment(name, view):
    assert "won" in replay(f"MiniGrid-{name}-v0", [0], view)


def test_lava_ends_an_episode_without_success():
    assert replay("MiniGrid-LavaGapS5-v0", [1, 2, 3], "partial") == {"won", "lost"}


def test_an_empty_room_has_the_states_and_the_value_that_counting_gives():
    levels = load_levels("minigrid:minigrid-empty-5x5-v0,discount=0.9", 1, 0, 0)
    assert levels.states("train").sum() == 8 * 4
    assert solve(levels.mdp).v_star[0] == pytest.approx(0.9**4)  # On, on, turn, on, and on into the goal.
    (drawing,) = levels.drawings
    assert [TILES[tile] for tile in drawing.stages[0].diagonal()] == ["wall", "floor", "floor", "goal", "wall"]
    assert drawing.arrows[0].tolist() == [0, 1, 3, -1, -1, -1, -1]  # It faces right.


def test_too_few_levels_are_refused_before_any_is_enumerated(monkeypatch):
    monkeypatch.delattr(stock, "search")
    with pytest.raises(InputError, match="at most 6 distinct levels"):
        load_levels("minigrid:MiniGrid-DoorKey-5x5-v0", 5, 1, 1)


@pytest.mark.slow
def test_grids_that_differ_only_in_where_the_key_lies_are_one_level():
    name = "minigrid:MiniGrid-DoorKey-5x5-v0"  # The door has two places, and the key can be dropped anywhere.
    levels = load_levels(name, 1, 1, 0)
    assert sorted(np.argwhere(each.stages[0] == TILES.index("door"))[0, 0] for each in levels.drawings) == [1, 2]
    with pytest.raises(InputError, match="only 2 distinct levels"):
        load_levels(name, 2, 1, 0)


def test_a_level_is_enumerated_once_unless_its_file_is_damaged(monkeypatch, tmp_path):
    calls, real = [], stock.search
    monkeypatch.setenv("GENGAP_LEVEL_CACHE", str(tmp_path))
    monkeypatch.setattr(stock, "search", lambda *arguments: calls.append(1) or real(*arguments))

    def load(options="", seed=0):
        levels = load_levels(f"minigrid:MiniGrid-Empty-5x5-v0{options}", 1, 0, 0, seed=seed)
        return levels.mdp.fingerprint, levels.frames.tobytes()

    first = load()
    assert (load(seed=1), len(calls)) == (first, 1)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert (load(), load(), len(calls)) == (first, first, 2)
    assert len({first, load(",view=full"), load(",agent_view_size=3")}) == 3


def test_the_return_is_minigrids_own():
    task = gengap.make_task("minigrid:MiniGrid-Empty-5x5-v0,max_steps=12", levels=1, **NO_OTHERS)
    best = gengap.evaluate(task, policy=lambda images: np.full(len(images), 6)).optimal_return
    assert best == pytest.approx(1 - 0.9 * 5 / 12)


def test_a_format_is_taken_only_if_the_environment_has_it_already():
    asked = {"levels": [0], "observation_format": "image", "observation_dtype": "uint8", **NO_OTHERS}
    assert gengap.make_task(ImgObsWrapper(Room()), **asked).observations(0, "train").shape == (1, 7, 7, 3)
    with pytest.raises(InputError, match=r"cannot apply.*ImgObsWrapper"):
        gengap.make_task("MiniGrid-Empty-5x5-v0", **asked)


@pytest.mark.slow
def test_listed_seeds_keep_their_own_starts():
    name = "MiniGrid-Empty-Random-5x5-v0"
    assert_agrees(gengap.make_task(name, levels=range(30), **NO_OTHERS), gymnasium.make(name))


def test_the_quick_search_and_the_walk_make_the_same_level():
    name = "MiniGrid-LavaGapS5-v0"
    quick, walked = (load_levels(given, [1], 0, 0) for given in (name, gymnasium.make(name)))
    assert quick.mdp.fingerprint == walked.mdp.fingerprint
    assert gengap.nested.equal(quick.frames, walked.frames)
    np.testing.assert_allclose(quick.reward_slopes, walked.reward_slopes)
    for part in ("stages", "places", "arrows", "facing"):
        np.testing.assert_array_equal(*(getattr(each.drawings[0], part) for each in (quick, walked)))


@pytest.mark.slow
def test_no_cached_level_serves_another_environment_or_changed_code(monkeypatch, tmp_path):
    monkeypatch.setenv("GENGAP_LEVEL_CACHE", str(tmp_path))

    def first_image(name):
        levels = load_levels(f"minigrid:{name}", [0], 0, 0)
        return levels.frames[levels.frame_of[0]]

    small = partial(CrossingEnv, size=5, max_steps=20, obstacle_type="wall")
    for name, maker in {"Plain-v0": lambda: small(), "Xray-v0": lambda: small(agent_view_size=3)}.items():
        monkeypatch.setitem(gymnasium.registry, name, gymnasium.envs.registration.EnvSpec(name, maker))
        np.testing.assert_array_equal(first_image(name), maker().reset(seed=0)[0]["image"])
    assert not list(tmp_path.iterdir())

    def states():
        return load_levels("minigrid:MiniGrid-LavaGapS5-v0,max_steps=20", [0], 0, 0).mdp.fingerprint

    before = states()
    with monkeypatch.context() as patch:  # The optimal path does not show this change.
        patch.setattr(Lava, "can_pickup", lambda self: False)
        assert not stock.is_stock(gymnasium.make("MiniGrid-LavaGapS5-v0"))
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["minigrid.core.constants"], "__file__", __file__)  # As if that file were edited.
        assert not stock.is_stock(gymnasium.make("MiniGrid-LavaGapS5-v0"))
    assert stock.is_stock(gymnasium.make("MiniGrid-LavaGapS5-v0"))
    assert (states(), len(list(tmp_path.iterdir()))) == (before, 1)


class Room(EmptyEnv):
    """Two by two cells, with the goal in the corner opposite the start."""

    def __init__(self):
        super().__init__(size=4, max_steps=20)


class Switch(Wall):
    def toggle(self, env, position):
        self.pressed = True


class Switched(Room):
    """The goal pays only once a wall that never looks different has been pressed."""

    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        self.put_obj(Switch(), 0, 1)

    def _reward(self):
        return super()._reward() * getattr(self.grid.get(0, 1), "pressed", 0)


class Deliver(Room):
    """It is won by saying "done" once the ball lies where the goal was."""

    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        self.grid.set(2, 2, None)
        self.ball = Ball()
        self.put_obj(self.ball, 2, 1)

    def step(self, action):
        shown, reward, terminated, *rest = super().step(action)
        won = action == self.actions.done and tuple(self.ball.cur_pos) == (2, 2)
        return shown, self._reward() if won else reward, terminated or won, *rest


class Short(Room):
    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        self.max_steps = self._rand_int(6, 12)


class Grey(Room):
    def step(self, action):
        shown, *rest = super().step(action)
        return shown | {"image": shown["image"] * np.array([1, 0, 1], np.uint8)}, *rest

    def reset(self, **arguments):
        shown, info = super().reset(**arguments)
        shown["image"][..., 1] = 0
        return shown, info


class Trap(Room):
    def step(self, action):
        shown, reward, terminated, truncated, info = super().step(action)
        return shown, reward, terminated, truncated or tuple(self.agent_pos) == (2, 1), info


class Coin(Room):
    """A tile pays once, and the environment remembers that in an attribute of its own."""

    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        self.put_obj(Floor(), 1, 2)
        self.taken = set()

    def step(self, action):
        shown, reward, *rest = super().step(action)
        if tuple(self.agent_pos) == (1, 2) and not self.taken:
            self.taken.add("coin")
            reward += 0.5
        return shown, reward, *rest


class SecondGoal(Room):
    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        self.put_obj(Goal(), 1, 2)


def three_actions():
    env = ImgObsWrapper(gymnasium.make("MiniGrid-LavaGapS5-v0", max_steps=20))
    env.action_space = gymnasium.spaces.Discrete(3)
    return env


def costly_lava():
    env = three_actions()
    return gymnasium.wrappers.TransformReward(
        env, lambda paid: -1 if env.unwrapped.grid.get(*env.unwrapped.agent_pos) and not paid else paid
    )


def pixels():
    return RGBImgPartialObsWrapper(NoDeath(gymnasium.make("MiniGrid-LavaGapS5-v0", max_steps=20), ("lava",)), 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        *(Switched, Deliver, Short, Grey, Trap, Coin, SecondGoal, three_actions, costly_lava),
        pixels,
    ],
)
def test_subclasses_and_wrappers_are_as_their_real_rollouts(make):
    task = gengap.make_task(make(), levels=[0, 1], **NO_OTHERS)
    assert graded(task, lambda _: 0).optimal_return > 0
    assert_agrees(task, make(), errs=(0.0, 0.2, 0.4))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["MiniGrid-GoToDoor-5x5-v0", "BabyAI-GoToObjS4-v0"])
def test_a_mission_that_changes_is_part_of_the_observation(name):
    task = gengap.make_task(f"minigrid:{name}", levels=[0, 1], **NO_OTHERS)
    assert task.observations(0, "train")["mission"] == [gymnasium.make(name).reset(seed=0)[0]["mission"]]
    assert_agrees(task, gymnasium.make(name))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MiniGrid-Dynamic-Obstacles-6x6-v0", "cause is randomness"),
        ("MiniGrid-DoorKey-8x8-v0", "more than 500 states"),
        ("MiniGrid-DoorKey-5x5-v0,view=map", "Choose from: partial, full"),
        ("MiniGrid-DoorKey-7x7-v0", "cannot make"),
        ("FrozenLake-v1", "not a MiniGrid environment"),
    ],
)
def test_environments_are_refused_by_name(text, message, monkeypatch):
    monkeypatch.setattr(board, "MAX_LEVEL_STATES", 500)
    with pytest.raises(InputError, match=message):
        load_levels(f"minigrid:{text}", 5, 0, 0)


def test_without_minigrid_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "minigrid.minigrid_env", None)
    with pytest.raises(InputError, match=r"pip install .gengap\[minigrid\]"):
        load_levels("minigrid:MiniGrid-Empty-5x5-v0")

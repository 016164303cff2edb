"""The enumeration against the real MiniGrid."""

import random
import sys

import gymnasium
import numpy as np
import pytest
from minigrid.core.world_object import Goal, Wall
from minigrid.envs import EmptyEnv
from minigrid.wrappers import FullyObsWrapper

from gengap import InputError, solve
from gengap.levels import TILES, load_levels
from gengap.levels.families import minigrid as family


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
    monkeypatch.delattr(family, "enumerate_level")
    with pytest.raises(InputError, match="at most 6 distinct levels"):
        load_levels("minigrid:MiniGrid-DoorKey-5x5-v0", 5, 1, 1)


def test_grids_that_differ_only_in_where_the_key_lies_are_one_level():
    name = "minigrid:MiniGrid-DoorKey-5x5-v0"  # The door has two places, and the key can be dropped anywhere.
    levels = load_levels(name, range(12), 0, 0)
    assert sorted(np.argwhere(each.stages[0] == TILES.index("door"))[0, 0] for each in levels.drawings) == [1, 2]
    with pytest.raises(InputError, match="only 2 distinct levels"):
        load_levels(name, 2, 1, 0)


def test_a_level_is_enumerated_once_unless_its_file_is_damaged(monkeypatch, tmp_path):
    calls, real = [], family.enumerate_level
    monkeypatch.setenv("GENGAP_LEVEL_CACHE", str(tmp_path))
    monkeypatch.setattr(family, "enumerate_level", lambda *arguments: calls.append(1) or real(*arguments))

    def load(options="", seed=0):
        levels = load_levels(f"minigrid:MiniGrid-Empty-5x5-v0{options}", 1, 0, 0, seed=seed)
        return levels.mdp.fingerprint, levels.frames.tobytes()

    first = load()
    assert (load(seed=1), len(calls)) == (first, 1)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert (load(), load(), len(calls)) == (first, first, 2)
    assert len({first, load(",view=full"), load(",agent_view_size=3")}) == 3


class Switch(Wall):
    def __init__(self):
        super().__init__("red")

    def toggle(self, env, position):
        self.color = "blue"


class Custom(EmptyEnv):
    """A room of 3 by 3 cells with one twist, whose hidden part only the far corner touches."""

    def __init__(self, twist, **arguments):
        super().__init__(size=5, **arguments)
        self.twist = twist

    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        self.rang = False
        if self.twist == "switch":
            self.put_obj(Switch(), 2, 2)
        if self.twist == "second goal":
            self.put_obj(Goal(), 1, 3)
        if self.twist == "no goal":
            self.grid.set(3, 3, None)

    def step(self, action):
        if self.twist == "dice" and random.random() < 0.5:
            action = 0
        shown, reward, *rest = super().step(action)
        in_corner = tuple(self.agent_pos) == (1, 3)
        self.rang |= self.twist == "bell" and in_corner
        bonus = in_corner and self.twist in ("coin", "second goal")
        return shown, reward + bonus, *rest


@pytest.fixture
def custom(monkeypatch):
    def register(twist, **arguments):
        spec = gymnasium.envs.registration.EnvSpec("Custom-v0", Custom, kwargs={"twist": twist}, **arguments)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return spec.id

    return register


def test_a_users_own_object_may_change(custom):
    assert "won" in replay(custom("switch"), [0], "full")
    assert load_levels(f"minigrid:{custom('switch')}", 1, 0, 0).states("train").sum() == 7 * 4 * 2


def test_a_registered_time_limit_is_the_horizon(custom):
    assert load_levels(f"minigrid:{custom(None, max_episode_steps=9)}", 1, 0, 0).horizon == 9


@pytest.mark.parametrize(
    ("twist", "message"),
    [
        ("bell", "change its attribute 'rang'"),
        ("dice", "do not always lead to the same place"),
        ("coin", "pays 1 for something other than its goal"),
        ("second goal", "for something other than its goal"),
        ("no goal", "no goal that can be reached"),
    ],
)
def test_what_a_grid_cannot_hold_is_refused(custom, twist, message, monkeypatch):
    monkeypatch.setattr(random, "random", random.Random(0).random)
    with pytest.raises(InputError, match=f"Custom-v0 cannot be enumerated: .*{message}"):
        load_levels(f"minigrid:{custom(twist)}", 1, 0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MiniGrid-Dynamic-Obstacles-6x6-v0", "draw random numbers"),
        ("MiniGrid-GoToDoor-5x5-v0", "mission changes with the seed"),
        ("BabyAI-GoToRedBall-v0", "BabyAI keeps track"),
        ("MiniGrid-DoorKey-8x8-v0", "more than 500 states"),
        ("MiniGrid-DoorKey-5x5-v0,view=map", "Choose from: partial, full"),
        ("MiniGrid-DoorKey-7x7-v0", "cannot make"),
        ("FrozenLake-v1", "not a MiniGrid environment"),
    ],
)
def test_environments_are_refused_by_name(text, message, monkeypatch):
    monkeypatch.setattr("gengap.levels.enumeration.board.MAX_LEVEL_STATES", 500)
    with pytest.raises(InputError, match=message):
        load_levels(f"minigrid:{text}", 5, 0, 0)


def test_without_minigrid_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "minigrid.minigrid_env", None)
    with pytest.raises(InputError, match=r"pip install .gengap\[minigrid\]"):
        load_levels("minigrid:MiniGrid-Empty-5x5-v0")

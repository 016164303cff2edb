"""Tasks as text: built-in prompts, a user's own environment, and what training needs."""

import gymnasium
import numpy as np
import pytest
from chat.planted_models import FEW, STEPS, Model, cells_of, solution

import gengap
from gengap.adapters import chat_agent, step_reward
from gengap.errors import InputError
from gengap.tasks.packing import pack_task, unpack_task


@pytest.fixture(scope="module")
def task():
    return gengap.make_task("sokoban", view="text", **FEW)


@pytest.mark.parametrize("family", ["sokoban", "frozen-lake:slip=0.2", "mazes:window=5", "key-door", "t-maze:length=4"])
def test_splits_show_the_same_grid_with_no_symbol_in_common(family):
    task = gengap.make_task(family, view="text", images_per_class=2, **FEW)
    states = np.flatnonzero(~task.mdp.terminal)[::7]
    prompts = [[task.observations(s, split)[0] for s in states] for split in ("train", "validation", "test")]
    symbols = [set("".join(prompt.split("\n\n")[2] for prompt in each).split()) for each in prompts]
    symbols = [set("".join(each)) for each in symbols]
    assert sum(map(len, symbols)) == len(set.union(*symbols))
    assert list(map(cells_of, prompts[0])) == list(map(cells_of, prompts[2]))
    env = task.make_env("test", shift="coordinates")
    assert env.reset(seed=0)[0] in env.observation_space


def test_values_are_those_of_a_plain_search_of_the_prompt(task):
    frame = task.prompts("test")
    lengths = np.array([len(solution(cells_of(prompt))) for prompt in frame["prompt"]])
    np.testing.assert_allclose(frame.filter(like="q_").max(axis=1), -(1 - 0.99**lengths) / 0.01)
    assert set(frame["level"]) == set(task.level_seeds("test"))


def test_a_saved_task_has_the_same_prompts(task):
    again = unpack_task(*pack_task(task))
    assert again.fingerprint == task.fingerprint
    assert again.prompts("test").equals(task.prompts("test"))


def test_step_reward_is_minus_the_regret_and_no_answer_is_worst(task):
    frame, reward = task.prompts("train"), step_reward(task)
    values, found = frame.filter(like="q_"), {}
    for move in STEPS:
        found[move] = reward(completions=[f"Answer: {move}"] * len(frame), **frame.to_dict("list"))
        np.testing.assert_allclose(found[move], frame[f"q_{move}"] - values.max(axis=1), atol=1e-8)
    silent = reward([[{"role": "assistant", "content": "Hm"}]] * len(frame), state=frame["state"].tolist())
    assert (silent < np.min(list(found.values()), axis=0)).all()
    with pytest.raises(InputError, match="Keep the column"):
        reward(["up"])


class Rooms(gymnasium.Env):
    """A row of rooms, stepped with words."""

    action_space = observation_space = gymnasium.spaces.Text(99, charset=set(map(chr, range(32, 127))))

    def reset(self, seed=None, options=None):
        self.room, self.exit = 0, 2 + seed % 5
        return self.seen(), {}

    def step(self, action):
        self.room = max(self.room + {"go east": 1, "go west": -1}[action], 0)
        return self.seen(), -1.0, self.room == self.exit, False, {}

    def seen(self):
        return f"You are in room {self.room}. The exit is in room {self.exit}, to the east."


def test_an_environment_that_takes_words_is_played_with_them():
    levels = {"levels": [0, 1], "test_levels": [3], "validation_levels": 0}
    task = gengap.make_task(Rooms(), action_words=["go west", "go east"], **levels)
    model = Model(lambda prompt: "I will GO EAST." if "from: go west, go east" in prompt else "")
    assert gengap.evaluate(task, agent=chat_agent(model)).expected_return("test") == -5
    with pytest.raises(InputError, match="a different word for each action"):
        gengap.make_task(Rooms(), action_words=["go west", "Go West"], **levels)


def test_what_does_not_suit_text_is_refused(task):
    tiles = gengap.make_task("sokoban", **FEW)
    for call, message in [
        (lambda: gengap.evaluate(tiles, agent=chat_agent(Model())), 'view="text"'),
        (lambda: tiles.shifted("coordinates"), 'view="text"'),
        (lambda: task.shifted("rotate:30"), "coordinates or action-names"),
        (lambda: task.numeric_model, "Use another view"),
        (lambda: gengap.evaluate(tiles, policy=len, budget=5), "budget goes with"),
        (lambda: gengap.evaluate(tiles, agent=max, budget=5), "budget counts"),
        (lambda: chat_agent(Model(), cache="replies"), "cache needs a name"),
        (lambda: gengap.make_task("sokoban", levels=0, test_levels=0), "nothing to play"),
    ]:
        with pytest.raises(InputError, match=message):
            call()

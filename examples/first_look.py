"""An ordinary Gymnasium environment and an agent that gengap did not train, graded as they are."""

from collections import defaultdict

import gymnasium
import numpy as np

import gengap

MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


class Lava(gymnasium.Env):
    """Reach the coin in a 5×5 room, and avoid the lava. The agent sees the way to the coin, and lava beside it."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = gymnasium.spaces.Box(-4, 4, (6,), np.int64)
    action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.coin, *self.lava = (divmod(int(cell), 5) for cell in self.np_random.choice(25, 6, False))
        return self.observe(), {}

    def observe(self):
        near = [tuple(self.place + move) in self.lava for move in MOVES]
        return np.array([*np.subtract(self.coin, self.place), *near])

    def step(self, action):
        self.place = tuple(np.clip(self.place + MOVES[action], 0, 4).tolist())
        reward = (self.place == self.coin) - (self.place in self.lava)
        return self.observe(), reward, reward != 0, False, {}

    def render(self):
        """Lava is red, the coin yellow and the agent blue."""
        image = np.full((5, 5, 3), 235, np.uint8)
        image[tuple(zip(*self.lava, strict=True))] = (200, 60, 30)
        image[self.coin], image[self.place] = (240, 200, 40), (0, 114, 178)
        return image


def q_learning(env, seeds, episodes=2500):
    table, rng = defaultdict(lambda: np.zeros(4)), np.random.default_rng(0)
    for seed in rng.choice(seeds, episodes).tolist():
        values, over = table[tuple(env.reset(seed=seed)[0])], False
        while not over:
            action = rng.integers(4) if rng.random() < 0.5 else values.argmax()
            observation, reward, terminated, truncated, _ = env.step(action)
            following, over = table[tuple(observation)], terminated or truncated
            values[action] += 0.3 * (reward + 0.8 * following.max() * (not terminated) - values[action])
            values = following
    return lambda observations: np.array([table[tuple(each)].argmax() for each in observations])


env = gymnasium.wrappers.TimeLimit(Lava(), 20)
task = gengap.make_task(env, levels=20, test_levels=50, validation_levels=10)
policy = q_learning(env, task.level_seeds("train"))
result = gengap.evaluate(task, policy=policy)
print(result)
print("\nScorecard:", gengap.scorecard(result, "runs/first-look.html", name="Q-learning"))

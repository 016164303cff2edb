"""An environment of your own and a Stable-Baselines3 model give a scorecard in five lines.

Needs: pip install stable-baselines3
"""

import gymnasium
import numpy as np
from stable_baselines3 import PPO

import gengap


class Orchard(gymnasium.Env):
    """Walk to the apple on a 4 by 4 field, and not into the well. Each seed puts them, and you, somewhere else."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = gymnasium.spaces.Box(-3, 3, (4,), np.int64)  # Where the apple and the well are, seen from you.
    action_space = gymnasium.spaces.Discrete(4)  # Up, down, left and right.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.apple, self.well = np.column_stack(divmod(self.np_random.choice(16, 3, replace=False), 4))
        return self.observe(), {}

    def step(self, action):
        self.place = np.clip(self.place + [(-1, 0), (1, 0), (0, -1), (0, 1)][action], 0, 3)
        won, fell = np.array_equal(self.place, self.apple), np.array_equal(self.place, self.well)
        return self.observe(), 1.0 if won else -1.0 if fell else -0.02, won or fell, False, {}

    def observe(self):
        return np.concatenate([self.apple - self.place, self.well - self.place])

    def render(self):
        image = np.full((4, 4, 3), (200, 230, 190), np.uint8)
        image[*self.place], image[*self.apple], image[*self.well] = (0, 110, 180), (220, 40, 40), (40, 40, 40)
        return image.repeat(20, axis=0).repeat(20, axis=1)


env = gymnasium.wrappers.TimeLimit(Orchard(), 20)
task = gengap.make_task(env, levels=20, test_levels=50, validation_levels=0)
model = PPO("MlpPolicy", task.make_env("train"), n_steps=512, batch_size=256, learning_rate=3e-3, seed=0).learn(8000)
result = gengap.evaluate(task, agent=gengap.adapters.sb3_agent(model))
gengap.scorecard(result, "scorecard.html", name="PPO")

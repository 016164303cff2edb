"""Train Stable-Baselines3's DQN online in the corridor, and grade it as it learns.

Needs: pip install stable-baselines3
"""

from stable_baselines3 import DQN

import gengap
from gengap.adapters import SB3Callback, sb3_q

task = gengap.make_task("corridor", seed=0)
env = task.make_env("train", max_episode_steps=None)  # A random walk seldom reaches the end in the usual 100 steps.

model = DQN(
    "MlpPolicy",
    env,
    learning_rate=2e-3,
    learning_starts=20_000,
    buffer_size=23_000,
    batch_size=128,
    train_freq=1,
    target_update_interval=200,
    seed=task.seed,
)
model.learn(20_000)  # Random steps only, so that the replay holds the whole corridor.

callback = SB3Callback(task, env_steps=1000)
model.learn(3000, callback=callback, reset_num_timesteps=False)
print(callback.curves[["step", "accuracy_seen_train", "accuracy_seen_test", "return_test"]], end="\n\n")

result = gengap.evaluate(task, q=sb3_q(model), experience=env)
print(result)

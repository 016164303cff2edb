"""Train MaskablePPO where some actions are held out, then see how often it picks them once the mask is off.

Needs: pip install sb3-contrib
"""

from sb3_contrib import MaskablePPO

import gengap
from gengap.adapters import sb3_q

# A short corridor, so that PPO finds its end within seconds.
task = gengap.make_task("corridor:length=4,actions=6", held_out_actions=0.25, seed=0)
env = task.make_env("train")  # Refuses a held-out action. MaskablePPO finds its action_masks() by itself.

model = MaskablePPO("MlpPolicy", env, n_steps=256, n_epochs=5, learning_rate=2e-3, seed=task.seed, device="cpu")
model.learn(3072)

print(f"Held-out pairs taken in training: {env.visits().counts[task.holdout.held_out_actions].sum()}\n")
print(gengap.evaluate(task, q=sb3_q(model), experience=env))

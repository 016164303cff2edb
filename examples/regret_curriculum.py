"""A curriculum that plays each training maze in proportion to the agent's exact regret there."""

from collections import defaultdict

import numpy as np

import gengap

task = gengap.make_task("mazes:rows=5,columns=5", levels=20, validation_levels=2, test_levels=2)
env, rng = task.make_env("train"), np.random.default_rng(0)
table = defaultdict(lambda: np.zeros(env.action_space.n))  # Tabular Q-learning stands in for your agent.


def q(observations):
    return np.array([table[observation.tobytes()] for observation in observations])


observation, _ = env.reset(seed=0)
for stage in range(1, 31):
    for _ in range(2000):
        values = table[observation.tobytes()]
        action = rng.choice(np.flatnonzero((values == values.max()) | (rng.random() < 0.3)))
        observation, reward, terminated, truncated, _ = env.step(action)
        values[action] = reward + task.mdp.discount * (not terminated) * table[observation.tobytes()].max()
        if terminated or truncated:
            observation, _ = env.reset()

    regret = gengap.evaluate(task, q=q).level_scores("train").set_index("seed")["regret"]
    print(f"stage {stage}: mean regret {regret.mean():.2f}, levels left {np.count_nonzero(regret > 1e-9)}")
    if regret.max() <= 1e-9:
        break
    env.set_level_weights(regret)  # A level that the agent has mastered is no longer played.

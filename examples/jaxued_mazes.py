"""JaxUED's mazes as a gengap task: generated mazes to train on, and its named mazes to test on.

Needs: pip install jaxued
"""

import jax
import numpy as np
from jaxued.environments.maze import Level, Maze, make_level_generator
from jaxued.environments.maze.level import prefabs

import gengap

NAMED = ["SixteenRooms", "SixteenRooms2", "Labyrinth", "LabyrinthFlipped", "Labyrinth2"]
NAMED += ["StandardMaze", "StandardMaze2", "StandardMaze3"]
NAMED_SEEDS = range(2**31, 2**31 + len(NAMED))  # A count of levels draws seeds below these.

env, key = Maze(), jax.random.key(0)  # Its steps are given a key, but draw nothing.
params, generate = env.default_params, make_level_generator(13, 13, n_walls=25)
generated = jax.jit(lambda seed: env.init_state_from_level(generate(jax.random.key(seed))))


def reset(seed):
    if seed not in NAMED_SEEDS:
        return generated(seed)
    return env.init_state_from_level(Level.from_str(prefabs[NAMED[NAMED_SEEDS.index(seed)]]))


def step(state, action):
    _, state, reward, done, _ = env.step_env(key, state, action, params)
    return state, reward, done


# Of the seven actions, only the first three do anything in a maze.
mazes = gengap.Simulator(
    reset, step, env.get_obs, ["left", "right", "forward"], params.max_steps_in_episode, ignore=["time"], name="JaxUED"
)


def policy(observations):
    """Your agent goes here. This one mostly goes forward, and turns at a wall."""
    blocked = observations["image"][:, 3, 2, 0] == 2
    return np.where(blocked[:, None], [0.5, 0.5, 0.0], [0.1, 0.1, 0.8])


if __name__ == "__main__":
    task = gengap.make_task(mazes, levels=20, test_levels=NAMED_SEEDS, validation_levels=0)
    result = gengap.evaluate(task, policy=policy)
    scores = result.level_scores("test")
    print(scores.assign(maze=[NAMED[NAMED_SEEDS.index(seed)] for seed in scores["seed"]]).to_string())

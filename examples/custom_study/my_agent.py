"""An agent in plain NumPy: fitted Q-iteration, by ridge regression on random features of the pixels."""

import numpy as np


def train(task, record, features=256, ridge=1.0, iterations=60):
    log = task.collect()  # The log that the built-in agents learn from, so the comparison is paired.
    rng = np.random.default_rng(task.seed)
    projection = rng.normal(size=(task.observation_size, features)).astype(np.float32) / task.observation_size**0.5

    def encode(observations):
        hidden = np.maximum(observations @ projection, 0)
        return np.column_stack([hidden, np.ones(len(hidden))])

    now, after = encode(log.observations), encode(log.next_observations)
    steps = [log.actions == action for action in range(task.mdp.n_actions)]
    solvers = [np.linalg.solve(now[rows].T @ now[rows] + ridge * np.eye(features + 1), now[rows].T) for rows in steps]
    weights = np.zeros((features + 1, task.mdp.n_actions))

    def q(observations):
        return encode(observations) @ weights

    for iteration in range(1, iterations + 1):
        targets = log.rewards + task.mdp.discount * ~log.terminated * (after @ weights).max(axis=1)
        weights = np.column_stack([solver @ targets[rows] for solver, rows in zip(solvers, steps, strict=True)])
        if iteration % 20 == 0 or iteration == iterations:
            record(iteration, q=q, experience=log)

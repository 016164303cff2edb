import numpy as np


def train(task, record, episodes=3):
    log = task.collect(episodes, policy="optimal")
    images = log.observations

    def policy(observations):
        return log.actions[np.argmax(2 * observations @ images.T - (images**2).sum(axis=1), axis=1)]

    record(episodes, policy=policy, experience=log)

"""Two networks learn towards the lower of their targets, after "Maxmin Q-learning". Use agent="twin_q:TwinQ"."""

import jax

from gengap.training import MLP, Agent, take


class TwinQ(Agent):
    network = MLP(width=64)

    def init(self, key, observation_shape, n_actions):
        return [self.network.init(each, observation_shape, n_actions) for each in jax.random.split(key)]

    def values(self, pair, observations):
        return jax.numpy.minimum(*(self.network.apply(params, observations) for params in pair))

    def update(self, state, steps, context):
        targets = steps.rewards + steps.discounts * self.values(state.target, steps.next_observations).max(axis=1)

        def loss(pair):
            taken = [take(self.network.apply(params, steps.observations), steps.actions) for params in pair]
            return sum(((each - targets) ** 2).mean() for each in taken)

        return state.minimize(loss, context)

"""A recurrent policy in JAX learns to carry the T-maze's cue to the junction, and is graded as it plays."""

import jax
import jax.numpy as jnp
import optax

import gengap

HIDDEN = 32
task = gengap.make_task("t-maze:length=5", levels=30, test_levels=30, validation_levels=0)

# Demonstrations. Every episode of a T-maze has the same length, so they stack as [steps, episodes, ...].
log = task.collect(episodes=200, policy="optimal")
observations = log.observations.reshape(200, -1, task.observation_size).swapaxes(0, 1)
turns = log.actions.reshape(200, -1)[:, -1]


def step(params, hidden, observations):
    hidden = jnp.tanh(observations @ params["input"] + hidden @ params["recurrent"])
    return hidden, hidden @ params["head"]


def loss(params):
    _, logits = jax.lax.scan(lambda hidden, each: step(params, hidden, each), jnp.zeros((200, HIDDEN)), observations)
    return optax.softmax_cross_entropy_with_integer_labels(logits[-1], turns).mean()


@jax.jit
def update(params, state):
    changes, state = optimizer.update(jax.grad(loss)(params), state)
    return optax.apply_updates(params, changes), state


params = {
    "input": 0.1 * jax.random.normal(jax.random.key(task.seed), (task.observation_size, HIDDEN)),
    "recurrent": jnp.eye(HIDDEN),
    "head": jnp.zeros((HIDDEN, task.mdp.n_actions)),
}
optimizer = optax.adam(1e-2)
state = optimizer.init(params)
for _ in range(100):
    params, state = update(params, state)


@jax.jit
def agent(observations, memory):
    """It returns probabilities, so gengap samples the actions and gives each number its standard error."""
    hidden, logits = step(params, jnp.zeros((len(observations), HIDDEN)) if memory is None else memory, observations)
    return jax.nn.softmax(logits), hidden


result = gengap.evaluate(task, agent=agent)
print(result)

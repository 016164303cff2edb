"""Environment steps a second of gengap's PPO, a plain jitted PPO and Stable-Baselines3's, on one thread each.

    python benchmarks/ppo.py [--env-steps 102400] [--rounds 2]

All three have the same networks and settings. gengap's figure is for a whole warm `train`, its grading included.
Stable-Baselines3 steps the real MiniGrid, and gengap's environment for mazes, for an eighth of the steps. They take
turns, and each one's fastest round counts. Needs: pip install stable-baselines3 minigrid
"""

import argparse
import itertools
import time
from functools import partial

import gymnasium
import jax
import jax.numpy as jnp
import optax
import torch
from minigrid.wrappers import ImgObsWrapper, ReseedWrapper
from outside_agents import sb3_ppo

import gengap
from gengap.training import TrainSettings
from gengap.training.runtime import use_one_thread

MINIGRID = "MiniGrid-LavaCrossingS9N1-v0"
SETTINGS = {
    "256 wide, batches of 128": {"width": 256, "batch_size": 128},
    "64 wide, batches of 512": {"width": 64, "batch_size": 512},
}
PLAIN = {"learning_rate": 1e-3, "anneal": False, "clip_norm": None, "layer_norm": False}  # What the peers have too.


def plain_ppo(task, settings):
    """PPO as one compiled function of a key, written the usual way on `make_jax_env`."""
    env, env_params = task.make_jax_env("train")
    size, n_actions = settings.envs * settings.rollout_steps, task.mdp.n_actions
    optimizer = optax.adam(settings.learning_rate)

    def init(key, outputs):
        sizes = [task.observation_size, *[settings.width] * settings.depth, outputs]
        layers = zip(jax.random.split(key, len(sizes) - 1), itertools.pairwise(sizes), strict=True)
        return [(jax.nn.initializers.glorot_uniform()(key, shape), jnp.zeros(shape[1])) for key, shape in layers]

    def apply(layers, x):
        for weights, bias in layers[:-1]:
            x = jax.nn.relu(x @ weights + bias)
        return x @ layers[-1][0] + layers[-1][1]

    def loss(params, observations, actions, old, advantages, returns):
        log_chances = jax.nn.log_softmax(apply(params[0], observations))
        ratios = jnp.exp(log_chances[jnp.arange(len(actions)), actions] - old)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        clipped = jnp.clip(ratios, 1 - settings.clip_range, 1 + settings.clip_range)
        entropy = -(jnp.exp(log_chances) * log_chances).sum(axis=1).mean()
        errors = apply(params[1], observations)[:, 0] - returns
        surrogate = jnp.minimum(ratios * advantages, clipped * advantages).mean()
        return settings.value_weight * (errors**2).mean() - surrogate - settings.entropy_weight * entropy

    def one_round(env_params, carry, key):
        (params, _), _ = learner, playing = carry
        acting, shuffling = jax.random.split(key)

        def act(playing, key):
            (observations, states), keys = playing, jax.random.split(key, settings.envs + 1)
            logits, values = apply(params[0], observations), apply(params[1], observations)[:, 0]
            actions = jax.random.categorical(keys[0], logits)
            *playing, rewards, done, _ = jax.vmap(env.step, (0, 0, 0, None))(keys[1:], states, actions, env_params)
            log_chances = jax.nn.log_softmax(logits)[jnp.arange(settings.envs), actions]
            return tuple(playing), (observations, actions, log_chances, values, rewards, done)

        def back(later, step):
            (advantage, next_value), (value, reward, done) = later, step
            discount = task.mdp.discount * (1 - done)
            advantage = reward + discount * next_value - value + discount * settings.gae_lambda * advantage
            return (advantage, value), advantage

        playing, steps = jax.lax.scan(act, playing, jax.random.split(acting, settings.rollout_steps))
        last = apply(params[1], playing[0])[:, 0]
        advantages = jax.lax.scan(back, (jnp.zeros_like(last), last), steps[3:], reverse=True)[1]
        columns = [each.reshape(size, *each.shape[2:]) for each in (*steps[:3], advantages, advantages + steps[3])]

        def update(learner, picked):
            gradient = jax.grad(loss)(learner[0], *(column[picked] for column in columns))
            change, state = optimizer.update(gradient, learner[1])
            return (optax.apply_updates(learner[0], change), state), None

        order = jax.vmap(lambda key: jax.random.permutation(key, size))(jax.random.split(shuffling, settings.epochs))
        return (jax.lax.scan(update, learner, order.reshape(-1, settings.batch_size))[0], playing), None

    @jax.jit
    def train(key, env_params):
        keys = jax.random.split(key, 4)
        params = init(keys[0], n_actions), init(keys[1], 1)
        playing = jax.vmap(env.reset, (0, None))(jax.random.split(keys[2], settings.envs), env_params)
        rounds = jax.random.split(keys[3], settings.env_steps // size)
        return jax.lax.scan(partial(one_round, env_params), ((params, optimizer.init(params)), playing), rounds)[0][0][
            0
        ]

    return lambda: jax.block_until_ready(train(jax.random.key(0), env_params))


def real_minigrid(task):
    return ImgObsWrapper(ReseedWrapper(gymnasium.make(MINIGRID), seeds=[int(s) for s in task.level_seeds("train")]))


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env-steps", type=int, default=102_400)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    use_one_thread()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # As XLA does.

    mazes = gengap.make_task("mazes")
    lava = gengap.make_task(f"minigrid:{MINIGRID}", levels=20, test_levels=10, validation_levels=5)
    print("| Task | Settings | gengap | Plain JAX | SB3 | × plain | × SB3 |\n|---|---|--:|--:|--:|--:|--:|")
    for (task, make_env), name in itertools.product(
        [(mazes, mazes.make_env), (lava, partial(real_minigrid, lava))], SETTINGS
    ):
        given = {
            "agent": "ppo",
            "regime": "online",
            "env_steps": arguments.env_steps,
            "checkpoints": 1,
            **PLAIN,
            **SETTINGS[name],
        }
        settings = TrainSettings(**given).resolved(task)
        ours, plain = partial(gengap.train, task, **given), plain_ppo(task, settings)
        ours(), plain()
        speeds = []
        for _ in range(arguments.rounds):
            model = sb3_ppo(task, make_env, settings)
            theirs = seconds(partial(model.learn, settings.env_steps // 8))
            speeds.append(
                [*(settings.env_steps / seconds(each) for each in (ours, plain)), model.num_timesteps / theirs]
            )
        best = [max(column) for column in zip(*speeds, strict=True)]
        cells = [*(f"{each:,.0f}" for each in best), *(f"{best[0] / each:.1f}" for each in best[1:])]
        print(f"| {task.name} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""The cost of one gradient step in gengap, in plain JAX and in Stable-Baselines3, on one thread each.

    python benchmarks/steps.py [--steps 256] [--rounds 2]

All three train Table 1's network on batches of 128 from the same task and the same first experience. They take turns,
and each one's fastest round counts. Needs: pip install stable-baselines3 sb3-contrib
"""

import argparse
import itertools
import time

import jax
import numpy as np
import torch
from sb3_contrib import QRDQN
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger

import gengap
from gengap.training import TrainSettings
from gengap.training.runtime import use_one_thread
from gengap.training.trainer import Training, compiled_loop

REGULARIZERS = [{}, {"l2": 0.001}, {"dropout": 0.1}]
COMPILED = {}


def compile_once(training):
    """The loop and the seconds that tracing and compiling it took. L2 is an argument, so it needs no new program."""
    key = training.program
    if key not in COMPILED:
        start = time.perf_counter()
        loop = compiled_loop(*key).lower(training.progress, training.constants, np.int32(0)).compile()
        COMPILED[key] = loop, time.perf_counter() - start
    return COMPILED[key]


class InJax:
    """gengap's compiled loop: by the fast route or, if `plain`, with pixels in the batch and a target pass a step."""

    def __init__(self, task, settings, plain):
        self.training = Training(task, settings, plain=plain)
        self.progress = self.training.progress
        self.loop, self.compile_seconds = compile_once(self.training)

    def run(self, steps):
        """Take about `steps` steps (online, whole episodes), and say how many they were."""
        before = int(self.progress.updates)
        stride = steps if self.progress.episode is None else 1
        while int(self.progress.updates) < before + steps:
            self.progress = self.loop(self.progress, self.training.constants, np.int32(self.progress.clock + stride))
        # Under L2, this catches up the weights of blank pixels.
        state, _ = self.training.agent.checkpoint(self.progress.state, self.training.context)
        self.progress = self.progress._replace(state=state)
        return int(self.progress.updates) - before


class InStableBaselines:
    """The library's own agent at one update a step, with its own loss, clipping and optimizer."""

    def __init__(self, task, settings):
        def activation():
            return torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Dropout(settings.dropout))

        self.online = settings.regime == "online"
        log = task.collect(max_steps=100 if self.online else 10_000)
        quantiles = {"n_quantiles": settings.quantiles} if settings.agent == "qr-dqn" else {}
        self.model = (QRDQN if quantiles else DQN)(
            "MlpPolicy",
            # Its agents cannot follow an action mask, so they may bump into four-rooms' held-out walls.
            task.make_env("train", restrict=False),
            learning_rate=settings.learning_rate,
            buffer_size=2**16,
            learning_starts=0,
            batch_size=settings.batch_size,
            train_freq=1,
            gradient_steps=1,
            target_update_interval=settings.target_update_steps,
            exploration_initial_eps=settings.epsilon,
            exploration_final_eps=settings.epsilon,
            policy_kwargs={
                "net_arch": [settings.width] * settings.depth,
                "activation_fn": activation if settings.dropout else torch.nn.ReLU,
                "optimizer_kwargs": {"weight_decay": settings.l2},
                **quantiles,
            },
            seed=0,
            device="cpu",
        )
        self.model.set_logger(Logger(folder=None, output_formats=[]))
        for step in zip(log.observations, log.next_observations, log.actions, log.rewards, log.terminated, strict=True):
            self.model.replay_buffer.add(*step, infos=[{}])

    def run(self, steps):
        if self.online:
            self.model.learn(steps, reset_num_timesteps=False)
        else:
            self.model.train(steps, self.model.batch_size)
        return steps


def milliseconds_a_step(trainers, steps, rounds):
    for trainer in trainers:
        trainer.run(8)
    best = [np.inf] * len(trainers)
    for _, (index, trainer) in itertools.product(range(rounds), enumerate(trainers)):
        start = time.perf_counter()
        taken = trainer.run(steps)
        best[index] = min(best[index], 1000 * (time.perf_counter() - start) / taken)
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--tasks", nargs="+", default=["corridor", "four-rooms"])
    arguments = parser.parse_args()
    use_one_thread()
    jax.config.update("jax_enable_compilation_cache", False)  # So that compile times are real.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # As XLA does. Without it, Adam's moments for idle units slow PyTorch down.

    print("| Task | Agent | Regime | With | gengap, ms | Plain JAX, ms | SB3, ms | × plain | × SB3 | Compile, s |")
    print("|---|---|---|---|--:|--:|--:|--:|--:|--:|")
    cases = itertools.product(arguments.tasks, ("dqn", "qr-dqn"), ("offline", "online"), REGULARIZERS)
    for name, agent, regime, regularizer in cases:
        task, settings = gengap.make_task(name), TrainSettings(agent, regime, **regularizer)
        fast, plain = InJax(task, settings, plain=False), InJax(task, settings, plain=True)
        trainers = [fast, plain, InStableBaselines(task, settings)]
        ours, plains, theirs = milliseconds_a_step(trainers, arguments.steps, arguments.rounds)
        print(
            f"| {name} | {agent} | {regime} | {next(iter(regularizer), '')} | {ours:.2f} | {plains:.2f} | "
            f"{theirs:.2f} | {plains / ours:.1f} | {theirs / ours:.1f} | {fast.compile_seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

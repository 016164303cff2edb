"""Check gengap's DQN and QR-DQN against Stable-Baselines3's and sb3-contrib's, on the corridor with Table 1's settings.

    python benchmarks/outside_check.py [--seeds 5] [--gradient-steps 10000] [--out results/outside-check.json]

For each seed, every agent learns offline from the same log and is graded by the same evaluator. First weights and
batches differ between the libraries, so the check is that paired differences lie within their intervals.
Needs: pip install stable-baselines3 sb3-contrib
"""

import argparse
import json
import math
import platform
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import torch
from sb3_contrib import QRDQN
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger

import gengap
from gengap.adapters import sb3_q
from gengap.statistics import mean_interval
from gengap.training.runtime import use_one_thread
from gengap.version import METHOD_VERSION

# Each outside agent, and the built-in one that it is set beside.
COUNTERPARTS = {"sb3-dqn": "dqn", "sb3-qr-dqn": "qr-dqn"}
MEASURES = (
    "accuracy_seen_train",
    "accuracy_seen_test",
    "observation_gap_accuracy",
    "q_mse_seen_train",
    "q_mse_seen_test",
    "return_test",
)
LEARNING_RATE, BATCH_SIZE, TARGET_UPDATE_STEPS, QUANTILES = 1e-3, 128, 128, 10


def train_outside(name, task, log, gradient_steps, target_update_steps=TARGET_UPDATE_STEPS):
    """The q function of an outside agent, trained on `log` by its library's own update step."""
    quantiles = {"n_quantiles": QUANTILES} if name == "sb3-qr-dqn" else {}
    model = (QRDQN if quantiles else DQN)(
        "MlpPolicy",
        task.make_env("train"),
        learning_rate=LEARNING_RATE,
        buffer_size=len(log),
        gamma=task.mdp.discount,
        max_grad_norm=None if quantiles else math.inf,  # DQN clips at 10 by default.
        policy_kwargs={
            "net_arch": [256, 256],
            # Unless the optimizer is named, QRDQN sets Adam's epsilon to 0.01 / batch size.
            "optimizer_class": torch.optim.Adam,
            "optimizer_kwargs": {"eps": 1e-8, "fused": True},
            **quantiles,
        },
        seed=task.seed,
        device="cpu",
    )
    model.set_logger(Logger(folder=None, output_formats=[]))
    network, target = (
        (model.quantile_net, model.quantile_net_target) if quantiles else (model.q_net, model.q_net_target)
    )
    for layer in network.modules():
        if isinstance(layer, torch.nn.Linear):  # PyTorch's own first weights are smaller, and its biases are not zero.
            torch.nn.init.xavier_uniform_(layer.weight)
            torch.nn.init.zeros_(layer.bias)

    # A truncated step is stored as not done, so its target bootstraps.
    for step in zip(log.observations, log.next_observations, log.actions, log.rewards, log.terminated, strict=True):
        model.replay_buffer.add(*step, infos=[{}])

    # DQN has no setting for its Huber loss, and the paper's is the squared error.
    squared = mock.patch("torch.nn.functional.smooth_l1_loss", torch.nn.functional.mse_loss)
    with squared if name == "sb3-dqn" else nullcontext():
        # The library copies the target as it steps its environment, which offline it never does.
        for done in range(0, gradient_steps, target_update_steps):
            target.load_state_dict(network.state_dict())
            model.train(min(target_update_steps, gradient_steps - done), BATCH_SIZE)
    return sb3_q(model)


def measure(seeds, gradient_steps):
    """{agent: {measure: [a value for each seed]}}."""
    runs = {name: {each: [] for each in MEASURES} for name in ("dqn", "qr-dqn", *COUNTERPARTS)}
    for seed in range(seeds):
        task = gengap.make_task("corridor", seed=seed)
        log = task.collect()
        for name, values in runs.items():
            if name in COUNTERPARTS:
                result = gengap.evaluate(task, q=train_outside(name, task, log, gradient_steps), experience=log)
            else:
                settings = {"learning_rate": LEARNING_RATE, "gradient_steps": gradient_steps, "checkpoints": 1}
                result = gengap.train(task, agent=name, **settings).evaluation
            for each in MEASURES:
                values[each].append(result.measures()[each])
            print(f"seed {seed}, {name}: test accuracy {result.score('accuracy'):.3f}", flush=True)
    return runs


def redraws(seeds, gradient_steps, count):
    """The built-in DQN's mean test accuracy on the same tasks and logs, under other first weights and batches."""
    tasks = [gengap.make_task("corridor", seed=seed) for seed in range(seeds)]
    settings = {"learning_rate": LEARNING_RATE, "gradient_steps": gradient_steps, "checkpoints": 1}
    for draw in range(1, count + 1):
        runs = [
            gengap.train(task, experience=task.collect(), seed=100 * draw + task.seed, **settings) for task in tasks
        ]
        accuracies = [run.evaluation.score("accuracy") for run in runs]
        print(f"draw {draw}: {mean_interval(accuracies).value:.3f}, by seed {[round(a, 3) for a in accuracies]}")


def table(runs):
    """Markdown: each agent's means, then the paired differences with their 95% t intervals."""
    rows = [["", *(f"`{each}`" for each in MEASURES)], ["---"] * (len(MEASURES) + 1)]
    rows += [
        [name, *(f"{mean_interval(values[each]).value:.3f}" for each in MEASURES)] for name, values in runs.items()
    ]
    for outside, ours in COUNTERPARTS.items():
        differences = (
            mean_interval([a - b for a, b in zip(runs[outside][each], runs[ours][each], strict=True)])
            for each in MEASURES
        )
        rows.append([f"{outside} − {ours}", *(f"{d.value:+.3f} ± {d.high - d.value:.3f}" for d in differences)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--gradient-steps", type=int, default=10_000)
    parser.add_argument("--out", type=Path, default=Path("results/outside-check.json"))
    parser.add_argument("--redraws", type=int, help="only show how much the built-in DQN varies over this many draws")
    arguments = parser.parse_args()
    if arguments.seeds < 2:
        parser.error("an interval needs --seeds 2 or more")
    use_one_thread()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Adam's moments for idle units decay into denormals, which are slow.

    if arguments.redraws:
        redraws(arguments.seeds, arguments.gradient_steps, arguments.redraws)
        return
    runs = measure(arguments.seeds, arguments.gradient_steps)
    record = {
        "task": "corridor",
        "seeds": list(range(arguments.seeds)),
        "gradient_steps": arguments.gradient_steps,
        "method_version": METHOD_VERSION,
        "machine": platform.machine(),
        "versions": {name: version(name) for name in ("gengap", "jax", "torch", "stable-baselines3", "sb3-contrib")},
        "runs": runs,
    }
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    arguments.out.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    print(table(runs))


if __name__ == "__main__":
    main()

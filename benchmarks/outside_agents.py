"""Check gengap's PPO against Stable-Baselines3's, and its BC and BCQ against d3rlpy's.

    python benchmarks/outside_agents.py ppo      Needs: pip install stable-baselines3
    python benchmarks/outside_agents.py bc bcq   Needs: pip install d3rlpy

For each seed, both agents get the same task, log and settings, and the same evaluator. First weights and batches
differ, so the check is that paired differences lie within their intervals. The figures go to results/outside-NAME.json.
"""

import argparse
import json
import math
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import torch

import gengap
from gengap.adapters import d3rlpy_policy, d3rlpy_q, sb3_policy
from gengap.statistics import mean_interval
from gengap.training.runtime import use_one_thread


def glorot(module):
    """Our first weights in place of the library's."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.Linear):
            torch.nn.init.xavier_uniform_(layer.weight)
            torch.nn.init.zeros_(layer.bias)


def sb3_ppo(task, make_env, settings):
    """Stable-Baselines3's PPO, untrained, with the networks and settings of ours."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    model = PPO(
        "MlpPolicy",
        make_vec_env(make_env, settings.envs),
        learning_rate=settings.learning_rate,
        n_steps=settings.rollout_steps,
        batch_size=settings.batch_size,
        n_epochs=settings.epochs,
        gamma=task.mdp.discount,
        gae_lambda=settings.gae_lambda,
        clip_range=settings.clip_range,
        ent_coef=settings.entropy_weight,
        vf_coef=settings.value_weight,
        max_grad_norm=settings.clip_norm or math.inf,
        policy_kwargs={
            "net_arch": [settings.width] * settings.depth,
            "activation_fn": torch.nn.ReLU,
            "optimizer_kwargs": {"eps": 1e-8, "fused": True},
        },
        seed=task.seed,
        device="cpu",
    )
    glorot(model.policy)
    return model


def d3rlpy_agent(task, log, settings):
    """d3rlpy's DiscreteBC or DiscreteBCQ, untrained, with the network and settings of ours."""
    import d3rlpy

    d3rlpy.seed(task.seed)
    encoder = d3rlpy.models.VectorEncoderFactory([settings.width] * settings.depth)
    common = {"batch_size": settings.batch_size, "learning_rate": settings.learning_rate, "encoder_factory": encoder}
    if settings.agent == "bc":
        config = d3rlpy.algos.DiscreteBCConfig(beta=0.0, **common)
    else:
        config = d3rlpy.algos.DiscreteBCQConfig(
            gamma=task.mdp.discount,
            target_update_interval=settings.target_update_steps,
            action_flexibility=settings.threshold,
            beta=0.01,
            **common,
        )
    algorithm = config.create()
    algorithm.build_with_dataset(log.to_d3rlpy())
    for module in vars(algorithm.impl.modules).values():
        if isinstance(module, torch.nn.Module):
            glorot(module)
    if settings.agent == "bcq":
        algorithm.impl.update_target()
    return algorithm


def squared_error():
    """d3rlpy has no setting for its Huber loss."""
    return mock.patch("d3rlpy.models.torch.q_functions.mean_q_function.compute_huber_loss", lambda y, t: (y - t) ** 2)


def check_ppo(seed):
    task = gengap.make_task("mazes", levels=20, test_levels=100, seed=seed)
    steady = {"learning_rate": 1e-3, "batch_size": 128, "clip_norm": None}
    run = gengap.train(task, "ppo", "online", env_steps=61_440, width=64, checkpoints=1, **steady)
    model = sb3_ppo(task, task.make_env, run.settings).learn(run.settings.env_steps)

    def critic(observations):
        return model.policy.predict_values(torch.as_tensor(observations))

    return run.evaluation, gengap.evaluate(task, policy=sb3_policy(model), critic=critic)


def check_offline(agent, task, log, steps):
    import d3rlpy

    run = gengap.train(task, agent, experience=log, gradient_steps=steps, width=64, checkpoints=1)
    algorithm, quiet = d3rlpy_agent(task, log, run.settings), d3rlpy.logging.NoopAdapterFactory()
    with squared_error():
        algorithm.fit(log.to_d3rlpy(), steps, steps, logger_adapter=quiet, show_progress=False)
    if agent == "bc":
        return run.evaluation, gengap.evaluate(task, policy=d3rlpy_policy(algorithm))
    choices = d3rlpy_policy(algorithm)
    one_hot = torch.eye(task.mdp.n_actions)
    return run.evaluation, gengap.evaluate(task, q=d3rlpy_q(algorithm), choose_by=lambda batch: one_hot[choices(batch)])


def check_bc(seed):
    task = gengap.make_task("mazes", seed=seed)
    return check_offline("bc", task, task.collect(policy="optimal"), 2000)


def check_bcq(seed):
    task = gengap.make_task("corridor-actions", seed=seed)
    return check_offline("bcq", task, task.collect(policy="optimal", epsilon=0.5), 3000)


# Each check, the library that it needs, and the measures that it compares.
CHECKS = {
    "ppo": (
        check_ppo,
        "stable-baselines3",
        ("accuracy_seen_train", "accuracy_test_levels_test", "critic_mse_seen_train"),
    ),
    "bc": (check_bc, "d3rlpy", ("accuracy_seen_train", "accuracy_test_levels_test", "return_test")),
    "bcq": (check_bcq, "d3rlpy", ("accuracy_seen_test", "q_mse_seen_train", "return_test")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("agents", nargs="+", choices=CHECKS)
    parser.add_argument("--out", type=Path, default=Path("results"))
    arguments = parser.parse_args()
    use_one_thread()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Adam's moments for idle units decay into denormals, which are slow.

    for agent in arguments.agents:
        check, library, measures = CHECKS[agent]
        pairs = [[each.measures() for each in check(seed)] for seed in range(5)]
        runs = {name: {"ours": [a[name] for a, _ in pairs], "theirs": [b[name] for _, b in pairs]} for name in measures}
        record = {"versions": {name: version(name) for name in ("gengap", "jax", "torch", library)}, "runs": runs}
        (arguments.out / f"outside-{agent}.json").write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
        for name, both in runs.items():
            lead = mean_interval([theirs - ours for ours, theirs in zip(*both.values(), strict=True)])
            ours = mean_interval(both["ours"]).value
            print(f"| {agent} | `{name}` | {ours:.3f} | {lead.value:+.3f} ± {lead.high - lead.value:.3f} |", flush=True)


if __name__ == "__main__":
    main()

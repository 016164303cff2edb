"""A user's program that follows the manual of release 0.1.0. `record.py` ran it on that release.

Each part runs in a copy of `samples/`, and returns only what is promised: exact quantities, what defines a task (its
images, levels, hold-outs and default log), and whether sampled or trained things obey their rules. Random streams and
trained weights are free to change. Change a part only for a break that the changelog lists.
"""

import contextlib
import inspect
import io
import json
import pkgutil
import re
import sys
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import pandas as pd
from scipy import sparse

import gengap

TINY = {"width": 8, "batch_size": 16, "random_episodes": 2, "checkpoints": 2}


def weights(task):
    """A fixed linear agent's."""
    return np.sin(np.arange(task.observation_size * task.mdp.n_actions)).reshape(task.observation_size, -1) / 10


def command(line):
    """What `gengap LINE` prints."""
    from gengap.cli import main

    printed = io.StringIO()
    with mock.patch.object(sys, "argv", ["gengap", *line.split()]), contextlib.redirect_stdout(printed):
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise
    return printed.getvalue()


def about_task(task):
    state = int(np.flatnonzero(task.holdout.seen_states)[0])
    return {
        "fingerprint": task.fingerprint,
        "mdp": [task.mdp.fingerprint, task.mdp.n_states, task.mdp.n_actions, task.mdp.discount],
        "v_star": task.truth.v_star.sum(),
        "held_out": [task.holdout.held_out_states.sum(), task.holdout.held_out_actions.sum(), task.holdout.sound],
        "shapes": [task.observation_size, task.observation_shape, task.image_shape, task.labels.shape],
        "settings": [task.seed, task.images_per_class, task.corruption, task.dataset.name],
        "pixels": [task.observations(state, split).mean(dtype=float) for split in ("train", "validation", "test")],
    }


def about_log(log):
    names = "states actions next_states rewards terminated truncated image_rows next_image_rows"
    sums = {name: getattr(log, name).sum() for name in names.split()}
    pixels = [log.observations.mean(dtype=float), log.next_observations.mean(dtype=float)]
    return {**sums, "pixels": pixels, "size": [len(log), len(log.episodes())], "fingerprint": log.fingerprint}


def is_shown(task, split, observation):
    """Whether `observation` is made of that split's images."""
    images = task.split(split).images
    images = images.reshape(len(images), -1)
    return all(np.isclose(images, part).all(axis=1).any() for part in observation.reshape(-1, images.shape[1]))


def is_step(task, state, action, next_state, reward):
    chance = task.mdp.transitions[state * task.mdp.n_actions + action, next_state]
    return chance > 0 and np.isclose(reward, task.mdp.rewards[state, action])


def obeys_rules(task, log):
    steps = zip(log.states, log.actions, log.next_states, log.rewards, strict=True)
    return [
        len(log.episodes()),
        all(is_step(task, *step) for step in steps),
        is_shown(task, "train", log.observations[-1]),
        log.visits().counts.sum() == len(log) > 0,
        log.fingerprint,
    ]


def about_training(run):
    """What holds of a new run, whatever its weights."""
    regraded = gengap.evaluate(run.task, q=run.q)
    return {
        "shape": np.shape(run.q(run.task.observations(0, "train")[:2])),
        "steps": run.curves[["step", "diverged"]].to_numpy(int),
        "graded": [
            np.isclose(run.curves["regret_seen_test"].iloc[-1], regraded.score("regret", observations="test")),
            np.isclose(run.evaluation.gap("observation"), regraded.gap("observation")),
        ],
        "run": [run.diverged, run.seed, run.fingerprint, run.settings.agent],
    }


def about_run(run):
    q = run.q(run.task.observations(int(np.flatnonzero(run.task.holdout.seen_states)[0]), "train")[:2])
    return {
        "q": np.asarray(q),
        "steps": run.curves[["step", "updates", "diverged"]].to_numpy(int),
        "regret": run.curves["regret_seen_test"].to_numpy(),
        "run": [run.diverged, run.seed, run.fingerprint, run.settings.agent, run.evaluation.gap("observation")],
    }


def about_frame(frame):
    return frame.sort_values(["run_id", "step"]).astype(object).where(lambda each: each.notna(), None).to_dict("list")


def mdps():
    transitions = np.zeros((5, 2, 5))
    for rung in range(4):
        transitions[rung, 0, rung + 1] = 1.0
        transitions[rung, 1, [min(rung + 2, 4), 0]] = 0.8, 0.2
    rewards = np.full((5, 2), -1.0)
    made = [
        gengap.TabularMDP(transitions, rewards, 0, [4], 0.9),
        gengap.TabularMDP(sparse.csr_array(transitions.reshape(10, 5)), rewards, terminal=np.arange(5) == 4),
        gengap.TabularMDP(
            transitions=transitions.argmax(axis=2),
            rewards=rewards,
            start=[0.5, 0.5, 0, 0, 0],
            terminal=[4],
            discount=1,
            action_names=["climb", "leap"],
            grid=None,
        ),
        gengap.TabularMDP.from_gymnasium(gymnasium.make("FrozenLake-v1"), discount=0.95),
    ]
    return [[mdp.fingerprint, (truth := gengap.solve(mdp=mdp)).v_star, truth.q_star, truth.optimal] for mdp in made]


def tasks():
    made = [gengap.make_task(name) for name in ("corridor", "corridor-actions", "four-rooms", "four-rooms-all")]
    made += [
        gengap.make_task("corridor", "mnist-small", 5, 0.3, 2, None, [(2, 5)], None, False, "image", "uint8"),
        gengap.make_task(
            task="maze:rows=5,columns=5,loops=0.5,slip=0,seed=3,discount=0.9",
            dataset="mnist-small",
            images_per_class=3,
            corruption=0.0,
            seed=1,
            held_out_states=0.1,
            held_out_actions=0.2,
            labels="coordinates",
            allow_unsound=False,
            observation_format="flat",
            observation_dtype="float32",
        ),
        gengap.make_task("corridor", held_out_actions=[(3, 3)], allow_unsound=True),
        gengap.make_task("corridor:length=3,actions=4", labels=[[0, 1], [1, 0], [2, 2], [3, 3]]),
        gengap.make_task("random:states=12,actions=3,branching=2,seed=1", labels="digits"),
        gengap.make_task("gymnasium:FrozenLake-v1,is_slippery=false"),
        gengap.make_task("map.txt"),
        gengap.make_task("mdp.npz"),
    ]
    try:
        gengap.make_task("coridor")
    except gengap.InputError as error:
        return [*map(about_task, made), isinstance(error, ValueError), list(made[0].holdout.notes)]


def datasets():
    labels = np.repeat(np.arange(3), 10)
    images = (np.arange(480).reshape(30, 16) * 37 % 251).astype(np.uint8)
    np.savez("data.npz", x=images, y=labels)
    for name, rows in (("a.csv", slice(0, None, 2)), ("b.csv", slice(1, None, 2))):
        pd.DataFrame(images[rows]).add_prefix("p").assign(note=7, sign=labels[rows]).to_csv(name, sep=";", index=False)
    table = {"label_column": "sign", "ignore_columns": ["note"], "header": True, "delimiter": ";", "decimal": ","}
    made = [
        gengap.load_dataset(),
        gengap.load_dataset((images, labels), name="mine", classes=[2, 0], pixels=True, image_shape=[2, 8]),
        gengap.load_dataset((images[::2], labels[::2], images[1::2], labels[1::2]), pixels=False),
        gengap.load_dataset(source="data.npz", test_share=0.3, split_seed=4),
        gengap.load_dataset({"path": "a.csv", "test_path": "b.csv", **table}),
    ]
    checked = command(
        "data check a.csv --test-path b.csv --classes 0,1,2 --pixels --image-shape 4,4 --label-column sign "
        "--ignore-columns note --header --delimiter ; --decimal ,"
    )
    np.savetxt("c.csv", np.column_stack([images, labels]), fmt="%d", delimiter=",")
    command("data check c.csv --no-pixels --no-header --label-column last --test-share 0.3 --split-seed 1")
    command("data fetch mnist-small")
    return [made[-1].fingerprint[:12] in checked] + [
        [
            [each.fingerprint, each.classes, each.is_pixels, each.train_images.shape, each.test_images.shape],
            [each.train_labels.sum(), each.test_labels.sum(), all(isinstance(note, str) for note in each.notes)],
        ]
        for each in made
    ]


def environments():
    task = gengap.make_task("four-rooms-all", seed=1)
    made = [
        task.make_env(),
        task.make_env(split="train", restrict=False, max_episode_steps=None, render_mode="rgb_array"),
        gymnasium.make("gengap:gengap/FourRooms-v0", split="test", seed=3, images_per_class=20, render_mode="ansi"),
        gymnasium.make("gengap/Corridor-v0", max_episode_steps=4),
        gymnasium.make("gengap/Task-v0", task=task, split="validation"),
    ]
    numbers = []
    corridor, rooms = gengap.make_task("corridor"), gengap.make_task("four-rooms", seed=3, images_per_class=20)
    played = [(task, "train"), (task, "train"), (rooms, "test"), (corridor, "train"), (task, "validation")]
    for env, (its_task, split) in zip(made, played, strict=True):
        _, info = env.reset(seed=5)
        state, action = info["state"], np.flatnonzero(info["action_mask"] & env.unwrapped.action_masks())[-1]
        observation, reward, terminated, truncated, info = env.step(action)
        numbers.append(
            [
                is_step(its_task, state, action, info["state"], reward),
                terminated or is_shown(its_task, split, observation),
                [terminated == its_task.mdp.terminal[info["state"]], truncated],
            ]
        )
    numbers.append([made[0].unwrapped.visits().counts.sum(), made[1].render().ndim, isinstance(made[2].render(), str)])
    for vector in (
        corridor.make_vector_env(num_envs=3, split="test", max_episode_steps=2),
        gymnasium.make_vec("gengap/Corridor-v0", num_envs=3),
    ):
        vector.reset(seed=0)
        for _ in range(4):  # The corridor has one start and no chance, so its states are no matter of the seed.
            observations, rewards, terminated, truncated, info = vector.step(np.array([0, 1, 3]))
            numbers.append([observations.shape, rewards, terminated, truncated, info["state"]])
    return numbers


def logs():
    task = gengap.make_task("four-rooms-all", seed=1)
    made = [
        task.collect(),
        task.collect(episodes=3, max_steps=9, policy="optimal", epsilon=0.3, seed=7),
        task.collect(2, max_steps=9, policy="random"),
        task.collect(2, max_steps=9, policy=np.tile([0.1, 0.4, 0.1, 0.4], (81, 1))),
        task.collect(2, max_steps=9, policy=lambda batch: np.tile([0.1, 0.4, 0.1, 0.4], (len(batch), 1))),
    ]
    made[1].save("again.npz")
    with np.load("again.npz") as file:
        rebuilt = [file["images"][file["image_rows"]].size == made[1].observations.size, str(file["fingerprint"])]
    return [about_log(made[0]), *(obeys_rules(task, log) for log in [*made[1:], task.load_log("again.npz")]), rebuilt]


def grading():
    task = gengap.make_task("four-rooms-all", seed=1)
    log, matrix = task.load_log("log.npz"), weights(task)

    def scores(observations):
        return observations @ matrix

    result = gengap.evaluate(task=task, q=scores, experience=log, batch_size=500)
    scores.has_values = False
    others = [
        gengap.evaluate(task, scores, None, [log, log]),
        gengap.evaluate(task, policy=lambda batch: scores(batch).argmax(axis=1)),
        gengap.evaluate(task, policy=lambda batch: np.full((len(batch), 4), 0.25)),
    ]
    mistakes = result.mistakes(split="test")
    frame = result.to_frame()
    return {
        "measures": result.measures(),
        "others": [[each.gap("state"), each.gap("action", "false_choice"), each.has_values] for each in others],
        "scores": [
            result.score(),
            result.score("regret", "held_out", "seen", "validation", "uniform"),
            result.score(criterion="q_mse", states="seen", actions="held_out", observations="test"),
            result.score("value_mse", actions="all", weights="experience"),
            result.score("false_choice", weights=np.arange(81)),
        ],
        "gaps": [
            *(result.gap(axis) for axis in ("observation", "state", "action", "paper_state", "paper_action")),
            result.gap("held_out_state_observation", "regret", "uniform", "seen"),
            result.gap(axis="observation", criterion="accuracy", weights="experience", actions="all"),
        ],
        "states": np.nan_to_num(result.state_scores(criterion="regret", split="train", actions="all")),
        "returns": [result.expected_return(), result.expected_return(split="train"), result.optimal_return],
        "rollouts": result.rollout_returns(split="test", episodes=3, seed=1).shape,
        "mistakes": [len(mistakes.states), mistakes.states[:3], mistakes.actions[:3], mistakes.rows[:3]],
        "missed": [result.missed_states, len(result.missed_actions)],
        "yardsticks": {name: each["accuracy_seen_test"] for name, each in result.yardsticks().items()},
        "frame": {name: name in frame.reset_index() for name in frame.columns},
        "text": ["gap" in str(result), "<table" in result._repr_html_(), all(map(str.strip, result.notes))],
        "page": "my agent" in gengap.scorecard(result=result, path="card.html", name="my agent").read_text("utf-8"),
    }


def levels_and_shifts():
    def hall(seed):
        length = 2 + seed % 50
        onward = np.minimum(np.arange(length + 1) + 1, length)
        mdp = gengap.TabularMDP(np.c_[onward, np.arange(length + 1)], -np.ones((length + 1, 2)), terminal=[length])
        return gengap.Level(mdp, observations=np.linspace(0, 1, length + 1))

    few = {"levels": 3, "test_levels": 2, "validation_levels": 1}
    made = [
        gengap.make_task("mazes", **few, seed=2),
        gengap.make_task("key-door:rows=5,columns=5", **few, view="map"),
        gengap.make_task("mazes-all", **few),
        gengap.make_task(hall, levels=[0, 1, 2], test_levels=[3, 4], validation_levels=[5]),
    ]

    def grade(task, **options):
        return gengap.evaluate(task, q=lambda observations: observations @ weights(task), **options)

    numbers = []
    for task, result in zip(made, map(grade, made), strict=True):
        seeds = [task.level_seeds(split) for split in ("train", "validation", "test")]
        scores = [result.score("accuracy", levels="test"), result.gap("level"), result.success("test")]
        numbers.append([task.fingerprint, seeds, task.overlap, scores, result.ceiling("accuracy", levels="test")])
    shifted = gengap.make_task("corridor", images_per_class=2).shifted("rotate:30")
    return [*numbers, shifted.observations(3, "test").mean(dtype=float)]


def training():
    task = gengap.make_task("corridor-actions", seed=1)
    offline = {**TINY, "gradient_steps": 10}
    made = [
        gengap.train(task, "dqn", "offline", **offline, learning_rate=0.002, l2=0.01, weight_decay=0.1),
        gengap.train(
            task=task,
            agent="qr-dqn",
            regime="online",
            online_episodes=2,
            replay_episodes=3,
            epsilon=0.3,
            quantiles=3,
            dropout=0.1,
            double=True,
            target_update_steps=4,
            seed=4,
            **TINY,
        ),
        gengap.train(task, "c51", bins=5, cql=0.5, depth=1, layer_norm=True, transform="random-shift", **offline),
    ]
    made[0].save("again.npz")
    return [*map(about_training, [*made, gengap.load_run(path="again.npz")])]


def other_agents():
    task = gengap.make_task("corridor", seed=1)
    offline = {**TINY, "gradient_steps": 10, "checkpoints": 1}
    agents = ("hl-gauss", "supervised", "q-regression")
    return [about_training(gengap.train(task, agent, **offline)) for agent in agents]


def own_parts():
    import jax.numpy as jnp

    from gengap.training import Batch, Loss, Network, take

    class Mine(Loss):
        outputs_per_action = 2
        has_values = True

        def __call__(self, outputs, batch: Batch):
            q = self.values(outputs)
            read = [batch.rewards, batch.discounts, batch.next_outputs, batch.next_actions, batch.optimal]
            shift = sum(each.mean() for each in [*read, batch.allowed * batch.q_star]) / 10
            return jnp.mean((take(q, batch.actions) - self.td_targets(batch) - shift) ** 2)

    class Linear(Network):
        def init(self, key, observation_shape, outputs):
            return {"weights": jnp.zeros((*observation_shape, outputs))}

        def apply(self, params, observations, dropout):
            return jnp.tensordot(dropout(observations), params["weights"], observations.ndim - 1)

    def plain(outputs, batch):
        return jnp.mean((take(outputs[..., 0], batch.actions) - batch.rewards) ** 2)

    task = gengap.make_task("corridor", seed=1)
    short = {"gradient_steps": 10, "checkpoints": 1, "batch_size": 16, "experience": task.collect(2)}
    run = gengap.train(task, loss=Mine(), network=Linear(), transform=lambda key, batch: batch / 2, **short)
    run.save("own.npz")
    loaded = gengap.load_run("own.npz", network=Linear(), loss=Mine())
    return [*map(about_training, [run, loaded, gengap.train(task, loss=plain, network="conv", width=8, **short)])]


def statistics():
    from gengap.statistics import interquartile_mean, mean_interval

    frame = gengap.load_results("packed")
    a, b = {"block": "built in", "l2": 0.001}, {"block": "built in", "l2": 0.0}
    made = [
        gengap.compare(frame, "return_test", a, b),
        gengap.compare(frame=frame, measure="q_mse_seen_test", a=a, b=b, step=6, test="t", pair_by="seed"),
        *gengap.compare(frame, ["regret_seen_test", "value_mse_seen_test"], [a], b, test="t"),
    ]
    fields = "measure test effect p_value adjusted_p_value pairs diverged unpaired"
    values = np.sin(np.arange(12)) * 5
    return [
        [[getattr(each, name) for name in fields.split()] for each in made],
        [made[1].low, made[1].high],
        list(mean_interval(values=values)),
        next(iter(interquartile_mean(values=values, seed=3))),  # Its interval is resampled.
    ]


def studies():
    Path("own.toml").write_text(
        'task = "corridor"\nagent = "nearest:train"\n[tune]\nseeds = 1\nsettings.episodes = [1, 20]\n', "utf-8"
    )
    command("run own.toml --out nothing --dry-run")
    command("run own.toml --out part --seeds 1 --workers 1 --full-grid --shard 1/1")
    command("merge part --out whole")
    command("pack whole --rewrite")
    command("export packed all.csv --final --measure accuracy_seen_test --where task=corridor-actions")
    command("export packed all.parquet --tuning")
    command("export packed all.npz --measure accuracy_seen_test")
    command("report whole --out page/report.html --export")
    frame = gengap.load_results(folder="whole", tuning=True, stale=True)
    with np.load("all.npz") as arrays:
        scores = dict(arrays)
    return {
        "frame": about_frame(frame[["run_id", "step", "seed", "stage", "line", "episodes"]]),
        "csv": about_frame(pd.read_csv("all.csv")),
        "parquet": len(pd.read_parquet("all.parquet")),
        "npz": scores,
        "files": [Path("nothing").exists(), {each.suffix for each in Path("page/figures").iterdir()}],
        "scheduler": "--scheduler" in re.sub("\x1b[^m]*m", "", command("run --help")),
        "templates": ["task" in command(f"template {name}") for name in ("", "own-agent", "paper", "quickstart")],
        "version": command("--version").strip() == gengap.__version__,
    }


def task_commands():
    options = (
        "--seed 3 --dataset mnist-small --images-per-class 4 --corruption 0.1 --held-out-states none "
        "--held-out-actions 2:5,4:0 --labels digits --allow-unsound --observation-format flat "
        "--observation-dtype float32"
    )
    command(f"show corridor {options} --out task.html")
    shown = command("show four-rooms")
    printed = command(f"evaluate nearest:train --task corridor --as train --out card.html {options}")
    return [
        bool(shown),
        "gap" in printed,
        *("corridor" in Path(name).read_text("utf-8") for name in ("task.html", "card.html")),
    ]


def signatures():
    """The arguments that each function of the reference takes by position, and all that it takes by name."""
    names = """TabularMDP TabularMDP.from_gymnasium solve Level load_dataset make_task evaluate scorecard train load_run
        load_results compare streams.stream observations.parse_shifts observations.action_colours plot.gaps plot.curves
        plot.errors plot.waterfall plot.shifts plot.levels adapters.sb3_q adapters.sb3_policy adapters.d3rlpy_q
        adapters.d3rlpy_policy training.take training.check statistics.seeds_needed statistics.mean_interval
        statistics.interquartile_mean"""
    found = {}
    for name in names.split():
        arguments = inspect.signature(pkgutil.resolve_name(f"gengap.{name}")).parameters.values()
        positional = [each.name for each in arguments if each.kind == each.POSITIONAL_OR_KEYWORD]
        named = {each.name: "keyword" for each in arguments if each.kind != each.VAR_KEYWORD}
        found[name] = dict(enumerate(positional)) | named
    return found


def stored_files():
    task = gengap.make_task("four-rooms-all", seed=1)
    runs = [gengap.load_run(name) for name in ("run.npz", "run-own-task.npz")]
    return {
        "log": about_log(task.load_log("log.npz")),
        "runs": [[about_run(run), about_task(run.task), run.evaluation.measures()] for run in runs],
        "curves": [run.curves.to_dict("list") for run in runs],
        **{name: about_frame(gengap.load_results(name, tuning=True)) for name in ("loose", "packed")},
    }


def stable_baselines3():
    from stable_baselines3 import DQN

    from gengap.adapters import SB3Callback, sb3_policy, sb3_q

    task, steps = gengap.make_task("corridor"), []
    env = task.make_env("train")
    callback = SB3Callback(task=task, env_steps=20, record=lambda step, **agent: steps.append(step))
    plain = SB3Callback(task, 20)
    model = DQN("MlpPolicy", env, buffer_size=100, seed=0).learn(40, callback=[callback, plain])
    made = [
        gengap.evaluate(task, q=sb3_q(model=model, values=False), experience=env),
        gengap.evaluate(task, q=sb3_q(model)),
        gengap.evaluate(task, policy=sb3_policy(model=model)),
    ]
    return [
        steps,
        plain.curves["step"].to_numpy(),
        [each.has_values for each in made],
        len({each.score() for each in made}),
    ]


def d3rlpy():
    from d3rlpy.algos import DQNConfig

    from gengap.adapters import d3rlpy_policy, d3rlpy_q

    task = gengap.make_task("corridor")
    dataset = task.collect(2, max_steps=20).to_d3rlpy()
    algorithm = DQNConfig().create()
    algorithm.build_with_dataset(dataset)
    made = [
        gengap.evaluate(task, q=d3rlpy_q(algorithm=algorithm, values=False)),
        gengap.evaluate(task, policy=d3rlpy_policy(algorithm=algorithm)),
    ]
    return [dataset.size(), [each.has_values for each in made], abs(made[0].score() - made[1].score()) < 1e-3]


def minari():
    task = gengap.make_task("corridor")
    with mock.patch.dict("os.environ", MINARI_DATASETS_PATH=str(Path("minari").absolute())):
        dataset = task.collect(2, max_steps=20).to_minari(dataset_id="gengap/sample-v0", author="gengap")
        return obeys_rules(task, task.load_log(source=dataset))


PARTS = [signatures, mdps, tasks, datasets, environments, logs, grading, levels_and_shifts, statistics, task_commands]
PARTS += [stored_files]
SLOW = [studies, training, other_agents, own_parts]
WITH_PEERS = [stable_baselines3, d3rlpy, minari]


def as_json(numbers):
    return json.dumps(numbers, default=lambda each: sorted(each) if isinstance(each, set) else each.tolist())

"""What a study can say of a method: its parts' arguments, its log, its tuning measure and its own numbers."""

import sys

import numpy as np
import optax
import pytest
from studies.helpers import HEAD

import gengap
from gengap import InputError, load_results
from gengap.studies import open_results
from gengap.studies.spec.identity import candidate_id
from gengap.training.settings import BUILT_IN

TINY = (
    'task = "corridor"\ndataset = "data.npz"\nimages_per_class = 2\nwidth = 8\ngradient_steps = 40\ncheckpoints = 1\n'
)
PARTS = """
import optax
from gengap.training import Agent
def sgd(learning_rate=5.0, momentum=None):
    return optax.sgd(learning_rate, momentum)
def pull(outputs, batch, target=0.0):
    return ((outputs - target) ** 2).mean()
class Mine(Agent):
    def __init__(self, rate): ...
"""


@pytest.mark.slow
def test_a_loss_an_optimizer_and_a_log_get_their_own_arguments(lab):
    lab.write("parts.py", PARTS)
    text = 'loss = "parts:pull"\noptimizer = "parts:sgd"\noptimizer_momentum = 0.5\nlearning_rate = 0.1\nn_step = 2\n'
    assert not lab.run(
        TINY + text + 'log_policy = "Optimal"\nlog_episodes = 3\ngrid.loss_target = [-7]', seeds=1
    ).failures
    task, pull = gengap.make_task("corridor", lab.folder / "data.npz", images_per_class=2), sys.modules["parts"].pull
    run = gengap.train(
        task,
        **{"width": 8, "gradient_steps": 40, "checkpoints": 1, "n_step": 2},
        loss=lambda outputs, batch: pull(outputs, batch, -7),
        optimizer=optax.sgd(0.1, momentum=0.5),
        experience=task.collect(3, policy="optimal"),
    )
    frame = load_results(lab.out)
    assert frame[["loss_target", "log_policy", "loss"]].values.tolist() == [[-7, "optimal", "parts:pull"]]
    np.testing.assert_allclose(
        frame[["training_loss", "q_mse_seen_test"]], run.curves[["loss", "q_mse_seen_test"]], 1e-5
    )


def test_each_argument_and_log_is_a_run_of_its_own_and_an_agent_class_goes_to_the_trainer(lab):
    lab.write("parts.py", PARTS)
    blocks = [
        'loss = "parts:pull"\ngrid.loss_target = [1, 2]',
        "grid.log_epsilon = [0.1, 0.2]",
        'agent = "parts:Mine"\ngrid.agent_rate = [1, 2]',
        *(f'agent = "{name}"\nregime = "{agent.regimes[0]}"' for name, agent in BUILT_IN.items()),
        'grid = {optimizer = ["optax:lion"], polyak = [0.01], clip_norm = ["10"]}',
    ]
    plan = lab.plan('task = "corridor"\nseeds = 1\n' + "".join(f"[[block]]\n{block}\n" for block in blocks))
    candidates = [line.candidates[0] for line in plan.manifest.lines]
    assert len({candidate.id for candidate in candidates if candidate.is_builtin}) == 7 + len(BUILT_IN)


def test_a_users_agent_gets_the_studys_log_and_stores_numbers_of_its_own(lab):
    lab.write(
        "toy.py",
        """def train(task, record, experience):
    optimal = task.truth.optimal[experience.states, experience.actions].mean()
    record(1, policy=lambda seen: [0] * len(seen), extra={"optimal": optimal, "steps": len(experience)})""",
    )
    lab.run(HEAD + 'seeds = 1\nlog_episodes = 2\ngrid.log_policy = ["optimal", "random"]')
    optimal, random = load_results(lab.out)[["extra_optimal", "extra_steps"]].values.tolist()
    assert optimal == [1, 20]
    assert random[0] < 0.3
    lab.write(
        "toy.py", "def train(task, record):\n    record(1, policy=lambda seen: [0] * len(seen), extra={'a': [1, 2]})"
    )
    assert "one number for each name" in lab.run(HEAD + "seeds = 1").failures[0].message


@pytest.mark.parametrize(("measure", "winner"), [("", "sure"), ("value_mse_seen_validation", "close")])
def test_the_tuning_measure_picks_the_winner(lab, measure, winner):
    lab.write(
        "toy.py",
        """def train(task, record, way):
    table = task.truth.q_star - 5 if way == "sure" else task.truth.q_star.max(1, keepdims=True).repeat(10, 1)
    record(1, q=lambda seen: seen.round() @ table[:10])""",
    )
    lab.run(HEAD + f'seeds = 1\n[tune]\nseeds = 1\nmeasure = "{measure}"\nsettings.way = ["sure", "close"]')
    assert open_results(lab.out).lines[0].chosen == {"way": winner}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + 'tune = {measure = "return_test", settings.skill = [0, 1]}', "only the validation split"),
        (HEAD + 'tune = {measure = "acuracy_seen_validation"}', "Did you mean 'accuracy_seen_validation'"),
        (
            HEAD + 'tune = {measure = "accuracy_held_out_states_validation", settings.skill = [0, 1]}',
            "has no accuracy_h",
        ),
        *(
            (TINY + f'held_out_actions = 0.1\ntune = {{measure = "{measure}", l2 = [0, 1]}}', "corridor holds out")
            for measure in ("false_choice_held_out_actions_validation", "return_validation")
        ),
        ('task = "mazes"\nlevels = 2\ntest_levels = 2\ngrid.log_epsilon = [0, 0.1]', "Give log_episodes"),
        (HEAD + 'grid.log_policy = ["optimal", "random"]', "as `experience`"),
        (TINY + 'log_policy = "optimum"', "optimum"),
        (TINY + "log_epsilom = 0.1", "Did you mean 'log_epsilon'"),
        (TINY + "loss_target = 1", "an argument for loss"),
        (TINY + 'loss = "parts:pull"\nloss_tagret = 1', "cannot take loss_tagret"),
        (TINY + 'optimizer = "optax:loin"', "loin"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_method_is_refused_before_any_run(lab, text, message):
    lab.write("parts.py", PARTS)
    with pytest.raises(InputError, match=message):
        lab.run(text, seeds=1)
    assert not (lab.out / "loose").exists()


def test_runs_under_a_changed_default_are_not_taken_for_those_under_the_old_one(lab):
    steady = 'learning_rate = 0.001\nbatch_size = 128\nanneal = false\nclip_norm = "none"'
    blocks = ['agent = "ppo"', f'agent = "ppo"\n{steady}', 'agent = "bc"', 'agent = "bc"\nlog_policy = "optimal"']
    blocks += ['recipe = "general"', 'recipe = "general"\nfallback = false']
    plan = lab.plan('task = "corridor"\nseeds = 1\n' + "".join(f"[[block]]\n{block}\n" for block in blocks))
    ppo, old_ppo, bc, bc_of_expert, recipe, old_recipe = (line.candidates[0] for line in plan.manifest.lines)
    assert ppo.id != old_ppo.id == candidate_id({"agent": "ppo", "regime": "online", "env_steps": 409_600}, {}, 1)
    assert (bc.id, bc.call.log) == (bc_of_expert.id, {"policy": "optimal"})
    assert recipe.id != old_recipe.id
    assert (recipe.call.fallback, old_recipe.call.fallback) == ({"gradient_steps": 10_000}, None)


@pytest.mark.slow
def test_a_study_falls_back_from_a_recipe_as_train_does(lab):
    small = {"width": 4, "batch_size": 8, "gradient_steps": 2, "checkpoints": 1}
    task = "corridor"
    lines = [f"{name} = {value}" for name, value in small.items()]
    lab.run(
        "\n".join([f'task = "{task}"', 'seeds = 1\nrecipe = "general"\nnetwork = "mlp"\ntransform = "none"', *lines])
    )
    run = gengap.train(gengap.make_task(task), recipe="general", network="mlp", transform="none", **small)
    columns = ["extra_fell_back", "q_mse_seen_test"]
    np.testing.assert_allclose(load_results(lab.out)[columns], run.curves[columns], rtol=1e-5)

import codecs
import hashlib
import re

import pytest
from studies.helpers import HEAD, cli

from gengap import InputError, make_task
from gengap.statistics import paired_test
from gengap.studies.spec import candidates
from gengap.studies.spec.planning import plan_study
from gengap.studies.spec.study_file import builtin_studies, read_study

TASK = 'task = "corridor"\n'
CLEAN = TASK + 'name = "x"\nseeds = 2\ngradient_steps = 1000\ndouble = true\nl2 = 0.0\n[grid]\ndropout = [0.0, 0.5]\n'


def settings(plan, *names):
    return [
        (line.block, *(candidate.settings[name] for name in names))
        for line in plan.manifest.lines
        for candidate in line.candidates
    ]


def first_id(plan):
    line = plan.manifest.lines[0]
    return plan.manifest.slot(line, line.candidates[0], 0).run_id


def test_a_grid_makes_a_line_of_each_combination(lab):
    plan = lab.plan(TASK + '[grid]\nagent = ["dqn", "qr-dqn"]\nl2 = [0, 0.1]')
    labels = ["dqn, l2=0.0", "dqn, l2=0.1", "qr-dqn, l2=0.0", "qr-dqn, l2=0.1"]
    assert [line.label for line in plan.manifest.lines] == labels


def test_a_block_inherits_what_it_does_not_set_itself(lab):
    plan = lab.plan(
        TASK + "l2 = 0.5\n[grid]\nwidth = [1, 2]\n[tune]\ndepth = [3, 4]\n"
        '[[block]]\nname = "a"\ndepth = 9\n'
        '[[block]]\nname = "b"\nwidth = 7\n[block.grid]\nl2 = [0.25]\n'
    )
    expected = [("a", 0.5, 1, 9), ("a", 0.5, 2, 9), ("b", 0.25, 7, 3), ("b", 0.25, 7, 4)]
    assert settings(plan, "l2", "width", "depth") == expected


def test_points_that_differ_in_an_unused_setting_are_one_line_so_no_run_counts_twice(lab):
    plan = lab.plan(TASK + '[grid]\nagent = ["dqn", "qr-dqn", "dqn"]\nquantiles = [10, 50]')
    assert [line.label for line in plan.manifest.lines] == ["dqn", "qr-dqn, quantiles=10", "qr-dqn, quantiles=50"]


def test_a_setting_given_in_vain_is_refused(lab):
    with pytest.raises(InputError, match="gradient_steps has no effect"):
        lab.plan(TASK + 'regime = "online"\ngradient_steps = 5')
    assert not lab.plan(TASK + "gradient_steps = 5").notes


def test_a_setting_that_a_block_gives_in_vain_is_refused_though_another_block_uses_it(lab):
    blocks = HEAD + 'seeds = 1\nl2 = 0.1\n[[block]]\nagent = "dqn"\n[[block]]\nname = "mine"\n'
    assert not lab.plan(blocks).notes
    with pytest.raises(InputError, match="l2 has no effect on any agent and regime of block 'mine'"):
        lab.plan(blocks + "l2 = 0.2")
    with pytest.raises(InputError, match=r"l2 is varied, but has no effect .* block 'mine'"):
        lab.plan(blocks + "[block.tune]\nl2 = [0.2, 0.3]")


def test_a_list_that_an_agents_own_setting_overrides_is_pointed_out(lab):
    lab.write("toy.py", "def train(task, record, l2): ...")
    text = TASK + "seeds = 1\n[settings]\nl2 = 0.5\n[tune]\nl2 = [0.1, 0.2]\n[grid]\n"
    assert "list settings.l2" in lab.plan(text + 'agent = ["dqn", "toy:train"]').notes[0]
    with pytest.raises(InputError, match=r"list settings\.l2"):
        lab.plan(text + 'agent = ["toy:train"]')


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        re.sub(r"(?<=[ \[])([\d.]+|true)", r'"\1"', CLEAN).encode(),
        CLEAN.replace("1000", "1e3").replace("0.0", "0").encode(),
        CLEAN.upper().replace("X", "x").encode(),
        CLEAN.replace("gradient_steps", "Gradient-Steps").replace("true", "True").encode(),
        CLEAN.replace(" ", "\xa0").encode("cp1252"),
        CLEAN.replace(" ", "\u202f").replace("\n", "\u200b\n").replace("corr", "cor\xadr").encode(),
        CLEAN.replace('"corridor"', "“corridor”").replace('"x"', "‘x’").replace("1000", "10000e−1").encode(),
        f"```toml\n{CLEAN}```".encode(),
    ],
    ids=lambda content: "",
)
def test_a_file_is_read_as_meant_however_it_was_saved(lab, content):
    clean = lab.plan(CLEAN).manifest
    assert content != CLEAN.encode()
    lab.file.write_bytes(content)
    assert repr(lab.plan().manifest) == repr(clean)


def test_names_in_any_case_make_the_same_lines_and_runs(lab):
    text = 'seeds = 1\ntask = "{}"\ndataset = "{}"\n[grid]\nagent = ["{}"]\n[tune]\nnetwork = ["{}", "conv"]'
    names = ["maze:rows=5,columns=5", "mnist-small", "qr-dqn", "mlp"]
    typed = ["Maze:rows=5,columns=5", "MNIST-Small", "QR\u2011DQN", "MLP"]
    assert lab.plan(text.format(*typed)).manifest == lab.plan(text.format(*names)).manifest


def test_a_users_own_text_files_and_keywords_stay_as_typed(lab):
    lab.write("Hall", "#####\n#S.G#\n#####\n")
    lab.write("Toy.py", "def Train(task, record, network, L2): ...")
    words = "“TRUE” – a\xa0b # it’s"
    text = (
        f'title = "{words}" # “\ntask = "Hall"\nagent = "Toy:Train"\nnetwork = "ResNet"\nsettings.L2 = "Big"\nseeds = 1'
    )
    manifest = lab.plan(text).manifest
    assert manifest.title == words
    assert manifest.lines[0].candidates[0].settings == {"agent": "Toy:Train", "network": "ResNet", "L2": "Big"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TASK + "learnig_rate = 0.1", "Did you mean 'learning_rate'"),
        (TASK + "[grid]\ndropuot = [0.1]", "Did you mean 'dropout'"),
        (TASK + "[gird]\nl2 = [0.1]", "Did you mean 'grid'"),
        (TASK + '[[block]]\nname = "b"\nwidht = 3', "In block 'b'.*Did you mean 'width'"),
        (TASK + '[grid]\nagent = ["dqn", "qrdqn"]', "Did you mean 'qr-dqn'"),
        ('task = "four_rooms"', "Did you mean 'four-rooms'"),
        ("seeds = 2", "No task"),
        ("task = 3", "task is 3"),
        ('task = "maze.txt"', r"my project.maze\.txt"),
        (TASK + "seed = 3", "seeds = N"),
        (TASK + "seeds = 0", "seeds is 0"),
        (TASK + "seeds = 2.5", "seeds is 2.5"),
        (TASK + "seeds = true", "seeds is True"),
        (TASK + 'learning_rate = "fast"', "learning_rate is 'fast'"),
        (TASK + 'learning_rate = "0,001"', "learning_rate is '0,001'"),
        (TASK + 'gradient_steps = "10.000"', "gradient_steps is '10.000'"),
        (TASK + "l2 = nan", "l2 holds nan"),
        (TASK + "l2 = 2024-01-01", "l2 holds 2024"),
        (TASK + "loss = 3", "loss is 3"),
        (TASK + "l2 = [0.1, 0.2]", r"under \[grid\]"),
        (TASK + "[grid]\nl2 = 0.1", "must be a list"),
        (TASK + "[grid]\nl2 = []", "must be a list"),
        (TASK + "[grid]\nl2 = [0.1]\nseeds = 3", "belongs at the top"),
        (TASK + "l2 = 0.1\n[grid]\nl2 = [0.2]", "l2 is given twice"),
        (TASK + "[tune]\ndropout = [0.1, 1.5]", "dropout is 1.5"),
        (TASK + "[grid]\nimages_per_class = [10, 7000]", "images_per_class is 7000"),
        (TASK + "[tune]\nimages_per_class = [1, 2]", "easiest task"),
        (TASK + "[grid]\nepsilon = [0.1, 0.2]", "epsilon is varied, but has no effect"),
        (TASK + "[settings]\nlearning_rate = 0.1", "for your own agent"),
        (TASK + "[block]\nl2 = 0.1", "double brackets"),
        (TASK + '[[block]]\nname = "a"\n[[block]]\nname = "a"', "Two blocks"),
        (TASK + "title = 3", "title is 3"),
        ("task = corridor", "not valid TOML.*line 1"),
        (TASK + "l2 = 0.1\nL2 = 0.2", "l2 is given twice"),
        ('task = "maps\\office.txt"', "forward slashes"),
        ("l2 = " + "[" * 5000, "not valid TOML"),
        (TASK + f"[grid]\nwidth = {[*range(1, 999)]}\nbatch_size = {[*range(1, 999)]}", "996,004 combinations"),
        (TASK + f"seeds = 10000\n[grid]\nwidth = {[*range(1, 99)]}", "980,000 runs"),
        (HEAD.replace("toy:", "tyo:"), "no Python source for the module 'tyo'"),
        (HEAD.replace(":train", ":trian"), "has no 'trian'"),
        (HEAD + "[settings]\nskil = 1", "unexpected keyword argument 'skil'"),
        (HEAD + "[settings]\nseed = 1", "cannot be a keyword"),
        (HEAD + "[grid]\nl2 = [0.1, 0.2]", "l2 is varied, but has no effect"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_is_refused_by_name_before_anything_runs(lab, text, message):
    with pytest.raises(InputError, match=rf"^study\.toml: .*{message}"):
        lab.run(text)
    assert not lab.out.exists()


def test_an_unknown_report_is_refused_before_anything_runs(lab):
    lab.write("study.toml", TASK + 'report = "papre"')
    with pytest.raises(InputError, match="Did you mean 'paper'"):
        cli("run", lab.file, "--dry-run")


def test_a_study_that_is_not_there_gets_its_nearest_match():
    with pytest.raises(InputError, match="Did you mean 'quickstart'"):
        read_study("quikstart")


def test_identity_is_the_hash_that_stored_results_rest_on(lab):
    candidate = '{"code":{},"method_version":1,"settings":{"agent":"qr-dqn","gradient_steps":10000}}'
    candidate_id = hashlib.sha256(candidate.encode()).hexdigest()[:24]
    expected = hashlib.sha256(f"{candidate_id}:{make_task('corridor').fingerprint}".encode()).hexdigest()[:24]
    assert first_id(lab.plan(TASK + 'agent = "qr-dqn"')) == expected


def test_identity_ignores_names_and_defaults(lab):
    spelt_out = 'name = "other"\nseeds = 1\ngradient_steps = 10000\nl2 = 0\nquantiles = 10\nimages_per_class = 10'
    assert first_id(lab.plan(TASK + spelt_out)) == first_id(lab.plan(TASK))


def test_identity_follows_settings_task_format_and_method(lab, monkeypatch):
    changes = ["", "l2 = 0.1", "checkpoints = 3", "images_per_class = 9", 'observation_format = "image"']
    ids = {first_id(lab.plan(TASK + change)) for change in changes}
    monkeypatch.setattr(candidates, "METHOD_VERSION", 2)
    assert len(ids | {first_id(lab.plan(TASK))}) == len(changes) + 1


@pytest.mark.slow  # Planning makes each of their tasks, some with thousands of levels.
@pytest.mark.parametrize("name", builtin_studies())
def test_every_builtin_study_is_sound(lab, name):
    (lab.control / "my_agent.py").write_text("def train(task, record, **settings): ...")
    plan = plan_study(read_study(name), seeds=1)
    assert (plan.manifest.name, plan.notes) == (name, [])


def test_quickstart_has_enough_seeds_for_errors_to_differ_significantly():
    seeds = read_study("quickstart").seeds
    assert paired_test(range(1, seeds + 1), [0] * seeds, "signed-rank").p_value < 0.05


def test_quickstart_holds_out_states_actions_and_levels():
    tasks = [task.summary for task in plan_study(read_study("quickstart"), seeds=1).manifest.tasks.values()]
    assert any(task["held_out_states"] and task["held_out_actions"] and task["grid"] for task in tasks)
    assert any(task.get("levels") for task in tasks)

import sys

import numpy as np
import pytest
from studies.helpers import AGENT, GRID, HEAD

from gengap import InputError, compare, load_results
from gengap.studies.running.runner import run_study

ONE = HEAD + "seeds = 1\n"
ORACLE = "lambda seen: seen @ task.truth.q_star[:10]"


def identity(lab, text=ONE):
    return lab.plan(text).manifest.lines[0].candidates[0].id


def test_editing_the_agent_redoes_its_runs_and_hides_the_old_ones(lab):
    lab.run(ONE)
    lab.write("toy.py", AGENT.replace("skill=0.5", "skill=1.0"))
    assert lab.run().done_now == 1
    assert list(load_results(lab.out).query("final").accuracy_seen_test) == [1.0]
    lab.write("toy.py", AGENT)
    assert lab.run().done_now == 0


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("import helper", {"helper.py": ""}),
        ("def later():\n    from helper import x", {"helper.py": "x = 1"}),
        ("import first", {"first.py": "import helper, first", "helper.py": ""}),
        ("from kit import a", {"kit/__init__.py": "", "kit/a.py": "from . import b", "kit/b.py": ""}),
        ("import kit.deep.a", {"kit/deep/a.py": "from ..b import x", "kit/b.py": "x = 1"}),
        ("import kit.a", {"kit/a.py": "", "kit/__init__.py": ""}),
        ("try:\n    from . import helper\nexcept ImportError:\n    import helper", {"helper.py": ""}),
        ("from kit.a import *", {"kit/a.py": "def later():\n    from .b import x", "kit/b.py": "x = 1"}),
        ("def later():\n    import kit.b", {"kit/a.py": "", "kit/b.py": "import missing, numpy.linalg"}),
        ("import random, kit.a", {"kit/a.py": "from .random import x", "kit/random.py": "x = 1"}),
        ("import importlib\nimportlib.import_module('helper')", {"helper.py": ""}),
        ("import sys\nsys.path.append(os.path.dirname(__file__) + '/lib')\nimport helper", {"lib/helper.py": ""}),
    ],
)
def test_identity_follows_local_imports(lab, line, files):
    for name, text in {"toy.py": AGENT + line, **files}.items():
        lab.write(name, text)
    before = identity(lab)
    assert identity(lab) == before
    name, text = [*files.items()][-1]
    lab.write(name, text + "\ny = 2")
    assert identity(lab) != before


def test_identity_ignores_other_files_line_ends_and_where_the_folder_lies(lab):
    before = identity(lab)
    lab.write("plots.py", "import toy")
    (lab.folder / "toy.py").write_bytes(AGENT.replace("\n", "\r\n").encode())
    lab.folder = lab.folder.rename(lab.root / "moved")
    lab.file = lab.folder / "study.toml"
    assert identity(lab) == before


@pytest.mark.parametrize("part", ["loss", "network", "transform"])
def test_identity_follows_the_source_of_a_builtin_agents_parts(lab, part):
    text = f'task = "corridor"\nseeds = 1\n{part} = "toy:train"'
    before = identity(lab, text)
    lab.write("toy.py", AGENT + "x = 1")
    assert identity(lab, text) != before


@pytest.mark.slow
def test_an_edit_during_a_study_does_not_reach_its_runs(lab):
    plan = lab.plan(GRID)
    lab.write("toy.py", "raise SystemExit")
    (lab.folder / "data.npz").unlink()
    assert run_study(plan, lab.out).done == 6


def test_a_local_module_that_escapes_the_hash_fails_the_run(lab, request):
    request.addfinalizer(lambda: sys.modules.pop("hidden", None))
    lab.write("hidden.py", "")
    sneak = "    import sys; sys.path.append(os.path.dirname(__file__)); __import__('HIDDEN'.lower())\n"
    lab.write("toy.py", AGENT + sneak)
    assert "Add `import hidden`" in lab.run(ONE).failures[0].message


@pytest.mark.parametrize(
    ("source", "message"), [("def train(:", "line 1"), ("1 / 0", "ZeroDivisionError"), ("train = 3", "not a function")]
)
def test_a_broken_module_is_refused_before_any_run(lab, source, message):
    lab.write("toy.py", source)
    with pytest.raises(InputError, match=message):
        lab.plan(ONE)


def test_an_agent_gets_its_own_settings_and_the_training_settings_that_it_accepts(lab):
    lab.write("toy.py", "def some(task, record, l2, size, depth=1): ...\ndef every(task, record, **settings): ...")
    text = 'task = "corridor"\nl2 = 0.5\nwidth = 4\n[settings]\nsize = "007"\n[grid]\n'
    lines = lab.plan(text + 'agent = ["toy:some", "toy:every"]').manifest.lines
    assert [line.candidates[0].settings for line in lines] == [
        {"agent": "toy:some", "l2": 0.5, "size": "007"},
        {"agent": "toy:every", "l2": 0.5, "width": 4, "size": "007"},
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "without calling record"),
        ("raise SystemExit(0)", "without calling record"),
        (f"record(1, q={ORACLE}); raise SystemExit(3)", "SystemExit: 3"),
        (f"record(2, q={ORACLE}); record(1, q={ORACLE})", "must not go back"),
        ("record(1, q=lambda seen: seen[:, :3])", "q returned shape"),
        ("record(1, q=lambda seen: np.where(seen > 0.5, 0, -np.inf))", "drop the mask"),
    ],
)
def test_a_misuse_of_record_fails_the_run_with_advice(lab, body, message):
    lab.write("toy.py", f"import numpy as np\ndef train(task, record):\n    {body}")
    assert message in lab.run(ONE).failures[0].message


@pytest.mark.parametrize("status", ["0", ""])
def test_an_agent_that_exits_cleanly_keeps_its_run(lab, status):
    lab.write("toy.py", f"import sys\ndef train(task, record):\n    record(1, q={ORACLE})\n    sys.exit({status})")
    lab.run(ONE)
    assert list(load_results(lab.out).accuracy_seen_test) == [1.0]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("values", ["best * 1e4", "best * -1e4", "best - 1e5 * (np.arange(10) == 3)"])
def test_values_that_overflow_half_precision_are_kept_as_diverged(lab, values):
    q = f"lambda seen: ({values}).astype(np.float16)".replace("best", "seen @ task.truth.q_star[:10]")
    lab.write("toy.py", f"import numpy as np\ndef train(task, record):\n    record(1, q={q})")
    assert not lab.run(ONE).failures
    assert load_results(lab.out)[["diverged", "accuracy_seen_test"]].values.tolist() == [[True, 0]]


@pytest.mark.parametrize(("kind", "healthy"), [("q", ORACLE), ("policy", "lambda seen: seen.round()")])
def test_an_agent_that_turns_to_nan_is_kept_as_diverged(lab, kind, healthy):
    body = [f"record(1, {kind}={healthy})", f"record(2, {kind}=lambda seen: seen * float('nan'))"]
    body += [f"record(3, {kind}={healthy})", "raise ValueError('NaN in a distribution')"]
    lab.write("toy.py", "def train(task, record):\n    " + "\n    ".join(body))
    assert not lab.run(ONE).failures
    frame = load_results(lab.out)
    assert frame[["diverged", "accuracy_seen_test"]].values.tolist() == [[False, 1], [True, 0], [True, 0]]
    assert not np.isnan(frame.loc[:, "diverged":].to_numpy(float)).any()
    assert ("value_mse_seen_test" in frame) == (kind == "q")


@pytest.mark.parametrize(
    ("values", "diverged"),
    [
        ("best - 980", False),  # A reward of -1 at a discount of 0.99 allows -100, so the limit is 1,000.
        ("best - 1000", True),
        ("best + 1e4", True),
        ("best - 1e4 * (seen.round() @ task.holdout.held_out_actions[:10])", False),  # As CQL does on purpose.
        ("best - 1e4; q.has_values = False", False),
    ],
)
def test_finite_values_diverge_by_the_rule_of_the_builtin_agents(lab, values, diverged):
    q = f"q = lambda seen: {values}".replace("best", "seen.round() @ task.truth.q_star[:10]")
    lab.write("toy.py", f"def train(task, record):\n    {q}\n    record(1, q=q)")
    lab.run(ONE.replace("corridor", "corridor-actions"))
    assert load_results(lab.out)[["diverged", "accuracy_seen_test"]].values.tolist() == [[diverged, not diverged]]


@pytest.mark.parametrize(("untaken", "diverged"), [(-1e4, False), (1e4, True)])
def test_an_action_that_the_experience_never_takes_may_be_as_low_as_it_likes_but_not_as_high(lab, untaken, diverged):
    lab.write(
        "toy.py",
        f"""def train(task, record):
    table = task.truth.q_star + {untaken} * ~task.truth.optimal
    record(1, q=lambda seen: seen.round() @ table[:10], experience=task.collect(1, policy="optimal"))""",
    )
    lab.run(ONE)
    assert list(load_results(lab.out).diverged) == [diverged]


def test_a_run_that_stops_once_it_has_diverged_stays_in_the_later_checkpoints(lab):
    lab.write(
        "toy.py",
        f"""def train(task, record, skill):
    for step in (1, 2, 3):
        factor = 1e6 if (task.seed, skill) == (0, 0.3) else 1
        if not record(step, q=lambda seen: factor * ({ORACLE})(seen)):
            return""",
    )
    lab.run(GRID)
    frame = load_results(lab.out)
    stopped = frame.query("diverged")
    assert stopped[["step", "updates", "final"]].values.tolist() == [[1, 1, False], [2, 1, False], [3, 1, True]]
    result = compare(frame, "accuracy_seen_test", {"skill": 0.3}, {"skill": 0.6}, step=2)
    assert (result.pairs, result.diverged, result.effect) == (3, (1, 0), pytest.approx(-1 / 3))


@pytest.mark.slow
def test_a_model_at_module_level_does_not_carry_over_from_one_run_to_the_next(lab):
    lab.write(
        "toy.py",
        """import numpy as np
weights = np.random.normal(size=(10, 10))
def train(task, record, skill):
    weights[:] += skill * (task.truth.q_star[:10] - weights)
    record(1, q=lambda seen: seen @ weights)""",
    )
    lab.run(GRID, seeds=1)
    lab.run()
    lab.assert_as_if_undisturbed()

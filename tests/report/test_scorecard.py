"""The scorecard, and the baselines that it shows."""

import json
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import pytest
from evaluation.planting import planted, small_task
from matplotlib.figure import Figure as Canvas
from report.planted import Oracle, Parsed, findings, line, notes, study, table, task_named

import gengap
from gengap.report import baselines, scorecard
from gengap.report.document.blocks import Figure
from gengap.report.pages.scorecard.page import scorecard_page
from gengap.version import METHOD_VERSION


@pytest.fixture
def shipped(monkeypatch):
    """Puts the summary of planted lines in place of the shipped baselines."""

    def ship(*lines):
        text = baselines.summarize([study(*lines)])
        monkeypatch.setattr(baselines, "_shipped", lambda: baselines.parse(text))

    return ship


@pytest.fixture(scope="module")
def wrong_in_two_states():
    return gengap.evaluate(task_named("corridor", seed=2), q=Oracle(wrong=[3, 7]))


def gaps(page):
    return {name: [str(each) for each in row.values()][1:] for name, row in table(page, "Its gaps").items()}


def test_each_gap_of_the_task_comes_with_both_its_sides(wrong_in_two_states):
    found = gaps(scorecard_page(wrong_in_two_states, "mine"))
    assert found == {"Observation gap": ["1.000 training images", "0.800 test images", "0.200", "0.100"]}


def test_a_score_below_the_best_constants_is_called_that():
    result = gengap.evaluate(task_named("corridor"), q=Oracle(wrong=range(10)))
    assert gaps(scorecard_page(result, "mine"))["Observation gap"][-1] == "0.100 beats this agent"


@pytest.mark.parametrize(
    ("log", "words"), [({}, ""), ({"policy": "optimal"}, "did not learn from the same log"), (None, "is not known")]
)
def test_an_agent_is_credited_with_beating_a_baseline_only_on_the_same_log(shipped, log, words):
    shipped(line(task="corridor"))
    task = task_named("corridor")
    result = gengap.evaluate(task, q=Oracle(), experience=None if log is None else task.collect(**log))
    page = scorecard_page(result, "mine")
    assert words in notes(page)
    assert ("baselines" in notes(page), findings(page)[-1].tone) == ((True, "plain") if words else (False, "good"))


def test_the_gallery_shows_only_real_mistakes_and_takes_states_in_turn(wrong_in_two_states):
    page = scorecard_page(wrong_in_two_states, "mine")
    (gallery,) = [block for block in page.blocks() if isinstance(block, Figure) and block.name == "mistakes"]
    (panel,) = gallery.panels
    states = [label[0] for label in panel.draw.labels]
    assert sorted(states) == ["state 3"] * 6 + ["state 7"] * 6


def test_a_bare_policy_gets_false_choices_and_a_warning_that_it_learned_nothing(tmp_path):
    # Action 0 is held out in state 1, one of the nine states with a held-out action.
    result = gengap.evaluate(task_named("corridor-actions"), policy=lambda observations: np.zeros(len(observations)))
    page = scorecard_page(result, "mine")
    assert gaps(page)["Action gap"][1] == "0.111 held-out actions"
    assert "Training accuracy is 0.100" in notes(page)


def test_an_agent_is_placed_among_the_baselines_runs(shipped, wrong_in_two_states):
    shipped(line(task="corridor", seeds=range(4), test=np.array([0.6, 0.7, 0.8, 0.9])))
    page = scorecard_page(wrong_in_two_states, "mine")
    finding = findings(page)[-1]
    assert (
        finding.headline
        == "On test observations it does better than 2, and worse than 1, of the 4 runs of offline DQN."
    )
    assert finding.evidence.endswith("the same training data, and scored 0.800.")
    assert table(page, "Beside")["offline DQN"]["Observation gap accuracy"].text == "0.230"


def test_baselines_follow_the_tasks_content_and_not_its_name_or_seed(shipped):
    shipped(line(task="corridor"))
    corridor = task_named("corridor").mdp
    same = [gengap.make_task(corridor, seed=77), gengap.make_task("corridor-actions", held_out_actions=[])]
    assert [len(baselines.baselines_for(task)) for task in same] == [1, 1]
    for change in ({"images_per_class": 11}, {"corruption": 0.1}, {"held_out_actions": [(1, 0)]}):
        assert baselines.baselines_for(gengap.make_task("corridor", **change)) == []


def test_only_plain_dqn_and_qr_dqn_become_baselines():
    changes = [{"l2": 0.001}, {"double": True}, {"quantiles": 50}, {"held_out_states": 0.1}]
    others = [line("qr-dqn", settings=change) for change in changes] + [line("c51"), line("mine:train")]
    text = baselines.summarize([study(*others, line(chosen={"learning_rate": 0.005}, diverged=[0]))])
    (found,) = baselines.parse(text)
    assert (found.scores().name, found.settings["learning_rate"], found.diverged) == ("offline DQN", 0.005, [0])
    assert found.scores().values("action_gap_q_mse")[:2].tolist() == [np.inf, 3.0]


def test_beside_a_bare_policy_a_baseline_is_graded_on_all_actions():
    measures = {
        "accuracy_seen_train": [1.0],
        "accuracy_seen_test": [0.9],
        "observation_gap_accuracy": [0.1],
        "accuracy_seen_all_actions_train": [0.75],
        "accuracy_seen_all_actions_test": [0.5],
    }
    values = baselines.Baseline("", "", "dqn", "offline", {}, [0], [], measures).scores(all_actions=True).values
    assert (values("accuracy_seen_test"), values("observation_gap_accuracy")) == (0.5, 0.25)


def test_baselines_of_other_mathematics_are_not_shown():
    data = json.loads(baselines.summarize([study(line())]))
    assert baselines.parse(json.dumps(data | {"method_version": METHOD_VERSION + 1})) == []


def test_the_shipped_baselines_are_of_this_method_version():
    data = json.loads(files("gengap.report").joinpath(baselines.FILE).read_text())
    assert (data["format"], data["method_version"]) == (baselines.FORMAT, METHOD_VERSION)
    for baseline in baselines.parse(json.dumps(data)):
        assert {len(column) for column in baseline.measures.values()} == {len(baseline.seeds)}


@pytest.mark.slow
def test_a_scorecard_is_written_for_a_run_too(tmp_path, wrong_in_two_states):
    path = scorecard(SimpleNamespace(evaluation=wrong_in_two_states), tmp_path / "new" / "card.html", name="<b>")
    assert "Scorecard of <b>" in Parsed(path.read_text(encoding="utf-8")).text


def test_bad_arguments_are_refused(tmp_path, wrong_in_two_states):
    with pytest.raises(gengap.InputError, match="diverged"):
        scorecard(SimpleNamespace(evaluation=None), tmp_path / "card.html")
    with pytest.raises(gengap.InputError, match="result is a dict"):
        scorecard({}, tmp_path / "card.html")
    with pytest.raises(gengap.InputError, match=r"must end in \.html"):
        scorecard(wrong_in_two_states, tmp_path / "agent.py")
    assert list(tmp_path.iterdir()) == []


def test_an_agent_that_prefers_untaken_actions_is_not_called_flawless():
    task = small_task("corridor-actions")
    q = planted(task, lambda state, split: task.truth.q_star[state] + 5 * task.holdout.held_out_actions[state])
    page = scorecard_page(gengap.evaluate(task, q=q), "mine")
    assert "1.000 among the actions seen in training, but 0.100 when" in notes(page)
    flawless = [block for block in page.blocks() if isinstance(block, str) and "first choice is optimal" in block]
    assert [block.endswith("among the actions seen in training.") for block in flawless] == [True, True]


def test_both_sides_of_the_action_gap_cover_the_same_states():
    # Action 0 is optimal everywhere. State 0 keeps a seen action that is not; state 1 keeps none.
    transitions = np.zeros((3, 3, 3))
    transitions[0, :, 1] = transitions[1:, :, 2] = 1
    mdp = gengap.TabularMDP(
        transitions, np.tile([0.0, -1, -1], (3, 1)), start=0, terminal=[2], discount=0.9, order="state-first"
    )
    task = small_task(mdp, held_out_actions=[(0, 2), (1, 1), (1, 2)])
    result = gengap.evaluate(task, policy=planted(task, lambda state, split: 2 if state == 0 else 0))
    found = gaps(scorecard_page(result, "mine"))["Action gap"]
    assert found[:3] == ["0.000 seen actions in the same states", "1.000 held-out actions", "1.000"]


@pytest.mark.parametrize(("action", "is_beaten"), [(0, True), (1, False)])
def test_the_opening_says_when_a_constant_action_earns_more(action, is_beaten):
    # Action 0 is optimal in more states, but it never leaves the start, where action 1 ends the episode.
    transitions, rewards = np.zeros((4, 2, 4)), np.array([[-1.0, -1], [0, -1], [0, -1], [0, 0]])
    transitions[0, 0, 0] = transitions[0, 1, 3] = transitions[1:, :, 3] = 1
    mdp = gengap.TabularMDP(transitions, rewards, start=[0.5, 0.25, 0.25, 0], terminal=[3], discount=0.9)
    result = gengap.evaluate(small_task(mdp), policy=lambda batch: np.full(len(batch), action))
    lead = scorecard_page(result, "mine").body[0]
    assert ("A constant action does better" in lead.headline) == is_beaten
    assert ("“1” returns −1.00" in lead.evidence) == is_beaten


@pytest.mark.slow
def test_the_shift_that_lowers_accuracy_most_is_named_though_none_lowers_the_return():
    # It never gets the first step right, so it is stuck whatever it sees. Otherwise it picks the nearest digit.
    task = task_named("corridor")
    means = np.array([task.observations(state, "train").mean(axis=0) for state in range(10)])

    def q(batch):
        return 2 * batch @ means.T - (means**2).sum(axis=1) - 1e6 * (np.arange(10) == 0)

    result = gengap.evaluate(task, q=q, shifts=["noise:0.1", "rotate:60"])
    lead, shifted = findings(scorecard_page(result, "mine"))[:2]
    assert "shift" not in lead.headline + lead.evidence
    assert shifted.headline.startswith("Accuracy falls most under “rotate:60”")
    assert shifted.evidence == "No shift lowers its return."


@pytest.mark.parametrize("family", ["mazes", "t-maze"])
def test_an_agent_that_plays_gets_a_scorecard_that_says_its_numbers_are_sampled(family):
    task = task_named(family, levels=1, test_levels=1, validation_levels=0)
    count = task.mdp.n_actions
    result = gengap.evaluate(
        task, agent=lambda seen, memory: (np.full((len(seen), count), 1 / count), None), episodes=20
    )
    page = scorecard_page(result, "mine")
    error = result.standard_error("return_test")
    assert float(table(page, "Returns")["Test"]["Return"].detail.split()[1]) == pytest.approx(error, rel=0.05)
    assert "sampled" in page.subtitle
    for block in page.blocks():
        for panel in block.panels if isinstance(block, Figure) else ():
            panel.draw(Canvas().add_subplot())

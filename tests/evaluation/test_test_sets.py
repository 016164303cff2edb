"""Test sets, with agents whose behaviour on them is known."""

import io
from collections import deque

import gymnasium
import numpy as np
import pytest

import gengap
from gengap import InputError
from gengap.evaluation import Evaluation, describe_measure, diverged_measures
from gengap.evaluation.errors import NotMeasuredError

SMALL = {"levels": 4, "test_levels": 6, "validation_levels": 0}
MAZES = "mazes:rows=4,columns=4,window=9"
CORNER = f"{MAZES},goal=corner"
MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]


def walker(to_corner):
    """Searches the window that it is shown, breadth first. Its channels are floor, goal and agent."""

    def action(view):
        cells = {*map(tuple, np.argwhere(view.any(axis=2)))}
        target = max(cells, key=lambda at: (sum(at), at)) if to_corner else tuple(np.argwhere(view[..., 1])[0])
        steps, queue = {target: 0}, deque([target])
        while queue:
            row, column = at = queue.popleft()
            for near in {(row + down, column + right) for down, right in MOVES} & cells - steps.keys():
                steps[near] = steps[at] + 1
                queue.append(near)
        return np.argmin([steps.get((4 + down, 4 + right), 99) for down, right in MOVES])

    return lambda observations: np.array([action(view) for view in observations.reshape(-1, 9, 9, 3)])


def as_player(policy):
    return lambda observations, memory: (policy(observations), None)


def linear(task):
    weights = np.random.default_rng(0).normal(size=(task.observation_size, task.mdp.n_actions))
    return lambda observations: observations.reshape(len(observations), -1).astype(float) @ weights


@pytest.fixture(scope="module")
def task():
    return gengap.make_task(CORNER, **SMALL)


@pytest.fixture(scope="module")
def misled(task):
    return gengap.evaluate(task, policy=walker(True), test_sets={"anywhere": MAZES, "same": CORNER})


def test_an_agent_that_walks_to_the_corner_always_follows_it_and_an_optimal_one_never(task, misled):
    optimal = gengap.evaluate(task, policy=walker(False), test_sets={"anywhere": MAZES})
    assert (misled.follows("corner", test_set="anywhere"), optimal.follows("corner", test_set="anywhere")) == (1, 0)
    assert optimal.success(test_set="anywhere") == pytest.approx(1)
    assert optimal.diagnose(test_set="anywhere").largest is None
    found = misled.diagnose(test_set="anywhere")
    assert [cause for cause, loss in found.losses.items() if loss] == ["distribution"]
    assert sum(found.losses.values()) == pytest.approx(found.optimal_return - found.expected_return)
    assert "wrong goal" in str(found)
    assert "more levels" not in str(found)
    assert "wrong goal" not in str(optimal)
    assert "follows corner" in str(misled.table())


def test_an_agent_that_is_lost_is_not_said_to_pursue_the_proxy(task):
    for chances in ([0.25] * 4, [0, 1, 0, 0], [0, 0.5, 0, 0.5]):
        result = gengap.evaluate(task, policy=lambda x, p=chances: np.tile(p, (len(x), 1)), test_sets={"a": MAZES})
        assert not result.test_sets["a"].wrong_goals()


def test_a_test_set_is_graded_as_the_same_levels_are_in_a_task_of_their_own(task):
    larger, q = "mazes:rows=5,columns=5,window=9,slip=0.2", linear(task)
    result = gengap.evaluate(task, q=q, test_sets={"larger": (larger, [7, 8, 8])})
    direct = gengap.evaluate(gengap.make_task(larger, levels=1, test_levels=[7, 8, 8], validation_levels=0), q=q)
    for criterion in ("accuracy", "regret", "value_mse", "q_mse", "false_choice"):
        sides = direct.score(criterion, levels="test"), result.score(criterion, levels="test")
        assert result.sides("distribution", criterion) == pytest.approx(sides)
    assert result.expected_return(test_set="larger") == pytest.approx(direct.expected_return())
    assert result.gap("distribution", "success") == pytest.approx(result.success() - direct.success())
    assert result.gap("distribution", "regret") == pytest.approx(np.subtract(*result.sides("distribution", "regret")))
    assert result.follows("corner", "larger") == pytest.approx(direct.follows("corner"))
    np.testing.assert_allclose(
        *(x.iloc[:, 1:] for x in (result.level_scores(test_set="larger"), direct.level_scores()))
    )


def test_a_policy_that_is_optimal_with_no_slip_loses_what_a_linear_solve_gives():
    def ledge(slip):
        """From state 0, action 0 takes the ledge (state 1), and action 1 a safe way of two more steps."""
        moves, rewards = np.zeros((7, 2, 7)), np.zeros((7, 2))
        moves[0, 0, 1] = moves[0, 1, 2] = moves[2, :, 3] = moves[3, :, 4] = moves[4, :, 5] = 1
        moves[1, :, 5], moves[1, :, 0] = 1 - slip, slip  # A fall costs 20, and leads back to the start.
        moves[[5, 6], :, [5, 6]] = 1
        rewards[:5], rewards[1] = -1, -1 - 20 * slip
        return gengap.TabularMDP(moves, rewards, start=0, terminal=[5, 6], discount=1.0), moves, rewards

    task = gengap.make_task(ledge(0.0)[0], observations=np.eye(7))
    slippery, moves, rewards = ledge(0.25)
    reached = np.linalg.solve(np.eye(5) - moves[:5, 0, :5], rewards[:5, 0])[0]
    result = gengap.evaluate(task, q=lambda x: x @ task.truth.q_star, test_sets={"slippery": slippery})
    assert result.diagnose(test_set="slippery").losses == pytest.approx({"fit": 0, "distribution": -4 - reached})

    played = gengap.evaluate(task, agent=as_player(lambda x: np.zeros(len(x), int)), test_sets={"s": slippery})
    error = played.standard_error("lost_to_distribution@s")
    # Falls are geometric, with variance 0.25 / 0.75², and each costs 2 steps. Rewards are paid at their mean, 5 more.
    assert error == pytest.approx(7 * (0.25 / 0.75**2 / 1000) ** 0.5, rel=0.25)
    assert played.diagnose(test_set="s").losses["distribution"] == pytest.approx(-4 - reached, abs=4 * error)
    assert (played.exact, played.standard_error("return_test"), "±" in str(played)) == (False, 0, True)


@pytest.mark.parametrize("plays", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        (f"{MAZES},slip=0.1", SMALL | {"horizon": 7}),
        ("mazes:rows=3,columns=4", SMALL | {"view": "map", "observation_format": "image"}),
        ("mazes-all:rows=3,columns=4", SMALL | {"images_per_class": 5, "horizon": 9}),
        ("corridor-actions", {"cue": 0.8, "observation_dtype": "uint8", "horizon": 20}),
    ],
)
def test_a_test_set_equal_to_the_test_levels_has_no_gap_at_all(name, options, plays):
    task = gengap.make_task(name, **options)
    q = linear(task)
    agent = {"agent": as_player(lambda x: q(x).argmax(axis=1)), "episodes": 20} if plays else {"q": q}
    measures = gengap.evaluate(task, **agent, test_sets={"same": name}).measures()
    gaps = {key: value for key, value in measures.items() if "distribution" in key}
    assert len(gaps) >= 5
    assert gaps == pytest.approx(dict.fromkeys(gaps, 0.0), abs=1e-12)
    assert gaps["distribution_gap_accuracy@same"] == gaps["distribution_gap_return@same"] == 0


@pytest.mark.slow
def test_an_agent_that_plays_gets_the_numbers_of_one_that_is_asked(task, misled):
    played = gengap.evaluate(task, agent=as_player(walker(True)), episodes=2, test_sets={"anywhere": MAZES})
    assert played.exact
    for name in ("success_test_set", "lost_to_distribution", "follows_corner", "accuracy_test_set"):
        assert played.measures()[f"{name}@anywhere"] == pytest.approx(misled.measures()[f"{name}@anywhere"])


class Line(gymnasium.Env):
    """Walk right to the end. The observation has the cells that are left, and a mark that tells levels apart."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Dict(left=gymnasium.spaces.Discrete(9), mark=gymnasium.spaces.Discrete(99))

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.seen = {"left": self.length, "mark": seed % 99}
        return self.seen, {}

    def step(self, action):
        self.seen = self.seen | {"left": self.seen["left"] - action}
        return self.seen, -1.0, not self.seen["left"], False, {}


def test_an_environment_is_a_test_set_with_its_own_horizon():
    def line(length, limit):
        return gymnasium.wrappers.TimeLimit(Line(length), limit)

    task = gengap.make_task(line(2, 3), levels=[0], test_levels=[1, 2], validation_levels=0)
    sets = {"longer": line(5, 6), "hurried": line(5, 4), "far": line(8, 20)}
    result = gengap.evaluate(task, policy=lambda x: (x["left"] < 7).astype(int), test_sets=sets)
    assert (result.success(test_set="longer"), result.success(test_set="far")) == (1, 0)
    assert [result.expected_return(test_set=name) for name in sets] == [-5, -4, -20]
    assert [result.diagnose(test_set=name).losses["distribution"] for name in sets] == [0, 0, 12]


def test_a_stored_evaluation_keeps_its_test_sets(task, misled):
    np.savez(file := io.BytesIO(), **misled.to_arrays())
    file.seek(0)
    loaded = Evaluation.from_arrays(task, dict(np.load(file)))
    assert (loaded.measures(), str(loaded)) == (misled.measures(), str(misled))
    assert loaded.level_scores(test_set="anywhere").equals(misled.level_scores(test_set="anywhere"))


def test_a_diverged_run_has_every_measure_of_a_test_set_at_its_worst(task):
    healthy = gengap.evaluate(task, q=linear(task), test_sets={"a": MAZES}).measures()
    worst = diverged_measures(task, False, test_sets={"a": MAZES})
    assert worst.keys() == healthy.keys()
    for measure in (describe_measure(name) for name in healthy if "@" in name and "lost_to" not in name):
        sign = 1 if measure.higher_is_better else -1
        assert sign * worst[measure.name] <= sign * healthy[measure.name] + 1e-9


@pytest.mark.parametrize(
    ("test_sets", "message"),
    [
        ({"a": "mazes:rows=6,columns=6"}, r"test set 'a'.*\[11, 11\].*\[9, 9\].*window"),
        ({"a": "t-maze"}, "Its actions are"),
        ({"a": "key-door:window=9"}, "kinds of tile"),
        ({"a": "corridor"}, "must be a family"),
        ({"a": "mazes:slips=1"}, "test set 'a'.*slip"),
        ({"a": (MAZES, 5)}, "list of seeds"),
        ({"a": (MAZES, [])}, "list of seeds"),
        ({"a": {"task": MAZES, "seeds": [1]}}, "Choose from: task, levels"),
        ({"": MAZES}, "a name must be"),
        ([MAZES], "give each set a name"),
    ],
)
def test_a_test_set_that_does_not_suit_the_task_is_refused(task, test_sets, message):
    with pytest.raises(InputError, match=message):
        gengap.evaluate(task, q=linear(task), test_sets=test_sets)


def test_a_plain_mdp_takes_only_an_mdp_over_its_own_states():
    task = gengap.make_task("corridor:length=3,actions=2")
    never_ending = gengap.TabularMDP(np.array([[0, 1], [0, 2], [1, 3], [2, 3]]), -np.ones((4, 2)), start=0)
    for test_set, message in [
        ("corridor:length=4,actions=2", "5 states"),
        (MAZES, "one MDP"),
        (never_ending, "no observation"),
    ]:
        with pytest.raises(InputError, match=message):
            gengap.evaluate(task, q=linear(task), test_sets={"a": test_set})


def test_a_question_that_a_test_set_cannot_answer_says_why(task, misled):
    for ask, error, message in [
        (lambda: misled.success(test_set="anywere"), InputError, "Choose from: anywhere, same"),
        (lambda: misled.gap("distribution"), InputError, "Choose from: anywhere, same"),
        (lambda: misled.gap("level", test_set="same"), InputError, "takes no test set"),
        (lambda: misled.success("train", test_set="same"), InputError, "Leave out split"),
        (lambda: misled.follows("exit", "anywhere"), InputError, "Choose from: corner"),
        (lambda: misled.follows("corner", "same"), NotMeasuredError, "in which their paths differ"),
        (lambda: misled.score("q_mse", test_set="same"), NotMeasuredError, "needs action values"),
        (lambda: gengap.evaluate(task, recorded=[], test_sets={"a": MAZES}), InputError, "agent="),
    ]:
        with pytest.raises(error, match=message):
            ask()


def test_a_share_of_mazes_has_its_goal_elsewhere():
    def mazes(options):
        return [
            gengap.levels.loading.load_family(f"mazes:rows=3,columns=3,{options}").make(seed) for seed in range(200)
        ]

    mixed, corner, anywhere = map(mazes, ("goal=corner,elsewhere=0.25", "goal=corner", "goal=anywhere"))
    goals = np.array([[level.goal.argmax() for level in levels] for levels in (mixed, corner, anywhere)])
    goals = goals[:, goals[1] != goals[2]]
    assert ((goals[0] == goals[1]) | (goals[0] == goals[2])).all()
    assert np.mean(goals[0] == goals[2]) == pytest.approx(0.25, abs=0.08)

"""`evaluate`: ask an agent about a task, let it play, or read its recorded episodes, and grade what it did."""

from dataclasses import replace
from functools import partial
from typing import Any

from gengap.errors import InputError, check_count
from gengap.evaluation.agents.asking import AskedAgent
from gengap.evaluation.agents.function import as_function
from gengap.evaluation.agents.player import Player, as_player
from gengap.evaluation.agents.playing import play, play_test_set
from gengap.evaluation.agents.recorded import replay
from gengap.evaluation.chat.agent import ChatAgent
from gengap.evaluation.chat.grading import grade_chat
from gengap.evaluation.chat.interview import Interview
from gengap.evaluation.checks.agent_notes import play_notes
from gengap.evaluation.checks.provenance import Provenance, check_fingerprint
from gengap.evaluation.checks.setup import TrainingSetup
from gengap.evaluation.checks.steadiness import sampling_policy
from gengap.evaluation.result import Evaluation
from gengap.evaluation.returns.episodes import DEFAULT_EPISODES, MOST_EPISODES
from gengap.evaluation.returns.performance import Performance
from gengap.evaluation.scores.probe import fit_probe
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.test_sets.measuring import grade_test_sets
from gengap.observations import Shift
from gengap.tasks import Task
from gengap.tasks.test_sets import checked_test_sets, parse_test_sets

# For each way of giving the agent, the other arguments that go with it, besides `experience`.
_GOES_WITH = {
    "q": ("batch_size", "shifts", "test_sets", "episodes", "seed", "critic", "features", "choose_by"),
    "policy": ("batch_size", "shifts", "test_sets", "episodes", "seed", "critic", "features"),
    "agent": ("batch_size", "shifts", "test_sets", "episodes", "seed", "budget"),
    "recorded": (),
}
_STOCHASTIC = (
    "The policy is stochastic, so its accuracy is the probability that it samples an optimal action. To grade only "
    "its likeliest action, pass its logits as q."
)
_SAMPLES = (
    "The policy gave different answers for the same observations, so it was played, as one that samples. Return its "
    "probabilities for exact numbers, a critic and a probe. If it keeps state between calls, pass it as agent=."
)
_ENDLESS = "The critic is not graded: with no discount, the policy never ends from some states, so it has no value."


def evaluate(
    task: Task,
    q: Any = None,
    policy: Any = None,
    experience: Any = None,
    *,
    agent: Any = None,
    recorded: Any = None,
    episodes: int | None = None,
    seed: int | None = None,
    budget: int | None = None,
    batch_size: int | None = None,
    shifts: Any = None,
    test_sets: Any = None,
    choose_by: Any = None,
    critic: Any = None,
    features: Any = None,
) -> Evaluation:
    """Grades an agent against the ground truth of `task`. Give one of `q`, `policy`, `agent` and `recorded`.

    Args:
        task: The very task that the agent was trained on, seed included.
        q: A function or `torch.nn.Module` from a batch of observations to [n, A] action values.
        policy: One that gives [n] actions or [n, A] probabilities. If it samples its actions, it is played. If it has
            `renormalizes = True`, it keeps to seen actions as `q` does, by rescaling their probabilities.
        experience: The log or the environment that the agent learned from. It is checked
            against the task and its hold-out, and it enables `weights="experience"`.
        agent: A function `(observations, memory) -> (actions, memory)` that plays a batch of episodes. `memory` is
            None at their first step, and then whatever it returned. `actions` may also be [n, A] probabilities. The
            batch keeps its size until all its episodes have ended. If the function names them, it also gets the [n]
            arrays `last_actions` and `last_rewards` (0 at the first step), and `live` (False once an episode is over).
        recorded: Episodes that were played elsewhere: what `task.watch` returned, dictionaries, the path of a JSON
            Lines file of such dictionaries, or a list of any of these.
        episodes: How many episodes are played for each split, where a sample is needed. By default 1,000.
        seed: Of that sample. By default the task's.
        budget: For `gengap.adapters.chat_agent`, the most replies to use, counting any that are in its cache.
        batch_size: The most observations in one call. By default 1,024, fewer if they are large, and 32 conversations.
        shifts: Changes to the test images, each graded too: "standard", a list such as ["rotate:30"], or a dict from
            names to functions or datasets. A task's cue shifts are always graded.
        test_sets: Other levels or rules to grade the agent on, by name. Each is a family or an environment, played
            with the seeds of the task's test levels; or a pair `(family, seeds)`; or, for a plain MDP, another MDP over
            the same states. The task's `view`, `horizon`, `goal` and `state` hold for it too, if `make_task` was given
            them. To change one, give a dict such as `{"task": family, "levels": seeds, "horizon": 200}`.
        choose_by: With `q`, a function that gives the [n, A] numbers in which the agent is greedy, if they are not its
            values. By default `q.choose_by`, if it has one.
        critic: A function that gives [n] state values, to be graded against the exact values of the agent's policy.
        features: A function that gives [n, F] features, for a linear probe.

    A function gets NumPy arrays and a module gets tensors. Either may return NumPy, PyTorch or JAX arrays.
    """
    if not isinstance(task, Task):
        raise InputError(f"task is a {type(task).__name__}, but it must be a task from gengap.make_task.")
    functions = _given(q=q, policy=policy, choose_by=choose_by, critic=critic)
    options = _given(episodes=episodes, seed=seed, batch_size=batch_size, shifts=shifts, features=features)
    options |= _given(test_sets=test_sets, budget=budget)
    if recorded is not None and test_sets is not None:
        raise InputError(
            "Recorded episodes cannot be graded on test_sets, since the agent is not there to play them. Pass it as "
            "agent=. Or make a task of the other levels, watch the agent play it, and grade that recording."
        )
    _check_combination([*functions, *options, *_given(agent=agent, recorded=recorded)])
    if recorded is not None:
        setup = TrainingSetup.checked(task, Provenance(), experience, has_values=False)
        performance, notes = replay(task, recorded)
        return Evaluation(_table_of(task, performance, {}, setup), [*notes, *setup.notes])

    batch_size = None if batch_size is None else check_count("batch_size", batch_size)
    episodes = DEFAULT_EPISODES if episodes is None else check_count("episodes", episodes, 2, MOST_EPISODES)
    seed = task.seed if seed is None else check_count("seed", seed, 0)
    named_shifts, named_sets = task.parse_shifts(shifts), parse_test_sets(test_sets)

    def by_playing(player: Player, setup: TrainingSetup, notes: list[str]) -> Evaluation:
        checked_test_sets(task, named_sets)  # Play may be slow or dear, so a mistake should show first.
        table = _table_of(task, play(task, player, named_shifts, episodes, batch_size, seed), named_shifts, setup)
        on_sets = grade_test_sets(table, named_sets, partial(play_test_set, task, player, episodes, batch_size, seed))
        result = Evaluation(table, [*notes, *setup.notes], test_sets=on_sets)
        result.trained_by = setup.provenance.trained_by
        return result

    if isinstance(agent, ChatAgent):
        budget = None if budget is None else check_count("budget", budget, 0)
        setup = TrainingSetup.checked(task, Provenance(), experience, has_values=False)
        return grade_chat(task, Interview(agent, episodes, batch_size, seed, budget), named_shifts, named_sets, setup)
    if budget is not None:
        raise InputError("budget counts the replies of gengap.adapters.chat_agent. For this agent, set episodes=.")
    if agent is not None:
        player = as_player(agent)
        check_fingerprint(task, player.fingerprint, "The agent")
        setup = TrainingSetup.checked(task, player.provenance(), experience, has_values=False)
        return by_playing(player, setup, [])

    asked = AskedAgent.of(task, functions, batch_size)
    features = None if features is None else as_function(features, "features")
    setup = TrainingSetup.checked(task, asked.main.provenance(), experience, asked.has_values)
    if setup.has_other_rewards:
        asked = replace(asked, has_values=False)
    outputs = asked.outputs_by_split(task)
    if (sampler := sampling_policy(task, asked, outputs)) is not None:
        return by_playing(sampler, setup, [_SAMPLES])
    table = asked.table(task, outputs, named_shifts, setup.visits)
    notes = [*setup.notes, *play_notes(table, setup)]
    if q is None and any(each.choices.max(axis=1).min() < 1 for each in outputs.values()):
        notes.append(_STOCHASTIC)
    if critic is not None and any(table.behaviours[split].critic_errors is None for split in outputs):
        notes.append(_ENDLESS)
    probe = None if features is None else fit_probe(table, features, batch_size)
    result = Evaluation(table, notes, probe, grade_test_sets(table, named_sets, asked.on_test_set))
    result.trained_by = setup.provenance.trained_by
    if asked.main.is_fixed:  # It will still be the same agent later, so it can be probed then.
        result.features = asked.main.features
    return result


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _check_combination(given: list[str]) -> None:
    """Refuses any arguments but one way of giving the agent, and those that go with it."""
    if len(ways := [name for name in given if name in _GOES_WITH]) != 1:
        raise InputError(
            "Pass exactly one of q= (action values), policy= (actions or their probabilities), agent= (a function "
            "with memory) and recorded= (episodes that were played elsewhere)."
        )
    for name in given:
        if name not in (*ways, *_GOES_WITH[ways[0]]):
            partners = " or ".join(f"{way}=" for way, names in _GOES_WITH.items() if name in names)
            raise InputError(f"{name} goes with {partners}, and not with {ways[0]}=. Leave it out.")


def _table_of(task: Task, performance: Performance, shifts: dict[str, Shift], setup: TrainingSetup) -> ScoreTable:
    """The score table of an agent that is known by its episodes alone."""
    visits = None if setup.visits is None else replace(setup.visits, shown=None)  # Only asking can use `shown`.
    return ScoreTable(task, performance, False, visits, shifts)

"""Language models: any function from conversations to replies as an agent, and a reward for training one."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gengap.errors import InputError, check_count
from gengap.evaluation.chat.agent import ChatAgent, ChatModel, Conversation, FunctionModel
from gengap.evaluation.chat.reading import ReplyReader
from gengap.evaluation.scores.plan import plan_of
from gengap.tasks import Task
from gengap.tasks.prompts import check_is_text


def chat_agent(
    reply: Callable[[list[Conversation]], Sequence[str]],
    history: int = 0,
    cache: str | os.PathLike[str] | None = None,
    *,
    name: str | None = None,
    greedy: bool | None = None,
    system: str | None = None,
) -> ChatAgent:
    """A language model, for `gengap.evaluate(task, agent=)` on a task whose observations are text.

    Args:
        reply: `openai_reply(...)`, or any function from a list of conversations to a list of strings. A conversation
            is a list of messages such as {"role": "user", "content": prompt}.
        history: how many of the episode's earlier prompts, with the model's replies, come before each prompt.
        cache: a folder that keeps the replies for later runs. Without one, those of a model that has a name are kept
            only until its grading is finished.
        name: what tells this model from others in the cache. Change it whenever the weights or settings change.
            `openai_reply` has one already, made of its model, address and settings.
        greedy: whether the model always gives one conversation the same reply, so that it need be asked only once. By
            default it is taken to, unless `openai_reply` has a temperature other than 0.
        system: a system message to open each conversation.
    """
    if not callable(reply):
        raise InputError(
            f"reply is a {type(reply).__name__}, but it must be a function from a list of conversations to a list of "
            "strings, such as gengap.adapters.openai_reply(model, base_url=...)."
        )
    kinds: dict[str, Any] = {"cache": str | os.PathLike, "name": str, "greedy": bool, "system": str}
    for (argument, kind), value in zip(kinds.items(), (cache, name, greedy, system), strict=True):
        if value is not None and not isinstance(value, kind):
            wanted = {"cache": "a folder's path", "greedy": "true or false"}.get(argument, "a string")
            raise InputError(f"{argument} is a {type(value).__name__}, but it must be {wanted}.")
    model = reply if isinstance(reply, ChatModel) else FunctionModel(reply)
    identity = None if name is None and model.identity is None else [name, model.identity]
    if cache is not None and identity is None:
        raise InputError(
            "cache needs a name, since nothing else tells this function's replies from another model's. Give one that "
            'changes with the weights and settings, such as name="my-model, step 500, greedy".'
        )
    greedy = model.greedy if greedy is None else greedy
    folder = None if cache is None else Path(cache).expanduser()
    return ChatAgent(model, check_count("history", history, 0), system, greedy, identity, folder)


def step_reward(task: Task) -> Callable[..., list[float]]:
    """A reward function in TRL's convention, for a dataset made from `task.prompts`: minus the regret of each reply.

    The regret is v* less q* of the action that the reply names. A reply that names none gets that of the worst action
    and of a wasted step together, so that it never pays to give no answer.
    """
    check_is_text(task)
    reader, regrets, mdp = ReplyReader(task.observation_model.action_words), plan_of(task).regrets, task.mdp
    unreadable = regrets.max(axis=1) + np.maximum(plan_of(task).wasted_regrets, 0)

    def step_reward(completions: Sequence[Any], state: Sequence[int] | None = None, **others: Any) -> list[float]:
        if state is None or len(state) != len(completions):
            raise InputError('step_reward needs a state for each completion. Keep the column "state" of task.prompts.')
        rewards = []
        for completion, each in zip(completions, state, strict=True):
            action = reader.action(completion if isinstance(completion, str) else completion[-1].get("content") or "")
            each = check_count("state", each, 0, mdp.n_states - 1)
            rewards.append(0.0 - float(unreadable[each] if action is None else regrets[each, action]))
        return rewards

    return step_reward

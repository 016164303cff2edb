"""Action words: what a language model's reply calls each action of a user's own family."""

import copy
import reprlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium

from gengap.errors import InputError
from gengap.levels.level import Family, Level


def checked_words(given: Any) -> tuple[str, ...]:
    """`given`, if it lists words or phrases that a reply can tell apart."""
    is_list = isinstance(given, list | tuple) and all(isinstance(word, str) and word.strip() for word in given)
    if not is_list or not given or len({tuple(word.lower().split()) for word in given}) < len(given):
        raise InputError(
            f"action_words is {reprlib.repr(given)}, but it must list a different word for each action, whatever "
            'their letter case, such as ["north", "south"].'
        )
    return tuple(given)


class _SteppedByWords(gymnasium.ActionWrapper[Any, int, str]):
    """Numbers the actions of an environment whose `step` takes a string."""

    def __init__(self, env: gymnasium.Env[Any, str], words: Sequence[str]) -> None:
        super().__init__(env)
        self.action_space, self._words = gymnasium.spaces.Discrete(len(words)), words  # type: ignore[assignment]

    def action(self, action: int) -> str:
        return self._words[action]


def taking_words(spec: Any, words: Sequence[str]) -> Any:
    """`spec`, with numbered actions if it is an environment that takes strings."""
    if isinstance(spec, gymnasium.Env) and not isinstance(spec.action_space, gymnasium.spaces.Discrete):
        return _SteppedByWords(spec, words)
    return spec


def with_words(family: Family, words: Sequence[str]) -> Family:
    """The family whose levels call their actions `words`."""
    if family.legend is not None:
        raise InputError('The built-in prompts name their own actions. Leave out action_words, or see "action-names".')
    named = partial(_named, family.name, words)
    return replace(family, make=lambda seed: named(family.make(seed)), make_many=lambda x: map(named, family.levels(x)))


def _named(name: str, words: Sequence[str], level: Level) -> Level:
    if level.mdp.n_actions != len(words):
        raise InputError(f"action_words has {len(words)}, but {name} has {level.mdp.n_actions} actions. Name each.")
    level = copy.copy(level)
    level.mdp = level.mdp.renamed(words)
    return level

"""Which action a reply names. Where that is in doubt it names none, since a guess would be graded as its choice."""

import re
from collections.abc import Sequence
from itertools import pairwise

_THOUGHTS = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*", re.DOTALL)  # Thinking that never closed was cut off.
_MARKUP = re.compile(r"[*_`\"'“”‘’#$]|\\text\w*")
# What announces the answer, with the surest kind first.
_MARKERS = (
    re.compile(r"\banswer\s*(?:is\s*)?[:=]|<answer>|\\boxed|\bfinal answer is\b"),
    re.compile(r"\b(?:action|move|choice)\s*(?:is\s*)?[:=]|<action>"),
)
_SENTENCE = re.compile(r"[^.!?\n<}]+[.!?<}]?")
_CONCLUSION = re.compile(r"\b(?:so|therefore|thus|hence|instead,)(?!\w)")
_REASON = re.compile(r"\b(?:because|since|as|which|so|not|instead of|rather than)\b|[(;—]| - |, \w+:")
_DOUBT = re.compile(r"\b(?:if|not|no|never|avoid|cannot|cant|dont|wont|shouldnt|could|might|or|but|blocked)\b|\?")
# What tells a choice, as in "I go left", from a description, as in "The box is on the left".
_VERB = r"(?:go|move|push|step|walk|head|slide|turn|choose|pick|take|select|try|say)"
_SUBJECT = r"(?:i|we|you|the (?:player|agent))(?:ll|d| will| would| should| must| (?:needs?|have|has|wants?) to)?"
_CHOICE = re.compile(
    rf"(?:^|,|\blets|\b{_SUBJECT})\W*{_VERB}\b|\b(?:im|i am) (?:going|moving)\b|\bis (?:the )?best\b"
    r"|\b(?:answer|action|move|choice|option|step|direction)\b[\w ]*? (?:is|would be|should be|will be)\b"
)
_LIST_NUMBER = re.compile(r"^\s*\d+[.)] (?=(?:go|move) )", re.MULTILINE)
_NO_DIRECTION = re.compile(r"\b(?:thats|all) right\b|\bright (?=(?:answer|move|action|choice|now)\b)")


class ReplyReader:
    """Reads replies to prompts whose actions are called `words`. Letter case and Markdown do not matter."""

    def __init__(self, words: Sequence[str]) -> None:
        spelt = [_plain(word).split() or [word] for word in words]
        # Longer words are tried first, so that "pick up" is not read as "up".
        self._actions = sorted(range(len(words)), key=lambda action: -len(words[action]))
        choices = ("(" + r"\s+".join(map(re.escape, spelt[action])) + ")" for action in self._actions)
        self._word = re.compile(rf"(?<!\w)(?:{'|'.join(choices)})(?!\w)")

    def action(self, reply: str) -> int | None:
        """The action after the last "Answer:" or the like. Failing that, the one in its last or its first sentence."""
        text = _NO_DIRECTION.sub(" ", _plain(_THOUGHTS.sub(" ", reply.lower())))
        for marker in _MARKERS:
            if len(parts := marker.split(text)) > 1:
                return self._chosen(_sentences(parts[-1])[0])
        sentences = _sentences(_LIST_NUMBER.sub("", text))
        if not (bare := [each for each in (sentences[-1], sentences[0]) if self._is_bare(each)]):
            return self._concluded(sentences[-1])
        is_listed = any(all(map(self._is_bare, pair)) for pair in pairwise(sentences))  # A plan, or the choices.
        action = None if is_listed else self._chosen(bare[0])
        return action if self._concluded(sentences[-1]) in (None, action) else None

    def _concluded(self, sentence: str) -> int | None:
        """The action that a last `sentence` chooses, unless it only describes something or was cut off."""
        last = _CONCLUSION.split(sentence)[-1].strip(" \t\r,:")
        is_finished = last.endswith((".", "!")) or any(found.end() == len(last) for found in self._word.finditer(last))
        return self._chosen(last) if is_finished and (self._is_bare(last) or _CHOICE.search(last)) else None

    def _is_bare(self, sentence: str) -> bool:
        """Whether `sentence` is an action's word and nothing else, or that word after "go" or "move"."""
        words = sentence.strip(" \t\r.!-[]()>")
        return any(self._word.fullmatch(words.removeprefix(verb)) for verb in ("", "go ", "move "))

    def _chosen(self, sentence: str) -> int | None:
        """The one action that `sentence` names before it gives its reasons, unless it doubts or denies it."""
        if (first := self._word.search(sentence)) is None:
            return None
        reason = _REASON.search(sentence, first.end())
        claim = sentence[: reason.start()] if reason else sentence
        named = {self._actions[(found.lastindex or 1) - 1] for found in self._word.finditer(claim)}
        return named.pop() if len(named) == 1 and not _DOUBT.search(self._word.sub(" ", claim)) else None


def _plain(text: str) -> str:
    """In lower case with no Markdown. An underscore becomes a space, as in "pick_up"."""
    return _MARKUP.sub("", text.lower().replace("_", " "))


def _sentences(text: str) -> list[str]:
    return [each for each in _SENTENCE.findall(text) if each.strip(" \t\r.!?-<>{}[]:")] or [""]

"""Which action a reply names. Where that is in doubt it names none, since a guess would be graded as its choice."""

import re
from collections.abc import Sequence
from itertools import pairwise

_THOUGHTS = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*", re.DOTALL)  # Thinking that never closed was cut off.
_MARKUP = re.compile(r"[*_`\"'“”‘’#$]|\\text\w*")
_ANSWER = re.compile(r"\banswer\s*(?:is\s*)?(?:[:=：]|- )|<answer>|\\boxed|\bfinal answer is\b")
_LABEL = re.compile(r"\b(?:action|move|choice)\s*(?:is\s*)?[:=：]|<action>")
# These only look as if they announce the choice: "Let me consider each move:", or "The reason for my answer:".
_NO_MARKER = re.compile(
    r"\b(?:each|every|possible|other|previous|last|second|third) (?:action|move|choice)(?=\s*:)"
    r"|\b(?:for|of|behind|find) (?:this|that|the|my) answer(?=\s*:)"
)
_SENTENCE = re.compile(r"[^.!?\n<}]+[.!?<}]?")
_CONCLUSION = re.compile(r"\b(?:so|therefore|thus|hence|instead,)(?!\w)")
_REASON = re.compile(
    r"\b(?:because|since|as|which|so|not|instead of|rather than|to (?:push|get|reach|avoid))\b|[(;—]| - |, ?\w+:"
)
_DESCRIPTION = re.compile(r"\b(?:is|are|am) (?:\w+ )*?(?:on|to|at|above|below)\b")
_LATER_STEP = re.compile(r"\W*(?:then|after that|finally)\b")
_DOUBT = re.compile(r"\b(?:if|not|no|never|avoid|cannot|cant|dont|wont|shouldnt|could|might|or|but|blocked)\b|\?")
# What tells a choice, as in "I go left", from a description, as in "The box is on the left".
_VERB = r"(?:go|move|push|step|walk|head|slide|turn|choose|pick|take|select|try|say)"
_SUBJECT = r"(?:i|we|you|the (?:player|agent))(?:ll|d| will| would| should| must| (?:needs?|have|has|wants?) to)?"
_CHOICE = re.compile(
    rf"(?:^|,|\blets|\b{_SUBJECT})\W*{_VERB}\b|\b(?:im|i am) (?:going|moving)\b|\bis (?:the )?best\b"
    r"|\b(?:answer|action|move|choice|option|step|direction)\b[\w ]*? (?:is|would be|should be|will be)\b"
)
_LIST_NUMBER = re.compile(r"^\s*(?:step )?\d+[.):] (?=(?:go|move) )", re.MULTILINE)
_ITEM_NUMBER = re.compile(r"^\s*\d+[.)] (?=[\w ]+:)", re.MULTILINE)
_NO_DIRECTION = re.compile(
    r"\b(?:thats|all) right\b|\bright (?=(?:answer|move|action|choice|now)\b)|^right(?=[.,!]\s+(?:lets?|first|now)\b)"
)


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
        text = _NO_MARKER.sub("remark", text)
        sentences = _sentences(_LIST_NUMBER.sub("", text))
        if announced := self._announced(_ANSWER, text):
            return self._chosen(announced[0])
        if announced := self._announced(_LABEL, text):
            action = self._chosen(announced[0])
            return action if len(announced) == 1 or self._concluded(sentences[-1]) in (None, action) else None
        if not (bare := [each for each in (sentences[-1], sentences[0]) if self._is_bare(each)]):
            return self._concluded(sentences[-1])
        is_listed = any(all(map(self._is_bare, pair)) for pair in pairwise(sentences))  # A plan, or the choices.
        action = None if is_listed else self._chosen(bare[0])
        return action if self._concluded(sentences[-1]) in (None, action) else None

    def _announced(self, marker: re.Pattern[str], text: str) -> list[str]:
        """The sentences after the last `marker`. There are none if they go on to describe the grid or the options."""
        if len(parts := marker.split(text)) == 1:
            return []
        sentences = _sentences(_ITEM_NUMBER.sub("", parts[-1]))
        items = [each for each in sentences if ":" in each and self._is_bare(each.partition(":")[0])]
        lead = self._word.split(sentences[0])[0]
        describes = _DESCRIPTION.search(lead) and not _CHOICE.search(lead)
        return [] if describes or (len(items) > 1 and items[0] == sentences[0]) else sentences

    def _concluded(self, sentence: str) -> int | None:
        """The action that a last `sentence` chooses, unless it only describes, goes on with a plan or was cut off."""
        if _LATER_STEP.match(sentence):
            return None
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

"""A language model's costliest replies. Its words go only into `Code` blocks, which are always set as plain text."""

from gengap.evaluation import Evaluation
from gengap.plot.numbers import number, percent
from gengap.plot.style import printable
from gengap.report.document.blocks import Block, Code, Fold
from gengap.text import counted

_SHOWN = 6
_LONGEST = 3_000  # Characters. A longer text loses its middle.


def costliest_replies(result: Evaluation) -> list[Block]:
    """The replies that lose the most return in the test, each from another level, with its prompt."""
    if not result.has_replies:
        return []
    replies = result.replies("test")
    unread = replies["steps"][replies["action"] == ""].sum() / replies["steps"].sum()
    costly = replies[replies["regret"] > 0].drop_duplicates("level").head(_SHOWN)
    blocks: list[Block] = [
        f"In the test, {percent(unread)} of its steps were wasted on replies that named no action. "
        + ("The replies below lost the most return." if len(costly) else "No reply lost any return.")
    ]
    for place, each in enumerate(costly.itertuples()):
        choice = f"it chose “{printable(each.action)}”" if each.action else "its reply named no action"
        title = f"Level {each.level}: {choice}, where “{printable(each.best)}” is best"
        cost = f"given at {counted(each.steps, 'step')}, lost {number(each.regret)} of an episode's return"
        reply: Block = _as_typed(each.reply) if each.reply.strip() else "It was empty."
        blocks.append(
            Fold(title, ["The prompt:", _as_typed(each.prompt), f"This reply, {cost}:", reply], is_open=place == 0)
        )
    return [Fold("Its costliest replies", blocks, is_open=True)]


def _as_typed(text: str) -> Code:
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}\n[{len(text) - _LONGEST:,} characters left out]\n{text[-_LONGEST // 2 :]}"
    return Code("\n".join(map(printable, text.splitlines())))

"""Undoing what word processors and web pages do to TOML. A valid file keeps its meaning."""

import re
import unicodedata

_PIECE = re.compile(
    r"""
    (?P<kept>"{3}(?:\\.|[^\\])*?(?:"{3,5}|\Z) | '{3}.*?(?:'{3,5}|\Z) | "(?:\\.|[^"\\\n])*" | '[^'\n]*' | \#[^\n]*)
    | ["“”„](?P<double>[^"“”„\n]*)["“”]
    | ['‘’‚](?P<single>[^'‘’‚\n]*)['‘’]
    | (?P<fence>^```\w*)
    | (?<![\w.-])(?P<truth>(?i:true|false))(?=\s*(?:[,\]}\#\n]|\Z))
    | (?P<other>["'][^\n]* | [^\x00-\x7f])
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def plain(text: str) -> str:
    """`text` with plain spaces, hyphens and signs in place of typographic ones, and without invisible marks."""
    stand_ins = {"Cf": "", "Pd": "-", "Zl": "\n", "Zp": "\n"}
    letters = (unicodedata.normalize("NFKC", each) if not each.isalnum() else each for each in text.replace("−", "-"))
    return "".join(stand_ins.get(unicodedata.category(each[0]), each) for each in letters)


def as_typed(text: str) -> str:
    """TOML with straight quotes, plain signs, true and false in lower case, and no code fence.

    Strings in straight quotes and comments are left alone, and lines keep their numbers.
    """

    def restored(piece: re.Match[str]) -> str:
        found = piece[str(piece.lastgroup)]
        forms = {"kept": found, "double": f'"{found}"', "single": f"'{found}'", "fence": "", "truth": found.lower()}
        return plain(found) if piece.lastgroup == "other" else forms[str(piece.lastgroup)]

    return _PIECE.sub(restored, text.replace("\r\n", "\n").replace("\r", "\n"))

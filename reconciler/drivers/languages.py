"""The languages of hooks: how a value is quoted, and where in a script that doesn't protect it."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import field

from reconciler.model.frozen import frozen

GAP = "\0"
"""Stands for a quoted value in a script."""

_CLOSERS = {"'": "'", '"': '"', "(": ")", "$(": ")"}
_IN_SINGLE_QUOTES = re.compile(r"['\0]")
_COMMENT = r"(?<![^\s;&|()])#[^\n]*"


@frozen
class Language:
    quote: Callable[[str], str]
    newline: str
    unsafe_places: str
    """In words, for an error."""
    unsafe_bare: re.Pattern[str]
    """Finds quotes and brackets, and takes each other unsafe stretch of the script whole."""
    unsafe_in_double_quotes: re.Pattern[str]
    synonyms: Mapping[int, int] = field(default_factory=dict)

    def exposes_a_value(self, script: str) -> bool:
        """Whether any `GAP` stands where quoting would not keep its value as text."""
        script = script.translate(self.synonyms)
        inside = {"'": _IN_SINGLE_QUOTES, '"': self.unsafe_in_double_quotes}
        position, closers = 0, [""]
        while token := inside.get(closers[-1], self.unsafe_bare).search(script, position):
            position, text = token.end(), token[0]
            if text == closers[-1]:
                closers.pop()
            elif text in _CLOSERS:
                closers.append(_CLOSERS[text])
            elif GAP in text:
                return True
        return False


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.DOTALL)


_BACKTICKS = r"`(?:\\.|[^`\\])*`?"
_ARITHMETIC = r"\$\(\(.*?(?:\)\)|\Z)"
_HERE_DOCUMENT = r"<<-?\s*\W?(\w+).*?(?:\n\t*\1\n|\Z)"

POSIX = Language(
    shlex.quote,
    "\n",
    "inside quotes, backticks, arithmetic, a comment or a here-document",
    _any_of(r"\\.", _COMMENT, _BACKTICKS, _ARITHMETIC, _HERE_DOCUMENT, "['\"()]"),
    _any_of(r"\\.", _BACKTICKS, _ARITHMETIC, r'\$\(|["\0]'),
)

# PowerShell takes typographic quotes for plain ones.
_SINGLE, _DOUBLE = "'\u2018\u2019\u201a\u201b", '"\u201c\u201d\u201e'
_BLOCK_COMMENT = r"<#.*?(?:#>|\Z)"
_HERE_STRING = r"""@(['"])[ \t\r]*\n.*?(?:(?<=\n)\1@|\Z)"""
# 'n1'.log is a property, 'C:'\log is two arguments, and 'a''b' has a quote in it.
_RUN_ON = r"(?<!\S)\0[\w.\\/-]|\0\0"


def _quote_for_powershell(text: str) -> str:
    if re.fullmatch(r"0|[1-9][0-9]{0,8}", text):
        return text
    return "'" + re.sub(f"[{_SINGLE}]", r"\g<0>\g<0>", text) + "'"


POWERSHELL = Language(
    _quote_for_powershell,
    "\r\n",
    "inside quotes, a comment or a here-string, or runs into what follows it",
    _any_of("`.", _COMMENT, _BLOCK_COMMENT, _HERE_STRING, _RUN_ON, "['\"()]"),
    _any_of("`.", r'\$\(|["\0]'),
    str.maketrans(_SINGLE + _DOUBLE, "'" * len(_SINGLE) + '"' * len(_DOUBLE)),
)

"""A variable as it was written, and where."""

import re
import warnings
from functools import lru_cache
from typing import Any, NamedTuple

from reconciler.model.errors import InputError, Mistake
from reconciler.model.frozen import frozen

ENOUGH_MISTAKES = 50
VAULT_HEADER = "$ANSIBLE_VAULT;"
FROM_INI = object()
"""In place of a value that is worked out from its text on use, since most never are."""

_NAME = re.compile(r"(?:\[[^\]\s=]*\]?|[^\s=:\[]|:$)*")


@frozen
class Vaulted:
    ciphertext: str


class Unsafe(str):
    """Text that must not be taken for a template."""


class Variable(NamedTuple):
    parsed: Any
    text: str | None
    source: str
    line: int | None

    @property
    def value(self) -> Any:
        """With the type that Ansible gives it."""
        return _literal(self.text or "") if self.parsed is FROM_INI else self.parsed

    @property
    def spelling(self) -> Any:
        """Like `value`, but numbers stay as typed: Ansible makes 1.1 of `1.10` and 8 of `010`."""
        text = self.text
        if text and self.parsed is FROM_INI and text[0].isalnum() and "#" not in text:
            return None if text == "None" else text
        value = self.value
        return text if text and "#" not in text and isinstance(value, int | float) else value

    def error(self, message: str) -> InputError:
        return InputError(Mistake(self.source, self.line, message))


Variables = dict[str, Variable]


class Located(dict[Any, Any]):
    """A mapping from a file, with each key's line and each number's spelling."""

    __slots__ = ("lines", "texts")

    def __init__(self) -> None:
        self.lines: dict[Any, int] = {}
        self.texts: dict[Any, str] = {}


def variables_in(mapping: dict[Any, Any], source: str) -> Variables:
    lines, texts = (mapping.lines, mapping.texts) if isinstance(mapping, Located) else ({}, {})
    return {
        str(name): Variable(value, texts.get(name), source, lines.get(name))
        for name, value in mapping.items()
    }


def quoted(name: object) -> str:
    """For an error. A typo may have run a value, such as a password, into the name."""
    text = str(name)
    kept = _NAME.match(text)
    shown = kept[0] if kept else ""
    return f'"{shown}"' if shown == text else f'"{shown}…"'


def line_of(mapping: dict[Any, Any], key: object) -> int | None:
    return mapping.lines.get(key) if isinstance(mapping, Located) else None


@lru_cache(maxsize=1024)
def _literal(text: str) -> Any:
    from ast import literal_eval

    if text.isidentifier() and text not in ("True", "False", "None"):
        return text
    try:
        with warnings.catch_warnings(action="ignore"):
            return _plain(literal_eval(text))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def _plain(value: Any) -> Any:
    """Only what JSON can hold."""
    match value:
        case list() | tuple():
            return [_plain(item) for item in value]
        case set():
            return sorted(map(_plain, value), key=str)
        case dict():
            return {_plain(key): _plain(item) for key, item in value.items()}
        case bytes():
            return Unsafe(value.decode())
        case str() | int() | float() | None:
            return value
    raise ValueError(value)

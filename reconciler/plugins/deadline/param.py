"""A `.param` file, as the JSON Schema of a plugin's options."""

import re
from collections.abc import Callable
from math import isfinite
from pathlib import Path
from typing import Any

from reconciler.documents.text import read_text
from reconciler.documents.units import parse_flag
from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.model.frozen import frozen
from reconciler.plugins.description import NO_OPTIONS, Schema

PARAM_LIMIT_MIB = 1

_SECTION = re.compile(r"\[([^\]]*)\]\s*(?:[#;].*)?")


@frozen
class _Entry:
    text: str
    line: int


def load_param(path: Path) -> Schema:
    return parse_param(read_text(path, PARAM_LIMIT_MIB), str(path))


def parse_param(text: str, source: str) -> Schema:
    mistakes: list[Mistake] = []

    def complain(line: int, message: str) -> None:
        mistakes.append(Mistake(source, line, message))

    rules = {
        name: _rule(name, entries, complain) for name, entries in _sections(text, complain).items()
    }
    if mistakes:
        raise InputError(*sorted(mistakes, key=lambda mistake: mistake.line or 0))
    return {**NO_OPTIONS, "properties": rules}


def _to_number(text: str) -> float:
    if not isfinite(number := float(text)):
        raise ValueError("not finite")
    return number


_SCALARS: dict[str, tuple[str, Callable[[str], object], str]] = {
    "boolean": ("boolean", parse_flag, "true or false"),
    "integer": ("integer", int, "a whole number"),
    "float": ("number", _to_number, "a number with a point for its decimals"),
}
_CHECKED = (*_SCALARS, "enum", "enumeration", "password")

_Complain = Callable[[int, str], None]


def _sections(text: str, complain: _Complain) -> dict[str, dict[str, _Entry]]:
    """Letter case doesn't matter. A repeated section goes on, and a repeated key replaces."""
    sections: dict[str, dict[str, _Entry]] = {}
    spellings: dict[str, str] = {}
    entries = None
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
        if not line or line.startswith(("#", ";")):
            continue
        key, equals, value = line.partition("=")
        if (header := _SECTION.fullmatch(line)) and (name := header[1].strip()):
            entries = sections.setdefault(spellings.setdefault(name.lower(), name), {})
        elif not equals or line.startswith("["):
            complain(number, "expected [Option] or Key=Value.")
        elif entries is None:
            complain(number, "a key must come after an [Option] line.")
        else:
            entries[key.strip().lower()] = _Entry(value.strip(), number)
    return sections


def _rule(name: str, entries: dict[str, _Entry], complain: _Complain) -> Schema:
    """Other keys lay out Deadline's own dialog, or are misspelt and ignored there too."""

    def first(*keys: str) -> _Entry:
        return next((entries[key] for key in keys if key in entries), _Entry("", 0))

    kind, default = first("type").text.lower(), first("default", "defaultvalue")
    # Deadline has many kinds of text, but a typo in one of these would silently lose its check.
    hint = "" if kind in _CHECKED else did_you_mean(kind, _CHECKED)
    if hint or not re.fullmatch("[a-z0-9]*", kind):
        complain(first("type").line, f'{name}: unknown type "{kind}".{hint}')
    rule: dict[str, Any] = {"description": first("description", "label").text}
    if kind not in _SCALARS:
        rule |= _text_rule(kind, first("values", "items").text)
        return rule | ({"default": default.text} if default.line else {})
    rule["type"], parse, wanted = _SCALARS[kind]
    limits = {} if kind == "boolean" else {key: first(key) for key in ("minimum", "maximum")}
    for key, entry in ({"default": default} | limits).items():
        try:
            rule |= {key: parse(entry.text)} if entry.text else {}
        except ValueError:
            complain(entry.line, f'{name}: the {key} "{entry.text}" is not {wanted}.')
    return rule


def _text_rule(kind: str, listed: str) -> Schema:
    choices = [choice for part in listed.split(";") if (choice := part.strip())]
    if kind in ("enum", "enumeration") and choices:
        # In YAML a choice such as 2 is a number.
        numbers = [int(one) for one in choices if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", one)]
        return {"enum": [*choices, *numbers]}
    if kind == "password":
        return {"type": "string", "format": "password"}
    if kind.endswith(("list", "multifilename", "multifolder")):
        separator = "," if kind.endswith("list") else ";"
        return {"type": ["string", "array"], "items": {"type": "string"}, "separator": separator}
    return {"type": "string"}

"""A policy's values, typed as the schema asks, each able to say where it was written."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from reconciler.documents.units import BOOLEANS, refuse_thousands
from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.schema.tree import Written

T = TypeVar("T")

MAX_MISTAKES = 500

_INTEGER = re.compile(r"[-+]?(?:[0-9]{1,18}|[0-9]{1,3}(?:_[0-9]{3}){1,5})")
_DECIMAL = re.compile(r"[-+]?[0-9]{0,18}\.[0-9]{1,18}(?:[eE][-+]?[0-9]{1,2})?")
_ANY = ("null", "boolean", "number", "string")


@dataclass(slots=True)
class Entry:
    """Reading a missing or faulty entry gives the default, so that one mistake hides no other."""

    source: str
    mistakes: list[Mistake]
    path: str = ""
    line: int = 1
    text_line: int = 1
    value: Any = None
    """A scalar, or a list or dict of entries."""
    given: bool = False
    faulty: bool = False

    def __getitem__(self, key: str) -> "Entry":
        if isinstance(self.value, dict) and key in self.value:
            found: Entry = self.value[key]
            return found
        return self._child(key)

    @property
    def usable(self) -> bool:
        return self.given and not self.faulty

    @property
    def fields(self) -> dict[str, "Entry"]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def has_faulty_field(self) -> bool:
        return any(field.faulty for field in self.fields.values())

    @property
    def items(self) -> list["Entry"]:
        """A list's entries. A single value is a list of one."""
        found = self.value if isinstance(self.value, list) else [self]
        return [item for item in found if self.usable and item.usable]

    def get(self, default: Any = None) -> Any:
        return self.plain() if self.usable else default

    def read(self, parse: Callable[[str], T], default: T) -> T:
        """`parse` raises ValueError with the cause."""
        try:
            return parse(str(self.value)) if self.usable else default
        except ValueError as error:
            self.fail(str(error))
            return default

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: entry.plain() for key, entry in self.value.items()}
        if isinstance(self.value, list):
            return [entry.plain() for entry in self.value]
        return self.value

    def fail(self, message: str) -> None:
        """Only an entry's first fault is reported."""
        if not self.faulty:
            self.report(message)
        self.faulty = True

    def report(self, message: str, line: int | None = None) -> None:
        located = f"{self.path}: {message}" if self.path else message
        self.mistakes.append(Mistake(self.source, line or self.line, located))
        if len(self.mistakes) >= MAX_MISTAKES:
            raise InputError(
                *self.mistakes, Mistake(self.source, None, "too many mistakes to go on.")
            )

    def knows(self, kind: str, name: str, known: Iterable[str], line: int | None = None) -> bool:
        """Whether `name` is among the `known`. If not, that is reported."""
        if name in known:
            return True
        self.report(f'unknown {kind} "{name}".{did_you_mean(name, known)}', line)
        return False

    def fill(self, written: Written, schema: Mapping[str, Any]) -> "Entry":
        entry = replace(self, line=written.line, text_line=written.text_line, given=True)
        if isinstance(written.value, dict):
            known, other = schema.get("properties", {}), schema.get("additionalProperties") or {}
            entry.value = {
                key: entry._child(key).fill(value, known.get(key, other))
                for key, value in written.value.items()
            }
        elif isinstance(written.value, list):
            entry.value = [
                replace(self, path=f"{self.path}[{index}]").fill(value, schema.get("items", {}))
                for index, value in enumerate(written.value)
            ]
        elif written.value or written.quoted:
            entry.value = _scalar(written.value, written.quoted, schema.get("type"))
            if isinstance(entry.value, float) and "integer" in schema.get("type", ()):
                entry.read(lambda _: refuse_thousands(str(written.value)), None)
        elif schema.get("type") in (["object"], ["array"]):
            # A section whose lines are all commented out.
            entry.value = {} if schema["type"] == ["object"] else []
        elif schema:
            entry.fail("has no value. If it starts with #, & or !, put it in quotes.")
        return entry

    def _child(self, key: str) -> "Entry":
        return Entry(self.source, self.mistakes, f"{self.path}.{key}".lstrip("."), self.line)


def _scalar(text: str, quoted: bool, types: list[str] | None) -> object:
    """`partition: no` is a name and `lend: no` is false; `unit: 010` is text and `min: 010` ten."""
    if quoted and not types:
        return text
    wanted, word = types or _ANY, text.strip().lower()
    if not quoted and word in ("null", "~"):
        return None
    if "boolean" in wanted and word in BOOLEANS:
        return BOOLEANS[word]
    if "integer" in wanted or "number" in wanted:
        if _INTEGER.fullmatch(word):
            return int(word)
        if _DECIMAL.fullmatch(word):
            return float(word)
    return text

"""Faults in a JSON document, each with its line."""

import json
import re
from collections.abc import Sequence
from typing import Any

from reconciler.documents.faults import MAX_FAULTS, Fault, Place, first_of
from reconciler.model.errors import InputError, Mistake

_BETWEEN = re.compile(r"[\s,:]*")


def located(faults: Sequence[Fault], text: str, source: str) -> InputError:
    lines, mistakes = _Lines(text), []
    for place, fault in faults[: MAX_FAULTS + 1]:
        named = place[:-1] if fault.startswith("unknown key") else place
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in named)
        message = f"{path.lstrip('.')}: {fault}" if path else fault
        mistakes.append(Mistake(source, lines.of(place), message))
    return first_of(mistakes)


class _Lines:
    """Where values are in valid JSON, which no decoder tells."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._decoder = json.JSONDecoder()
        self._children: dict[int, dict[str | int, int]] = {}

    def of(self, place: Place) -> int | None:
        start = self._next(0)
        try:
            for step in place:
                if start not in self._children:
                    self._children[start] = self._starts(start)
                start = self._children[start].get(step, start)
        except (RecursionError, ValueError):
            return None
        return self._text.count("\n", 0, start) + 1

    def _starts(self, opening: int) -> dict[str | int, int]:
        starts: dict[str | int, int] = {}
        position = self._next(opening + 1)
        while self._text[opening] in "[{" and self._text[position] not in "]}":
            key: str | int = len(starts)
            if self._text[opening] == "{":
                key, position = self._read(position)
            starts[key] = position
            position = self._read(position)[1]
        return starts

    def _read(self, position: int) -> tuple[Any, int]:
        value, end = self._decoder.raw_decode(self._text, position)
        return value, self._next(end)

    def _next(self, position: int) -> int:
        gap = _BETWEEN.match(self._text, position)
        return gap.end() if gap else position

"""YAML as it was written: every scalar still text, and every value with its line.

What `no` or `010` means depends on the key that it stands under, so nothing is typed here.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import yaml

from reconciler.documents.yaml_errors import NO_ANCHOR, QUOTE, yaml_errors
from reconciler.model.errors import InputError, Mistake
from reconciler.model.frozen import frozen

MAX_DEPTH = 32
MAX_VALUES = 100_000
"""With aliases expanded. Each 100 characters of text count as one more."""


@frozen
class Written:
    value: "str | list[Written] | dict[str, Written]"
    line: int
    """In a mapping, the line of its key."""
    quoted: bool = False
    text_line: int = 1
    """Where a scalar's own text begins."""
    size: int = 1
    depth: int = 0


def parse_tree(text: str, source: str, mistakes: list[Mistake]) -> Written:
    """Repeated keys are added to `mistakes`. A fault that stops the reading is raised."""
    with yaml_errors(text, source):
        return _Reader(yaml.parse(text, Loader=yaml.CBaseLoader), source, mistakes).document()


class _Reader:
    """Builds from the parser's events, since libyaml's own composer has no limit on depth."""

    def __init__(self, events: Iterator[Any], source: str, mistakes: list[Mistake]) -> None:
        self._events, self._source, self._mistakes = events, source, mistakes
        self._anchors: dict[str, Written] = {}
        self._size = 0

    def document(self) -> Written:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (document := self._value(event, 0)).value:
                if found:
                    raise self._error(document.line, "a policy is one YAML document. Remove `---`.")
                found = document
        if not found:
            raise InputError(Mistake(self._source, None, "is empty."))
        return found

    def _value(self, event: Any, depth: int) -> Written:
        line, before = event.start_mark.line + 1, self._size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(line, NO_ANCHOR)
            value = self._anchors[event.anchor]
            self._count(value.size, depth + value.depth, line)
            return value
        if event.tag and not (event.tag.startswith("tag:yaml.org") and event.tag.endswith(":str")):
            raise self._error(line, f"the YAML tag that starts with ! is not supported. {QUOTE}")
        if isinstance(event, yaml.ScalarEvent):
            self._count(1 + len(event.value) // 100, depth, line)
            quoted = bool(event.style or event.tag)
            value = Written(event.value, line, quoted, line + (event.style in ("|", ">")))
        else:
            self._count(1, depth, line)
            value = self._collection(event, depth, line)
        if event.anchor:
            self._anchors[event.anchor] = replace(value, size=self._size - before)
        return value

    def _collection(self, start: Any, depth: int, line: int) -> Written:
        items = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append(self._value(event, depth + 1))
        content = self._mapping(items) if isinstance(start, yaml.MappingStartEvent) else items
        return Written(content, line, depth=1 + max((item.depth for item in items), default=0))

    def _mapping(self, items: list[Written]) -> dict[str, Written]:
        own: dict[str, Written] = {}
        merged: dict[str, Written] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._error(key.line, "text that starts with { or [ must be in quotes.")
            if key.value == "<<" and not key.quoted:
                merged = self._merged(value, key.line) | merged
            elif first := own.get(key.value):
                message = f'the key "{key.value}" is repeated. The first is on line {first.line}.'
                self._mistakes.append(Mistake(self._source, key.line, message))
            else:
                own[key.value] = replace(value, line=key.line)
        return merged | own

    def _merged(self, sources: Written, line: int) -> dict[str, Written]:
        merged: dict[str, Written] = {}
        for source in reversed(sources.value if isinstance(sources.value, list) else [sources]):
            if not isinstance(source.value, dict):
                raise self._error(line, "<< takes a mapping, or a list of mappings.")
            merged |= source.value
        return merged

    def _count(self, size: int, depth: int, line: int) -> None:
        self._size += size
        if depth > MAX_DEPTH:
            raise self._error(line, f"is nested deeper than the limit of {MAX_DEPTH} levels.")
        if self._size > MAX_VALUES:
            raise self._error(
                line, f"has more than the limit of {MAX_VALUES:,} values, with aliases expanded."
            )

    def _error(self, line: int, message: str) -> InputError:
        return InputError(*self._mistakes, Mistake(self._source, line, message))

"""YAML as it was written: every scalar still text, and every value with its line.

What `no` or `010` means depends on the key that it stands under, so nothing is typed here.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reconciler.documents.yaml_builder import NOT_MERGEABLE, Builder, is_merge, line_of
from reconciler.documents.yaml_errors import QUOTE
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


def parse_tree(text: str, source: str, mistakes: list[Mistake]) -> Written:
    """Repeated keys are added to `mistakes`. A fault that stops the reading is raised."""
    reader, found = _Reader(text, source, mistakes), None
    for start, document in reader.documents():
        if document.value and found:
            raise reader.error(start, "a policy is one YAML document. Remove `---`.")
        found = document if document.value else found
    if not found:
        raise InputError(Mistake(source, None, "is empty."))
    return found


class _Reader(Builder[Written]):
    max_depth = MAX_DEPTH

    def __init__(self, text: str, source: str, mistakes: list[Mistake]) -> None:
        super().__init__(text, source)
        self._mistakes = mistakes

    def scalar(self, event: Any) -> Written:
        line, quoted = self._untagged_line(event), bool(event.style or event.tag)
        self.size += len(event.value) // 100
        return Written(event.value, line, quoted, line + (event.style in ("|", ">")))

    def sequence(self, start: Any, items: Iterator[Written]) -> Written:
        return Written(list(items), self._untagged_line(start))

    def mapping(self, start: Any, pairs: Iterator[tuple[Any, Written, Any, Written]]) -> Written:
        own: dict[str, Written] = {}
        merged: dict[str, Written] = {}
        for at_key, key, _, value in pairs:
            if not isinstance(key.value, str):
                raise self.error(at_key, "text that starts with { or [ must be in quotes.")
            if is_merge(at_key):
                merged = self._merged(at_key, value) | merged
            elif first := own.get(key.value):
                message = f'the key "{key.value}" is repeated. The first is on line {first.line}.'
                self._mistakes.append(Mistake(self.source, key.line, message))
            else:
                own[key.value] = replace(value, line=key.line)
        return Written(merged | own, self._untagged_line(start))

    def check_size(self, event: Any) -> None:
        if self.size > MAX_VALUES:
            raise self.error(
                event, f"has more than the limit of {MAX_VALUES:,} values, with aliases expanded."
            )

    def error(self, event: Any, message: str) -> InputError:
        return InputError(*self._mistakes, *super().error(event, message).mistakes)

    def _untagged_line(self, event: Any) -> int:
        if event.tag and not (event.tag.startswith("tag:yaml.org") and event.tag.endswith(":str")):
            # The tag is not shown, since it may be a password.
            raise self.error(event, f"the YAML tag that starts with ! is not supported. {QUOTE}")
        return line_of(event)

    def _merged(self, event: Any, sources: Written) -> dict[str, Written]:
        merged: dict[str, Written] = {}
        for source in reversed(sources.value if isinstance(sources.value, list) else [sources]):
            if not isinstance(source.value, dict):
                raise self.error(event, NOT_MERGEABLE)
            merged |= source.value
        return merged

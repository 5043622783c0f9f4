"""Values from the YAML parser's events, since libyaml's own composer has no limit on depth."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import yaml

from reconciler.documents.yaml_errors import QUOTE, yaml_errors
from reconciler.model.errors import InputError, Mistake

V = TypeVar("V")

NOT_MERGEABLE = "<< takes a mapping, or a list of mappings."


class Builder(ABC, Generic[V]):
    """Follows the structure and the aliases. A subclass says what each kind of value becomes."""

    max_depth: int

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self.loader: Any = yaml.CSafeLoader(text)
        self.size = 0
        """The values so far, with aliases expanded."""
        self.aliased = 0
        self._text = text
        self._next: Any = self.loader.get_event
        self._anchors: dict[str, tuple[V, int, int]] = {}
        """Each with how many values it holds and how deep they go."""
        self._depth = self._deepest = 0

    @abstractmethod
    def scalar(self, event: Any) -> V: ...

    @abstractmethod
    def sequence(self, start: Any, items: Iterator[V]) -> V: ...

    @abstractmethod
    def mapping(self, start: Any, pairs: Iterator[tuple[Any, V, Any, V]]) -> V:
        """A pair is a key's event, the key, its value's event and the value."""

    @abstractmethod
    def check_size(self, event: Any) -> None:
        """Raises if `size` or `aliased` is past its limit."""

    def documents(self) -> Iterator[tuple[Any, V]]:
        """Each with its first event."""
        with yaml_errors(self._text, self.source):
            while event := self._next():
                if isinstance(event, yaml.NodeEvent):
                    yield event, self._value(event)

    def error(self, event: Any, message: str) -> InputError:
        return InputError(Mistake(self.source, line_of(event), message))

    def _value(self, event: Any) -> V:
        kind, before, height = type(event), self.size, 0
        if kind is yaml.AliasEvent:
            return self._alias(event)
        self.size += 1
        if kind is yaml.ScalarEvent:
            value = self.scalar(event)
        else:
            outer, self._deepest = self._deepest, 0
            self._depth += 1
            self._reach(event, self._depth)
            if kind is yaml.MappingStartEvent:
                value = self.mapping(event, self._pairs())
            else:
                value = self.sequence(event, self._items())
            self._depth -= 1
            height, self._deepest = self._deepest - self._depth, max(outer, self._deepest)
        self.check_size(event)
        if event.anchor:
            self._anchors[event.anchor] = value, self.size - before, height
        return value

    def _alias(self, event: Any) -> V:
        if event.anchor not in self._anchors:
            # The name is not shown, since it may be a password.
            raise self.error(event, f"the * before this value names no earlier anchor. {QUOTE}")
        value, size, height = self._anchors[event.anchor]
        self._reach(event, self._depth + height)
        self.size += size
        self.aliased += size
        self.check_size(event)
        return value

    def _reach(self, event: Any, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > self.max_depth:
            raise self.error(event, f"is nested deeper than the limit of {self.max_depth} levels.")

    def _items(self) -> Iterator[V]:
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            yield self._value(event)

    def _pairs(self) -> Iterator[tuple[Any, V, Any, V]]:
        while type(at_key := self._next()) is not yaml.MappingEndEvent:
            key, at_value = self._value(at_key), self._next()
            yield at_key, key, at_value, self._value(at_value)


def line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def is_merge(key: Any) -> bool:
    return type(key) is yaml.ScalarEvent and key.value == "<<" and key.implicit[0]

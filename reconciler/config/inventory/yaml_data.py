"""YAML 1.1 as Ansible types it, built from the C parser's events so that limits come first."""

from typing import Any

import yaml

from reconciler.config.inventory.repeats import repeat_warning
from reconciler.config.inventory.values import Located, Unsafe, Vaulted
from reconciler.documents.yaml_errors import NO_ANCHOR, yaml_errors
from reconciler.model.errors import InputError, Mistake

MAX_NESTING = 200
MAX_ALIASED_VALUES = 5_000_000

_TYPED = {f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "int", "float", "timestamp")}


def parse_yaml(text: str, source: str, warnings: list[str]) -> Any:
    builder = _Builder(text, source, warnings)
    try:
        with yaml_errors(text, source):
            return builder.document()
    except ValueError as error:
        raise InputError(Mistake(source, builder.line, str(error))) from None


class _Builder:
    def __init__(self, text: str, source: str, warnings: list[str]) -> None:
        self._source, self._warnings = source, warnings
        self._loader: Any = yaml.CSafeLoader(text)
        self._next: Any = self._loader.get_event
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        """Each with how many values it holds and how deep they go."""
        self._plain: dict[str, Any] = {}
        self._values = self._aliased = self._deepest = 0
        self.line = 1

    def document(self) -> Any:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        value = self._value(self._next(), 0, False)
        self._next()
        if not isinstance(event := self._next(), yaml.StreamEndEvent):
            self.line = event.start_mark.line + 1
            raise ValueError("a second YAML document starts here; a file may have only one.")
        return value

    def _value(self, event: Any, depth: int, unsafe: bool) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            self.line = event.start_mark.line + 1
            return self._alias(event.anchor, depth)
        before = self._values
        self._values += 1
        unsafe = unsafe or event.tag == "!unsafe"
        if kind is yaml.ScalarEvent:
            value, height = self._scalar(event, unsafe), 0
        else:
            outer, self._deepest = self._deepest, depth
            self._descend(depth + 1)
            build = self._mapping if kind is yaml.MappingStartEvent else self._sequence
            value, height = build(depth + 1, unsafe), self._deepest - depth
            self._deepest = max(outer, self._deepest)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before, height
        return value

    def _descend(self, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MAX_NESTING:
            raise ValueError(f"YAML may nest {MAX_NESTING} deep at most.")

    def _alias(self, anchor: str, depth: int) -> Any:
        if anchor not in self._anchors:
            raise ValueError(NO_ANCHOR)
        value, size, height = self._anchors[anchor]
        self._descend(depth + height)
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise ValueError(f"aliases may stand for {MAX_ALIASED_VALUES:,} values at most.")
        return value

    def _scalar(self, event: Any, unsafe: bool) -> Any:
        text = event.value
        if event.tag in ("!vault", "!vault-encrypted"):
            return Vaulted(text)
        if event.tag in _TYPED:
            return self._typed(event.tag, text)
        if unsafe:
            return Unsafe(text)
        if not event.implicit[0]:
            return text
        if text not in self._plain:
            tag = self._loader.resolve(yaml.ScalarNode, text, event.implicit)
            self._plain[text] = self._typed(tag, text) if tag in _TYPED else text
        return self._plain[text]

    def _typed(self, tag: str, text: str) -> Any:
        try:
            return self._loader.yaml_constructors[tag](self._loader, yaml.ScalarNode(tag, text))
        except (ValueError, LookupError, AttributeError, OverflowError):
            return text  # such as 2027-13-01, in a variable that we may never need

    def _sequence(self, depth: int, unsafe: bool) -> list[Any]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth, unsafe))
        return items

    def _mapping(self, depth: int, unsafe: bool) -> Located:
        mapping, own = Located(), set[Any]()
        while type(event := self._next()) is not yaml.MappingEndEvent:
            line = self.line = event.start_mark.line + 1
            key = self._key(event, depth)
            merges = key == "<<" and type(event) is yaml.ScalarEvent and event.implicit[0]
            event = self._next()
            value = self._value(event, depth, unsafe)
            if merges:
                _merge(mapping, value)
                continue
            if key in own:
                self._warnings.append(repeat_warning(key, mapping[key], value, self._source, line))
            own.add(key)
            mapping[key], mapping.lines[key] = value, line
            if type(event) is yaml.ScalarEvent:
                mapping.texts[key] = event.value
            else:
                mapping.texts.pop(key, None)
        return mapping

    def _key(self, event: Any, depth: int) -> Any:
        key = self._value(event, depth, False)
        if isinstance(key, str):
            return key
        if type(event) is not yaml.ScalarEvent:
            raise ValueError("a key must be plain text. Quote a value that starts with {{.")
        # A host called 010 or `no` keeps its name; only keys such as 1 are better off as numbers.
        return key if type(key) is int and str(key) == event.value else event.value


def _merge(mapping: Located, others: Any) -> None:
    for other in others if isinstance(others, list) else [others]:
        if not isinstance(other, Located):
            raise ValueError("<< takes a mapping, or a list of mappings.")
        for key in (key for key in other if key not in mapping):
            mapping[key], mapping.lines[key] = other[key], other.lines[key]
            if key in other.texts:
                mapping.texts[key] = other.texts[key]

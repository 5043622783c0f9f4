"""YAML 1.1 as Ansible types it."""

from collections.abc import Iterator
from typing import Any

import yaml

from reconciler.config.inventory.repeats import repeat_warning
from reconciler.config.inventory.values import Located, Unsafe, Vaulted
from reconciler.documents.yaml_builder import NOT_MERGEABLE, Builder, is_merge, line_of

MAX_NESTING = 200
MAX_ALIASED_VALUES = 5_000_000

_TYPED = {f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "int", "float", "timestamp")}


def parse_yaml(text: str, source: str, warnings: list[str]) -> Any:
    reader = _Reader(text, source, warnings)
    documents = reader.documents()
    _, value = next(documents, (None, None))
    for start, _ in documents:
        raise reader.error(start, "a second YAML document starts here; a file may have only one.")
    return value


class _Reader(Builder[Any]):
    max_depth = MAX_NESTING

    def __init__(self, text: str, source: str, warnings: list[str]) -> None:
        super().__init__(text, source)
        self._warnings = warnings
        self._plain: dict[str, Any] = {}
        self._unsafe = 0
        """How many of the collections around this value are marked !unsafe."""

    def scalar(self, event: Any) -> Any:
        text = event.value
        if event.tag in ("!vault", "!vault-encrypted"):
            return Vaulted(text)
        if event.tag in _TYPED:
            return self._typed(event.tag, text)
        if self._unsafe or event.tag == "!unsafe":
            return Unsafe(text)
        if not event.implicit[0]:
            return text
        if text not in self._plain:
            tag = self.loader.resolve(yaml.ScalarNode, text, event.implicit)
            self._plain[text] = self._typed(tag, text) if tag in _TYPED else text
        return self._plain[text]

    def sequence(self, start: Any, items: Iterator[Any]) -> list[Any]:
        self._unsafe += start.tag == "!unsafe"
        sequence = list(items)
        self._unsafe -= start.tag == "!unsafe"
        return sequence

    def mapping(self, start: Any, pairs: Iterator[tuple[Any, Any, Any, Any]]) -> Located:
        mapping, own = Located(), set[Any]()
        self._unsafe += start.tag == "!unsafe"
        for at_key, typed, at_value, value in pairs:
            if is_merge(at_key):
                self._merge(at_key, mapping, value)
                continue
            key, line = self._key(at_key, typed), line_of(at_key)
            if key in own:
                self._warnings.append(repeat_warning(key, mapping[key], value, self.source, line))
            own.add(key)
            mapping[key], mapping.lines[key] = value, line
            if type(at_value) is yaml.ScalarEvent:
                mapping.texts[key] = at_value.value
            else:
                mapping.texts.pop(key, None)
        self._unsafe -= start.tag == "!unsafe"
        return mapping

    def check_size(self, event: Any) -> None:
        if self.aliased > MAX_ALIASED_VALUES:
            raise self.error(event, f"aliases may stand for {MAX_ALIASED_VALUES:,} values at most.")

    def _typed(self, tag: str, text: str) -> Any:
        try:
            return self.loader.yaml_constructors[tag](self.loader, yaml.ScalarNode(tag, text))
        except (ValueError, LookupError, AttributeError, OverflowError):
            return text  # such as 2027-13-01, in a variable that we may never need

    def _key(self, event: Any, key: Any) -> Any:
        if isinstance(key, str):
            return str(key)
        if type(event) is not yaml.ScalarEvent:
            raise self.error(event, "a key must be plain text. Quote a value that starts with {{.")
        # A host called 010 or `no` keeps its name; only keys such as 1 are better off as numbers.
        return key if type(key) is int and str(key) == event.value else event.value

    def _merge(self, event: Any, mapping: Located, others: Any) -> None:
        for other in others if isinstance(others, list) else [others]:
            if not isinstance(other, Located):
                raise self.error(event, NOT_MERGEABLE)
            for key in (key for key in other if key not in mapping):
                mapping[key], mapping.lines[key] = other[key], other.lines[key]
                if key in other.texts:
                    mapping.texts[key] = other.texts[key]

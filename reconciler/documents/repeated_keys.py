"""Keys that a JSON object has twice. A decoder keeps the last value, and says nothing.

A second decode would double the time that a large snapshot takes. So the one decode counts the keys
that it fills in, and only a document whose bytes hold more than that is searched.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from itertools import repeat, starmap
from operator import length_hint, or_
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec

from reconciler.documents.faults import Fault, Place

_ALL_BUT_PUNCTUATION = bytes(set(range(256)) - set(b'{":,'))


def count_objects_and_keys(data: bytes) -> tuple[int, int]:
    """Braces in a text count as objects too."""
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
    punctuation = unescaped.translate(None, _ALL_BUT_PUNCTUATION)
    return punctuation.count(b"{"), punctuation.count(b'"":')


class CountingDecoder:
    """A record's keys are its fields, less those that took their defaults.

    Records and defaults are counted by iterators that msgspec advances, so no Python runs for them.
    """

    def __init__(self, layout: Any) -> None:
        self._tallies: list[tuple[int, Iterator[Any]]] = []
        self._decoder = msgspec.json.Decoder(self._counted(layout))

    def decode(self, data: bytes) -> tuple[Any, int]:
        """The document, and how many distinct keys its records have."""
        before = self._keys_left()
        return self._decoder.decode(data), before - self._keys_left()

    def _keys_left(self) -> int:
        return sum(keys * length_hint(tally) for keys, tally in self._tallies)

    def _tally(self, keys: int, value: object) -> Iterator[Any]:
        self._tallies.append((keys, repeat(value, sys.maxsize)))
        return self._tallies[-1][1]

    def _counted(self, hint: Any) -> Any:
        if isinstance(hint, type) and issubclass(hint, msgspec.Struct):
            return self._record(hint)
        origin = get_origin(hint)
        if origin not in (Union, UnionType, tuple):
            return hint
        parts = tuple(map(self._counted, get_args(hint)))
        return origin[parts] if origin is tuple else reduce(or_, parts)

    def _record(self, layout: type[msgspec.Struct]) -> Any:
        fields = [
            (field.name, self._counted(field.type), self._default(field))
            for field in msgspec.structs.fields(layout)
        ]
        return msgspec.defstruct(
            layout.__name__,
            fields,
            namespace={"__post_init__": partial(next, self._tally(len(fields), None))},
            kw_only=True,
            forbid_unknown_fields=True,
            gc=False,
        )

    def _default(self, field: Any) -> Any:
        if field.required:
            return msgspec.field(name=field.encode_name)
        if field.default_factory is msgspec.NODEFAULT:
            defaults = self._tally(-1, field.default)
        else:
            defaults = starmap(field.default_factory, self._tally(-1, ()))
        return msgspec.field(name=field.encode_name, default_factory=defaults.__next__)


counting_decoder: Callable[[Any], CountingDecoder] = cache(CountingDecoder)


def repeated_keys(data: bytes) -> Iterator[Fault]:
    # Each key has one colon, so a document that loses none in a round trip has lost no key.
    if msgspec.json.encode(msgspec.json.decode(data)).count(b":") != data.count(b":"):
        yield from _repeats_within(json.loads(data, object_pairs_hook=tuple), ())


def _repeats_within(value: object, place: Place) -> Iterator[Fault]:
    """An object is given as a tuple of its pairs."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _repeats_within(item, (*place, index))
    elif isinstance(value, tuple):
        counts = Counter(key for key, _ in value)
        for key, item in dict(value).items():
            if counts[key] > 1:
                yield (*place, key), "this key is repeated."
            yield from _repeats_within(item, (*place, key))

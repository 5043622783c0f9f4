"""Keys that a JSON object has twice. A decoder keeps the last value, and says nothing."""

import json
from collections import Counter
from collections.abc import Iterator

from reconciler.documents.faults import Fault, Place


class _RepeatError(Exception):
    pass


def repeated_keys(data: bytes) -> Iterator[Fault]:
    # The first pass keeps nothing, so a large snapshot with no repeat costs little memory.
    try:
        json.loads(data, object_pairs_hook=_refuse_repeats)
    except _RepeatError:
        yield from _repeats_within(json.loads(data, object_pairs_hook=tuple), ())


def _refuse_repeats(pairs: list[tuple[str, object]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise _RepeatError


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

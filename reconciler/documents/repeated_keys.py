"""Keys that a JSON object has twice. A decoder keeps the last value, and says nothing."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress

from reconciler.documents.faults import Fault, Place

_FLAT_RECORD = re.compile(rb'(?:"[a-z_]+":(?:"[^"\\]*"|\[(?:"[^"\\]*",?)*\]|[a-z.+-]*),?)+\},')
_KEY = re.compile(rb'"[a-z_]+":')
_PIECE = 1 << 18
_MOST_TEXTS = 20_000


class _RepeatError(Exception):
    pass


def repeated_keys(data: bytes) -> Iterator[Fault]:
    """`data` is valid JSON."""
    try:
        json.loads(b"".join(_without_sound_records(data)), object_pairs_hook=_refuse_repeats)
    except _RepeatError:
        yield from _repeats_within(json.loads(data, object_pairs_hook=tuple), ())


def _without_sound_records(data: bytes) -> Iterator[bytes]:
    """The document, less the flat objects in its lists that plainly repeat no key.

    The hook would add a quarter to the time of a large plan. Without their digits and spaces,
    100,000 jobs are a few thousand different texts, and each of those is looked at once.
    """
    sound, start = set[bytes](), 0
    while len(data) - start > _PIECE and len(sound) < _MOST_TEXTS:
        if (end := data.find(b"{", start + _PIECE)) < 0:
            break
        piece, start = data[start:end], end
        # What stands before the first brace is no record.
        _, *texts = piece.translate(None, b"0123456789 \t\r\n").split(b"{")
        if piece.startswith(b"{") and sound.issuperset(texts):
            continue
        sound.update(filter(_is_sound, set(texts) - sound))
        yield b"{".join(compress(piece.split(b"{"), [True, *(at not in sound for at in texts)]))
    yield data[start:]


def _is_sound(text: bytes) -> bool:
    keys = _KEY.findall(text)
    return len(set(keys)) == len(keys) and bool(_FLAT_RECORD.fullmatch(text))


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

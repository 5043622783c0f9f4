"""Sets of nodes as the bits of one integer, so that 10,000 intersect in one step.

Nodes are numbered from the least wanted up, which makes a set's best node its highest bit.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TypeVar

K = TypeVar("K")

_DIGITS = bytes.maketrans(b"\0\1", b"01")


def mask_of(flags: Iterable[bool]) -> int:
    """The set of the nodes whose flag is true, with flags in the nodes' order."""
    return int(bytes(flags)[::-1].translate(_DIGITS) or b"0", 2)


def union(masks: Iterable[int]) -> int:
    together = 0
    for mask in masks:
        together |= mask
    return together


def gather(pairs: Iterable[tuple[K, int]]) -> dict[K, int]:
    """The union of the masks under each key."""
    masks: dict[K, int] = {}
    for key, mask in pairs:
        masks[key] = masks.get(key, 0) | mask
    return masks


def classify(keys: Iterable[K]) -> dict[K, int]:
    """The nodes that have each key, with keys in the nodes' order. Runs of one key are quick."""
    masks: dict[K, int] = {}
    start = 0
    for key, run in groupby(keys):
        length = len(list(run))
        masks[key] = masks.get(key, 0) | (1 << length) - 1 << start
        start += length
    return masks


def best(mask: int) -> int:
    return mask.bit_length() - 1


def each(mask: int) -> Iterator[int]:
    """Its nodes, best first."""
    while mask:
        node = mask.bit_length() - 1
        yield node
        mask ^= 1 << node


def partition(whole: int, masks: Iterable[int]) -> list[int]:
    """The largest parts of `whole` that none of `masks` cuts through."""
    parts = [whole]
    # Set aside, or thousands of masks of one node each would all be tried on each other's nodes.
    singles: list[int] = []
    for mask in dict.fromkeys(masks):
        pieces = [piece for part in parts for piece in (part & mask, part & ~mask) if piece]
        if len(pieces) > len(parts):
            singles += (piece for piece in pieces if piece.bit_count() == 1)
            parts = [piece for piece in pieces if piece.bit_count() > 1]
    return sorted(filter(None, parts + singles))

"""Sets of nodes as the bits of one integer, so that 10,000 intersect in one step.

Nodes are numbered from the least wanted up, which makes a set's best node its highest bit.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:

    class NodeSet(int):
        """Only the type checker sees this class: a real subclass would slow every operator."""

        def __and__(self, other: int) -> "NodeSet": ...
        def __or__(self, other: int) -> "NodeSet": ...
        def __xor__(self, other: int) -> "NodeSet": ...
        def __invert__(self) -> "NodeSet": ...
else:
    NodeSet = int

K = TypeVar("K")
V = TypeVar("V")
NONE = NodeSet(0)
ANY = NodeSet(-1)
Rejections = dict[str, NodeSet]
"""Nodes that are ruled out, under each reason. The first reason that has a node is the one told."""
size = int.bit_count
_DIGITS = bytes.maketrans(b"\0\1", b"01")
_CACHED_BITS = 1 << 26


class Cache(dict[K, V]):
    """For answers that each hold a set, and can be worked out again. It keeps about 8 MB."""

    __slots__ = ("_make", "_room")

    def __init__(self, nodes: int, make: Callable[[K], V] | None = None) -> None:
        self._room, self._make = _CACHED_BITS // (nodes + 1), make

    def __missing__(self, key: K) -> V:
        assert self._make
        return self.keep(key, self._make(key))

    def keep(self, key: K, answer: V) -> V:
        if len(self) > self._room:
            self.clear()
        self[key] = answer
        return answer


def just(node: int) -> NodeSet:
    return 1 << node  # type: ignore[return-value]


def has(nodes: NodeSet, node: int) -> bool:
    return nodes >> node & 1 == 1


def but(nodes: NodeSet, others: NodeSet) -> NodeSet:
    """`nodes & ~others`, five times as quick in a large fleet."""
    return nodes ^ nodes & others


def best(nodes: NodeSet) -> int:
    return nodes.bit_length() - 1


def worst(nodes: NodeSet) -> int:
    return best(nodes & -nodes)


def each(nodes: NodeSet) -> Iterator[int]:
    """Best first."""
    while nodes:
        node = nodes.bit_length() - 1
        yield node
        nodes ^= 1 << node


def set_of(nodes: Iterable[int]) -> NodeSet:
    together = 0
    for node in nodes:
        together |= 1 << node
    return NodeSet(together)


def flagged(flags: Iterable[bool]) -> NodeSet:
    """The nodes whose flag is true, with flags in the nodes' order."""
    return NodeSet(int(bytes(flags)[::-1].translate(_DIGITS) or b"0", 2))


def union(sets: Iterable[NodeSet]) -> NodeSet:
    together = NONE
    for nodes in sets:
        together |= nodes
    return together


def gather(pairs: Iterable[tuple[K, NodeSet]]) -> dict[K, NodeSet]:
    """The union of the sets under each key."""
    sets: dict[K, NodeSet] = {}
    for key, nodes in pairs:
        sets[key] = sets.get(key, NONE) | nodes
    return sets


def listed_by(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    """The nodes under each key, as lists: every node may have a key of its own."""
    lists: dict[K, list[V]] = defaultdict(list)
    for key, node in pairs:
        lists[key].append(node)
    return lists


def by_key(keys: Iterable[K]) -> dict[K, NodeSet]:
    """The nodes that have each key, with keys in the nodes' order."""
    keys = list(keys)
    if keys and keys.count(keys[0]) == len(keys):
        return {keys[0]: NodeSet((1 << len(keys)) - 1)}
    bits: dict[K, bytearray] = defaultdict(lambda: bytearray(len(keys) // 8 + 1))
    for node, key in enumerate(keys):
        bits[key][node >> 3] |= 1 << (node & 7)
    return {key: NodeSet(int.from_bytes(some, "little")) for key, some in bits.items()}


def subdivide(whole: NodeSet, cuts: Iterable[NodeSet]) -> list[NodeSet]:
    """The largest parts of `whole` that none of `cuts` goes through."""
    parts = [whole]
    # Set aside, or thousands of cuts of one node each would all be tried on each other's nodes.
    singles: list[NodeSet] = []
    for cut in dict.fromkeys(cuts):
        pieces = [piece for part in parts for piece in (part & cut, part & ~cut) if piece]
        if len(pieces) > len(parts):
            singles += (piece for piece in pieces if size(piece) == 1)
            parts = [piece for piece in pieces if size(piece) > 1]
    return sorted(filter(None, parts + singles))

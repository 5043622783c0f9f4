"""Asking METIS for parts in proportion to the hosts."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise

import pymetis

from reconciler.allocator.demand import Size
from reconciler.allocator.network import Links
from reconciler.allocator.packing import scarcity

_TOTAL_WEIGHT = 1 << 27
"""METIS adds weights up in integers, which some builds keep to 32 bits."""


def partitions(links: Links, sizes: Sequence[Size], hosts: Sequence[Size]) -> Iterator[list[int]]:
    """Several tries, the more the smaller the network. A part may be too large for its host."""
    ends = list(accumulate(map(len, links), initial=0))
    graph = pymetis.CSRAdjacency(ends, [other for edges in links for other in edges])
    edge_weights = _whole([weight for edges in links for weight in edges.values()])
    supply = [sum(column) for column in zip(*hosts, strict=True)]
    fullness = [sum(size[d] for size in sizes) / (supply[d] or 1) for d in (0, 1)]
    scale = scarcity(sizes, hosts)
    weights, fractions = _bulks(sizes, scale), _fractions(_bulks(hosts, scale))
    # How far a part may be over its share, in thousandths.
    slack = min(max(int(1000 * (1 / max(*fullness, 0.5) - 1)), 1), 500)
    for seed in range(max(1, min(8, 400_000 // ends[-1]))):
        bisects = seed % 4 == 3
        with _silenced():
            _, parts = pymetis.part_graph(
                len(hosts),
                graph,
                vweights=weights,
                eweights=edge_weights,
                tpwgts=fractions,
                recursive=bisects,
                options=pymetis.Options(seed=seed, ufactor=1 if bisects else slack),
            )
        yield list(parts)


def _bulks(sizes: Sequence[Size], scale: Sequence[float]) -> list[int]:
    return _whole([cpu * scale[0] + memory * scale[1] for cpu, memory in sizes])


def _fractions(shares: list[int]) -> list[float]:
    """Over a power of two, so that they add up to exactly 1."""
    whole, marks = sum(shares), accumulate(shares, initial=0)
    return [(b - a) / 2**40 for a, b in pairwise(mark * 2**40 // whole for mark in marks)]


def _whole(weights: list[float]) -> list[int]:
    """Positive integers in the same proportions."""
    if min(weights) == max(weights):
        return [1] * len(weights)
    total = sum(weights)
    return [max(1, round(weight / total * _TOTAL_WEIGHT)) for weight in weights]


@contextmanager
def _silenced() -> Iterator[None]:
    """METIS prints to C's stdout when a part comes out empty, which would spoil our JSON."""
    stdout, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(stdout, 1)
        os.close(stdout)
        os.close(nowhere)

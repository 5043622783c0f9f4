"""The `static` algorithm: a declared split, bent only by each group's `min` and `max`."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from reconciler.balance.shares import Exact, Rounded, largest_remainder, portions
from reconciler.model.policy import Pool

Ranges = Mapping[str, tuple[int, int]]
"""The fewest and the most nodes of a set that each group can have."""


def split(pools: Sequence[Pool], sizes: Mapping[str, int], ranges: Ranges, total: int) -> Rounded:
    """What the static `pools` over one set of `total` nodes give each group."""
    exact: Exact = dict.fromkeys(ranges, Fraction())
    for pool in pools:
        for group, nodes in portions(pool.split, sizes[pool.name]).items():
            exact[group] += nodes
    rest = {group for pool in pools for group, part in pool.split.items() if part.unit == "rest"}
    bounded = {group: _clamp(nodes, ranges[group]) for group, nodes in exact.items()}
    if rest:
        slack = sum(exact[group] - bounded[group] for group in exact.keys() - rest)
        bounded |= {g: _clamp(exact[g] + Fraction(slack, len(rest)), ranges[g]) for g in rest}
    bounded = _shrink(bounded, ranges, total)
    # A fraction of a node that one group can't take is rounded to another before it is spare.
    given = max(sum(exact.values(), Fraction()), sum(bounded.values(), Fraction()))
    return largest_remainder(bounded, max(Fraction(), total - given))


def _clamp(nodes: Fraction, bounds: tuple[int, int]) -> Fraction:
    low, high = bounds
    return Fraction(low) if nodes < low else Fraction(high) if nodes > high else nodes


def _shrink(wanted: Exact, ranges: Ranges, total: int) -> Exact:
    """Where a `min` overfills the set, the groups above theirs pay for it in proportion."""
    while (excess := sum(wanted.values()) - total) > 0:
        payers = {group: nodes for group, nodes in wanted.items() if nodes > ranges[group][0]}
        if not payers:
            break
        scale = 1 - Fraction(excess) / sum(payers.values())
        wanted = wanted | {g: _clamp(nodes * scale, ranges[g]) for g, nodes in payers.items()}
    return wanted

"""The `static` algorithm: a declared split, bent only by each group's `min` and `max`."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from reconciler.model.frozen import frozen
from reconciler.model.policy import Pool
from reconciler.planner.state.divisions import Exact, Rounded, largest_remainder, portions


@frozen
class Static:
    """The static pools over one set of `total` nodes."""

    pools: Sequence[Pool]
    total: int
    ranges: Mapping[str, tuple[int, int]]
    """The fewest and the most of those nodes that each group can have."""

    def split(self, sizes: Mapping[str, int]) -> Rounded:
        exact: Exact = dict.fromkeys(self.ranges, Fraction())
        for pool in self.pools:
            for group, nodes in portions(pool.split, sizes[pool.name]).items():
                exact[group] += nodes
        rest = {g for pool in self.pools for g, part in pool.split.items() if part.unit == "rest"}
        bounded = {group: self._clamp(group, nodes) for group, nodes in exact.items()}
        if rest:
            slack = sum(exact[group] - bounded[group] for group in exact.keys() - rest)
            bounded |= {g: self._clamp(g, exact[g] + Fraction(slack, len(rest))) for g in rest}
        bounded = self._shrink(bounded)
        # A fraction of a node that one group can't take is rounded to another before it is spare.
        given = max(sum(exact.values(), Fraction()), sum(bounded.values(), Fraction()))
        return largest_remainder(bounded, max(Fraction(), self.total - given))

    def _clamp(self, group: str, nodes: Fraction) -> Fraction:
        low, high = self.ranges[group]
        return Fraction(low) if nodes < low else Fraction(high) if nodes > high else nodes

    def _shrink(self, wanted: Exact) -> Exact:
        """Where a `min` overfills the set, the groups above theirs pay for it in proportion."""
        while (excess := sum(wanted.values()) - self.total) > 0:
            payers = {g: nodes for g, nodes in wanted.items() if nodes > self.ranges[g][0]}
            if not payers:
                break
            scale = 1 - Fraction(excess) / sum(payers.values())
            wanted = wanted | {g: self._clamp(g, nodes * scale) for g, nodes in payers.items()}
        return wanted

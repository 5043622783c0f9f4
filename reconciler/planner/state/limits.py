"""One type for every bound, budget, licence and quota."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from reconciler.planner.state.nodeset import NodeSet

COST_ROUNDING = 1e-9
"""Keeps fractional costs that just fill a limit from adding up to more."""


@dataclass(slots=True, eq=False)
class Limit:
    """Keeps the weighted count of some groups' members among `nodes` between `low` and `high`."""

    nodes: NodeSet
    weights: Mapping[str, float]
    reason: str
    low: float = 0
    high: float = inf
    firm: bool = True
    """A bound, which wins over a quota."""
    budget: bool = False
    """A region's. No node counts against two of them."""
    used: float = 0
    """Kept up to date by the assignment."""

    @property
    def is_shared(self) -> bool:
        """Several groups compete for it."""
        return self.firm and len(self.weights) > 1

    def room_for(self, group: str, taken: float = 0) -> int:
        """How many of the group's nodes it allows in all, beside what is `taken`."""
        return max(0, int((self.high - taken) / self.weights[group] + COST_ROUNDING))

    def change(self, source: str | None, destination: str | None) -> float:
        """When one of its nodes makes this move."""
        return self.weights.get(destination or "", 0) - self.weights.get(source or "", 0)

    def gap(self, change: float = 0) -> float:
        """How far it would be above (positive) or below (negative) its range."""
        used = self.used + change
        if used > self.high + COST_ROUNDING:
            return used - self.high
        return used - self.low if used < self.low else 0

"""Percentages, counts and `rest`, turned into whole nodes for pools and groups."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from fractions import Fraction
from functools import lru_cache
from itertools import combinations
from math import ceil

from reconciler.model.frozen import frozen
from reconciler.model.policy import Amount, Pool
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import NodeSet

Exact = dict[str, Fraction]


@frozen
class Rounded:
    """Whole numbers, but for a tie: `extra` of the `tied` get one more. None is what is left."""

    floors: Mapping[str, int]
    tied: tuple[str | None, ...] = ()
    extra: int = 0

    def outcomes(self) -> Iterator[dict[str, int]]:
        for winners in combinations(self.tied, self.extra):
            yield {name: floor + (name in winners) for name, floor in self.floors.items()}


@frozen
class Division:
    """One set of nodes, divided among the pools that share it."""

    pools: Sequence[Pool]
    nodes: NodeSet
    sizes: Mapping[str, int]
    quotas: Rounded
    """What the static pools and each `min` give to each group."""
    limits: Mapping[str, Limit] = field(default_factory=dict)
    """The same, as the assignment keeps it."""
    affordable: int | None = None
    """How many of the nodes the budgets afford, where that is not all."""

    @property
    def given(self) -> dict[str, int]:
        """What static pools give each group."""
        return {group: self.quotas.floors[group] for pool in self.pools for group in pool.split}

    @property
    def on_demand(self) -> list[Pool]:
        return [pool for pool in self.pools if pool.follows_demand]

    @property
    def served(self) -> set[str]:
        """The groups whose demand some pool follows."""
        return {group for pool in self.on_demand for group in pool.groups}


def by_node_set(pools: Iterable[Pool]) -> list[list[Pool]]:
    sets: dict[frozenset[str], list[Pool]] = {}
    for pool in sorted(pools, key=lambda pool: pool.name):
        sets.setdefault(pool.nodes, []).append(pool)
    return list(sets.values())


@lru_cache
def pool_sizes(amounts: tuple[tuple[str, Amount], ...], total: int) -> Rounded:
    """Fractions are slow, and every cycle of a backtest asks the same."""
    exact = portions(dict(amounts), total)
    return largest_remainder(exact, total - sum(exact.values(), Fraction()))


def portions(amounts: Mapping[str, Amount], total: int) -> Exact:
    """When there is too little for all, counts come before percentages, and `rest` comes last."""
    exact: Exact = {}
    left = Fraction(total)
    for unit in ("count", "percent"):
        asked = {name: part.of(total) for name, part in amounts.items() if part.unit == unit}
        if (together := sum(asked.values())) > left:
            asked = {name: value * left / together for name, value in asked.items()}
        left -= min(together, left)
        exact |= asked
    rest = [name for name, part in amounts.items() if part.unit == "rest"]
    return exact | {name: left / len(rest) for name in rest}


def largest_remainder(exact: Exact, left: Fraction) -> Rounded:
    """`left` is what was meant to go to nobody. It takes part in the rounding too."""
    floors = {name: int(value) for name, value in exact.items()}
    remainders: dict[str | None, Fraction] = {
        name: exact[name] % 1 for name in sorted(exact) if exact[name].denominator > 1
    }
    if not remainders:
        return Rounded(floors)
    if left % 1:
        remainders[None] = left % 1
    extra = ceil(sum(remainders.values()))
    cutoff = sorted(remainders.values())[-extra]
    ahead = [name for name, remainder in remainders.items() if remainder > cutoff]
    tied = [name for name, remainder in remainders.items() if remainder == cutoff]
    if len(ahead) + len(tied) == extra:
        ahead, tied = ahead + tied, []
    floors = {name: floor + (name in ahead) for name, floor in floors.items()}
    return Rounded(floors, tuple(tied), extra - len(ahead))

"""How large each pool is, what it has left after running work, and what it lends."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from math import floor

from reconciler.balance.shares import Rounded, largest_remainder, portions
from reconciler.balance.static import Ranges, split
from reconciler.model.frozen import frozen
from reconciler.model.policy import Amount, Pool

_TIES_TRIED = 20


@frozen
class Division:
    """One set of nodes, divided among the pools that share it."""

    pools: Sequence[Pool]
    sizes: Mapping[str, int]
    quotas: Rounded
    """What the static pools and each `min` give to each group."""

    @property
    def given(self) -> dict[str, int]:
        """What static pools give each group."""
        return {group: self.quotas.floors[group] for pool in self.pools for group in pool.split}

    @property
    def on_demand(self) -> list[Pool]:
        return [pool for pool in self.pools if pool.algorithm != "static"]


def by_node_set(pools: Iterable[Pool]) -> list[list[Pool]]:
    sets: dict[frozenset[str], list[Pool]] = {}
    for pool in sorted(pools, key=lambda pool: pool.name):
        sets.setdefault(pool.nodes, []).append(pool)
    return list(sets.values())


def divide(
    pools: Sequence[Pool], total: int, ranges: Ranges, current: Mapping[str, int]
) -> Division:
    """A tie between pools goes to the outcome that is nearest to `current`."""
    shares = _shares(tuple((pool.name, pool.share) for pool in pools), total)
    static = [pool for pool in pools if pool.algorithm == "static"]
    if not static:
        lows = Rounded({group: low for group, (low, _) in ranges.items()})
        return Division(pools, next(shares.outcomes()), lows)
    options = [
        Division(pools, sizes, split(static, sizes, ranges, total))
        for sizes in islice(shares.outcomes(), _TIES_TRIED)
    ]
    return min(options, key=lambda option: _moves(option, current))


@lru_cache
def _shares(amounts: tuple[tuple[str, Amount], ...], total: int) -> Rounded:
    """Fractions are slow, and every cycle of a backtest asks the same."""
    exact = portions(dict(amounts), total)
    return largest_remainder(exact, total - sum(exact.values(), Fraction()))


def _moves(division: Division, current: Mapping[str, int]) -> int:
    """How many moves it takes if any node may go anywhere."""
    quotas = division.quotas
    elastic = {group for pool in division.on_demand for group in pool.groups}
    gaps = {group: current[group] - nodes for group, nodes in quotas.floors.items()}
    kept = min(quotas.extra, sum(gaps[group] > 0 for group in quotas.tied if group is not None))
    leaving = sum(gap for group, gap in gaps.items() if gap > 0 and group not in elastic) - kept
    joining = sum(-gap for gap in gaps.values() if gap < 0)
    return max(leaving, joining + max(0, quotas.extra - kept - (None in quotas.tied)))


def scaled_down(division: Division, total: int) -> Division:
    """The demand-driven pools share no more than `total` nodes. Counts come first, as ever."""
    pools, sizes = division.on_demand, division.sizes
    if total >= sum(sizes[pool.name] for pool in pools):
        return division
    relative = sum(sizes[pool.name] for pool in pools if pool.share.unit != "count") or 1

    def amount(pool: Pool) -> Amount:
        if pool.share.unit == "count":
            return Amount("count", Fraction(sizes[pool.name]))
        return Amount("percent", Fraction(100 * sizes[pool.name], relative))

    shares = _shares(tuple((pool.name, amount(pool)) for pool in pools), total)
    return replace(division, sizes={**sizes, **next(shares.outcomes())})


def allowances(division: Division, taken: Mapping[str, int]) -> dict[str, int]:
    """Each demand-driven pool's size, less its part of the nodes that each group has `taken`.

    A pool that has borrowed is below zero.
    """
    pools, sizes = division.on_demand, division.sizes
    left = {pool.name: float(sizes[pool.name]) for pool in pools}
    for group, nodes in taken.items():
        payers = [pool.name for pool in pools if group in pool.groups]
        if together := sum(sizes[name] for name in payers):
            for name in payers:
                left[name] -= nodes * sizes[name] / together
    whole = {name: floor(nodes) for name, nodes in left.items()}
    extra = round(sum(left.values())) - sum(whole.values())
    for name in sorted(left, key=lambda name: round(whole[name] - left[name], 6))[:extra]:
        whole[name] += 1
    return whole


def lendable(unused: Iterable[tuple[Pool, int]]) -> int:
    """What these pools haven't used and may lend, less what they have borrowed."""
    return sum(nodes for pool, nodes in unused if pool.lend or nodes < 0)

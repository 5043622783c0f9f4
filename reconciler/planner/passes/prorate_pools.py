"""Pools cut down to what the budgets afford."""

from dataclasses import replace
from fractions import Fraction

from reconciler.model.policy import Amount, Pool
from reconciler.planner.state import State
from reconciler.planner.state.divisions import Division, pool_sizes
from reconciler.planner.state.nodeset import size


def prorate_pools(state: State) -> None:
    """Otherwise the pool that goes first would spend all of a budget."""
    for at, division in enumerate(state.divisions):
        nodes, sizes, most = division.nodes, division.sizes, _affordable(state, division)
        if most == size(nodes):
            continue
        split = sum(min(n, state.assignment.count(g, nodes)) for g, n in division.given.items())
        if (total := max(0, most - split)) < sum(sizes[pool.name] for pool in division.on_demand):
            sizes = {**sizes, **next(pool_sizes(_as_amounts(division), total).outcomes())}
        state.divisions[at] = replace(division, sizes=sizes, affordable=most)


def _affordable(state: State, division: Division) -> int:
    """The most of its nodes that the budgets let its groups have, if the cheapest had them all."""
    groups = {group for pool in division.pools for group in (*pool.groups, *pool.split)}
    total = size(division.nodes)
    for limit in state.assignment.budgets:
        inside = division.nodes & limit.nodes
        rooms = (limit.room_for(group) for group in groups if state.nodes.eligible[group] & inside)
        total -= max(0, size(inside) - max(rooms, default=0))
    return total


def _as_amounts(division: Division) -> tuple[tuple[str, Amount], ...]:
    """The demand-driven pools' sizes. Counts come first, as ever."""
    pools, sizes = division.on_demand, division.sizes
    relative = sum(sizes[pool.name] for pool in pools if pool.share.unit != "count") or 1

    def amount(pool: Pool) -> Amount:
        if pool.share.unit == "count":
            return Amount("count", Fraction(sizes[pool.name]))
        return Amount("percent", Fraction(100 * sizes[pool.name], relative))

    return tuple((pool.name, amount(pool)) for pool in pools)

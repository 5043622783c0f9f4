"""Each set of nodes divided among its pools, and the splits and minimums imposed as quotas."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from math import inf

from reconciler.model.policy import Pool
from reconciler.planner.algorithms.static import Static
from reconciler.planner.state import State
from reconciler.planner.state.divisions import Division, Rounded, by_node_set, pool_sizes
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import NONE, NodeSet, size, union
from reconciler.planner.words import spelled

_TIES_TRIED = 20


def divide_pools(state: State) -> None:
    """Nodes in no pool form a last set, where only bounds apply."""
    by_nodes = by_node_set(state.policy.pools.values())
    sets = [(pools, state.nodes.among(pools[0].nodes)) for pools in by_nodes]
    if rest := state.nodes.all & ~union(nodes for _, nodes in sets):
        sets.append(([], rest))
    for pools, nodes in sets:
        ranges = {group: _range(state, group, nodes) for group in sorted(state.policy.groups)}
        division = _divide(state, pools, nodes, ranges)
        state.divisions.append(replace(division, limits=_impose(state, division, ranges)))


def _range(state: State, group: str, nodes: NodeSet) -> tuple[int, int]:
    """The fewest and the most of `nodes` that the group's own bounds and eligibility allow."""
    possible = state.nodes.eligible[group] | state.assignment.members[group] & state.nodes.absent
    low, high = 0.0, float(size(possible & nodes))
    for limit in state.assignment.limits_of[group]:
        if limit.firm and len(limit.weights) == 1 and limit.weights[group] == 1:
            if not limit.nodes & possible & ~nodes:
                low = max(low, min(limit.low, size(limit.nodes & possible)))
            high = min(high, limit.high + size(possible & nodes & ~limit.nodes))
    return int(min(low, high)), int(high)


def _divide(
    state: State, pools: list[Pool], nodes: NodeSet, ranges: Mapping[str, tuple[int, int]]
) -> Division:
    """A tie between pools goes to the outcome that takes the fewest moves."""
    outcomes = pool_sizes(tuple((pool.name, pool.share) for pool in pools), size(nodes)).outcomes()
    static = Static([pool for pool in pools if not pool.follows_demand], size(nodes), ranges)
    if not static.pools:
        lows = Rounded({group: low for group, (low, _) in ranges.items()})
        return Division(pools, nodes, next(outcomes), lows)
    options = (Division(pools, nodes, at, static.split(at)) for at in islice(outcomes, _TIES_TRIED))
    current = {group: state.assignment.count(group, nodes) for group in ranges}
    return min(options, key=lambda option: _moves(option, current))


def _moves(division: Division, current: Mapping[str, int]) -> int:
    """How many moves it takes if any node may go anywhere."""
    quotas, elastic = division.quotas, division.served
    gaps = {group: current[group] - nodes for group, nodes in quotas.floors.items()}
    kept = min(quotas.extra, sum(gaps[group] > 0 for group in quotas.tied if group is not None))
    leaving = sum(gap for group, gap in gaps.items() if gap > 0 and group not in elastic) - kept
    joining = sum(-gap for gap in gaps.values() if gap < 0)
    return max(leaving, joining + max(0, quotas.extra - kept - (None in quotas.tied)))


def _impose(
    state: State, division: Division, ranges: Mapping[str, tuple[int, int]]
) -> dict[str, Limit]:
    quotas, nodes, elastic = division.quotas, division.nodes, _elastic(division, list(ranges))
    limits = {}
    for group, low in quotas.floors.items():
        high: float = ranges[group][1] if group in elastic else low + (group in quotas.tied)
        if group in elastic and high >= size(state.nodes.eligible[group] & nodes):
            high = inf
        # What the split leaves of an owner's nodes stays with it.
        high = max(high, size(state.nodes.owned.get(group, NONE) & nodes))
        limits[group] = Limit(nodes, {group: 1}, _reason(division, group), low, high, firm=False)
    state.assignment.impose(limit for limit in limits.values() if limit.low or limit.high < inf)
    if tied := dict.fromkeys(filter(None, quotas.tied), 1):
        most = sum(quotas.floors[group] for group in tied) + quotas.extra
        reason, least = f"the split rounds up for {' or '.join(tied)}", most - (None in quotas.tied)
        top = inf if (elastic | state.nodes.owned.keys()) & tied.keys() else most
        state.assignment.impose([Limit(nodes, tied, reason, least, top, firm=False)])
    return limits


def _elastic(division: Division, groups: list[str]) -> set[str]:
    """The groups that may keep more than their quota."""
    if division.pools and not division.on_demand:
        return set()
    fixed = {group for pool in division.pools for group in pool.split}
    return (set(groups) - fixed) | division.served


def _reason(division: Division, group: str) -> str:
    pools = (pool for pool in division.pools if group in pool.split)
    parts = (f"{pool.name}: {group} gets {spelled(pool.split[group])}" for pool in pools)
    return "; ".join(parts) or f"no split gives {group} any nodes"

"""The declared part of a policy: each set of nodes divided, and its quotas put on the board."""

from collections.abc import Iterator
from math import inf

from reconciler.balance.pools import Division, by_node_set, divide, scaled_down
from reconciler.balance.shares import portions
from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy, Pool
from reconciler.model.snapshot import Stuck
from reconciler.model.words import counted
from reconciler.placement.board import Board, Limit, Why
from reconciler.placement.bounds import affordable, group_range
from reconciler.placement.declared import Quotas
from reconciler.placement.masks import union
from reconciler.planning.words import spelled


@frozen
class NodeSet:
    division: Division
    quotas: Quotas


def declare(policy: Policy, board: Board) -> list[NodeSet]:
    """Nodes in no pool form a last set, where only bounds apply."""
    sets = [(pools, board.mask(pools[0].nodes)) for pools in by_node_set(policy.pools.values())]
    if rest := board.all & ~union(nodes for _, nodes in sets):
        sets.append(([], rest))
    return [_declare(pools, nodes, board) for pools, nodes in sets]


def within_budgets(nodeset: NodeSet, board: Board) -> NodeSet:
    """Or the pool that goes first would spend all of a budget within its share."""
    division, nodes = nodeset.division, nodeset.quotas.nodes
    groups = {group for pool in division.pools for group in (*pool.groups, *pool.split)}
    most = affordable(board, groups, nodes)
    if most == nodes.bit_count():
        return nodeset
    split = sum(min(given, board.count(group, nodes)) for group, given in division.given.items())
    return NodeSet(scaled_down(division, max(0, most - split)), nodeset.quotas)


def _declare(pools: list[Pool], nodes: int, board: Board) -> NodeSet:
    groups = sorted(board.eligible)
    ranges = {group: group_range(board, group, nodes) for group in groups}
    current = {group: board.count(group, nodes) for group in groups}
    division = divide(pools, nodes.bit_count(), ranges, current)
    rounded, elastic = division.quotas, _elastic(division, groups)
    limits = {}
    for group, low in rounded.floors.items():
        high = ranges[group][1] if group in elastic else low + (group in rounded.tied)
        limits[group] = Limit(nodes, {group: 1}, _why(pools, group), low, high, firm=False)
        if group in elastic and high >= (board.eligible[group] & nodes).bit_count():
            limits[group].high = inf
    board.impose(limit for limit in limits.values() if limit.low or limit.high < inf)
    if tied := dict.fromkeys(filter(None, rounded.tied), 1):
        most = sum(rounded.floors[group] for group in tied) + rounded.extra
        why = Why("split", f"the split rounds up for {' or '.join(tied)}")
        top = inf if elastic & tied.keys() else most
        board.impose([Limit(nodes, tied, why, most - (None in rounded.tied), top, firm=False)])
    return NodeSet(division, Quotas(nodes, limits, rounded.tied, rounded.extra))


def _elastic(division: Division, groups: list[str]) -> set[str]:
    """The groups that may keep more than their quota."""
    if division.pools and not division.on_demand:
        return set()
    fixed = {group for pool in division.pools for group in pool.split}
    return (set(groups) - fixed).union(*(pool.groups for pool in division.on_demand))


def _why(pools: list[Pool], group: str) -> Why:
    parts = [
        f"{pool.name}: {group} gets {spelled(pool.split[group])}"
        for pool in pools
        if group in pool.split
    ]
    return Why("split", "; ".join(parts) or f"no split gives {group} any nodes")


def shortfalls(board: Board, sets: list[NodeSet]) -> Iterator[Stuck]:
    """The targets that can't be reached, and why."""
    unmet = [limit for limit in board.limits if limit.gap()]
    below_min = {group for limit in unmet if limit.firm and limit.low for group in limit.weights}
    for limit in unmet:
        if limit.firm or below_min.isdisjoint(limit.weights):
            yield Stuck(min(limit.weights), _unmet(board, limit, limit.gap()))
    for each in sets:
        for pool in each.division.pools:
            yield from _cut_short(board, each, pool)


def _unmet(board: Board, limit: Limit, gap: float) -> str:
    if gap > 0:
        held_up = "the others can't be reached" if limit.firm else "a min keeps the others there"
        return f"{limit.why.reason}, and stays {gap:g} over: {held_up}."
    eligible = (union(board.eligible[group] for group in limit.weights) & limit.nodes).bit_count()
    full = [
        other.why.reason
        for group in limit.weights
        for other in board.limits_of[group]
        if other.firm
        and other.nodes & limit.nodes & board.eligible[group]
        and other.gap(other.weights[group]) > 0
    ]
    if full:
        cause = full[0]
    elif eligible < limit.low:
        cause = f"only {eligible} usable nodes may join it"
    else:
        cause = "other groups need the rest of the nodes that may join it"
    return f"{limit.why.reason}, and it is {-gap:g} short: {cause}."


def _cut_short(board: Board, nodeset: NodeSet, pool: Pool) -> Iterator[Stuck]:
    """Splits that were cut down before any node was picked."""
    size = nodeset.division.sizes[pool.name]
    for group, nodes in portions(pool.split, size).items():
        part = pool.split[group]
        asked = int(part.value if part.unit == "count" else nodes)
        eligible = (board.eligible[group] & nodeset.quotas.nodes).bit_count()
        if part.unit == "rest" or nodeset.division.quotas.floors[group] >= asked:
            continue
        should = f"{pool.name}: {group} should get {counted(asked, 'node')}"
        if asked > nodes:
            yield Stuck(group, f"{should}, but the pool has {size} usable.")
        elif asked > eligible:
            yield Stuck(group, f"{should}, but only {eligible} may join it.")

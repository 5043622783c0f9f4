"""Splits that a budget or a licence can't cover, cut down in proportion."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import ceil, inf

from reconciler.planner.passes.quotas.programme import ROUNDING
from reconciler.planner.state.assignment import Assignment
from reconciler.planner.state.limits import COST_ROUNDING, Limit
from reconciler.planner.state.nodes import Nodes
from reconciler.planner.state.nodeset import NodeSet, each, size, subdivide

Cell = tuple[str, NodeSet]
"""A group, and movable nodes that count against the same budgets and licences."""


def prorated_quotas(assignment: Assignment, quotas: Sequence[Limit]) -> dict[Limit, int]:
    """The least that each quota is owed. Empty when no shared limit stands in the way.

    Where the nodes are now doesn't enter into it, so the answer is the same in the next run.
    """
    left = {limit: limit.high for limit in assignment.limits if limit.is_shared}
    if not left:
        return {}
    fleet, eligible = assignment.nodes, assignment.nodes.eligible.values()
    zones = subdivide(fleet.all, [*eligible, *fleet.regions.values(), *(q.nodes for q in quotas)])
    zones.sort(key=lambda zone: min(fleet.counted[node].name for node in each(zone)))
    room = {zone: size(zone) for zone in zones}
    rivals = {zone: sum(bool(nodes & zone) for nodes in eligible) for zone in zones}
    choices = {quota: _choices(fleet, quota, rivals) for quota in quotas}
    granted: dict[Limit, list[float]] = {quota: [] for quota in quotas}
    refused = set()
    for level, group, quota in _turns(assignment, quotas):
        while choices[quota]:
            zone = choices[quota][-1]
            costs = {limit: limit.weights.get(group, 0) for limit in left if limit.nodes & zone}
            if any(cost > left[limit] + COST_ROUNDING for limit, cost in costs.items()):
                refused.add(level)
            elif room[zone]:
                room[zone] -= 1
                left |= {limit: left[limit] - cost for limit, cost in costs.items()}
                granted[quota].append(level)
                break
            choices[quota].pop()
    # A node that another quota was refused at the same level is a tie, for fewest moves to break.
    owed = {q: len(levels) - (levels[-1] in refused) for q, levels in granted.items() if levels}
    return owed if refused else {}


def _turns(assignment: Assignment, quotas: Sequence[Limit]) -> list[tuple[float, str, Limit]]:
    """One for each node, by the part of its quota that it completes. Each `min` comes first."""
    turns = []
    for quota in quotas:
        [group] = quota.weights
        least = max((limit.low for limit in assignment.limits_of[group] if limit.firm), default=0)
        turns += [
            (nth / quota.low if nth > least else -inf, group, quota)
            for nth in range(1, int(quota.low) + 1)
        ]
    return sorted(turns, key=lambda turn: turn[:2])


def _choices(fleet: Nodes, quota: Limit, rivals: Mapping[NodeSet, int]) -> list[NodeSet]:
    """The zones that can fill it. The last is best: preferred, and open to the fewest groups."""
    [group] = quota.weights
    usable = (zone for zone in rivals if zone & fleet.eligible[group] & quota.nodes)
    return sorted(usable, key=lambda zone: (-fleet.region_rank(group, zone), -rivals[zone]))


def rounded(assignment: Assignment, shares: Mapping[Cell, float]) -> dict[Cell, int]:
    """Each `min` comes first, then the whole nodes of every share, then the largest fractions."""
    shared = [limit for limit in assignment.limits if limit.is_shared]
    left = {
        limit: limit.high - assignment.weigh(limit.weights, limit.nodes & assignment.nodes.absent)
        for limit in shared
    }
    turns = sorted(
        (nth / share if nth <= share + ROUNDING else 1 + nth - share, cell)
        for cell, share in shares.items()
        for nth in range(1, ceil(share - ROUNDING) + 1)
    )
    seen: Counter[str] = Counter()

    def is_beyond_min(turn: tuple[float, Cell]) -> bool:
        group = turn[1][0]
        seen[group] += 1
        return all(seen[group] > limit.low for limit in assignment.limits_of[group] if limit.firm)

    counts = dict.fromkeys(shares, 0)
    for _, (group, nodes) in sorted(turns, key=is_beyond_min):
        costs = {limit: limit.weights.get(group, 0) for limit in shared if limit.nodes & nodes}
        if all(cost <= max(0, left[limit]) + ROUNDING / 1000 for limit, cost in costs.items()):
            left |= {limit: left[limit] - cost for limit, cost in costs.items()}
            counts[group, nodes] += 1
    return counts

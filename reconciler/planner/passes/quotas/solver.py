"""The best assignment where eligibility or bounds overlap, as an integer programme.

Its variables count nodes of one class, so its size doesn't grow with the fleet's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import field
from math import inf

from reconciler.model.frozen import frozen
from reconciler.planner.passes.quotas.movers import Movers, Places
from reconciler.planner.passes.quotas.programme import Programme, Row
from reconciler.planner.passes.quotas.prorate import prorated_quotas, rounded
from reconciler.planner.state.assignment import Assignment
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import NodeSet, has, size, subdivide

# Each price outweighs a long chain of the ones before it.
_REGION = 1
_RESERVED = 2**3
_TIER = 2**4
_MOVE = 2**10
_BLOCKED = 2**15
_QUOTA = 2**20
_MIN = 2**24
_SEARCHABLE = 60
"""With more variables than this, a search for the best use of tight budgets can take minutes."""


@frozen
class _Zone:
    """Interchangeable nodes. Each that leaves its place joins another."""

    nodes: NodeSet
    leaving: dict[int, list[int]] = field(default_factory=dict)
    joining: dict[str, int] = field(default_factory=dict)
    flows: dict[str | None, Row] = field(default_factory=dict)

    def places(self, values: list[int], movers: Movers) -> Places:
        leavers = [node for at, nodes in self.leaving.items() for node in nodes[: values[at]]]
        wanted = {group: values[at] for group, at in self.joining.items() if values[at]}
        return movers.deal(leavers, wanted, dict.fromkeys(wanted, self.nodes))


def _add_zone(nodes: NodeSet, movers: Movers, programme: Programme) -> _Zone:
    zone, fleet, place = _Zone(nodes), movers.state.nodes, movers.state.assignment.place
    classes: dict[tuple[str | None, int], list[int]] = {}
    for node in movers.in_order(nodes):
        classes.setdefault((place[node], movers.tier(node)), []).append(node)
    blocked = {at: _BLOCKED * bool(some & nodes) for at, some in movers.hindered.items()}
    # A node that leaves pays for becoming spare, and gets that back if it joins a group.
    leaving = _MOVE + blocked[None] + _RESERVED * bool(fleet.reserved & nodes)
    for (source, tier), members in classes.items():
        cost = leaving + _TIER * (2 * tier + bool(source))
        forced = len(members) * has(movers.misplaced, members[0])
        column = programme.variable(cost, forced, len(members))
        zone.leaving[column] = members
        zone.flows.setdefault(source, {})[column] = -1
    for group in sorted(fleet.eligible):
        if fleet.eligible[group] & nodes:
            cost = _REGION * fleet.region_rank(group, nodes) + blocked[group] - blocked[None]
            zone.joining[group] = column = programme.variable(cost, 0, size(nodes))
            zone.flows.setdefault(group, {})[column] = 1
    balance = dict.fromkeys(zone.leaving, 1.0) | dict.fromkeys(zone.joining.values(), -1.0)
    programme.require(balance, 0, inf)
    return zone


def solve(movers: Movers) -> tuple[Places, bool]:
    """A `max` or a budget is never broken. Then come each `min`, the quotas, and fewest moves.

    Also says whether the assignment is sure to be the best.
    """
    programme, assignment = Programme(), movers.state.assignment
    quotas = [quota for at in movers.state.divisions for quota in at.limits.values()]
    parts = [
        nodes & ~assignment.nodes.absent for nodes in assignment.zones(*movers.hindered.values())
    ]
    zones = [_add_zone(nodes, movers, programme) for nodes in parts if nodes]
    if not zones:
        return {}, True
    rows = {limit: _row(zones, limit.weights, limit.nodes) for limit in assignment.limits}
    shortfalls = {
        limit: _keep(limit, rows[limit], assignment, programme) for limit in assignment.limits
    }
    owed = prorated_quotas(assignment, [quota for quota in quotas if quota.low])
    first: list[list[int]] = []
    if shared := [limit.nodes for limit in assignment.limits if limit.is_shared]:
        # No price will do here, since one dear node can cost as much as any number of cheap ones.
        first = [[at for limit in assignment.limits if limit.firm for at in shortfalls[limit]], []]
        for quota, nodes in owed.items():
            first[1].append(programme.variable(0, 0, inf, whole=False))
            programme.require({**rows[quota], first[1][-1]: 1}, nodes - quota.used, inf)
    values, is_best = programme.minimise(first, whole=False), True
    if shared and not programme.is_whole(values) and len(programme.whole) > _SEARCHABLE:
        _cap(
            assignment,
            zones,
            subdivide(assignment.nodes.all & ~assignment.nodes.absent, shared),
            values,
            programme,
        )
        values, is_best = programme.minimise(first, whole=False), False
    if not programme.is_whole(values):
        values = programme.minimise(first, whole=True)
    whole, is_best = [round(value) for value in values], is_best and programme.is_proven
    changes = {limit: _total(row, whole) for limit, row in rows.items()}
    # Or each run might swap one answer for another that is no better.
    if not (
        is_best
        or movers.misplaced
        or _misses(assignment, owed, changes) < _misses(assignment, owed, {})
    ):
        return {}, False
    return {
        node: group
        for zone in zones
        for node, group in zone.places(whole, movers).items()
        if group != assignment.place[node]
    }, is_best


def _row(zones: Sequence[_Zone], weights: Mapping[str, float], nodes: NodeSet) -> Row:
    """How the weighted count of these groups' members among `nodes` changes."""
    return {
        column: sign * weight
        for zone in zones
        if zone.nodes & nodes
        for group, weight in weights.items()
        for column, sign in zone.flows.get(group, {}).items()
    }


def _total(row: Row, values: Sequence[float]) -> float:
    return sum(values[column] * weight for column, weight in row.items())


def _cap(
    assignment: Assignment,
    zones: Sequence[_Zone],
    parts: list[NodeSet],
    values: list[float],
    programme: Programme,
) -> None:
    """Holds each group to a whole number of nodes under each budget. What is left is quick."""
    rows = {
        (g, nodes): _row(zones, {g: 1}, nodes)
        for g in sorted(assignment.nodes.eligible)
        for nodes in parts
    }
    shares = {cell: assignment.count(*cell) + _total(row, values) for cell, row in rows.items()}
    for cell, most in rounded(assignment, shares).items():
        programme.require(rows[cell], -inf, most - assignment.count(*cell))


def _misses(
    assignment: Assignment, owed: Mapping[Limit, int], changes: Mapping[Limit, float]
) -> tuple[float, ...]:
    """How far from the policy these changes would leave the fleet, the gravest first."""
    gaps = {limit: limit.gap(changes.get(limit, 0)) for limit in assignment.limits}
    return (
        round(sum(max(0, gap) for limit, gap in gaps.items() if limit.firm), 6),
        sum(max(0, -gap) for limit, gap in gaps.items() if limit.firm),
        sum(max(0, nodes - quota.used - changes.get(quota, 0)) for quota, nodes in owed.items()),
        sum(abs(gap) for limit, gap in gaps.items() if not limit.firm),
    )


def _keep(
    limit: Limit, row: Mapping[int, float], assignment: Assignment, programme: Programme
) -> Row:
    """Returns the variables that say how far it is missed."""
    slack: Row = {}
    if limit.low:
        slack[programme.variable(_MIN if limit.firm else _QUOTA, 0, inf, whole=False)] = 1
    if not limit.firm:
        slack[programme.variable(_QUOTA, 0, inf, whole=False)] = -1
    high = max(limit.high, assignment.weigh(limit.weights, limit.nodes & assignment.nodes.absent))
    programme.require({**row, **slack}, limit.low - limit.used, high - limit.used)
    return slack

"""The best assignment where eligibility or bounds overlap, as an integer programme.

Its variables count nodes of one class, so its size doesn't grow with the fleet's.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from itertools import islice
from math import inf

from reconciler.model.frozen import frozen
from reconciler.planner.passes.quotas.loan_costs import split_loans
from reconciler.planner.passes.quotas.movers import Movers, Places
from reconciler.planner.passes.quotas.programme import Programme, Row
from reconciler.planner.passes.quotas.prorate import prorated_quotas, rounded
from reconciler.planner.rules.blocks import minds_blocks
from reconciler.planner.rules.ownership import owner_of
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import NodeSet, best, has, set_of, size, subdivide

# Each price outweighs a long chain of the ones before it.
_REGION = 1
_RESERVED = 2**3
_TIER = 2**4
_MOVE = 2**10
_LOAN = 2**13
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
        leavers = [
            node for at, nodes in self.leaving.items() for node in _first(nodes, values[at], movers)
        ]
        wanted = {group: values[at] for group, at in self.joining.items() if values[at]}
        return movers.deal(leavers, wanted, dict.fromkeys(wanted, self.nodes))


def _first(ranked: list[int], count: int, movers: Movers) -> Iterable[int]:
    """Which blocks to break depends on how many leave, which wasn't known when they were ranked."""
    if 0 < count < len(ranked) and minds_blocks(movers.state):
        return islice(movers.in_order(set_of(ranked), (), count), count)
    return ranked[:count]


class Solver:
    """A `max` or a budget is never broken. Then come each `min`, the quotas, and fewest moves."""

    def __init__(self, movers: Movers) -> None:
        state, assignment = movers.state, movers.state.assignment
        self._movers, self._assignment, self._programme = movers, assignment, Programme()
        self._present = state.nodes.all & ~state.nodes.absent
        parts = (nodes & self._present for nodes in assignment.zones(*movers.hindered.values()))
        self._zones = [self._add_zone(nodes) for nodes in parts if nodes]
        self._rows = {limit: self._row(limit.weights, limit.nodes) for limit in assignment.limits}
        quotas = [quota for at in state.divisions for quota in at.limits.values() if quota.low]
        self._owed = prorated_quotas(assignment, quotas)

    def solve(self) -> tuple[Places, bool]:
        """Also says whether the assignment is sure to be the best."""
        programme, limits = self._programme, self._assignment.limits
        if not self._zones:
            return {}, True
        bounds = [slack for limit in limits for slack in self._keep(limit) if limit.firm]
        shared = [limit.nodes for limit in limits if limit.is_shared]
        # No price will do here, since one dear node can cost as much as any number of cheap ones.
        first = [bounds, list(map(self._owe, self._owed))] if shared else []
        values, is_best = programme.minimise(first, whole=False), True
        if shared and not programme.is_whole(values) and len(programme.whole) > _SEARCHABLE:
            self._cap(subdivide(self._present, shared), values)
            values, is_best = programme.minimise(first, whole=False), False
        if not programme.is_whole(values):
            values = programme.minimise(first, whole=True)
        whole, is_best = [round(value) for value in values], is_best and programme.is_proven
        changes = {limit: _total(row, whole) for limit, row in self._rows.items()}
        places: Places = {}
        # Or each run might swap one answer for another that is no better.
        if is_best or self._movers.misplaced or self._misses(changes) < self._misses({}):
            for zone in self._zones:
                places |= zone.places(whole, self._movers)
        return places, is_best

    def _add_zone(self, nodes: NodeSet) -> _Zone:
        zone, movers, fleet = _Zone(nodes), self._movers, self._assignment.nodes
        classes: dict[tuple[str | None, int], list[int]] = {}
        for node in movers.in_order(nodes, (), size(nodes)):
            classes.setdefault((self._assignment.place[node], movers.tier(node)), []).append(node)
        blocked = {at: _BLOCKED * bool(some & nodes) for at, some in movers.hindered.items()}
        # A node that leaves pays for becoming spare, and gets that back if it joins a group.
        leaving = _MOVE + blocked[None] + _RESERVED * bool(fleet.reserved & nodes)
        owner, for_splits = owner_of(movers.state, best(nodes)), split_loans(movers.state)
        for (source, tier), members in classes.items():
            cost = leaving + _TIER * (2 * tier + bool(source))
            # Going home earns back the price of a loan, but only a split's loan is ended for that.
            cost += _LOAN * bool(owner and source and not has(for_splits, members[0]))
            forced = len(members) * has(movers.misplaced, members[0])
            column = self._programme.variable(cost, forced, len(members))
            zone.leaving[column] = members
            zone.flows.setdefault(source, {})[column] = -1
        for group in sorted(fleet.eligible):
            if fleet.eligible[group] & nodes:
                cost = _REGION * fleet.region_rank(group, nodes) + blocked[group] - blocked[None]
                cost -= _LOAN * (group == owner)
                zone.joining[group] = column = self._programme.variable(cost, 0, size(nodes))
                zone.flows.setdefault(group, {})[column] = 1
        balance = dict.fromkeys(zone.leaving, 1.0) | dict.fromkeys(zone.joining.values(), -1.0)
        self._programme.require(balance, 0, inf)
        return zone

    def _row(self, weights: Mapping[str, float], nodes: NodeSet) -> Row:
        """How the weighted count of these groups' members among `nodes` changes."""
        return {
            column: sign * weight
            for zone in self._zones
            if zone.nodes & nodes
            for group, weight in weights.items()
            for column, sign in zone.flows.get(group, {}).items()
        }

    def _keep(self, limit: Limit) -> Row:
        """Returns the variables that say how far it is missed."""
        slack: Row = {}
        if limit.low:
            slack[self._programme.slack(_MIN if limit.firm else _QUOTA)] = 1
        if not limit.firm:
            slack[self._programme.slack(_QUOTA)] = -1
        high = max(limit.high, self._assignment.weigh(limit.weights, limit.nodes & ~self._present))
        self._programme.require(
            self._rows[limit] | slack, limit.low - limit.used, high - limit.used
        )
        return slack

    def _owe(self, quota: Limit) -> int:
        """Returns the variable that says how far it is short of its prorated size."""
        slack = self._programme.slack(0)
        self._programme.require(self._rows[quota] | {slack: 1}, self._owed[quota] - quota.used, inf)
        return slack

    def _cap(self, parts: list[NodeSet], values: list[float]) -> None:
        """Holds each group to a whole number of nodes under each budget. What is left is quick."""
        count, groups = self._assignment.count, sorted(self._assignment.nodes.eligible)
        rows = {(g, nodes): self._row({g: 1}, nodes) for g in groups for nodes in parts}
        shares = {cell: count(*cell) + _total(row, values) for cell, row in rows.items()}
        for cell, most in rounded(self._assignment, shares).items():
            self._programme.require(rows[cell], -inf, most - count(*cell))

    def _misses(self, changes: Mapping[Limit, float]) -> tuple[float, ...]:
        """How far from the policy these changes would leave the fleet, the gravest first."""
        gaps = {limit: limit.gap(changes.get(limit, 0)) for limit in self._rows}
        return (
            round(sum(max(0, gap) for limit, gap in gaps.items() if limit.firm), 6),
            sum(max(0, -gap) for limit, gap in gaps.items() if limit.firm),
            sum(max(0, n - quota.used - changes.get(quota, 0)) for quota, n in self._owed.items()),
            sum(abs(gap) for limit, gap in gaps.items() if not limit.firm),
        )


def _total(row: Row, values: Sequence[float]) -> float:
    return sum(values[column] * weight for column, weight in row.items())

"""The best assignment where eligibility or bounds overlap, as an integer programme.

Its variables count nodes of one class, so its size doesn't grow with the fleet's.
"""

from collections.abc import Mapping, Sequence
from math import inf

from reconciler.placement.board import Board, Limit
from reconciler.placement.declared import Assignment, Movers
from reconciler.placement.masks import partition
from reconciler.placement.programme import Programme, Row
from reconciler.placement.rations import rations
from reconciler.placement.rounding import rounded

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


class _Zone:
    """Interchangeable nodes. Each that leaves its place joins another."""

    def __init__(self, nodes: int, board: Board, movers: Movers, programme: Programme) -> None:
        self.nodes = nodes
        classes: dict[tuple[str | None, int], list[int]] = {}
        for node in movers.in_order(nodes):
            classes.setdefault((board.place[node], movers.tier(node)), []).append(node)
        self.leaving: dict[int, list[int]] = {}
        self.flows: dict[str | None, Row] = {}
        blocked = {place: _BLOCKED * bool(each & nodes) for place, each in movers.hindered.items()}
        # A node that leaves pays for becoming spare, and gets that back if it joins a group.
        leaving = _MOVE + blocked[None] + _RESERVED * bool(board.reserved & nodes)
        for (group, tier), members in classes.items():
            cost = leaving + _TIER * (2 * tier + bool(group))
            forced = len(members) * (movers.misplaced >> members[0] & 1)
            column = programme.variable(cost, forced, len(members))
            self.leaving[column] = members
            self.flows.setdefault(group, {})[column] = -1
        self.joining = {
            group: programme.variable(
                _REGION * board.choice(group, nodes) + blocked[group] - blocked[None],
                0,
                nodes.bit_count(),
            )
            for group in sorted(board.eligible)
            if board.eligible[group] & nodes
        }
        for group, column in self.joining.items():
            self.flows.setdefault(group, {})[column] = 1
        balance = dict.fromkeys(self.leaving, 1.0) | dict.fromkeys(self.joining.values(), -1.0)
        programme.require(balance, 0, inf)

    def assignment(self, values: list[int], movers: Movers) -> Assignment:
        leavers = [node for at, nodes in self.leaving.items() for node in nodes[: values[at]]]
        wanted = {group: values[at] for group, at in self.joining.items() if values[at]}
        return movers.deal(leavers, wanted, dict.fromkeys(wanted, self.nodes))


def solve(board: Board, movers: Movers, quotas: Sequence[Limit]) -> tuple[Assignment, bool]:
    """A `max` or a budget is never broken. Then come each `min`, the quotas, and fewest moves.

    Also says whether the assignment is sure to be the best.
    """
    programme = Programme()
    parts = [nodes & ~board.pinned for nodes in board.zones(*movers.hindered.values())]
    zones = [_Zone(nodes, board, movers, programme) for nodes in parts if nodes]
    if not zones:
        return {}, True
    rows = {limit: _row(zones, limit.weights, limit.nodes) for limit in board.limits}
    shortfalls = {limit: _keep(limit, rows[limit], board, programme) for limit in board.limits}
    owed = rations(board, [quota for quota in quotas if quota.low])
    first: list[list[int]] = []
    if shared := [limit.nodes for limit in board.limits if limit.is_shared]:
        # No price will do here, since one dear node can cost as much as any number of cheap ones.
        first = [[at for limit in board.limits if limit.firm for at in shortfalls[limit]], []]
        for quota, nodes in owed.items():
            first[1].append(programme.variable(0, 0, inf, whole=False))
            programme.require({**rows[quota], first[1][-1]: 1}, nodes - quota.used, inf)
    values, is_best = programme.minimise(first, whole=False), True
    if shared and not programme.is_whole(values) and len(programme.whole) > _SEARCHABLE:
        _cap(board, zones, partition(board.all & ~board.pinned, shared), values, programme)
        values, is_best = programme.minimise(first, whole=False), False
    if not programme.is_whole(values):
        values = programme.minimise(first, whole=True)
    whole, is_best = [round(value) for value in values], is_best and programme.is_proven
    changes = {limit: _total(row, whole) for limit, row in rows.items()}
    # Or each run might swap one answer for another that is no better.
    if not (
        is_best or movers.misplaced or _misses(board, owed, changes) < _misses(board, owed, {})
    ):
        return {}, False
    return {
        node: group
        for zone in zones
        for node, group in zone.assignment(whole, movers).items()
        if group != board.place[node]
    }, is_best


def _row(zones: Sequence[_Zone], weights: Mapping[str, float], nodes: int) -> Row:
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
    board: Board,
    zones: Sequence[_Zone],
    parts: list[int],
    values: list[float],
    programme: Programme,
) -> None:
    """Holds each group to a whole number of nodes under each budget. What is left is quick."""
    rows = {
        (g, nodes): _row(zones, {g: 1}, nodes) for g in sorted(board.eligible) for nodes in parts
    }
    shares = {cell: board.count(*cell) + _total(row, values) for cell, row in rows.items()}
    for cell, most in rounded(board, shares).items():
        programme.require(rows[cell], -inf, most - board.count(*cell))


def _misses(
    board: Board, owed: Mapping[Limit, int], changes: Mapping[Limit, float]
) -> tuple[float, ...]:
    """How far from the policy these changes would leave the fleet, the gravest first."""
    gaps = {limit: limit.gap(changes.get(limit, 0)) for limit in board.limits}
    return (
        round(sum(max(0, gap) for limit, gap in gaps.items() if limit.firm), 6),
        sum(max(0, -gap) for limit, gap in gaps.items() if limit.firm),
        sum(max(0, nodes - quota.used - changes.get(quota, 0)) for quota, nodes in owed.items()),
        sum(abs(gap) for limit, gap in gaps.items() if not limit.firm),
    )


def _keep(limit: Limit, row: Mapping[int, float], board: Board, programme: Programme) -> Row:
    """Returns the variables that say how far it is missed."""
    slack: Row = {}
    if limit.low:
        slack[programme.variable(_MIN if limit.firm else _QUOTA, 0, inf, whole=False)] = 1
    if not limit.firm:
        slack[programme.variable(_QUOTA, 0, inf, whole=False)] = -1
    high = max(limit.high, board.weigh(limit.weights, limit.nodes & board.pinned))
    programme.require({**row, **slack}, limit.low - limit.used, high - limit.used)
    return slack

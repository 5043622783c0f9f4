"""The best assignment where eligibility or bounds overlap, as an integer programme.

Its variables count nodes of one class, so its size doesn't grow with the fleet's.
"""

from collections.abc import Mapping, Sequence
from math import inf

import highspy

from reconciler.model.errors import FailedError
from reconciler.placement.board import Board, Limit
from reconciler.placement.declared import Assignment, Movers
from reconciler.placement.rations import rations

# Each price outweighs a long chain of the ones before it.
_REGION = 1
_RESERVED = 2**3
_TIER = 2**4
_MOVE = 2**10
_BLOCKED = 2**15
_QUOTA = 2**20
_MIN = 2**24

_Row = dict[int, float]


class _Programme:
    def __init__(self) -> None:
        self._columns: list[tuple[float, float, float]] = []
        self._rows: list[tuple[_Row, float, float]] = []
        self._whole: list[int] = []

    def variable(self, cost: float, low: float, high: float, *, whole: bool = True) -> int:
        if whole:
            self._whole.append(len(self._columns))
        self._columns.append((cost, low, high))
        return len(self._columns) - 1

    def require(self, row: _Row, low: float, high: float) -> None:
        self._rows.append((row, low, high))

    def put_first(self, slacks: Sequence[int]) -> None:
        """Keep their sum as low as it can be, whatever that costs."""
        if slacks:
            row = dict.fromkeys(slacks, 1.0)
            values = self.minimise(row)
            self.require(row, 0, sum(values[column] for column in slacks))

    def minimise(self, costs: _Row | None = None) -> list[int]:
        highs = highspy.Highs()  # type: ignore[no-untyped-call]
        # A limit on branching, not on time, so that the same input gives the same plan.
        for option, value in {"output_flag": False, "threads": 1, "mip_max_nodes": 2000}.items():
            highs.setOptionValue(option, value)
        highs.setOptionValue("mip_rel_gap", 0.0)
        for column, (cost, low, high) in enumerate(self._columns):
            highs.addCol(costs.get(column, 0) if costs else cost, low, high, 0, [], [])
        for row, low, high in self._rows:
            highs.addRow(low, high, len(row), list(row), list(row.values()))
        for column in self._whole:
            highs.changeColIntegrality(column, highspy.HighsVarType.kInteger)
        highs.run()
        solution = highs.getSolution()
        if not solution.value_valid:
            raise FailedError(f"The solver found no assignment: {highs.getModelStatus().name}.")
        return [round(value) for value in solution.col_value]


class _Zone:
    """Interchangeable nodes. Each that leaves its place joins another."""

    def __init__(self, nodes: int, board: Board, movers: Movers, programme: _Programme) -> None:
        self.nodes = nodes
        classes: dict[tuple[str | None, int], list[int]] = {}
        for node in movers.in_order(nodes):
            classes.setdefault((board.place[node], movers.tier(node)), []).append(node)
        self.leaving: dict[int, list[int]] = {}
        self.flows: dict[str | None, _Row] = {}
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


def solve(board: Board, movers: Movers, quotas: Sequence[Limit]) -> Assignment:
    """A `max` or a budget is never broken. Then come each `min`, the quotas, and fewest moves."""
    programme = _Programme()
    parts = [nodes & ~board.pinned for nodes in board.zones(*movers.hindered.values())]
    zones = [_Zone(nodes, board, movers, programme) for nodes in parts if nodes]
    if not zones:
        return {}

    def row(limit: Limit) -> _Row:
        return {
            column: sign * weight
            for zone in zones
            if zone.nodes & limit.nodes
            for group, weight in limit.weights.items()
            for column, sign in zone.flows.get(group, {}).items()
        }

    shortfalls = {limit: _keep(limit, row(limit), board, programme) for limit in board.limits}
    if any(limit.is_shared for limit in board.limits):
        # No price will do here, since one dear node can cost as much as any number of cheap ones.
        programme.put_first(
            [at for limit in board.limits if limit.firm for at in shortfalls[limit]]
        )
        slacks = []
        for quota, nodes in rations(board, [quota for quota in quotas if quota.low]).items():
            slacks.append(programme.variable(0, 0, inf, whole=False))
            programme.require({**row(quota), slacks[-1]: 1}, nodes - quota.used, inf)
        programme.put_first(slacks)
    values = programme.minimise()
    return {
        node: group
        for zone in zones
        for node, group in zone.assignment(values, movers).items()
        if group != board.place[node]
    }


def _keep(limit: Limit, row: Mapping[int, float], board: Board, programme: _Programme) -> _Row:
    """Returns the variables that say how far it is missed."""
    slack: _Row = {}
    if limit.low:
        slack[programme.variable(_MIN if limit.firm else _QUOTA, 0, inf, whole=False)] = 1
    if not limit.firm:
        slack[programme.variable(_QUOTA, 0, inf, whole=False)] = -1
    high = max(limit.high, board.weigh(limit.weights, limit.nodes & board.pinned))
    programme.require({**row, **slack}, limit.low - limit.used, high - limit.used)
    return slack

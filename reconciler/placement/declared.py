"""The fewest moves that meet the quotas and bounds, with idle nodes before busy ones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from functools import cache
from math import inf

from reconciler.model.frozen import frozen
from reconciler.placement.board import Board, Limit, Why
from reconciler.placement.lifelines import Lifelines
from reconciler.placement.masks import each, union
from reconciler.placement.ranking import Ranking

Assignment = dict[int, str | None]

DRAINING, IDLE, BUSY = range(3)
"""How much a node minds leaving. One that is draining has paid already."""


@frozen
class Quotas:
    """What one set of nodes owes each group. `extra` of the `tied` are to reach their `high`."""

    nodes: int
    limits: Mapping[str, Limit] = field(default_factory=dict)
    tied: Sequence[str | None] = ()
    extra: int = 0


def settle(board: Board, sets: Sequence[Quotas], ranking: Ranking, lifelines: Lifelines) -> bool:
    """Returns whether the moves are sure to be the best."""
    misplaced = union(
        board.members[group] & ~eligible & ~board.pinned
        for group, eligible in board.eligible.items()
    )
    if not misplaced and not any(limit.gap() for limit in board.limits):
        return True
    movers = Movers(board, ranking, lifelines, misplaced)
    assignment, is_best = _without_search(board, sets, movers), True
    if assignment is None:
        from reconciler.placement.solver import solve

        quotas = [quota for each in sets for quota in each.limits.values()]
        assignment, is_best = solve(board, movers, quotas)
    why = cache(_why)
    reasons = {
        node: Why("bound", f"it may not be in {board.place[node]}")
        if misplaced >> node & 1
        else why(board.place[node], group, tuple(board.effects(node, group)))
        for node, group in assignment.items()
    }
    for node, group in assignment.items():
        board.move(node, group, reasons[node])
    return is_best


class Movers:
    """Which nodes leave first, and where each of those that leave goes."""

    def __init__(
        self, board: Board, ranking: Ranking, lifelines: Lifelines, misplaced: int
    ) -> None:
        self._board = board
        self.misplaced = misplaced

        @cache
        def plain(node: int) -> tuple[object, ...]:
            state = board.nodes[node]
            return self.tier(node), not state.also_in, *ranking.for_leaving(state)

        self._plain = plain
        self._lifelines = cache(lambda group: lifelines.choose(group, plain) if group else 0)
        listed = lifelines.listings.choose(lambda node: (~misplaced >> node & 1, plain(node)))
        self._listed = listed[None]
        self.hindered = {place: nodes | board.barred[place] for place, nodes in listed.items()}
        """By destination, the nodes whose move would be deferred."""

    def tier(self, node: int) -> int:
        state = self._board.nodes[node].state
        return DRAINING if state == "draining" else BUSY if state == "busy" else IDLE

    def in_order(self, nodes: int, needy: Iterable[str] = ()) -> list[int]:
        """Within a tier, the nodes that suit more of the `needy` groups, and better, go first."""
        board = self._board
        suits = [
            board.eligible[group]
            & ~self.hindered[group]
            & union(board.preferred[group][:n] or [-1])
            for group in needy
            for n in range(1, max(1, len(board.preferred[group])) + 1)
        ]
        telling = [mask for mask in suits if nodes & mask and nodes & ~mask]

        def key(node: int) -> tuple[object, ...]:
            source = board.place[node]
            needed = self._lifelines(source) >> node & 1 or self._listed >> node & 1
            appeal = sum(mask >> node & 1 for mask in telling) if telling else 0
            return self.tier(node), needed, -appeal, self._plain(node)

        return sorted(each(nodes), key=key)

    def deal(
        self, nodes: Sequence[int], wanted: Mapping[str, int], allowed: Mapping[str, int]
    ) -> Assignment:
        """As far as `allowed` lets it. The rest become spare."""
        board, wanted = self._board, dict(wanted)
        dealt: Assignment = {}
        for node in nodes:
            headed = board.nodes[node].to
            if headed and wanted.get(headed) and allowed[headed] >> node & 1:
                dealt[node] = headed
                wanted[headed] -= 1
        left = union(1 << node for node in nodes if node not in dealt)
        for group in sorted(wanted, key=lambda g: ((allowed[g] & left).bit_count(), g)):
            for region in board.preferred[group] or [board.all]:
                for node in each(left & allowed[group] & region):
                    if not wanted[group]:
                        break
                    dealt[node] = group
                    wanted[group] -= 1
                    left ^= 1 << node
        return dealt | dict.fromkeys(each(left))


def _without_search(board: Board, sets: Sequence[Quotas], movers: Movers) -> Assignment | None:
    """Pick the movers as if any node could go anywhere. Nothing can be cheaper than that, so if
    they can be dealt out within every limit, it is the best plan.
    """
    allowed = {group: nodes & ~movers.hindered[group] for group, nodes in board.eligible.items()}
    assignment: Assignment = dict.fromkeys(each(movers.misplaced))
    for quotas in sets:
        assignment |= movers.deal(*_pick(board, quotas, movers), allowed)
    changes = dict.fromkeys(board.limits, 0.0)
    for node, group in assignment.items():
        if group is None and board.place[node] and movers.hindered[None] >> node & 1:
            return None
        for limit, change in board.effects(node, group):
            changes[limit] += change
    if any(limit.gap(change) for limit, change in changes.items()):
        return None
    return {node: group for node, group in assignment.items() if group != board.place[node]}


def _pick(board: Board, quotas: Quotas, movers: Movers) -> tuple[list[int], dict[str, int]]:
    """The nodes that move, and how many each group gets."""
    staying = quotas.nodes & ~movers.misplaced
    counts = {group: board.count(group, staying) for group in quotas.limits}
    ranges = _break_ties(board, quotas, counts, movers)
    wanted = {g: low - counts[g] for g, (low, _) in ranges.items() if counts[g] < low}
    movable = staying & ~board.pinned
    leaving = list(each(quotas.nodes & movers.misplaced))
    for group, (_, high) in ranges.items():
        if counts[group] > high:
            members = movers.in_order(board.members[group] & movable, wanted)
            leaving += members[: counts[group] - int(high)]
            counts[group] = int(high)
    short = sum(wanted.values()) - len(leaving)
    to_give = {group: counts[group] - low for group, (low, _) in ranges.items()}
    donors = union(board.members[group] for group, nodes in to_give.items() if nodes > 0)
    rest = movable & (donors | board.members[None]) & ~union(1 << node for node in leaving)
    offers = movers.in_order(rest, wanted) if short > 0 else []
    for node in sorted(offers, key=lambda node: (movers.tier(node), bool(board.place[node]))):
        source = board.place[node]
        if short > 0 and (source is None or to_give[source] > 0):
            leaving.append(node)
            short -= 1
            if source:
                to_give[source] -= 1
    return leaving, wanted


def _break_ties(
    board: Board, quotas: Quotas, counts: Mapping[str, int], movers: Movers
) -> dict[str, tuple[int, float]]:
    """The extra node goes where it saves a move, and first where it saves a busy node's."""

    staying = quotas.nodes & ~movers.misplaced
    over = {group: counts[group] - int(limit.low) for group, limit in quotas.limits.items()}
    to_spare = quotas.nodes.bit_count() - sum(counts.values()) + sum(over.values()) - quotas.extra
    # Beside demand, spare nodes are no part of the split.
    fixed = all(limit.high <= limit.low + 1 for limit in quotas.limits.values())

    def saving(group: str | None) -> int:
        surplus = over[group] if group else fixed * (board.count(None, staying) - to_spare)
        if surplus <= 0:
            return -2 if group else -1
        tiers = sorted(map(movers.tier, each(board.members[group] & staying & ~board.pinned)))
        return tiers[surplus - 1] if surplus <= len(tiers) else BUSY + 1

    winners = sorted(quotas.tied, key=saving, reverse=True)[: quotas.extra]
    ranges = {group: (int(limit.low), limit.high) for group, limit in quotas.limits.items()}
    for group in filter(None, quotas.tied):
        low, high = ranges[group]
        ranges[group] = (low + 1, high) if group in winners else (low, high - 1)
    return ranges


def _why(
    source: str | None, destination: str | None, effects: Sequence[tuple[Limit, float]]
) -> Why:
    helped = [limit for limit, change in effects if limit.gap() * change < 0]
    if not helped:
        if destination:
            return Why("split", f"it stands in for a node that leaves {destination}")
        shared = [limit.why.reason for limit, _ in effects if limit.firm and limit.high < inf]
        return Why("split", ": ".join(["it makes room for another node", *shared[:1]]))
    # A bound that asks for fewer moves than its group's split does can't be the reason for them.
    telling = [
        limit
        for limit in helped
        if all(abs(limit.gap()) >= abs(o.gap()) for o in helped if o.weights == limit.weights)
    ]
    return max(telling, key=lambda limit: (limit.firm, destination in limit.weights)).why

"""Idle nodes that a limit keeps from a group, unless other idle nodes move too."""

from reconciler.placement.board import Limit, Why
from reconciler.placement.market import Market
from reconciler.placement.masks import best, each, union


class Exchange:
    def __init__(self, market: Market) -> None:
        self._market = market
        self.possible = dict(market.allowed)
        """For each group, the nodes that no exchange is known to fail for."""

    def arrange(self, group: str, candidates: int, free: int) -> int | None:
        """Move some of the `free` nodes so that a candidate may join the group, and return it."""
        market, board = self._market, self._market.board
        while candidates := candidates & self.possible[group]:
            node = best(board.favoured(group, candidates))
            source, limit = board.place[node], board.obstacle(node, group)
            if market.lifelines.keeps(node, group):
                self.possible[group] ^= 1 << node
            elif not limit or self._clear(node, group, free & ~(1 << node)):
                return node
            else:
                self.possible[group] &= ~(board.members[source] & limit.nodes)
        return None

    def _clear(self, node: int, group: str, free: int) -> bool:
        market, board = self._market, self._market.board
        undo: list[tuple[int, str | None, Why | None]] = []
        while limit := board.obstacle(node, group):
            if (helper := self._helper(limit, node, group, free)) is None:
                break
            other, destination = helper
            undo.append((other, board.place[other], board.why.get(other)))
            name = board.nodes[node].name
            reason = f"{limit.why.reason}, and demand takes {name} for {group}"
            board.move(other, destination, Why("demand", reason))
            free ^= 1 << other
        if limit or market.lifelines.keeps(node, group):
            for other, place, why in reversed(undo):
                board.move(other, place, why)
            return False
        stand_ins = union(1 << other for other, _, _ in undo if board.place[other])
        market.loose &= ~stand_ins
        market.declared |= stand_ins
        return True

    def _helper(
        self, limit: Limit, node: int, group: str, free: int
    ) -> tuple[int, str | None] | None:
        """A node to stand in for this one in its group, or to make room by becoming spare."""
        market, board = self._market, self._market.board
        source = board.place[node]
        if source and limit.change(node, source, group) < 0:
            other = market.first(source, free & limit.nodes & ~board.members[source])
            return None if other is None else (other, source)
        counted = union(board.members[name] for name, weight in limit.weights.items() if weight)
        for other in each(free & limit.nodes & counted):
            if market.may_release(other):
                return other, None
        return None

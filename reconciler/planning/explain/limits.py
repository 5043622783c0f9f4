"""The bounds, budgets and licences that a group has run into."""

from collections.abc import Iterator

from reconciler.placement.board import Board, Limit


def reached(board: Board, group: str, nodes: int, direction: int) -> Iterator[Limit]:
    """Those that keep the group from gaining (1) or losing (-1) one of these nodes."""
    for limit in board.limits_of[group]:
        step = direction * limit.weights[group]
        binds = limit.firm and limit.nodes & nodes and (direction > 0 or limit.low)
        if binds and limit.gap(step) * step > 0:
            yield limit

"""Fractions of nodes, rounded to whole ones that every budget and licence affords."""

from collections import Counter
from collections.abc import Mapping
from math import ceil

from reconciler.placement.board import Board
from reconciler.placement.programme import ROUNDING

Cell = tuple[str, int]
"""A group, and movable nodes that count against the same budgets and licences."""


def rounded(board: Board, shares: Mapping[Cell, float]) -> dict[Cell, int]:
    """Each `min` comes first, then the whole nodes of every share, then the largest fractions."""
    shared = [limit for limit in board.limits if limit.is_shared]
    left = {
        limit: limit.high - board.weigh(limit.weights, limit.nodes & board.pinned)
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
        return all(seen[group] > limit.low for limit in board.limits_of[group] if limit.firm)

    counts = dict.fromkeys(shares, 0)
    for _, (group, nodes) in sorted(turns, key=is_beyond_min):
        costs = {limit: limit.weights.get(group, 0) for limit in shared if limit.nodes & nodes}
        if all(cost <= max(0, left[limit]) + ROUNDING / 1000 for limit, cost in costs.items()):
            left |= {limit: left[limit] - cost for limit, cost in costs.items()}
            counts[group, nodes] += 1
    return counts

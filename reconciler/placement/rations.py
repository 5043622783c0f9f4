"""Splits that a budget or a licence can't cover, cut down in proportion."""

from collections.abc import Sequence
from math import inf

from reconciler.placement.board import Board, Limit
from reconciler.placement.masks import each, partition

_ROUNDING = 1e-9


def rations(board: Board, quotas: Sequence[Limit]) -> dict[Limit, int]:
    """The least that each quota is owed. Empty when no shared limit stands in the way.

    Where the nodes are now doesn't enter into it, so the answer is the same in the next run.
    """
    left = {limit: limit.high for limit in board.limits if limit.is_shared}
    if not left:
        return {}
    cuts = [*board.eligible.values(), *board.regions.values(), *(q.nodes for q in quotas)]
    zones = sorted(
        partition(board.all, cuts),
        key=lambda zone: min(board.nodes[node].name for node in each(zone)),
    )
    room = [zone.bit_count() for zone in zones]
    rivals = [sum(bool(nodes & zone) for nodes in board.eligible.values()) for zone in zones]
    choices = {quota: _choices(board, quota, zones, rivals) for quota in quotas}
    granted: dict[Limit, list[float]] = {quota: [] for quota in quotas}
    refused = set()
    for level, group, quota in _turns(board, quotas):
        while choices[quota]:
            zone = choices[quota][-1]
            costs = {
                limit: limit.weights.get(group, 0) for limit in left if limit.nodes & zones[zone]
            }
            if any(cost > left[limit] + _ROUNDING for limit, cost in costs.items()):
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


def _turns(board: Board, quotas: Sequence[Limit]) -> list[tuple[float, str, Limit]]:
    """One for each node, by the part of its quota that it completes. Each `min` comes first."""
    turns = []
    for quota in quotas:
        [group] = quota.weights
        least = max((limit.low for limit in board.limits_of[group] if limit.firm), default=0)
        turns += [
            (nth / quota.low if nth > least else -inf, group, quota)
            for nth in range(1, int(quota.low) + 1)
        ]
    return sorted(turns, key=lambda turn: turn[:2])


def _choices(board: Board, quota: Limit, zones: Sequence[int], rivals: Sequence[int]) -> list[int]:
    """The zones that can fill it. The last is best: preferred, and open to the fewest groups."""
    [group] = quota.weights

    def appeal(zone: int) -> tuple[int, int]:
        return -board.choice(group, zones[zone]), -rivals[zone]

    usable = board.eligible[group] & quota.nodes
    return sorted((zone for zone, nodes in enumerate(zones) if nodes & usable), key=appeal)

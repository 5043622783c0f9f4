"""The limits that bind every algorithm: `min`, `max`, budgets and licences."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from math import inf

from reconciler.model.policy import Group, Policy, Region
from reconciler.model.snapshot import NodeState
from reconciler.placement.board import Board, Limit, Why


def bounds(policy: Policy, board: Board, uncounted: Sequence[NodeState]) -> Iterator[Limit]:
    """Held and unknown nodes use up a `max` or a budget, and meet no `min`."""
    held: dict[str | None, list[str]] = {}
    for node in uncounted:
        held.setdefault(node.group, []).append(node.name)
    for name in sorted(policy.groups):
        yield from _of_group(policy.groups[name], board, held.get(name, []))
    for name in sorted(policy.regions):
        region = policy.regions[name]
        if region.budget is not None:
            weights = costs(region, policy.groups)
            why = Why("bound", f"region {name} has a budget of {region.budget:g}")
            left = region.budget - spent_on(uncounted, region, weights)
            yield Limit(board.regions[name], weights, why, high=max(0, left), budget=True)


def costs(region: Region, groups: Mapping[str, Group]) -> dict[str, float]:
    return {group: region.cost.get(group, 1) for group in sorted(groups)}


def spent_on(nodes: Sequence[NodeState], region: Region, weights: Mapping[str, float]) -> float:
    members = Counter(node.group for node in nodes if node.name in region.nodes)
    return sum(weight * members[group] for group, weight in weights.items())


def _of_group(group: Group, board: Board, held: Sequence[str]) -> Iterator[Limit]:
    ranges = [("", board.all, group.min, group.max, len(held))]
    for bound in group.bounds:
        among = sum(name in bound.nodes for name in held)
        ranges.append(
            (f" in {bound.pattern}", board.mask(bound.nodes), bound.min, bound.max, among)
        )
    weights = {group.name: 1}
    for where, nodes, low, high, aside in ranges:
        most = inf if high is None else max(0, high - aside)
        if low:
            why = Why("bound", f"{group.name} has a min of {low}{where}")
            yield Limit(nodes, weights, why, low=low)
        if high is not None:
            used = f", with {aside} held or unknown" if aside else ""
            why = Why("bound", f"{group.name} has a max of {high}{where}{used}")
            yield Limit(nodes, weights, why, high=most)


def ceiling(board: Board, group: str, nodes: int) -> tuple[int, list[Limit]]:
    """The most of `nodes` that the group could ever have at once, and the limits that say so."""
    excess = {
        limit: (nodes & limit.nodes).bit_count() - limit.room_for(group, _owed(board, limit, group))
        for limit in board.limits_of[group]
        if limit.firm and limit.high < inf
    }
    options = [[limit] for limit in excess if excess[limit] > 0]
    options.append([limit for limit in board.budgets if excess[limit] > 0])
    limits = max(options, key=lambda together: sum(excess[limit] for limit in together))
    return nodes.bit_count() - sum(excess[limit] for limit in limits), limits


def _owed(board: Board, limit: Limit, group: str) -> float:
    """What the other groups must use of a limit, for a `min` or a split that they have met."""

    def least(other: str) -> float:
        elsewhere = board.eligible[other] & ~limit.nodes
        return max(
            (
                min(floor.low, floor.used) - (elsewhere & floor.nodes).bit_count()
                for floor in board.limits_of[other]
                if floor.low and len(floor.weights) == 1
            ),
            default=0,
        )

    return sum(cost * max(0, least(each)) for each, cost in limit.weights.items() if each != group)


def affordable(board: Board, groups: Collection[str], nodes: int) -> int:
    """The most of `nodes` that the budgets let these groups have, if the cheapest had them all."""
    total = nodes.bit_count()
    for limit in board.budgets:
        inside = nodes & limit.nodes
        rooms = (limit.room_for(group) for group in groups if board.eligible[group] & inside)
        total -= max(0, inside.bit_count() - max(rooms, default=0))
    return total


def group_range(board: Board, group: str, nodes: int) -> tuple[int, int]:
    """The fewest and the most of `nodes` that the group's own bounds and eligibility allow."""
    possible = board.eligible[group] | board.members[group] & board.pinned
    low, high = 0.0, float((possible & nodes).bit_count())
    for limit in board.limits_of[group]:
        if limit.firm and len(limit.weights) == 1 and limit.weights[group] == 1:
            if not limit.nodes & possible & ~nodes:
                low = max(low, min(limit.low, (limit.nodes & possible).bit_count()))
            high = min(high, limit.high + (possible & nodes & ~limit.nodes).bit_count())
    return int(min(low, high)), int(high)

"""The usual case, which needs no solver."""

from collections.abc import Mapping
from itertools import islice

from reconciler.planner.passes.quotas.movers import BUSY, Movers, Places
from reconciler.planner.state.divisions import Division
from reconciler.planner.state.nodeset import each, has, set_of, size, union


def without_search(movers: Movers) -> Places | None:
    """Pick the movers as if any node could go anywhere. Nothing can be cheaper than that, so if
    they can be dealt out within every limit, it is the best plan.
    """
    state, assignment = movers.state, movers.state.assignment
    allowed = {g: nodes & ~movers.hindered[g] for g, nodes in state.nodes.eligible.items()}
    places: Places = dict.fromkeys(each(movers.misplaced))
    for division in state.divisions:
        places |= movers.deal(*_pick(division, movers), allowed)
    changes = dict.fromkeys(assignment.limits, 0.0)
    for node, group in places.items():
        if group is None and assignment.place[node] and has(movers.hindered[None], node):
            return None
        for limit, change in assignment.effects(node, group):
            changes[limit] += change
    return None if any(limit.gap(change) for limit, change in changes.items()) else places


def _pick(division: Division, movers: Movers) -> tuple[list[int], dict[str, int]]:
    """The nodes that move, and how many each group gets."""
    assignment, staying = movers.state.assignment, division.nodes & ~movers.misplaced
    counts = {group: assignment.count(group, staying) for group in division.limits}
    ranges = _break_ties(division, counts, movers)
    wanted = {g: low - counts[g] for g, (low, _) in ranges.items() if counts[g] < low}
    movable = staying & ~movers.state.nodes.absent
    leaving = list(each(division.nodes & movers.misplaced))
    for group, (_, high) in ranges.items():
        if counts[group] > high:
            excess = counts[group] - int(high)
            members = assignment.members[group] & movable
            leaving += islice(movers.in_order(members, wanted, excess), excess)
            counts[group] = int(high)
    short = sum(wanted.values()) - len(leaving)
    to_give = {group: counts[group] - low for group, (low, _) in ranges.items()}
    donors = union(assignment.members[group] for group, nodes in to_give.items() if nodes > 0)
    rest = movable & (donors | assignment.members[None]) & ~set_of(leaving)
    for node in movers.in_order(rest, wanted, short) if short > 0 else ():
        source = assignment.place[node]
        if source is None or to_give[source] > 0:
            leaving.append(node)
            short -= 1
            if source:
                to_give[source] -= 1
        if not short:
            break
    return leaving, wanted


def _break_ties(
    division: Division, counts: Mapping[str, int], movers: Movers
) -> dict[str, tuple[int, float]]:
    """The extra node goes where it saves a move, and first where it saves a busy node's."""
    assignment, staying = movers.state.assignment, division.nodes & ~movers.misplaced
    movable = staying & ~movers.state.nodes.absent
    over = {group: counts[group] - int(limit.low) for group, limit in division.limits.items()}
    to_spare = size(division.nodes) - sum(division.quotas.floors.values()) - division.quotas.extra
    # Beside demand, spare nodes are no part of the split.
    fixed = all(limit.high <= limit.low + 1 for limit in division.limits.values())

    def saving(group: str | None) -> int:
        surplus = over[group] if group else fixed * (assignment.count(None, staying) - to_spare)
        if surplus <= 0:
            return -2 if group else -1
        tiers = sorted(map(movers.tier, each(assignment.members[group] & movable)))
        return tiers[surplus - 1] if surplus <= len(tiers) else BUSY + 1

    winners = sorted(division.quotas.tied, key=saving, reverse=True)[: division.quotas.extra]
    ranges = {group: (int(limit.low), limit.high) for group, limit in division.limits.items()}
    for group in filter(None, division.quotas.tied):
        low, high = ranges[group]
        ranges[group] = (low + 1, high) if group in winners else (low, high - 1)
    return ranges

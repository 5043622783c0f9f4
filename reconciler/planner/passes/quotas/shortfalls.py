"""The targets that can't be reached, and why."""

from collections.abc import Iterator

from reconciler.model.policy import Pool
from reconciler.model.snapshot import Stuck
from reconciler.model.words import counted
from reconciler.planner.state import State
from reconciler.planner.state.divisions import Division, portions
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import size, union


def shortfalls(state: State) -> Iterator[Stuck]:
    unmet = [limit for limit in state.assignment.limits if limit.gap()]
    below_min = {group for limit in unmet if limit.firm and limit.low for group in limit.weights}
    for limit in unmet:
        if limit.firm or below_min.isdisjoint(limit.weights):
            yield Stuck(min(limit.weights), _unmet(state, limit, limit.gap()))
    for division in state.divisions:
        for pool in division.pools:
            yield from _cut_short(state, division, pool)


def _unmet(state: State, limit: Limit, gap: float) -> str:
    if gap > 0:
        held_up = "the others can't be reached" if limit.firm else "a min keeps the others there"
        return f"{limit.reason}, and stays {gap:g} over: {held_up}."
    eligible = size(union(state.nodes.eligible[group] for group in limit.weights) & limit.nodes)
    full = [
        other.reason
        for group in limit.weights
        for other in state.assignment.limits_of[group]
        if other.firm
        and other.nodes & limit.nodes & state.nodes.eligible[group]
        and other.gap(other.weights[group]) > 0
    ]
    if full:
        cause = full[0]
    elif eligible < limit.low:
        cause = f"only {counted(eligible, 'usable node')} may join it"
    else:
        cause = "other groups need the rest of the nodes that may join it"
    return f"{limit.reason}, and it is {-gap:g} short: {cause}."


def _cut_short(state: State, division: Division, pool: Pool) -> Iterator[Stuck]:
    """Splits that were cut down before any node was picked."""
    share = division.sizes[pool.name]
    for group, nodes in portions(pool.split, share).items():
        part = pool.split[group]
        asked = int(part.value if part.unit == "count" else nodes)
        eligible = size(state.nodes.eligible[group] & division.nodes)
        if part.unit == "rest" or division.quotas.floors[group] >= asked:
            continue
        should = f"{pool.name}: {group} should get {counted(asked, 'node')}"
        if asked > nodes:
            yield Stuck(group, f"{should}, but the pool has {share} usable.")
        elif asked > eligible:
            yield Stuck(group, f"{should}, but only {eligible} may join it.")

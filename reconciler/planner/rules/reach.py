"""How many nodes a job could ever have, given the limits and what other groups must keep."""

from math import inf

from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.planner.rules.last_node import dependant
from reconciler.planner.rules.required_nodes import Listings, listings
from reconciler.planner.state import State
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import NodeSet, best, size
from reconciler.planner.state.services import services


def could_start(state: State, shape: int) -> bool:
    """Whether the other groups could ever spare enough nodes, as things stand."""
    job = state.shapes.examples[shape]
    if (key := ("reach", shape)) not in state.memos:
        state.memos[key] = most = reach(state, shape, job.group)
        if most < job.nodes:
            state.record.remark(
                shape,
                f"It spans {job.nodes} nodes and can get {most}, so it collects none. Other groups "
                "keep the rest for a min, for services, or for their own jobs.",
            )
    return bool(state.memos[key] >= job.nodes)


def reach(state: State, shape: int, group: str, rivals: Listings | None = None) -> int:
    """How many nodes such jobs could have if all were free and the other groups gave way.

    The count stops once it covers a task. With `rivals`, only those jobs keep nodes.
    """
    own = state.shapes.fitting[shape] & state.assignment.members[group]
    others = state.shapes.fitting[shape] & state.nodes.eligible[group] & ~own
    others &= ~(services(state).stay & state.assignment.barred[group])
    lacks = state.shapes.examples[shape].nodes - size(own)
    return size(own) + obtainable(state, others, group, lacks, rivals)


def obtainable(
    state: State, nodes: NodeSet, group: str, enough: int, rivals: Listings | None = None
) -> int:
    """How many of them their groups can do without, given each `min` and each waiting job."""
    total, assignment = 0, state.assignment
    while nodes and total < enough:
        source = assignment.place[best(nodes)]
        offered = nodes & assignment.members[source]
        nodes ^= offered
        total += size(offered) - max(
            bool(not rivals and dependant(state, offered, source)),
            (rivals or listings(state)).must_stay(offered, source, group),
            kept_by_mins(state, offered, source),
        )
    return total


def kept_by_mins(state: State, offered: NodeSet, source: str | None) -> int:
    kept = 0
    for limit in state.assignment.limits_of[source]:
        if limit.low:
            kept = max(kept, size(offered & limit.nodes) - max(0, int(limit.used - limit.low)))
    return kept


def too_wide(state: State, job: Job, group: str) -> str:
    """Names the limits that never leave room for all the nodes of one of its tasks."""
    needs = f"It needs {job.nodes} nodes, and"
    for name in job.licenses:
        if (seats := state.seats.for_fleet.get(name, job.nodes)) < job.nodes:
            return f"{needs} licence {name} allows {counted(seats, 'node')}."
    usable = state.hardware.fitting(job) & state.nodes.eligible[group]
    excess = {
        limit: size(usable & limit.nodes) - limit.room_for(group, _owed(state, limit, group))
        for limit in state.assignment.limits_of[group]
        if limit.firm
        and limit.high < inf
        and (limit.budget or size(usable & ~limit.nodes) < job.nodes)
    }
    over = [limit for limit in excess if excess[limit] > 0]
    options = [*([limit] for limit in over), [limit for limit in over if limit.budget]]
    limits = max(options, key=lambda together: sum(excess[limit] for limit in together))
    if limits and size(usable) - sum(excess[limit] for limit in limits) < job.nodes:
        return f"{needs} {' and '.join(limit.reason for limit in limits)}."
    return ""


def _owed(state: State, limit: Limit, group: str) -> float:
    """What the other groups must use of a limit, for a `min` or a split that they have met."""

    def least(other: str) -> float:
        elsewhere = state.nodes.eligible[other] & ~limit.nodes
        floors = (at for at in state.assignment.limits_of[other] if at.low and len(at.weights) == 1)
        return max([0, *(min(at.low, at.used) - size(elsewhere & at.nodes) for at in floors)])

    return sum(cost * least(other) for other, cost in limit.weights.items() if other != group)

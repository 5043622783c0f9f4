"""For `explain` only: the questions that the plan had no cause to put, put to the same code."""

from math import inf

from reconciler.planner.algorithms import all_pools
from reconciler.planner.algorithms.base import CountingAlgorithm
from reconciler.planner.select import select, why_not
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import Rejections, gather, has, just, union


def use_room(state: State) -> None:
    """The passes stop packing jobs once no node can move."""
    for algorithm in all_pools(state):
        if not isinstance(algorithm, CountingAlgorithm):
            for rank, job in enumerate(state.jobs.queue):
                if job.group in algorithm.pool.groups and state.capacity.lacks[rank]:
                    usable = state.hardware.fitting(job) & state.nodes.eligible[job.group]
                    state.capacity.pack(rank, job.group, usable, inf)


def job_rejections(state: State, rank: int) -> Rejections:
    """What its searches recorded, and the same for the nodes that none of them came to."""
    job, shape, assignment = state.jobs.queue[rank], state.shapes.by_rank[rank], state.assignment
    pools = (one.quota for one in all_pools(state) if job.group in one.pool.groups)
    others, bans = ~assignment.members[job.group], assignment.bars[job.group]
    filters = {
        "in other pools": ~union(quota.division.nodes for quota in pools),
        **{f"barred from {job.group} ({why})": nodes for why, nodes in bans.items()},
        **assignment.kept,
    }
    nodes = state.shapes.fitting[shape] & assignment.unclaimed & others
    while isinstance(found := select(state, job.group, nodes, filters), int):
        nodes ^= just(found)
    recorded = state.record.rejections.get(shape, {})
    return {why: at & others for why, at in gather([*found.items(), *recorded.items()]).items()}


def node_rejections(state: State, node: int) -> dict[str | None, str]:
    """By destination, what would be against the node's going there."""
    eligible, here = state.nodes.eligible, state.nodes.counted[node].group
    places = [None, *(group for group in eligible if has(eligible[group], node))]
    return {at: no[0] for at in places if at != here and (no := why_not(state, node, at))}

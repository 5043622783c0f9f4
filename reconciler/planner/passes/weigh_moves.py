"""No node moves for work that its group's own nodes would start about as soon.

Each group's queue is played forward over the nodes that it has, and those that it would be given.
"""

from itertools import islice
from math import inf

from reconciler.model.snapshot import Job
from reconciler.planner.algorithms import all_pools
from reconciler.planner.algorithms.base import CountingAlgorithm
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import NodeSet, each, set_of, size, union
from reconciler.planner.state.timeline import Opening, Timeline

DEAR = 8
"""How many moves more it costs to take an idle node from a group in which jobs wait."""
TRIES = 15_000
"""For all groups together. They last about a tenth of a second, and go to the most urgent jobs."""


def weigh_moves(state: State) -> None:
    pools = [one.pool for one in all_pools(state) if not isinstance(one, CountingAlgorithm)]
    served = {group for pool in pools for group in pool.groups if state.jobs.waiting[group]}
    if not (slow := {group for group in served if state.outlook(group).move_s}):
        return
    timelines: dict[str, Timeline] = {}
    shapes, queue = state.shapes, state.jobs.queue
    live = {at for at, j in shapes.examples.items() if j.group in slow and not j.licenses}
    live -= state.record.unschedulable.keys()
    left = TRIES
    for rank, shape in enumerate(shapes.by_rank):
        if shape in live:
            if timeline := timelines.get(group := queue[rank].group):
                left += timeline.tries
            else:
                timeline = timelines[group] = Timeline(state, group)
            if not _play(state, rank, timeline):
                live.remove(shape)
            left -= timeline.tries
            if not live or left <= 0:
                return


def _play(state: State, rank: int, timeline: Timeline) -> bool:
    """False when the job would start neither on the group's nodes nor on idle ones."""
    job, move_s = state.jobs.queue[rank], timeline.outlook.move_s
    fitting, tasks = state.shapes.fitting[state.shapes.by_rank[rank]], job.count
    is_patient = state.is_patient(job)
    while tasks:
        others = timeline.others & fitting
        if timeline.is_full or size(timeline.nodes & fitting | others) < job.nodes:
            return False
        own = timeline.soonest(job, fitting, hoping=is_patient)
        found = [opening for opening in own if opening.at <= move_s]
        lacks = job.nodes - size(_nodes(found))
        start = own[-1].at if size(_nodes(own)) == job.nodes else inf
        if not lacks or (is_patient and start - move_s <= _worth(state, job, lacks, others)):
            found, lacks = own, 0
        elif size(others) >= lacks:
            found += timeline.add(set_of(islice(each(others), lacks)), job)
        else:
            return False
        if not state.hardware.holds(job, _nodes(found)):
            return False
        start, together = found[-1].at, min(tasks, *(opening.slots for opening in found))
        timeline.book(job, found, together)
        if awaited := union(opening.nodes for opening in found if opening.awaited):
            _excuse(state, rank, awaited, together * (not lacks), is_soon=start <= move_s)
            state.record.own_starts[rank] = start
        tasks -= together
    return True


def _worth(state: State, job: Job, lacks: int, others: NodeSet) -> float:
    """How much sooner the job must start for so many of these nodes to move.

    A node is lost to its group for the move and a `min_stay`, which costs nothing if it is spare.
    One that stands idle while jobs wait in its group is being kept for one, and would soon have to
    go back. A job that has begun to wait goes on a little longer, or that wait was for nothing.
    """
    members, outlook = state.assignment.members, state.outlook(job.group)
    quiet = union(members[group] for group, tasks in state.jobs.waiting.items() if not tasks)
    taken = max(0, lacks - size(others & members[None]))
    wanted = max(0, taken - size(others & quiet))
    away_s = outlook.move_s + (state.policy.guards.min_stay or 0)
    return away_s * taken + DEAR * outlook.move_s * wanted + outlook.waited(job, taken)


def _nodes(openings: list[Opening]) -> NodeSet:
    return union(opening.nodes for opening in openings)


def _excuse(state: State, rank: int, awaited: NodeSet, tasks: int, *, is_soon: bool) -> None:
    """Take off what the job asks for: `tasks` that need no move, or else the `awaited` nodes.

    A job that starts soon goes on to claim the rest of its nodes, which keeps them from others.
    """
    job, capacity = state.jobs.queue[rank], state.capacity
    any_will_do = not (state.nodes.in_blocks or job.features or job.including)
    if is_soon and job.nodes > job.count == 1 and any_will_do:
        capacity.spans[rank] = awaited
        capacity.lacks[rank] -= size(awaited)
    else:
        capacity.lacks[rank] -= tasks * job.nodes

"""A multi-node job collects idle nodes until it has enough, if it ever can."""

from itertools import islice
from math import inf

from reconciler.model.snapshot import Job
from reconciler.planner.rules.min_stay import newcomers
from reconciler.planner.rules.reach import could_start, obtainable
from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.nodeset import NONE, NodeSet, Rejections, each, set_of, size, union


class Gang(Rule):
    def keeps(self, state: State) -> Rejections:
        """To take one of its nodes while others are new would waste the moves of those."""
        kept, new = NONE, newcomers(state)
        for shape, job in state.shapes.examples.items() if new else ():
            if job.nodes == 1:
                continue
            members = state.assignment.members[job.group]
            idle = state.nodes.empty & members & state.shapes.fitting[shape]
            if 0 < size(idle & new) < job.nodes <= size(idle):
                kept |= set_of(islice(each(idle & ~new), job.nodes - size(idle & new)))
        return {"about to start a multi-node job": kept}


@per_plan
def gang_reservations(state: State) -> dict[int, NodeSet]:
    """By rank, the jobs that are collecting, each with the nodes that it could use."""
    return {}


def gang_allowance(state: State, rank: int, free: NodeSet, rivals: int, *, last: bool) -> float:
    """How many of the `free` nodes it may claim now. In the `last` round nobody else wants any.

    Only one job collects on the same nodes, since two that each hold half never start.
    """
    job, shape = state.jobs.queue[rank], state.shapes.by_rank[rank]
    reserved, missing = gang_reservations(state), state.capacity.missing(rank)
    fitting = state.shapes.fitting[shape] & state.candidates.allowed[job.group]
    members = state.assignment.members[job.group] & fitting
    may_collect = rank in reserved or fitting & ~union(reserved.values())
    own, others = free & members, free & state.assignment.movable & fitting & ~members
    at_hand = size(own)
    if may_collect or size(own | others) >= missing:
        at_hand += obtainable(state, others, job.group, missing - at_hand)
    if at_hand >= missing:
        return inf
    if not may_collect:
        state.record.remark(shape, "One multi-node job at a time collects idle nodes.")
        return 0
    if not could_start(state, shape):
        return 0
    if state.is_patient(job):
        state.record.remark(
            shape, "While it has time, no node moves for it unless it can then start."
        )
        return 0
    reserved[rank] = fitting
    if last:
        return inf
    needed = missing - _in_time(state, job, members)
    return max(0, min(needed, at_hand - _overtakable(state, job, rivals)))


def _overtakable(state: State, job: Job, rivals: int) -> int:
    """While other users wait, it leaves nodes for jobs that can start now.

    Smaller jobs overtake it on no more nodes than the `rivals`, the pools whose turn is still to
    come, have. So they can't starve it.
    """
    if not rivals or all(other.user == job.user for other in state.jobs.pending):
        return 0
    smaller = [other for other in state.jobs.running if other.nodes < job.nodes]
    due, *dues = state.urgency.dues([job, *smaller])
    later = (other for other, at in zip(smaller, dues, strict=True) if at > due)
    return max(0, rivals - len({name for other in later for name in other.runs_on}))


def _in_time(state: State, job: Job, members: NodeSet) -> int:
    """The group's busy nodes that aren't known to be free too late for the job.

    Its scheduler keeps those for it, so it can leave as many idle ones to jobs that start now.
    """
    due, ends_in = state.urgency.due(job), state.jobs.ends_in
    if due <= 0:
        if not _holds_up(state, job, -due):
            return 0
        due = inf
    return sum(
        not any(other.runs_on and due < ends_in(other) < inf for other, _ in state.tenants(node))
        for node in each(members & state.nodes.busy & ~state.nodes.draining)
    )


def _holds_up(state: State, job: Job, late_s: float) -> bool:
    """Whether another group's narrower job has no more time left than this one is late by.

    In such a backlog, idling nodes for one job that is late anyway makes many more late.
    """
    narrower = (one for one in state.jobs.queue if one.nodes < job.nodes and one.group != job.group)
    return any(state.urgency.due(other) <= late_s for other in islice(narrower, 1))

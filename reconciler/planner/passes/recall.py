"""An owner's waiting work takes back its lent nodes, whatever the borrowers need."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import compress, count
from math import inf

from reconciler.model.plan import Move
from reconciler.model.snapshot import Job, Stuck
from reconciler.planner.passes.demand import runs_for_others
from reconciler.planner.passes.loans import has_room
from reconciler.planner.rules.drain_timeout import timeout_of
from reconciler.planner.rules.ownership import (
    claims,
    unread_queues,
    wanted,
    why_wanted,
    within_reach,
)
from reconciler.planner.rules.required_nodes import listings
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.capacity import Capacity
from reconciler.planner.state.jobs import Jobs
from reconciler.planner.state.nodeset import (
    NONE,
    NodeSet,
    best,
    each,
    gather,
    has,
    just,
    set_of,
    size,
    union,
)
from reconciler.planner.words import duration

SCHEDULING_S = 60
"""A job that has waited longer than this beside room on a busy node won't be given that room."""


@per_plan
def recalled_for(state: State) -> dict[int, Job]:
    """By node, the job that recalls it."""
    return {}


def recall_loans(state: State) -> None:
    """After the quotas, so that a split or a `min` that this leaves short isn't called stuck."""
    nodes = state.nodes
    for owner, nodes_wanted in wanted(state).items():
        at_home = nodes.origin[owner] | nodes.origin[None]
        _keep_at_home(state, owner, nodes_wanted & at_home)
        lent = nodes_wanted & ~at_home & ~nodes.absent & ~state.assignment.barred[owner]
        if owner in unread_queues(state):
            for node in each(lent & nodes.draining):
                if nodes.counted[node].to == owner:
                    _recall(state, node, owner, why_wanted(state, owner))
        elif lent or _held_loans(state)[owner]:
            in_use = _in_use_by(state, owner, lent)
            for node in each(in_use):
                _recall(state, node, owner, f"{owner} owns it, and runs work on it", awaits=True)
            served = _recall_for_jobs(state, owner, lent & ~in_use)
            state.record.stuck += _broken_promises(state, owner, served)


@per_plan
def _held_loans(state: State) -> dict[str, NodeSet]:
    """By owner, its lent nodes that no recall can move."""
    nodes, groups = state.nodes, state.policy.groups
    held = [node for node in nodes.uncounted if node.state == "held" and node.group]
    return {
        owner: nodes.named(
            n.name for n in held if n.name in groups[owner].owns and n.group != owner
        )
        for owner in nodes.owned
    }


def held_from(state: State, job: Job, owner: str) -> NodeSet:
    """The lent nodes that the job could recall, if nobody held them."""
    held = _held_loans(state).get(owner, NONE)
    if not (held and state.hardware.holds(job, within_reach(state)[owner] | held)):
        return NONE
    return held & union(layout[0][0] for layout in state.hardware.layouts(job))


def _broken_promises(state: State, owner: str, served: set[int]) -> Iterator[Stuck]:
    """Each held node that a job still waits for when `recall` has passed."""
    held, recall_s = _held_loans(state)[owner], state.policy.groups[owner].loans.recall_s
    if not held or recall_s is None:
        return
    overdue, tried = state.snapshot.time - timedelta(seconds=recall_s), set[int]()
    for rank, (job, shape) in enumerate(zip(state.jobs.queue, state.shapes.by_rank, strict=True)):
        is_late = job.submitted and job.submitted < overdue and owner in state.groups_of(job)
        if is_late and rank not in served and shape not in tried:
            tried.add(shape)
            for node in each(held & held_from(state, job, owner)):
                seen, held = state.nodes.states[node], held ^ just(node)
                yield Stuck(
                    seen.name,
                    f"still in {seen.group}, though job {job.id} of {owner} has waited longer than "
                    f"the recall of {duration(recall_s)}: it is held ({seen.reason})",
                )


def _in_use_by(state: State, owner: str, lent: NodeSet) -> NodeSet:
    """Slurm may start the owner's jobs on a lent node. Fencing it for them would help nobody."""
    busy = each(lent & state.nodes.busy)
    return set_of(n for n in busy if any(job.group == owner for job, _ in state.tenants(n)))


def _keep_at_home(state: State, owner: str, nodes: NodeSet) -> None:
    """The quotas take a banned node when there is no other. That move only waits."""
    assignment = state.assignment
    for node in each(nodes & ~assignment.members[owner] & ~assignment.members[None]):
        if node not in state.record.recalled and has_room(state, node, owner):
            seen, why = state.nodes.counted[node], why_wanted(state, owner)
            cause = assignment.reasons[node].cause
            state.record.postponed.append(
                Move(seen.name, owner, assignment.place[node], cause, why)
            )
            assignment.move(node, owner, None if seen.group else MoveReason("home", why))


def _recall_for_jobs(state: State, owner: str, lent: NodeSet) -> set[int]:
    """Each job gets the owner's room and free nodes first, and then lent ones.

    Gives the ranks of those that lack nothing: all of them, if some lent node is held.
    """
    nodes, queue, shapes = state.nodes, state.jobs.queue, state.shapes.by_rank
    members, live = state.assignment.members[owner] & ~lent, set(claims(state)[owner])
    busy = members & nodes.busy & nodes.origin[owner]
    guests = set_of(node for node in each(busy) if runs_for_others(state, nodes.counted[node]))
    free = members & (nodes.empty | guests & nodes.owned[owner])
    capacity = _capacity(state, busy & ~guests)
    lately = state.snapshot.time - timedelta(seconds=SCHEDULING_S)
    soonest, served = _soonest_first(state, owner, lent), set[int]()
    for rank in _owners_ranks(state):
        if (shape := shapes[rank]) not in live:
            continue
        job, usable = queue[rank], state.shapes.fitting[shape] & within_reach(state)[owner]
        capacity.lacks[rank] = job.count * job.nodes
        fitting = usable & ~_booked_too_soon(state, job, members)
        if job.one_block:
            fitting &= _nearest_block(state, job, fitting, free, lent)
        is_new = job.submitted is None or job.submitted > lately
        capacity.pack(rank, owner, fitting if is_new else fitting & ~capacity.roomy, inf)
        while capacity.lacks[rank]:
            some = fitting & state.hardware.next_for(job, capacity.spans.get(rank, NONE))
            if some & free:
                node = best(some & free)
                free ^= just(node)
            elif some & lent:
                node = best(next(filter(None, (some & lent & alike for alike in soonest))))
                lent ^= just(node)
                if not _recall(state, node, owner, f"{owner} owns it, and job {job.id} waits"):
                    continue
                recalled_for(state)[node] = job
            else:
                break
            capacity.open(node, owner, rank)
        if not capacity.lacks[rank]:
            served.add(rank)
        is_held = _held_loans(state)[owner]
        if not (usable & (free | lent) or (is_held and rank in served)):
            live.remove(shape)
        if not (live and (lent or is_held)):
            break
    return served


def _nearest_block(
    state: State, job: Job, usable: NodeSet, free: NodeSet, lent: NodeSet
) -> NodeSet:
    """The one that waits for the fewest of the owner's own jobs, and then the fewest recalls."""
    blocks = (layout[0][0] & usable for layout in state.hardware.layouts(job))

    def nearness(block: NodeSet) -> tuple[bool, int, int]:
        at_hand = min(job.nodes, size(block & (free | lent)))
        return size(block) >= job.nodes, at_hand, size(block & free)

    return max(blocks, key=nearness)


@per_plan
def _owners_ranks(state: State) -> list[int]:
    theirs = {shape for some in claims(state).values() for shape in some}
    return list(compress(count(), map(theirs.__contains__, state.shapes.by_rank)))


@per_plan
def _owners_jobs(state: State) -> Jobs:
    return replace(state.jobs, pending=[state.jobs.queue[rank] for rank in _owners_ranks(state)])


def _capacity(state: State, roomy: NodeSet) -> Capacity:
    """One of its own, since the pools weigh the same jobs afterwards."""
    slots = [0] * len(state.jobs.queue)
    seats, placement = replace(state.seats, free={}), state.policy.placement
    return Capacity(
        state.assignment, _owners_jobs(state), state.hardware, seats, placement, roomy, slots, slots
    )


def _booked_too_soon(state: State, job: Job, nodes: NodeSet) -> NodeSet:
    """Those that someone has reserved from before the job would end."""
    if not nodes & state.nodes.reserved:
        return NONE
    booked = ((n, state.nodes.counted[n].reservation) for n in each(nodes & state.nodes.reserved))
    now, length_s = state.snapshot.time, job.runtime_s or inf
    return set_of(n for n, at in booked if at and (at.start - now).total_seconds() < length_s)


def _soonest_first(state: State, owner: str, lent: NodeSet) -> list[NodeSet]:
    waits = gather((_wait(state, owner, node), just(node)) for node in each(lent))
    return [waits[wait] for wait in sorted(waits)]


def _wait(state: State, owner: str, node: int) -> float:
    """A recall that is under way gives way only to an empty node, or its timeout would restart."""
    seen = state.nodes.counted[node]
    if has(state.nodes.empty, node):
        return -3 if seen.to == owner else -2
    if seen.to == owner:
        return -1
    borrower = state.policy.groups[seen.group or owner]
    if borrower.stops_at_once or (borrower.requeue and not seen.awaited):
        return 0
    timeout_s = timeout_of(state.policy, seen.name, seen.group, "recall")
    return min(state.jobs.free_in(seen.name), inf if timeout_s is None else timeout_s)


def _recall(state: State, node: int, owner: str, why: str, *, awaits: bool = False) -> bool:
    if not has_room(state, node, owner):
        return False
    state.record.notes += _warnings(state, node, owner)
    state.record.recalled[node] = owner
    state.assignment.move(node, owner, MoveReason("recall", why, awaits=awaits))
    return True


def _warnings(state: State, node: int, owner: str) -> Iterator[str]:
    seen, groups = state.nodes.counted[node], state.policy.groups
    for _, jobs, partition in listings(state).stranded(node, owner):
        yield (
            f"{owner} recalls what job {jobs[0].id} needs in {partition}, so Slurm may hold that "
            "job as BadConstraints."
        )
    recall_s = groups[owner].loans.recall_s
    if recall_s is None or timeout_of(state.policy, seen.name, seen.group, "recall") is not None:
        return
    for job, _ in state.tenants(node):
        if job.id and job.group != owner and state.jobs.ends_in(job) > recall_s:
            yield (
                f"Job {job.id} may keep {seen.name} for longer than the recall of {owner} "
                f"({duration(recall_s)}): it began before that applied, or was given more time."
            )

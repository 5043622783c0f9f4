"""The job that each busy node's move waits for, or that its work is stopped."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.model.plan import Move, Plan
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Job, Snapshot
from reconciler.model.words import utc


def with_awaited(plan: Plan, snapshot: Snapshot, policy: Policy) -> Plan:
    def waits(move: Move) -> bool:
        source = policy.groups.get(move.source or "")
        is_stopped = move.evict or (source and source.stops_at_once)
        return move.busy and (move.drains or move.started) and not is_stopped

    moves = (*plan.moves, *plan.repairs)
    names = {move.node for move in moves if waits(move)}
    if not any(move.busy or move.waits_for or move.stops_work for move in moves):
        return plan
    moved = {move.node for move in moves if move.consolidates}
    last = last_jobs(snapshot, names, moved)
    said = {name: job_and_end(job, snapshot.time) for name, job in last.items()}
    # A driver knows better, as of a reservation or a disruption budget.
    said |= {n.name: n.awaited for n in snapshot.nodes if n.awaited and n.name in names}

    def told(some: tuple[Move, ...]) -> tuple[Move, ...]:
        return tuple(
            replace(move, waits_for=said.get(move.node, ""), stops_work=policy.stops_work(move))
            for move in some
        )

    return replace(plan, moves=told(plan.moves), repairs=told(plan.repairs))


def last_jobs(
    snapshot: Snapshot, nodes: Collection[str], consolidated: Collection[str] = ()
) -> dict[str, Job]:
    """The one that ends last on each node. One with no known end is the very last.

    The services of a `consolidated` node are moved, so nothing waits for their end.
    """

    def lateness(job: Job) -> tuple[bool, datetime, str]:
        end = end_of(job)
        return not end, end or snapshot.time, job.id

    found: dict[str, Job] = {}
    for job in snapshot.jobs if nodes else ():
        for name in job.runs_on:
            is_moved = job.service and name in consolidated
            if name in nodes and job.state == "running" and not is_moved:
                found[name] = max(job, found.get(name, job), key=lateness)
    return found


def end_of(job: Job) -> datetime | None:
    return job.started + timedelta(seconds=job.runtime_s) if job.started and job.runtime_s else None


def job_and_end(job: Job, now: datetime | None = None) -> str:
    if not (end := end_of(job)):
        return f"{job.label} has no known end"
    return f"{job.label} {'was to end' if now and end < now else 'ends'} by {utc(end, now)}"

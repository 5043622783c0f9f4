"""Running work is stopped only for a job that will then start on its node.

Otherwise the node would go back to the work that was stopped, to be taken from it again.
"""

from collections.abc import Iterable
from dataclasses import replace
from math import inf

from reconciler.model.snapshot import Job
from reconciler.planner.algorithms import all_pools
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import NONE, each, has, size


def await_work(state: State) -> None:
    """Marks the moves whose work is to be awaited after all."""
    assignment, reasons, urgency = state.assignment, state.assignment.reasons, state.urgency
    stopping = {
        node: reason.job
        for node, reason in reasons.items()
        if reason.job and not reason.awaits and has(state.candidates.stoppable, node)
    }
    if not stopping:
        return
    ranks = {id(job): rank for rank, job in enumerate(state.jobs.queue)}
    next_in_line = _next_in_line(state)

    def stopped(node: int) -> list[Job]:
        return [job for job, _ in state.tenants(node)]

    losers = {job.user for node in stopping for job in stopped(node)}

    def spare(nodes: Iterable[int]) -> None:
        for node in list(nodes):
            assignment.move(node, assignment.place[node], replace(reasons[node], awaits=True))
            del stopping[node]

    def is_out_of_turn(node: int, job: Job) -> bool:
        if reasons[node].lease:
            # The group's scheduler might give the node to a heavier user who is ahead.
            # And a user who is losing work scores low only if that work is really stopped.
            return id(job) not in next_in_line or job.user in losers
        # A job may count on a drain that was begun for another, whose work it has not weighed.
        if min(urgency.dues(stopped(node)), default=inf) <= urgency.due(job):
            return True
        if has(state.nodes.draining, node):
            if not all(pool.gives_up(state.at_stake(node)) for pool in all_pools(state)):
                return True
            state.capacity.deduct(state.at_stake(node))
        return False

    def can_start(job: Job) -> bool:
        span, nodes = state.capacity.spans.get(ranks[id(job)], NONE), state.nodes
        leaving = span & nodes.busy & ~(nodes.origin[job.group] & ~nodes.draining)
        return size(span) - sum(node not in stopping for node in each(leaving)) >= job.nodes

    spare(node for node, job in stopping.items() if is_out_of_turn(node, job))
    for by_fair_share in (True, False):
        # Work that is stopped goes back into its group's queue, ahead of what came later.
        requeued: dict[str, float] = {}
        for other in (job for node in stopping for job in stopped(node)):
            requeued[other.group] = min(urgency.due(other), requeued.get(other.group, inf))
        spare(
            node
            for node, job in stopping.items()
            if bool(reasons[node].lease) == by_fair_share
            and requeued.get(job.group, inf) <= urgency.due(job)
        )
        gangs = {id(job): job for job in stopping.values() if job.nodes > 1}
        short = {key for key, job in gangs.items() if not can_start(job)}
        spare(node for node, job in stopping.items() if id(job) in short)


def _next_in_line(state: State) -> set[int]:
    """The identities of the jobs that have no unserved job of their group ahead of them."""
    jobs: set[int] = set()
    held_up: set[str] = set()
    for job, lacks in zip(state.jobs.queue, state.capacity.lacks, strict=True):
        if job.group not in held_up:
            jobs.add(id(job))
            if lacks:
                held_up.add(job.group)
    return jobs

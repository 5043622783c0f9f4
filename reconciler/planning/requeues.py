"""Running work is stopped only for a job that will then start on its node.

Otherwise the node would go back to the work that was stopped, to be taken from it again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf

from reconciler.balance.deadline import Urgency
from reconciler.balance.veto import Veto, all_give_up
from reconciler.model.snapshot import Job
from reconciler.placement.market import Market
from reconciler.placement.masks import each


def spare_work(market: Market, urgency: Urgency, vetoes: Sequence[Veto]) -> None:
    """Marks the moves whose work is to be awaited after all."""
    board, work = market.board, market.work
    seized = {
        node: why.job
        for node, why in board.why.items()
        if why.job and not why.patient and market.stoppable >> node & 1
    }
    if not seized:
        return
    tickets = {id(job): ticket for ticket, job in enumerate(work.pending)}
    next_in_line = _next_in_line(market)

    def stopped(node: int) -> list[Job]:
        return [job for job, _ in work.tenants.get(board.nodes[node].name, ())]

    losers = {job.user for node in seized for job in stopped(node)}

    def spare(nodes: Iterable[int]) -> None:
        for node in list(nodes):
            board.why[node] = replace(board.why[node], patient=True)
            del seized[node]

    def is_out_of_turn(node: int, job: Job) -> bool:
        if board.why[node].lease:
            # The group's scheduler might give the node to a heavier user who is ahead.
            # And a user who is losing work scores low only if that work is really stopped.
            return id(job) not in next_in_line or job.user in losers
        # A job may count on a drain that was begun for another, whose work it has not weighed.
        if min(urgency.dues(stopped(node)), default=inf) <= urgency.due(job):
            return True
        if board.draining >> node & 1:
            if not all_give_up(vetoes, tenants := market.at_stake(node)):
                return True
            market.room.found += [(tenant, -slots) for tenant, slots in tenants]
        return False

    def can_start(job: Job) -> bool:
        span = market.room.spans.get(tickets[id(job)], 0)
        leaving = span & board.busy & ~(board.origin[job.group] & ~board.draining)
        return span.bit_count() - sum(node not in seized for node in each(leaving)) >= job.nodes

    spare(node for node, job in seized.items() if is_out_of_turn(node, job))
    for by_fair_share in (True, False):
        # Work that is stopped goes back into its group's queue, ahead of what came later.
        requeued: dict[str, float] = {}
        for other in (job for node in seized for job in stopped(node)):
            requeued[other.group] = min(urgency.due(other), requeued.get(other.group, inf))
        spare(
            node
            for node, job in seized.items()
            if bool(board.why[node].lease) == by_fair_share
            and requeued.get(job.group, inf) <= urgency.due(job)
        )
        wide = {id(job): job for job in seized.values() if job.nodes > 1}
        short = {key for key, job in wide.items() if not can_start(job)}
        spare(node for node, job in seized.items() if id(job) in short)


def _next_in_line(market: Market) -> set[int]:
    """The identities of the jobs that have no unserved job of their group ahead of them."""
    jobs: set[int] = set()
    held_up: set[str] = set()
    for job, lacks in zip(market.work.pending, market.room.lacks, strict=True):
        if job.group not in held_up:
            jobs.add(id(job))
            if lacks:
                held_up.add(job.group)
    return jobs

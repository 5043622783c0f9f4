"""Running work is awaited where requeueing it would only get other work requeued in its turn."""

from dataclasses import replace

from reconciler.balance.deadline import Urgency
from reconciler.model.policy import Policy
from reconciler.placement.market import Market


def spare_work(market: Market, policy: Policy, urgency: Urgency) -> None:
    board, tenants = market.board, market.work.tenants
    requeuing = {name for name, group in policy.groups.items() if group.requeue}
    if not requeuing:
        return
    next_in_line = _next_in_line(market)
    for number, why in board.why.items():
        node = board.nodes[number]
        if why.job is None or node.group not in requeuing:
            continue
        if why.lease:
            # The group's scheduler might give the node to a heavier user who is ahead.
            patient = id(why.job) not in next_in_line
        else:
            # A job may count on a drain that was begun for another.
            due = urgency.due(why.job)
            patient = any(urgency.due(job) <= due for job, _ in tenants.get(node.name, ()))
        if patient:
            board.why[number] = replace(why, patient=True)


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

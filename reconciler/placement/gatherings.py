"""How many idle nodes a wide job may hold while it can't start yet."""

from collections.abc import Callable, Sequence
from itertools import islice
from math import inf

from reconciler.model.snapshot import Job
from reconciler.placement.market import Market
from reconciler.placement.masks import each, union


class Gatherings:
    def __init__(self, market: Market, dues: Callable[[Sequence[Job]], list[float]]) -> None:
        self._market = market
        self._dues = dues
        self.under_way: dict[int, int] = {}
        """The tickets that gather, each with the nodes that it could use."""

    def allowance(self, ticket: int, free: int, rivals: int, *, last: bool) -> float:
        """How many of the `free` nodes it may claim now. In the `last` round nobody else wants any.

        Only one job gathers on the same nodes, since two that each hold half never start.
        """
        market, job = self._market, self._market.work.pending[ticket]
        fitting = market.fitting[market.cohorts[ticket]] & market.allowed[job.group]
        members = market.board.members[job.group] & fitting
        missing = job.nodes - market.room.spans.get(ticket, 0).bit_count() % job.nodes
        may_gather = ticket in self.under_way or fitting & ~union(self.under_way.values())
        own, others = free & members, free & market.loose & fitting & ~members
        if not may_gather and (own | others).bit_count() < missing:
            return 0
        at_hand = own.bit_count() + market.obtainable(others, job.group, missing - own.bit_count())
        if at_hand >= missing:
            return inf
        if not may_gather or market.within_reach(market.cohorts[ticket]) < job.nodes:
            return 0
        self.under_way[ticket] = fitting
        if last:
            return inf
        needed = missing - self._in_time(job, members)
        return max(0, min(needed, at_hand - self._overtakable(job, rivals)))

    def _overtakable(self, job: Job, rivals: int) -> int:
        """While other users wait, it leaves nodes for jobs that can start now.

        Smaller jobs overtake it on no more nodes than the `rivals`, the pools whose turn is still
        to come, have. So they can't starve it.
        """
        work = self._market.work
        if not rivals or all(other.user == job.user for other in work.as_given):
            return 0
        smaller = [other for other in work.running if other.nodes < job.nodes]
        due, *dues = self._dues([job, *smaller])
        later = (other for other, at in zip(smaller, dues, strict=True) if at > due)
        return max(0, rivals - len({name for other in later for name in other.runs_on}))

    def _in_time(self, job: Job, members: int) -> int:
        """The group's busy nodes that aren't known to be free too late for the job.

        Its scheduler keeps those for it, so it can leave as many idle ones to jobs that start now.
        """
        board, work, [due] = self._market.board, self._market.work, self._dues([job])
        if due <= 0:
            if not self._holds_up(job, -due):
                return 0
            due = inf

        def ends_late(node: int) -> bool:
            tenants = work.tenants.get(board.nodes[node].name, ())
            return any(other.runs_on and due < work.ends_in(other) < inf for other, _ in tenants)

        return sum(not ends_late(node) for node in each(members & board.busy & ~board.draining))

    def _holds_up(self, job: Job, late_s: float) -> bool:
        """Whether another group's narrower job has no more time left than this one is late by.

        In such a backlog, idling nodes for one job that is late anyway makes many more late.
        """
        pending = self._market.work.pending
        narrower = (
            other for other in pending if other.nodes < job.nodes and other.group != job.group
        )
        return any(due <= late_s for due in self._dues(list(islice(narrower, 1))))

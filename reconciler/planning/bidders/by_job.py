"""The pools that pick the next job to serve."""

from collections.abc import Sequence
from datetime import timedelta

from reconciler.balance import deadline
from reconciler.balance.entitlement import Stakes
from reconciler.balance.fair_share import FairShare
from reconciler.balance.veto import Veto
from reconciler.model.policy import Pool
from reconciler.model.snapshot import Job, Lease
from reconciler.model.words import counted
from reconciler.placement.board import Why
from reconciler.planning.bidders.base import Bidder, Scene
from reconciler.planning.quotas import NodeSet
from reconciler.planning.words import must_start


class _ByJob(Bidder):
    def about_group(self, group: str) -> str:
        jobs, lacks = self.account.jobs, self.account.lacks
        tickets = [ticket for ticket, job in enumerate(jobs) if job.group == group]
        if not tickets:
            return f"No job of {group} waits, and a node that nobody needs stays where it is."
        first = jobs[tickets[0]]
        served = sum(self.account.asked[ticket] > 0 == lacks[ticket] for ticket in tickets)
        return (
            f"It finds room for {served:,} of {counted(len(tickets), 'job')}. The most urgent, "
            f"{first.id}, {must_start(self._scene.urgency.due(first))}."
        )


class DeadlineBidder(_ByJob):
    turn = 1

    def serve(self, *, borrowing: bool) -> None:
        deadline.serve(self.account)

    def preempt(self, vetoes: Sequence[Veto]) -> None:
        deadline.preempt(self.account, self._scene.urgency, self._scene.market.work.running, vetoes)

    def about_job(self, ticket: int) -> str:
        ahead = sum(job.group in self.pool.groups for job in self.account.jobs[:ticket])
        place = f"it has {counted(ahead, 'job')} ahead" if ahead else "it is first"
        return f"Pool {self.pool.name} serves by latest start, and {place}."

    def _why(self, group: str, job: Job | None) -> Why:
        assert job
        due = self._scene.urgency.due(job)
        return Why("demand", f"{self.pool.name}: job {job.id} {must_start(due)}", job)


class FairShareBidder(_ByJob):
    turn = 2

    def __init__(self, pool: Pool, nodeset: NodeSet, scene: Scene, prepaid: dict[str, int]) -> None:
        super().__init__(pool, nodeset, scene, prepaid)
        others = [
            (other, each.division.sizes[other.name])
            for each in scene.sets
            for other in each.division.pools
            if other is not pool
        ]
        stakes = Stakes(
            nodes=self.size,
            groups=set(pool.groups),
            other_nodes=sum(size for _, size in others),
            other_groups={group for other, _ in others for group in other.split or other.groups},
            busy=scene.market.board.busy.bit_count(),
        )
        running = scene.market.work.running
        self.algorithm = FairShare(pool, self.account, running, scene.urgency, stakes)

    def serve(self, *, borrowing: bool) -> None:
        self.algorithm.serve()

    def preempt(self, vetoes: Sequence[Veto]) -> None:
        self.algorithm.preempt()

    def about_job(self, ticket: int) -> str:
        user, scores = self.account.jobs[ticket].user, self.algorithm.scores()
        lower = sum(scores[other] < scores[user] for other in set(self.account.users))
        ahead = f"behind {counted(lower, 'waiting user')}" if lower else "and none is lower"
        return (
            f"Pool {self.pool.name} serves the lowest score. With this plan, "
            f"{user or 'its user'} scores {scores[user]:,.0f}, {ahead}."
        )

    def _why(self, group: str, job: Job | None) -> Why:
        assert job
        policy, now = self._scene.policy, self._scene.market.work.now
        lease_s = max(
            self.algorithm.lease_s(policy.groups[group], job), policy.guards.min_stay or 0
        )
        reason = f"{self.pool.name}: job {job.id} of {job.user or 'a user'}, whose score is lowest"
        return Why("demand", reason, job, Lease(job.user, now + timedelta(seconds=lease_s)))

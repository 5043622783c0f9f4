"""What the passes ask of a demand-driven pool."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from reconciler.model.policy import Pool
from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.planner.allocation.busy import BusyRound, PreemptionFilter
from reconciler.planner.allocation.idle import IdleRound
from reconciler.planner.allocation.orders import Orders
from reconciler.planner.allocation.rounds import PoolQuota
from reconciler.planner.state import State
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.words import must_start


@dataclass
class PoolAlgorithm(PreemptionFilter, ABC):
    state: State
    quota: PoolQuota
    turn: ClassVar[int]
    """Pools that count nodes go first. Fair share, which counts what others grant, goes last."""

    @property
    def pool(self) -> Pool:
        return self.quota.pool

    def prepare(self) -> None:
        """Before any pool has a turn. With a FailedError, this one moves nothing."""

    @abstractmethod
    def allocate(self, turn: IdleRound) -> None: ...
    @abstractmethod
    def preempt(self, turn: BusyRound) -> None: ...
    @abstractmethod
    def label(self, group: str, job: Job | None) -> MoveReason: ...
    def stuck(self) -> str:
        """What about the pool needs a person, once it has had its turns."""
        return ""

    def about_job(self, rank: int) -> str:
        """A sentence for `explain`, as is `about_group`."""
        return f"Pool {self.pool.name}: {self.about_group(self.state.jobs.queue[rank].group)}"

    def about_group(self, group: str) -> str:
        queue, capacity = self.state.jobs.queue, self.state.capacity
        ranks = [rank for rank, job in enumerate(queue) if job.group == group]
        if not ranks:
            return f"No job of {group} waits, and a node that nobody needs stays where it is."
        first = queue[ranks[0]]
        served = sum(capacity.asked[rank] > 0 == capacity.lacks[rank] for rank in ranks)
        later = sum(not capacity.lacks[r] for r in self.state.record.own_starts.keys() & ranks)
        once = f", for {later:,} once running work ends, which saves moves" * (later > 0)
        return (
            f"It finds room for {served:,} of {counted(len(ranks), 'job')}{once}. The most urgent, "
            f"{first.id}, {must_start(self.state.urgency.due(first))}."
        )


class CountingAlgorithm(PoolAlgorithm):
    """It answers with a number of nodes for each group, and not job by job."""

    turn = 0

    @cached_property
    def orders(self) -> Orders:
        """Drawn up when the pool's turn comes, so that they allow for what others have done."""
        return self.draw_up(Orders.of(self.state, self.quota, self.label))

    @abstractmethod
    def draw_up(self, orders: Orders) -> Orders: ...
    def allocate(self, turn: IdleRound) -> None:
        self.orders.fill_idle(turn)

    def preempt(self, turn: BusyRound) -> None:
        self.orders.fill_busy(turn)

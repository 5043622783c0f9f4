"""The `deadline` algorithm: jobs are served by the latest time at which they can start."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import accumulate, chain, takewhile
from math import inf

from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.planner.algorithms.base import PoolAlgorithm
from reconciler.planner.allocation.busy import BusyRound
from reconciler.planner.allocation.idle import IdleRound
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.jobs import Tenants
from reconciler.planner.state.nodeset import best
from reconciler.planner.state.urgency import MARGIN_S
from reconciler.planner.words import must_start

BACKFILL_DEPTH = 1000


class Deadline(PoolAlgorithm):
    turn = 1

    def allocate(self, turn: IdleRound) -> None:
        ranks = range(len(self.state.jobs.queue))
        for rank in turn.waiting(chain(self._backfill(turn, ranks[:BACKFILL_DEPTH]), ranks)):
            turn.serve(rank, self.label)

    def _backfill(self, turn: IdleRound, ranks: range) -> Iterator[int]:
        """In a crowded fleet, jobs that share a node go before others that are not far more urgent.

        One queue would fit them into the gaps on busy nodes. Here the gaps are other groups', and
        the few nodes that fall idle would each go to one large job while dozens of small ones wait.
        """
        state, shapes, passed = self.state, self.state.shapes, inf
        for rank in turn.waiting(ranks):
            job, fitting = state.jobs.queue[rank], shapes.fitting[shapes.by_rank[rank]]
            due, free = state.urgency.due(job), fitting & turn.free()
            if due > 2 * passed or not state.is_crowded(job.group, fitting):
                return
            is_one_of_many = job.nodes == 1 < state.jobs.waiting[job.group]
            if is_one_of_many and free and state.capacity.whole(best(free)).slots_for(job) > 1:
                yield rank
            else:
                passed = min(passed, due)

    def preempt(self, turn: BusyRound) -> None:
        """A multi-node task drains all that it lacks or nothing.

        A part would go to the jobs that may overtake it, and be drained from them again, for ever.
        """
        too_many: dict[str, int] = {}
        for rank in turn.waiting(range(len(self.state.jobs.queue))):
            job = self.state.jobs.queue[rank]
            may_drain = job.nodes == 1 or self._could_complete(turn, rank, too_many)
            turn.serve(rank, self.label, partial(self._yields, turn, job) if may_drain else None)

    def _yields(self, turn: BusyRound, job: Job, tenants: Tenants, _: int) -> bool:
        urgency = self.state.urgency
        due, *others = urgency.dues([job, *(tenant for tenant, _ in tenants)])
        home = self.state.policy.groups.get(tenants[0][0].group) if len(tenants) > 1 else None
        margin = urgency.margin(job, idles=bool(home and not (home.requeue or home.stops_at_once)))
        return min(others, default=inf) >= due + margin and turn.all_give_up(tenants)

    def _could_complete(self, turn: BusyRound, rank: int, too_many: dict[str, int]) -> bool:
        """`too_many` is, by group, a number of nodes that an earlier job couldn't get."""
        job = self.state.jobs.queue[rank]
        turn.serve(rank, self.label, None, one_turn=True)
        lacks = min(job.nodes, self.state.capacity.lacks[rank])
        if not 0 < lacks < too_many.get(job.group, inf):
            return False
        widths = (len(other.runs_on) or other.count * other.nodes for other in self._later(job))
        is_enough = any(total >= lacks for total in accumulate(widths))
        if is_enough and all(one.could_give_up(self._later(job), lacks) for one in turn.filters):
            return True
        too_many[job.group] = lacks
        if self.state.urgency.margin(job) > MARGIN_S:
            remark = "Until it is short of time, it drains only work that is far less urgent."
            self.state.record.remark(self.state.shapes.by_rank[rank], remark)
        return False

    def _later(self, job: Job) -> Iterator[Job]:
        """Other groups' running work that would give way to the job."""
        due = self.state.urgency.due(job) + self.state.urgency.margin(job)
        later = takewhile(lambda pair: pair[0] >= due, self._latest_first)
        yield from (other for _, other in later if other.group != job.group)

    @cached_property
    def _latest_first(self) -> list[tuple[float, Job]]:
        running = self.state.jobs.running
        pairs = zip(self.state.urgency.dues(running), running, strict=True)
        return sorted(pairs, key=lambda pair: -pair[0])

    def label(self, group: str, job: Job | None) -> MoveReason:
        assert job
        due = self.state.urgency.due(job)
        return MoveReason("demand", f"{self.pool.name}: job {job.id} {must_start(due)}", job)

    def about_job(self, rank: int) -> str:
        ahead = sum(job.group in self.pool.groups for job in self.state.jobs.queue[:rank])
        place = f"it has {counted(ahead, 'job')} ahead" if ahead else "it is first"
        return f"Pool {self.pool.name} serves by latest start, and {place}."

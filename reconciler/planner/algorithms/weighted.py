"""The `weighted` algorithm: nodes go to groups in proportion to their jobs' want × priority."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from heapq import heapify, heappop, heapreplace
from math import ceil, fsum
from operator import mul

from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.planner.algorithms.base import CountingAlgorithm
from reconciler.planner.allocation.orders import Orders
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.nodeset import NONE, best, size

INCUMBENCY = 1.1
"""A rival must outweigh a node's group by this much before anything moves, or it would flap."""


class Weighted(CountingAlgorithm):
    def prepare(self) -> None:
        work, pending = self.state.jobs, self.state.jobs.pending
        begun, joined = _begun(work.running, pending)
        self._jobs = jobs = [*pending, *begun]
        wants, priorities, groups = list[int](), list[float](), list[str]()
        # One pass, since a large queue is too large for the processor's cache.
        for job in jobs:
            wants.append(self._want(job) if job.count != 1 or job.pre_job else job.nodes)
            priorities.append(job.priority)
            groups.append(job.group)
        # Running tasks have their nodes, and jobs that share one want it once.
        occupied = Counter(_key(max(some, key=_priority)[0]) for some in work.tenants.values())
        queued = {_key(pending[place]): wants[place] for place in joined}
        for place, job in enumerate(begun, len(pending)):
            if not (job.pre_job or job.post_job):
                wants[place] = min(wants[place], occupied[_key(job)] + queued.get(_key(job), 0))
        shapes = zip(work.order, self.state.shapes.by_rank, strict=True)
        left_out = self.state.record.unschedulable
        places = [*range(len(pending), len(jobs))]
        places += (at for at, shape in shapes if shape not in left_out and at not in joined)
        places.sort(key=priorities.__getitem__, reverse=True)
        self._wants, self._lines = wants, defaultdict[str, list[int]](list)
        for place in places:
            self._lines[groups[place]].append(place)
        weight = list(map(mul, wants, priorities)).__getitem__
        self._weights = {group: fsum(map(weight, self._lines[group])) for group in self.pool.groups}
        self._total = fsum(self._weights.values())

    def _want(self, job: Job) -> int:
        """A pre-job task runs before all others, and a post-job task after them."""
        state, mode = self.state, self.pool.options.get("pre_job", "conservative")
        usable = state.hardware.fitting(job) & state.nodes.eligible.get(job.group, NONE)
        # Judged by the node that the job would get first.
        at_once = job.concurrent or (usable and state.capacity.whole(best(usable)).slots_for(job))
        nodes = job.nodes * ceil(job.count / (at_once or 1))
        if job.pre_job and mode != "ignore":
            return 1 if mode == "conservative" else nodes + 1
        return nodes or int(job.post_job is not None)

    def draw_up(self, orders: Orders) -> Orders:
        scope = self.quota.division.nodes
        self._order(orders, {g: size(nodes & scope) for g, nodes in orders.destined.items()})
        if not orders.moves_nothing:
            self._order(orders := Orders.of(self.state, self.quota, self.label), {})
        return orders

    def _order(self, orders: Orders, incumbents: Mapping[str, int]) -> None:
        """One node at a time to the highest weight ÷ (granted + 1)."""
        seats = dict(self.state.seats.for_fleet)
        grants = {group: self._grants(group, orders, seats) for group in self._weights}

        def turn(group: str, granted: int) -> tuple[float, str, int]:
            bonus = INCUMBENCY if granted < incumbents.get(group, 0) else 1
            return -bonus * self._weights[group] / (granted + 1), group, granted

        turns = [turn(group, 0) for group in grants]
        heapify(turns)
        while turns and not orders.is_full and (orders.moves_nothing or not incumbents):
            _, group, granted = turns[0]
            if next(grants[group], False):
                heapreplace(turns, turn(group, granted + 1))
            else:
                heappop(turns)

    def _grants(self, group: str, orders: Orders, seats: dict[str, int]) -> Iterator[bool]:
        """A job that can get no more is passed over, and holds up no other."""
        for place in self._lines[group]:
            job = self._jobs[place]
            limited = seats.keys() & job.licenses if job.licenses else ()
            for _ in range(self._wants[place]):
                if orders.counts_elsewhere(job):
                    continue
                is_short = limited and min(seats[name] for name in limited) <= 0
                if is_short or not orders.add(group, self.state.hardware.any_memory(job), job):
                    if orders.has_nothing_for(group):
                        return
                    break
                for name in limited:
                    seats[name] -= 1
                yield True

    def label(self, group: str, job: Job | None) -> MoveReason:
        return MoveReason("demand", f"{self.pool.name}: {group} has {self._weight(group)}")

    def about_group(self, group: str) -> str:
        wanted = counted(sum(self._wants[place] for place in self._lines[group]), "node")
        granted = f"{self.orders.filled(group):,} of the {wanted}"
        return f"With {self._weight(group)}, {group} is granted {granted} it wants."

    def _weight(self, group: str) -> str:
        return f"a weight of {self._weights[group]:,.0f} in {self._total:,.0f}"


def _key(job: Job) -> tuple[str, str]:
    return job.id, job.group


def _priority(tenant: tuple[Job, float]) -> float:
    return tenant[0].priority


def _begun(running: Iterable[Job], pending: Sequence[Job]) -> tuple[list[Job], set[int]]:
    """Running jobs together with their queued tasks, and the places of those in `pending`."""
    begun: dict[tuple[str, str], Job] = {}
    for job in running:
        key = _key(job)
        begun[key] = _joined(begun[key], job) if key in begun else job
    ids, joined = {job_id for job_id, _ in begun}, set()
    for place, job in enumerate(pending):
        if job.id in ids and (key := _key(job)) in begun and not job.unschedulable:
            begun[key] = _joined(begun[key], job)
            joined.add(place)
    return list(begun.values()), joined


def _joined(one: Job, other: Job) -> Job:
    return replace(
        other,
        count=one.count + other.count,
        pre_job=one.pre_job or other.pre_job,
        post_job=one.post_job or other.post_job,
    )

"""The `weighted` algorithm: nodes go to groups in proportion to their jobs' want × priority."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from heapq import heapify, heappop, heapreplace
from itertools import filterfalse
from math import ceil, fsum
from operator import mul

from reconciler.balance.supply import Tenants
from reconciler.model.policy import Pool
from reconciler.model.snapshot import Job

INCUMBENCY = 1.1
"""A rival must outweigh a node's group by this much before anything moves, or it would flap."""


class Weighted:
    def __init__(
        self,
        pool: Pool,
        running: Iterable[Job],
        pending: Sequence[Job],
        order: Iterable[int],
        per_node: Callable[[Job], int],
        tenants: Mapping[str, Tenants],
    ) -> None:
        """`order` lists places in `pending`, most urgent first.

        `per_node` says how many of a job's tasks one node runs at once.
        """
        self._mode = pool.options.get("pre_job", "conservative")
        self._per_node = per_node
        begun, joined = _begun(running, pending)
        self._jobs = jobs = [*pending, *begun]
        wants, priorities, groups = list[int](), list[float](), list[str]()
        # One pass, since a large queue is too large for the processor's cache.
        for job in jobs:
            wants.append(self._want(job) if job.count != 1 or job.pre_job else job.nodes)
            priorities.append(job.priority)
            groups.append(job.group)
        # Running tasks have their nodes, and jobs that share one want it once.
        occupied = Counter(_key(max(jobs, key=_priority)[0]) for jobs in tenants.values())
        queued = {_key(pending[place]): wants[place] for place in joined}
        for place, job in enumerate(begun, len(pending)):
            if not (job.pre_job or job.post_job):
                wants[place] = min(wants[place], occupied[_key(job)] + queued.get(_key(job), 0))
        self._wants = wants
        places = [*range(len(pending), len(jobs)), *filterfalse(joined.__contains__, order)]
        places.sort(key=priorities.__getitem__, reverse=True)
        self._lines: defaultdict[str, list[int]] = defaultdict(list)
        for place in places:
            self._lines[groups[place]].append(place)
        weights = list(map(mul, wants, priorities))
        self.weights = {g: fsum(map(weights.__getitem__, self._lines[g])) for g in pool.groups}
        self.total = fsum(self.weights.values())

    def want(self, group: str) -> int:
        return sum(self._wants[place] for place in self._lines[group])

    def _want(self, job: Job) -> int:
        """A pre-job task runs before all others, and a post-job task after them."""
        nodes = job.nodes * ceil(job.count / self._per_node(job))
        if job.pre_job and self._mode != "ignore":
            return 1 if self._mode == "conservative" else nodes + 1
        return nodes or int(job.post_job is not None)

    def grant(
        self,
        order: Callable[[Job], bool],
        is_covered: Callable[[Job], bool],
        done: Callable[[], bool],
        seats: Mapping[str, int],
        incumbents: Mapping[str, int],
    ) -> None:
        """One node at a time to the highest weight ÷ (granted + 1), until `done`.

        `order` asks for a node for a job, and says whether there could be one. `is_covered`
        says that the job has that node outside the pool, which takes no turn.
        """
        free = dict(seats)
        grants = {group: self._grants(group, order, is_covered, free) for group in self.weights}

        def turn(group: str, granted: int) -> tuple[float, str, int]:
            bonus = INCUMBENCY if granted < incumbents.get(group, 0) else 1
            return -bonus * self.weights[group] / (granted + 1), group, granted

        turns = [turn(group, 0) for group in grants]
        heapify(turns)
        while turns and not done():
            _, group, granted = turns[0]
            if next(grants[group], False):
                heapreplace(turns, turn(group, granted + 1))
            else:
                heappop(turns)

    def _grants(
        self,
        group: str,
        order: Callable[[Job], bool],
        is_covered: Callable[[Job], bool],
        seats: dict[str, int],
    ) -> Iterator[bool]:
        """A job that can get no more is passed over, and holds up no other."""
        for place in self._lines[group]:
            job = self._jobs[place]
            limited = seats.keys() & job.licenses if job.licenses else ()
            for _ in range(self._wants[place]):
                if is_covered(job):
                    continue
                if (limited and min(seats[name] for name in limited) <= 0) or not order(job):
                    break
                for name in limited:
                    seats[name] -= 1
                yield True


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

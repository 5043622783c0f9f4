"""A snapshot's jobs, sorted into those that wait and those that run on each node."""

from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from math import inf
from operator import attrgetter
from typing import Self, TypeVar

from reconciler.model.snapshot import Job, NodeState, Snapshot
from reconciler.planner.state.nodes import is_busy
from reconciler.planner.state.urgency import Urgency

T = TypeVar("T")
Tenants = Sequence[tuple[Job, float]]
"""The jobs on one node, each with its slots there. A slot is one task's part of one node."""


@dataclass
class Jobs:
    now: datetime
    waiting: dict[str, int]
    """Pending tasks, by group."""
    pending: list[Job] = field(default_factory=list)
    """In the snapshot's order, in which they are quickest to walk through."""
    queue: list[Job] = field(default_factory=list)
    """The same by urgency, where a pool follows demand, or else the owners' jobs.

    A job's rank is its place in here."""
    order: Sequence[int] = ()
    """By rank, the job's place in `pending`."""
    running: list[Job] = field(default_factory=list)
    blocked: list[Job] = field(default_factory=list)
    strays: list[Job] = field(default_factory=list)
    """They wait in groups that the policy lacks."""
    tenants: dict[str, list[tuple[Job, float]]] = field(default_factory=dict)
    guessed: set[str] = field(default_factory=set)
    """Busy nodes whose tenants are a guess, so that nothing is known of their room."""

    @classmethod
    def of(cls, snapshot: Snapshot, groups: Collection[str]) -> Self:
        jobs = cls(snapshot.time, dict.fromkeys(groups, 0))
        waiting, pending = jobs.waiting, jobs.pending
        for job in snapshot.jobs:
            if job.state == "running":
                jobs.running.append(job)
            elif job.group not in waiting:
                jobs.strays.append(job)
            elif job.state == "pending":
                pending.append(job)
                waiting[job.group] += job.count
            else:
                jobs.blocked.append(job)
        jobs.running.sort(key=attrgetter("id", "group", "runs_on"))
        for job in jobs.running:
            if job.runs_on:
                tenant = (job, max(1, job.count * job.nodes / len(job.runs_on)))
                for name in job.runs_on:
                    jobs.tenants.setdefault(name, []).append(tenant)
        return jobs

    @cached_property
    def has_services(self) -> bool:
        return any(map(attrgetter("service"), self.running))

    def line_up(self, urgency: Urgency, only: Set[str] | None = None) -> None:
        """With `only`, the queue has just the jobs that wait in those groups."""
        if only is None:
            order = urgency.order(self.pending)
        else:
            jobs = enumerate(self.pending)
            places = [at for at, j in jobs if j.group in only or not only.isdisjoint(j.also_in)]
            order = [places[at] for at in urgency.order([self.pending[at] for at in places])]
        self.order = array("I", order)
        self.queue = self.by_rank(self.pending)

    def by_rank(self, values: Sequence[T]) -> list[T]:
        """From one value for each job of `pending`."""
        return list(map(values.__getitem__, self.order))

    def free_in(self, name: str) -> float:
        """In how many seconds a node's work should have ended. Infinite when nobody says."""
        return max([self.ends_in(job) for job, _ in self.tenants.get(name, ())] or [inf])

    def ends_in(self, job: Job) -> float:
        ran = (self.now - job.started).total_seconds() if job.started else 0
        return max(0, job.runtime_s - ran) if job.runtime_s else inf

    def guess_tenants(self, nodes: Iterable[NodeState]) -> None:
        """Many queues don't say where work runs. Deal it over the group's busy nodes.

        Where they list no running work at all, it is taken to be like the next job in line.
        """
        bare: dict[str, list[NodeState]] = {}
        for node in nodes:
            if (
                node.name not in self.tenants
                and node.group
                and is_busy(node)
                and not node.scavenged
            ):
                bare.setdefault(node.group, []).append(node)
        if not bare:
            return
        placeless: dict[str, list[Job]] = {}
        for job in self.running:
            if not job.runs_on:
                placeless.setdefault(job.group, []).append(job)
        unlisted = bare.keys() - placeless.keys()
        next_in_line = {job.group: job for job in reversed(self.queue if unlisted else ())}
        for group, busy in sorted(bare.items()):
            busy.sort(key=attrgetter("name"))
            if group not in placeless:
                placeless[group] = [_stand_in(next_in_line.get(group), group, busy)]
                self.running += placeless[group]
            self._deal(placeless[group], [node.name for node in busy])

    def _deal(self, jobs: Sequence[Job], names: Sequence[str]) -> None:
        self.guessed.update(names)
        total = sum(job.count * job.nodes for job in jobs)
        dealt = 0
        for job in jobs:
            slots = job.count * job.nodes
            first = dealt * len(names) // max(total, 1)
            dealt += slots
            hosts = names[first : max(first + 1, dealt * len(names) // max(total, 1))]
            for name in hosts:
                self.tenants.setdefault(name, []).append((job, slots / len(hosts)))


def _stand_in(model: Job | None, group: str, nodes: Sequence[NodeState]) -> Job:
    [(cpus, _)] = Counter(node.cpus or 1 for node in nodes).most_common(1)
    like = model or Job("", group, "running", cpus=cpus)
    each = max(1, int(cpus / like.cpus)) if like.cpus else 1
    tasks = len(nodes) * (like.concurrent or (1 if like.exclusive else each))
    return replace(
        like, id="", state="running", count=tasks, nodes=1, licenses=(), unschedulable=False
    )

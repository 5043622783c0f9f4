"""A snapshot's jobs, sorted into those that wait and those that run on each node."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from math import inf
from operator import attrgetter
from typing import TypeVar

from reconciler.model.snapshot import Job, NodeState, Snapshot

T = TypeVar("T")

Tenants = list[tuple[Job, float]]


class Work:
    def __init__(self, snapshot: Snapshot, groups: Collection[str]) -> None:
        self.now: datetime = snapshot.time
        self.as_given: list[Job] = []
        """The pending jobs in the snapshot's order, in which they are quickest to walk through."""
        self.pending: list[Job] = []
        """The same by urgency, after `line_up`. A ticket is a place in here."""
        self.order: list[int] = []
        """By ticket, the job's place in `as_given`."""
        self.running: list[Job] = []
        self.blocked: list[Job] = []
        self.strays: list[Job] = []
        """They wait in groups that the policy lacks."""
        self.waiting = dict.fromkeys(groups, 0)
        """Pending tasks, by group."""
        self.tenants: dict[str, Tenants] = {}
        """The jobs on each node, with how many of their slots are there."""
        self.guessed: set[str] = set()
        """Busy nodes whose tenants are a guess, so that nothing is known of their room."""
        self._sort(snapshot.jobs)

    def _sort(self, jobs: Iterable[Job]) -> None:
        waiting, pending = self.waiting, self.as_given
        for job in jobs:
            if job.state == "running":
                self.running.append(job)
            elif job.group not in waiting:
                self.strays.append(job)
            elif job.state == "pending":
                pending.append(job)
                waiting[job.group] += job.count
            else:
                self.blocked.append(job)
        self.running.sort(key=attrgetter("id", "group", "runs_on"))
        for job in self.running:
            if job.runs_on:
                tenant = (job, max(1, job.count * job.nodes / len(job.runs_on)))
                for name in job.runs_on:
                    self.tenants.setdefault(name, []).append(tenant)

    def line_up(self, order: list[int]) -> None:
        self.order = order
        self.pending = self.by_ticket(self.as_given)

    def by_ticket(self, as_given: Sequence[T]) -> list[T]:
        return list(map(as_given.__getitem__, self.order))

    def free_in(self, name: str) -> float:
        """In how many seconds a node's work should have ended. Infinite when nobody says."""
        return max((self.ends_in(job) for job, _ in self.tenants.get(name, ())), default=inf)

    def ends_in(self, job: Job) -> float:
        ran = (self.now - job.started).total_seconds() if job.started else 0
        return max(0, job.runtime_s - ran) if job.runtime_s else inf

    def guess_tenants(self, nodes: Iterable[NodeState]) -> None:
        """Many queues don't say where work runs. Deal it over the group's busy nodes.

        Where they list no running work at all, it is taken to be like the next job in line.
        """
        bare: dict[str, list[NodeState]] = {}
        for node in nodes:
            if node.name not in self.tenants and node.group and is_busy(node):
                bare.setdefault(node.group, []).append(node)
        if not bare:
            return
        placeless: dict[str, list[Job]] = {}
        for job in self.running:
            if not job.runs_on:
                placeless.setdefault(job.group, []).append(job)
        unlisted = bare.keys() - placeless.keys()
        next_in_line = {job.group: job for job in reversed(self.pending if unlisted else ())}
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


def is_busy(node: NodeState) -> bool:
    return node.state == "busy" or (node.state == "draining" and not node.empty)


def _stand_in(model: Job | None, group: str, nodes: Sequence[NodeState]) -> Job:
    [(cpus, _)] = Counter(node.cpus or 1 for node in nodes).most_common(1)
    like = model or Job("", group, "running", cpus=cpus)
    each = max(1, int(cpus / like.cpus)) if like.cpus else 1
    tasks = len(nodes) * (like.concurrent or (1 if like.exclusive else each))
    return replace(
        like, id="", state="running", count=tasks, nodes=1, licenses=(), unschedulable=False
    )

"""Running work and demand, parsed from the answer to `squeue.queue`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from statistics import median

from reconciler.drivers.slurm import resources, squeue
from reconciler.drivers.slurm.cluster import Cluster
from reconciler.drivers.slurm.limits import Claim, Limits
from reconciler.drivers.slurm.requests import Request, Requests
from reconciler.drivers.slurm.squeue import Row
from reconciler.model.snapshot import Job

BEGINS_SOON_S = 300
"""This covers the two minutes for which a requeued job must wait."""

# A partition that is too small gives the last two: were they not demand, it could never recover.
_WANTS_NODES = (
    "None",
    "Resources",
    "Priority",
    "NodeDown",
    "Nodes required for job are DOWN",
    "ReqNodeNotAvail",
    "No suitable topology unit",
    "PartitionConfig",
    "PartitionNodeLimit",
)
_THROTTLED = "JobArrayTaskLimit"


@dataclass(slots=True)
class _Entry:
    """A line of the queue. Of its `count` tasks, `wanting` would start if they had nodes."""

    row: Row
    request: Request
    count: int
    wanting: int = 0
    obstacle: str = ""
    """What the others wait for."""


class Queue:
    """Reads jobs in the policy's terms. `groups` is by partition, and `names` by Slurm's name."""

    def __init__(
        self, cluster: Cluster, groups: Mapping[str, str], names: Mapping[str, str]
    ) -> None:
        self._cluster = cluster
        self._requests = Requests(cluster, groups, names)
        self._time = cache(_time)
        self._seconds = cache(resources.seconds)

    def jobs(self, text: str) -> list[Job]:
        """Raises ValueError on a line that is not understood."""
        rows, shown_limits = squeue.parse(text)
        limits = Limits(self._cluster, shown_limits)
        requests = [self._requests.parse(row.shared) for row in rows]
        running = Counter(r.number for r, q in zip(rows, requests, strict=True) if q.running)
        entries = [self._entry(*pair, running) for pair in zip(rows, requests, strict=True)]
        ours = [
            entry
            for entry in entries
            if entry.request.groups
            and (entry.request.managed or entry.request.qos not in limits.preemptible)
        ]
        _block_together(entries)
        if limits.any:
            self._limit(ours, limits)
            _block_together(entries)
        typical = median([int(e.row.priority) for e in ours if e.row.priority != "0"] or [1])
        return [job for entry in ours for job in self._jobs(entry, typical)]

    def _entry(self, row: Row, request: Request, running: Counter[str]) -> _Entry:
        count, throttle = (1, None) if row.tasks == "N/A" else resources.array_tasks(row.tasks)
        if request.running:
            return _Entry(row, request, count)
        if not self._wants_nodes(row, request, throttled=throttle is not None):
            return _Entry(row, request, count, 0, request.reason)
        # Until the scheduler's next pass, a new job's reason is Resources or None all the same.
        if "(unfulfilled)" in row.dependency:
            return _Entry(row, request, count, 0, "Dependency")
        room = count if throttle is None else max(0, throttle - running[row.number])
        return _Entry(row, request, count, min(count, room), _THROTTLED)

    def _wants_nodes(self, row: Row, request: Request, *, throttled: bool) -> bool:
        if request.cant_start or row.priority == "0":
            return False
        if request.reason == "BeginTime":
            soon = self._cluster.time + BEGINS_SOON_S
            return row.eligible.isdigit() and int(row.eligible) <= soon
        if request.reason == _THROTTLED:
            return throttled
        # Slurm says "maintenance" only of a reservation that covers the job's whole partition.
        return request.reason.startswith(_WANTS_NODES) and "maintenance" not in request.reason

    def _waited_s(self, row: Row) -> int:
        return self._cluster.time - int(row.eligible) if row.eligible.isdigit() else 0

    def _limit(self, entries: list[_Entry], limits: Limits) -> None:
        """Jobs take up the room under a limit in the order in which Slurm would start them."""
        waiting = (entry for entry in entries if entry.wanting)
        for entry in sorted(waiting, key=lambda e: (-int(e.row.priority), int(e.row.number))):
            row, request = entry.row, entry.request
            claim = Claim(
                uid=row.uid,
                account=row.account,
                partition=request.partition,
                qos=request.qos,
                nodes=request.nodes,
                minutes=self._seconds(row.time_limit) / 60,
                tres=request.tres or {},
            )
            entry.wanting, limit = limits.admit(claim, entry.wanting)
            entry.obstacle = limit or entry.obstacle

    def _jobs(self, entry: _Entry, typical: float) -> Iterator[Job]:
        row, request = entry.row, entry.request
        runs_on = self._requests.in_fleet(row.nodes) if request.running else ()
        guest = request.running and not request.managed
        groups = self._requests.hosting(row.nodes) if guest else request.groups
        if not groups or (request.running and not runs_on):
            return
        # No move takes nodes from an unmanaged partition, so none need be kept for its jobs.
        if not (request.managed or request.running or entry.wanting):
            return
        job = Job(
            id=f"{row.number}_{row.tasks}" if row.tasks.isdigit() else row.number,
            group=groups[0],
            state="running" if request.running else "pending" if entry.wanting else "blocked",
            user=row.user,
            count=entry.wanting or entry.count,
            nodes=len(runs_on) or request.nodes,
            cpus=request.cpus,
            memory_mib=request.memory_mib,
            gpus=request.gpus,
            gpu_type=request.gpu_type,
            resources=request.resources,
            features=request.features,
            exclusive=request.exclusive,
            only_on=request.only_on,
            not_on=request.not_on,
            including=request.including,
            one_block=bool(request.one_block_s) and self._waited_s(row) < request.one_block_s,
            requeueable=request.requeueable,
            also_in=groups[1:],
            priority=_scaled(int(row.priority), typical),
            runtime_s=self._seconds(row.time_limit),
            submitted=self._time(row.submitted),
            deadline=self._time(row.deadline),
            started=self._time(row.started) if request.running else None,
            runs_on=runs_on,
            reason=request.reason if entry.wanting else entry.obstacle,
        )
        yield job
        if job.count < entry.count and request.managed:
            rest = entry.count - job.count
            yield replace(job, state="blocked", count=rest, reason=entry.obstacle)


def _block_together(entries: list[_Entry]) -> None:
    """The components of a heterogeneous job start together, or not at all."""
    components = [e for e in entries if e.row.leader != "N/A" and not e.request.running]
    obstacles = {e.row.leader: e.obstacle for e in components if not e.wanting}
    for entry in components:
        if entry.wanting and entry.row.leader in obstacles:
            entry.wanting, entry.obstacle = 0, obstacles[entry.row.leader]


def _scaled(priority: int, typical: float) -> float:
    """Slurm's priorities reach four billion. Keep their order, with the median job at 50."""
    return round(100 * priority / (priority + typical), 2)


def _time(text: str) -> datetime | None:
    return datetime.fromtimestamp(int(text), UTC) if text.isdigit() else None

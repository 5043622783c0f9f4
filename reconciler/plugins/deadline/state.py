"""A pool as the state that Deadline gives to a Balancer plugin."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from statistics import median_low
from types import SimpleNamespace as Struct
from typing import Any

from reconciler.model.algorithm import PoolView, RegionView
from reconciler.model.snapshot import SIDELINED, Job, NodeState
from reconciler.planner.state.capacity import Bin

_STATUS = {"pending": 2, "running": 4, "blocked": 8}
"""Queued, Rendering and Pending."""


class Array(list[Any]):
    """A .NET array."""

    @property
    def Length(self) -> int:
        return len(self)


def state_of(pool: PoolView) -> Struct:
    nodes = [node for node in pool.nodes if node.state not in SIDELINED]
    entries = _by_id(pool.jobs)
    size = _typical(nodes)
    jobs = [_job(name, parts, pool, size) for name, parts in entries.items()]
    return Struct(
        CloudRegions=Array(map(_region, pool.regions.values())),
        Groups=_groups(pool, jobs),
        Jobs=Array(jobs),
        Limits=_limits(pool),
        Slaves=_slaves(pool, nodes, entries),
    )


def _by_id(jobs: Sequence[Job]) -> dict[str, list[Job]]:
    """A job's running and queued entries together. Two groups' queues may both have a job 1."""
    owners: dict[str, str] = {}
    entries = defaultdict(list)
    for job in sorted(jobs, key=lambda job: (job.group, job.id, job.state)):
        own = owners.setdefault(job.id, job.group) == job.group
        entries[job.id if own else f"{job.group}/{job.id}"].append(job)
    return entries


def _region(region: RegionView) -> Struct:
    groups = (Struct(Name=name, Cost=_plain(cost)) for name, cost in region.cost.items())
    return Struct(ID=region.name, Budget=_plain(region.budget), EnabledGroups=Array(groups))


def _groups(pool: PoolView, jobs: Iterable[Struct]) -> Array:
    ids: dict[str, Array] = defaultdict(Array)
    for job in sorted(jobs, key=lambda job: -job.Priority):
        ids[job.Group].append(job.ID)
    return Array(
        Struct(Name=name, JobsIDs=ids[name], EnabledRegions=Array(group.regions))
        for name, group in pool.groups.items()
    )


def _job(name: str, parts: Sequence[Job], pool: PoolView, size: Bin) -> Struct:
    job = parts[0]
    tasks = Array()
    if stage := next((part.pre_job for part in parts if part.pre_job), None):
        tasks.append(_task(stage, pre=True))
    for part in parts:
        tasks += [_task(part.state)] * (part.count * part.nodes)
    if stage := next((part.post_job for part in parts if part.post_job), None):
        tasks.append(_task(stage, post=True))
    return Struct(
        ID=name,
        Group=job.group,
        Priority=_plain(job.priority),
        ConcurrentTasks=job.concurrent or size.slots_for(job),
        Tasks=tasks,
        Limits=Array(job.licenses),
        AssetReadyRegions=Array(r for r in pool.regions if job.regions is None or r in job.regions),
    )


@cache
def _task(state: str, *, pre: bool = False, post: bool = False) -> Struct:
    """Shared among all like tasks, of which there may be millions."""
    return Struct(
        Status=_STATUS[state], IsPreJobTask=pre, IsPostJobTask=post, CloudSlave=state == "running"
    )


def _typical(nodes: Sequence[NodeState]) -> Bin:
    """An empty node with the median CPUs, memory and GPUs of the nodes that have any."""

    def median(values: Iterable[int | None]) -> int:
        return median_low([*filter(None, values)] or [0])

    typical = NodeState(
        "typical",
        "idle",
        cpus=median(node.cpus for node in nodes),
        memory_mib=median(node.memory_mib for node in nodes),
        gpus=median(node.gpus for node in nodes),
    )
    return Bin(0, typical, load=1)


def _limits(pool: PoolView) -> Array:
    limits = Array()
    for name in sorted({*pool.licenses, *(one for job in pool.jobs for one in job.licenses)}):
        seats = pool.licenses.get(name)
        limits.append(
            Struct(
                Name=name,
                Limit=seats.seats if seats else 0,
                UnlimitedLimit=seats is None,
                NonCloudStubHolders=Array(["elsewhere"] * (seats.elsewhere if seats else 0)),
            )
        )
    return limits


def _slaves(
    pool: PoolView, nodes: Iterable[NodeState], entries: Mapping[str, Sequence[Job]]
) -> Array:
    regions = {node: name for name, region in pool.regions.items() for node in region.nodes}
    work = {
        node: (name, part.licenses)
        for name, parts in entries.items()
        for part in parts
        for node in part.runs_on
    }
    slaves = Array()
    for node in nodes:
        job, licenses = work.get(node.name, ("", ()))
        slaves.append(
            Struct(
                Name=node.name,
                CloudRegion=regions.get(node.name, ""),
                CloudSlave=True,
                CurrentJobId=job,
                CurrentJobName=job,
                GroupName=node.group or "",
                SlaveLimitGroupStubs=Array(licenses),
            )
        )
    return slaves


def _plain(number: float) -> float:
    """Deadline's are integers, which a plugin may count with."""
    return int(number) if number % 1 == 0 else number

"""Running work and demand, parsed from the answer to `squeue.queue`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from math import ceil
from statistics import median
from typing import Literal

from reconciler.drivers.slurm import resources
from reconciler.drivers.slurm.cluster import Cluster
from reconciler.drivers.slurm.reads import SEPARATOR
from reconciler.drivers.slurm.squeue import OWN_FIELDS, SHARED_FIELDS
from reconciler.model.frozen import frozen
from reconciler.model.names import expand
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
    "PartitionConfig",
    "PartitionNodeLimit",
)
_THROTTLED = "JobArrayTaskLimit"


@frozen
class _Request:
    """What a job asks for, and what it waits for. Resources are per node."""

    groups: tuple[str, ...]
    running: bool
    nodes: int
    cpus: float
    memory_mib: int
    gpus: int
    gpu_type: str | None
    features: tuple[str, ...]
    exclusive: bool
    only_on: tuple[str, ...]
    reason: str
    hopeless: bool
    """No node that we could bring would let it start."""


class Queue:
    """Reads jobs in the policy's terms. `groups` is by partition, and `names` by Slurm's name."""

    def __init__(
        self, cluster: Cluster, groups: Mapping[str, str], names: Mapping[str, str]
    ) -> None:
        self._cluster, self._groups, self._names = cluster, groups, names
        self._request = cache(self._parse_request)
        self._nodes = cache(self._in_fleet)
        self._time = cache(_time)
        self._seconds = cache(resources.seconds)

    def jobs(self, text: str) -> list[Job]:
        """Raises ValueError on a line that is not understood."""
        # A line with no separator is the rest of a reason that holds a newline.
        lines = (line for line in text.split("\n") if SEPARATOR in line)
        split = (line.split(SEPARATOR, len(OWN_FIELDS)) for line in lines)
        rows = [(row, request) for row in split if (request := self._request(row[-1]))]
        if text.strip() and SEPARATOR not in text:
            raise ValueError("no fields")
        running = Counter(row[0] for row, request in rows if request.running)
        typical = median([int(row[3]) for row, _ in rows if row[3] != "0"] or [1])
        return [job for row, request in rows for job in self._jobs(row, request, running, typical)]

    def _jobs(
        self, row: list[str], request: _Request, running: Counter[str], typical: float
    ) -> Iterator[Job]:
        number, tasks, user, priority, submitted, started, eligible, deadline, *rest = row
        limit, dependency, on, _ = rest
        runs_on = self._nodes(on) if request.running else ()
        if request.running and not runs_on:
            return
        count, throttle = (1, None) if tasks == "N/A" else resources.array_tasks(tasks)
        allowed = count if throttle is None else min(count, max(0, throttle - running[number]))
        state = self._state(request, priority, eligible, throttled=throttle is not None)
        reason = request.reason
        # Until the scheduler's next pass, a new job's reason is Resources or None all the same.
        if state == "pending" and "(unfulfilled)" in dependency:
            state, reason = "blocked", "Dependency"
        job = Job(
            id=f"{number}_{tasks}" if tasks.isdigit() else number,
            group=request.groups[0],
            state=state if allowed else "blocked",
            user=user,
            count=allowed if allowed and state == "pending" else count,
            nodes=len(runs_on) or request.nodes,
            cpus=request.cpus,
            memory_mib=request.memory_mib,
            gpus=request.gpus,
            gpu_type=request.gpu_type,
            features=request.features,
            exclusive=request.exclusive,
            only_on=request.only_on,
            also_in=request.groups[1:],
            priority=_scaled(int(priority), typical),
            runtime_s=self._seconds(limit),
            submitted=self._time(submitted),
            deadline=self._time(deadline),
            started=self._time(started) if request.running else None,
            runs_on=runs_on,
            reason=reason,
        )
        yield job
        if job.count < count:
            yield replace(job, state="blocked", count=count - job.count, reason=_THROTTLED)

    def _state(
        self, request: _Request, priority: str, eligible: str, *, throttled: bool
    ) -> Literal["pending", "running", "blocked"]:
        if request.running:
            return "running"
        if request.hopeless or priority == "0":
            return "blocked"
        if request.reason == "BeginTime":
            wants = eligible.isdigit() and int(eligible) <= self._cluster.time + BEGINS_SOON_S
        elif request.reason == _THROTTLED:
            wants = throttled
        else:
            wants = request.reason.startswith(_WANTS_NODES) and "maintenance" not in request.reason
        return "pending" if wants else "blocked"

    def _parse_request(self, text: str) -> _Request | None:
        """None for a job that is in none of our partitions."""
        values = text.split(SEPARATOR, len(SHARED_FIELDS) - 1)
        fields = dict(zip(SHARED_FIELDS, values, strict=True))
        partitions = [name for name in fields["Partition"].split(",") if name in self._groups]
        if not partitions:
            return None
        running = fields["StateCompact"] != "PD"
        nodes = max(1, int(fields["NumNodes"].partition("-")[0]))
        cpus = int(fields["NumCPUs"].partition("-")[0]) / nodes
        gpus, gpu_type = _gpus(fields, nodes)
        required = expand(fields["ReqNodes"]) if fields["ReqNodes"] and not running else []
        pinned = len(required) >= nodes
        only_on = self._nodes(fields["ReqNodes"]) if pinned else ()
        fitting = [name for name in partitions if self._admits(name, nodes)]
        reserved = fields["Reservation"] != "(null)"
        return _Request(
            groups=tuple(self._groups[name] for name in fitting or partitions),
            running=running,
            nodes=min(nodes, len(only_on)) or nodes,
            cpus=cpus if running else max(ceil(cpus), int(fields["MinCpus"])),
            memory_mib=_memory(fields, nodes),
            gpus=gpus,
            gpu_type=gpu_type,
            features=resources.required_features(fields["Feature"], nodes),
            exclusive=self._takes_whole_nodes(fields),
            only_on=only_on,
            reason="" if running else fields["Reason"].strip(),
            hopeless=reserved or not fitting or (pinned and not only_on),
        )

    def _admits(self, partition: str, nodes: int) -> bool:
        most = self._cluster.partitions.get(partition, {}).get("MaxNodes", "")
        return not most.isdigit() or nodes <= int(most)

    def _takes_whole_nodes(self, fields: Mapping[str, str]) -> bool:
        config = self._cluster.config
        shares_memory = "MEMORY" in config.get("SelectTypeParameters", "")
        return (
            fields["OverSubscribe"] == "NO"
            or config.get("SelectType") == "select/linear"
            or (shares_memory and fields["MinMemory"] == "0")
        )

    def _in_fleet(self, hosts: str) -> tuple[str, ...]:
        names = expand(hosts) if "[" in hosts else hosts.split(",")
        return tuple(self._names[name] for name in names if name in self._names)


def _memory(fields: Mapping[str, str], nodes: int) -> int:
    """MinMemory is for a node or for a CPU, and doesn't say which. 0 is all that a node has."""
    least = resources.mebibytes(fields["MinMemory"])
    total = f",{fields['tres-alloc']}".partition(",mem=")[2].partition(",")[0]
    return max(least, ceil(resources.mebibytes(total) / nodes)) if least and total else least


def _gpus(fields: Mapping[str, str], nodes: int) -> tuple[int, str | None]:
    tasks = int(fields["NumTasks"]) if fields["NumTasks"].isdigit() else nodes
    count = 0
    kinds: set[str] = set()
    for key, times in (
        ("tres-per-node", nodes),
        ("tres-per-job", 1),
        ("tres-per-task", max(tasks, nodes)),
        ("tres-alloc", 1),
    ):
        asked = resources.gpus_in(fields[key])
        # An allocation lists its GPUs twice: in all, and by type.
        count = max(count, ceil((asked[""] or asked.total()) * times / nodes))
        kinds.update(filter(None, asked))
    return count, kinds.pop() if len(kinds) == 1 else None


def _scaled(priority: int, typical: float) -> float:
    """Slurm's priorities reach four billion. Keep their order, with the median job at 50."""
    return round(100 * priority / (priority + typical), 2)


def _time(text: str) -> datetime | None:
    return datetime.fromtimestamp(int(text), UTC) if text.isdigit() else None

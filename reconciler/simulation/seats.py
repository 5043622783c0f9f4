"""A node as one system has it, and the work that runs there."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from math import inf

from reconciler.model.backtest import SCAVENGER
from reconciler.model.fleet import Node
from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Cutoff, Job

DEFAULT_CPUS = 32
DEFAULT_MEMORY_MIB = 128 * 1024
_A_CENTURY_S = 100 * 365 * 86400


def takes_part(node: Node) -> bool:
    """In a replay, a node that the inventory holds, retires or has asleep does no work."""
    return not (node.hold or node.retire or is_asleep(node))


def is_asleep(node: Node) -> bool:
    return str(node.vars.get("simulated_asleep")).lower() in ("true", "yes", "on", "1")


@frozen
class Hardware:
    cpus: int
    memory_mib: int
    gpus: int
    features: tuple[str, ...]
    block: str = field(default="", compare=False)

    @classmethod
    def of(cls, node: Node) -> "Hardware":
        memory = node.memory_mib or DEFAULT_MEMORY_MIB
        cpus, gpus = node.cpus or DEFAULT_CPUS, node.gpus or 0
        return cls(cpus, memory, gpus, node.features or (), node.block or "")

    def suits(self, job: Job) -> bool:
        """Whether one node's part of the job fits here once nothing else runs."""
        return (
            job.cpus <= self.cpus
            and job.memory_mib <= self.memory_mib
            and job.gpus <= self.gpus
            and (not job.features or all(map(self._has, job.features)))
        )

    def _has(self, alternatives: str) -> bool:
        return any(feature in self.features for feature in alternatives.split("|"))


@dataclass(slots=True, eq=False)
class Task:
    """One task of a job. Times are seconds since the epoch."""

    job: Job
    """All that the queue shows of it."""
    runtime_s: float
    """How long it really runs."""
    serial: int
    only_on: frozenset[str] | None = None
    started: float = 0
    seats: tuple["Seat", ...] = ()
    """Empty unless it is running."""
    limit_s: float = field(init=False)
    """What its own scheduler plans with. No job outlasts it."""
    shape: Hashable = field(init=False)
    """Equal for tasks that fit in the same places."""
    scavenges: bool = field(init=False)
    """It is among its seats' `tasks`, but takes nothing from what they have `free`."""

    def __post_init__(self) -> None:
        job = self.job
        if job.service:
            self.runtime_s = _A_CENTURY_S
        self.scavenges = job.group == SCAVENGER
        self.limit_s = max(job.runtime_s, self.runtime_s)
        needs = job.nodes, job.cpus, job.memory_mib, job.gpus, job.features, job.exclusive
        self.shape = (*needs, job.one_block, id(self.only_on))

    @property
    def due(self) -> float:
        return self.started + self.limit_s

    def may_use(self, seat: "Seat") -> bool:
        return (self.only_on is None or seat.node in self.only_on) and seat.hardware.suits(self.job)


@dataclass(slots=True)
class Room:
    """What a node has free."""

    cpus: float
    memory_mib: int
    gpus: int
    tasks: int = 0

    def copy(self) -> "Room":
        """Six times as quick as `replace`."""
        return Room(self.cpus, self.memory_mib, self.gpus, self.tasks)

    def holds(self, job: Job) -> bool:
        return (
            job.cpus <= self.cpus
            and job.memory_mib <= self.memory_mib
            and job.gpus <= self.gpus
            and not (job.exclusive and self.tasks)
        )

    def charge(self, job: Job, hardware: Hardware, tasks: int) -> None:
        """One more task, or with -1 one fewer."""
        cpus = hardware.cpus if job.exclusive else job.cpus
        # Rounding keeps fractions of a CPU from adding up to less than the whole node.
        self.cpus = round(self.cpus - tasks * cpus, 6)
        self.memory_mib -= tasks * job.memory_mib
        self.gpus -= tasks * job.gpus
        self.tasks += tasks


@dataclass(slots=True, eq=False)
class Seat:
    """A node in one system. Each system keeps its own books, as real ones do."""

    node: str
    system: str
    hardware: Hardware
    hosts_spares: bool
    group: str | None = None
    drained: bool = False
    """By us."""
    fenced_for: str | None = None
    """The destination that a scheduler's fence names, as in a sighting."""
    held: str = ""
    """The reason of an administrator's drain."""
    reachable: bool = True
    ready_at: float = 0
    """It takes no work before this, having just joined."""
    cutoff: Cutoff | None = None
    longest_s: float = inf
    """It starts no task with a longer limit."""
    tasks: list[Task] = field(default_factory=list)
    free: Room = field(init=False)

    def __post_init__(self) -> None:
        self.free = Room(self.hardware.cpus, self.hardware.memory_mib, self.hardware.gpus)

    @property
    def open(self) -> bool:
        """A scheduler may also give work to a node that is in none of our groups."""
        return bool(self.group or self.hosts_spares) and not (self.drained or self.held)

    @property
    def in_service(self) -> bool:
        return self.open and self.group is not None

    def takes(self, task: Task, start: float) -> bool:
        """Whether the task would end in time, if it began then."""
        ends = start + task.limit_s
        in_time = self.cutoff is None or ends <= self.cutoff.at.timestamp()
        return in_time and task.limit_s <= self.longest_s

    @property
    def is_limited(self) -> bool:
        return self.cutoff is not None or self.longest_s < inf

    def free_by(self, job: Job) -> float:
        """When, going by the limits of its running tasks, it has room for a job that suits it."""
        if self.free.holds(job):
            return self.ready_at
        room = self.free.copy()
        for task in sorted(
            (each for each in self.tasks if not each.scavenges), key=lambda t: t.due
        ):
            room.charge(task.job, self.hardware, -1)
            if room.holds(job):
                break
        return max(task.due, self.ready_at)

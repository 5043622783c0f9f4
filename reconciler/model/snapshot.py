"""Everything observed at one moment. Field names are those of the snapshot document."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from reconciler.model.frozen import frozen
from reconciler.model.scale import Reading
from reconciler.model.steps import Progress

State = Literal["idle", "busy", "draining", "held", "unknown", "off"]
SIDELINED = ("held", "unknown")
"""The states in which a node is not ours to move."""

ABSENCE_GRACE_S = 600
"""For this long a member that doesn't answer keeps its place, so a reboot re-splits nothing."""

OPTED_OUT = "opted out"
"""The `reason` of a node whose user has taken it back."""

MOVE_S = 120
"""How long a move is taken to last until one has been measured."""

CUTOFF_S = 3600
"""How long a cutoff lasts once it has begun, so that it costs little if no run comes."""
CLOCKS_DIFFER_S = 60

RESERVATION_LEAD_S = 3600
"""A lent node starts back this long before its reservation, or earlier if it needs longer."""


@frozen
class Cutoff:
    """A fence that has yet to start: its node takes only work that will have ended by then."""

    at: datetime
    to: str | None
    """Where the node is due then. None is spare."""
    begun: bool = False
    """Its time has come, give or take `CLOCKS_DIFFER_S`, and it now counts as a fence."""


def satisfies(found: Cutoff | None, wanted: Cutoff | None) -> bool:
    """Whether a node's cutoff needs no change. One that has begun is lifted as a fence is."""
    if not (found and wanted):
        return not wanted and (not found or found.begun)
    return (found.at, found.to) == (wanted.at, wanted.to)


@frozen
class Lease:
    """A fair-share grant, which nobody contests before `until`."""

    user: str
    until: datetime


@frozen
class Bar:
    """Why a node can't go to a group (None is spare) for now, or be restarted in its own."""

    group: str | None
    reason: str
    until: datetime | None = None
    """When it lapses. None where only a person lifts it."""


def why_barred(bars: Iterable[Bar], group: str | None) -> str:
    return next((bar.reason for bar in bars if bar.group == group), "")


@frozen
class Resource:
    """What a scheduler counts besides CPUs, memory and whole GPUs, such as a MIG slice."""

    name: str
    count: int

    @property
    def is_special(self) -> bool:
        """Every Kubernetes node has these two, and any pod may ask for them."""
        return self.name not in ("pods", "ephemeral-storage")


@frozen
class Reservation:
    """The next time that someone else has booked a node for. It may have begun."""

    name: str
    start: datetime
    groups: tuple[str | None, ...]
    """Where the node may be by then. None is spare."""


@frozen
class Stuck:
    """What the policy wants, and won't get without a person."""

    subject: str
    """A node, a group, a pool or a job."""
    reason: str


@frozen
class NodeState:
    name: str
    state: State
    group: str | None = None
    """None is spare. Last known for a held or unknown node, and the source for a draining one."""
    cpus: int | None = None
    memory_mib: int | None = None
    gpus: int | None = None
    gpu_types: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    reason: str = ""
    """Why it is held, unknown or removed."""
    since: datetime | None = None
    """When we moved it into its group. None has outstayed `min_stay`."""
    idle_since: datetime | None = None
    absent_since: datetime | None = None
    """Since when it has been unreadable or not responding."""
    to: str | None = None
    """Where a draining node is headed. None is spare."""
    empty: bool = False
    """A draining node's work has ended."""
    lease: Lease | None = None
    removed: bool = False
    """It is on its way out of service, by `reconcile node remove` or because it has opted out."""
    also_in: tuple[str, ...] = ()
    """Further groups that it is a member of: a conflict to resolve."""
    barred: tuple[Bar, ...] = ()
    stale: tuple[str, ...] = ()
    """Paths of its group's `files` that differ from their templates."""
    unsettled: str = ""
    """What is amiss with its membership, which placing it again in its own group mends."""
    conflict: str = ""
    """How it is open to two systems at once."""
    listed_in: tuple[str, ...] = ()
    """Groups that it is away from, but whose scheduler still accepts jobs that need it."""
    reservation: Reservation | None = None
    awaited: str = ""
    """Running work that `preempt: requeue` can't take off it, by name."""
    cutoff: Cutoff | None = None
    resources: tuple[Resource, ...] = ()
    draining_since: datetime | None = None
    stopped_at: datetime | None = None
    """When its work was first told to stop, at the end of a drain's time."""
    immovable: str = ""
    """Why `consolidate` can't move its services to other nodes just now."""
    block: str = ""
    """Its place in the network, from the top down, such as `spine1/leaf3`."""
    asleep: bool = False
    """It is unknown only because it doesn't answer, as is usual for its group."""
    quarantined: bool = False
    """It is held because one of its steps failed."""
    progress: Progress | None = None
    maintained: tuple[str, ...] = ()
    """The maintenance that it has had, by name."""
    unchecked: str = ""
    """Why a `done_when` gave no answer."""
    scavenged: bool = False
    """It is owned, and busy only with work that its scheduler would preempt for any group's job."""

    @property
    def step(self) -> str:
        """The last of the site's steps that was started, until the node is back in service."""
        return self.progress.step if self.progress and not self.progress.is_at_rest else ""

    @property
    def maintenance(self) -> str:
        """The one whose steps have begun."""
        return self.progress.maintenance if self.progress and self.progress.step else ""


@frozen
class Job:
    """`count` identical tasks, each spanning `nodes` nodes. Resources are per task and node.

    A job with both running and queued tasks is two entries with one `id`. A `blocked` job waits for
    something that more nodes would not bring, and is not demand.
    """

    id: str
    group: str
    state: Literal["pending", "running", "blocked"]
    user: str = ""
    count: int = 1
    nodes: int = 1
    cpus: float = 1
    memory_mib: int = 0
    gpus: int = 0
    gpu_type: str | None = None
    features: tuple[str, ...] = ()
    """All are needed: `a|b` is either on each node, `[a|b]` the same one on all, `a*2` on two."""
    exclusive: bool = False
    """Each task needs its nodes to itself."""
    only_on: tuple[str, ...] = ()
    """When given, the only nodes that it can run on."""
    also_in: tuple[str, ...] = ()
    """Further groups that could run it. It still counts once."""
    priority: float = 50
    runtime_s: float = 0
    submitted: datetime | None = None
    deadline: datetime | None = None
    started: datetime | None = None
    runs_on: tuple[str, ...] = ()
    concurrent: int | None = None
    """How many tasks one node runs at once. None lets the resources decide."""
    licenses: tuple[str, ...] = ()
    """Each node that works on the job takes one of each."""
    regions: tuple[str, ...] | None = None
    """Where its assets are ready. None is everywhere."""
    pre_job: Literal["pending", "running"] | None = None
    post_job: Literal["pending", "running"] | None = None
    reason: str = ""
    """Why it waits, in its scheduler's words."""
    resources: tuple[Resource, ...] = ()
    not_on: tuple[str, ...] = ()
    including: tuple[str, ...] = ()
    """Nodes that must be among those that it spans."""
    requeueable: bool = False
    """It is running, and may go back to the queue, where it would need nodes again."""
    unschedulable: bool = False
    """Its scheduler has found no room for it on the members that are in service."""
    one_block: bool = False
    """All the nodes of a task must be in one block."""
    service: bool = False
    """It has no end, so no drain waits for it."""
    restarts_on: str = ""
    """Where a service could move to, if it needs more of a node than room."""
    overhead_cpus: float = 0
    overhead_mib: int = 0
    """The parts of `cpus` and `memory_mib` that are its node's own, and would not move with it."""

    @property
    def label(self) -> str:
        return f"job {self.id} of {self.user}" if self.user else f"job {self.id}"


@frozen
class Problem:
    """Something that could not be read or is set up wrongly. The run exits 1."""

    message: str
    unread_groups: tuple[str, ...] = ()
    """Their membership is unknown, so nothing joins or leaves them."""
    unread_demand: tuple[str, ...] = ()
    """Their queues are unknown, so no decision that rests on those queues is made."""


@frozen
class LicenseUse:
    """Seats of a licence that are taken outside the fleet."""

    name: str
    elsewhere: int


@frozen
class Target:
    group: str
    nodes: int


@frozen
class MoveTime:
    """How long nodes have lately taken to join a group, once they were empty."""

    group: str
    seconds: float


@frozen
class Snapshot:
    time: datetime
    nodes: tuple[NodeState, ...]
    jobs: tuple[Job, ...] = ()
    problems: tuple[Problem, ...] = ()
    exclusive: tuple[str, ...] = ()
    """Groups whose scheduler would preempt a newcomer's running work, so it must drain first."""
    licenses: tuple[LicenseUse, ...] = ()
    cursor: str | None = None
    """The node after which round next fit goes on."""
    moves_last_hour: int = 0
    applied_policy: str | None = None
    """The digest of the last policy whose plan passed the guards and was applied."""
    applied_targets: tuple[Target, ...] = ()
    """That plan's targets."""
    frozen: str | None = None
    """Who froze the fleet, when and why."""
    simulated: bool = False
    stuck: tuple[Stuck, ...] = ()
    """What the cluster itself shows to be stuck. The planner adds its own."""
    refuses_wide: tuple[str, ...] = ()
    """Groups whose scheduler refuses a job that is wider than the group is just then."""
    scales: tuple[Reading, ...] = ()
    move_times: tuple[MoveTime, ...] = ()
    version: Literal[1] = 1

    def exclusive_for(self, node: NodeState, destination: str | None) -> tuple[str, ...]:
        """None where the destination could preempt the node's work already, or is welcome to."""
        is_exposed = node.scavenged or (node.group and destination in node.listed_in)
        return () if is_exposed else self.exclusive

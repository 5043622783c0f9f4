"""What the engine asks of a driver.

A driver runs one system (a Slurm cluster, a Kubernetes cluster, one service) and the policy's
groups in it. It reports what it sees and takes single steps. The engine chooses each node's next
step from what every driver last saw, so each step must be safe to repeat.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from reconciler.drivers.node_shell import NodeShell
from reconciler.model.finding import Finding
from reconciler.model.fleet import Fleet, Host
from reconciler.model.frozen import frozen
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.snapshot import (
    Bar,
    Cutoff,
    Job,
    LicenseUse,
    Problem,
    Reservation,
    Resource,
    Stuck,
)
from reconciler.remote.commands import Command, Result, Runner


@frozen
class Breach:
    """A time in which the system may start work on a node in spite of our fence."""

    in_s: float
    """How long after the reading it begins. Zero or less once it has."""
    reason: str


@frozen
class Sighting:
    """One node, as one system sees it."""

    groups: tuple[str, ...] = ()
    """The driver's groups that it is a member of. A service that is still stopping counts."""
    open: bool = False
    """The system may give it new work, even outside our groups. False once it is drained."""
    drained: bool = False
    """It is drained, and by us."""
    busy: bool | None = False
    """The system's work is running on it. None where only the group's queue can tell."""
    changing: bool = False
    """It is starting or stopping: look again soon, and take no step meanwhile."""
    held: str = ""
    """Why it is not ours to move: someone else's drain, down, reserved, opted out."""
    absent: bool = False
    """It is held only because it is not responding."""
    halted: bool = False
    """It is held because someone stopped or paused it, which won't show once it is removed."""
    unknown: str = ""
    """Why it could not be read. No other field then means anything."""
    barred: tuple[Bar, ...] = ()
    """The driver's groups that it can't join now."""
    anchored: str = ""
    """Why it can't be lent to another system."""
    stale: tuple[str, ...] = ()
    """A member's files that differ from their templates."""
    unsettled: str = ""
    """What is amiss with its membership (or its being spare), which `add` mends."""
    error: str = ""
    """Why the step that returned this sighting failed."""
    stopped: str = ""
    """What the `stop` that returned this sighting did to which work, if the driver can tell."""
    scavenged: bool = False
    """It is busy only with work that its scheduler would preempt for any group's job."""
    cpus: int | None = None
    memory_mib: int | None = None
    gpus: int | None = None
    gpu_types: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    resources: tuple[Resource, ...] = ()
    block: str = ""
    """Its place in the network, from the top down, such as `spine1/leaf3`."""
    fenced_for: str | None = None
    """The destination that our fence names, where empty is spare. None if it names none."""
    refence: str = ""
    """Why our fence must be written again, which `drain` does."""
    listed_in: tuple[str, ...] = ()
    """The driver's groups that it has left, but whose scheduler still accepts jobs that need it."""
    reservation: Reservation | None = None
    awaited: str = ""
    """Running work that `evict` can't take off it, by name, and when that ends."""
    immovable: str = ""
    """Why `evict` can't move its services elsewhere, in a group that consolidates."""
    opted_out: bool = False
    """It is to drain, leave and stay out."""
    stuck: str = ""
    """Why it stays held until a person acts, where nobody meant to hold it."""
    cutoff: Cutoff | None = None
    """Ours: the one that is to come, or else one that has begun."""
    asleep: bool = False
    """It is unknown because it doesn't answer, and its hosts are often off."""
    rebooted: bool = False
    """It is behind our fence, and held only because the system saw it reboot or fall silent."""
    breach: Breach | None = None
    """The next one. The node is not lent, and none of the site's steps is run, into it."""


Sightings = Mapping[str, Sighting]
"""By inventory name."""


def with_errors(seen: Sightings, errors: Mapping[str, str]) -> Sightings:
    return {name: replace(one, error=errors.get(name) or one.error) for name, one in seen.items()}


def all_unknown(names: Iterable[str], error: Exception) -> Sightings:
    """What a step returns when its system can't be read."""
    return dict.fromkeys(names, Sighting(unknown=str(error), error=str(error)))


@frozen
class Observation:
    """A driver that can't read its system names its groups in a problem, and sights no node."""

    nodes: Sightings = field(default_factory=dict)
    jobs: Sequence[Job] = ()
    problems: Sequence[Problem] = ()
    exclusive: Sequence[str] = ()
    licenses: Sequence[LicenseUse] = ()
    cluster: str = ""
    """What tells a scheduler from any other, whichever way it was reached."""
    refuses_wide: Sequence[str] = ()
    stuck: Sequence[Stuck] = ()


def all_unread(groups: Iterable[str], error: object) -> Observation:
    """What `observe` returns when its system can't be read."""
    names = tuple(groups)
    return Observation(problems=[Problem(str(error), names, names)])


@dataclass(slots=True)
class Fences:
    """Which fences are ours. The engine fills this in from the state, before each reading."""

    fleet: str = "00000000"
    """Eight hexadecimal digits, which each of our fences bears. Any other fence is a hold."""
    inherited: Collection[str] = ()
    """The nodes on which a state of release 0.1 has a drain or a cordon of ours."""


@frozen
class Context:
    """All that a driver has of the world."""

    runner: Runner
    fleet: Fleet
    hosts: Mapping[str, Host]
    """The whole inventory."""
    recorded: Mapping[str, Collection[str]] = field(default_factory=dict)
    """Each group's members as the last run left them, less those that we may have removed."""
    drained: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For each group, the nodes that an earlier run may have left drained there."""
    may_write: Callable[[], bool] = lambda: True
    """Whether the run holds the lock. `runner` asks by itself: this is for any other write."""
    fences: Fences = field(default_factory=Fences)
    owners: Mapping[str, Group] = field(default_factory=dict)
    """The owner of each node that has one. It may be a group of another driver."""


class Driver(ABC):
    """Each step re-reads a node just before it writes, and leaves alone one that has become held
    (unless the move's cause is `retire`). It reads back afterwards, also after a failure, and
    returns a sighting of every node that it was given. Faults are sightings, never exceptions.
    """

    shows_drains: ClassVar[bool] = True
    """False where a drain leaves no trace to read. The engine then remembers it."""

    hosts_spares: ClassVar[bool] = False
    """True where a spare node goes back into service, in none of our groups."""

    notices_reboots: ClassVar[bool] = False
    """True where a node that has been rebooted needs `revive`."""

    shell: ClassVar[NodeShell | None] = None
    """How the site's steps run on its nodes, where that is not in a POSIX shell."""

    def __init__(self, groups: Sequence[Group], context: Context) -> None:
        self.groups = {group.name: group for group in groups}
        self.context = context

    @property
    def asks_nodes(self) -> bool:
        """It reads each node itself, so one that is off or rebooting is unknown to it."""
        return not self.shows_drains

    def probes(self, nodes: Sequence[str], *, queue: bool) -> Sequence[Command]:
        """The reads that `observe` needs. All drivers' probes of a host share one round trip."""
        return ()

    @abstractmethod
    def observe(
        self, nodes: Sequence[str], answers: Sequence[Result], *, queue: bool
    ) -> Observation:
        """Sight `nodes`, from the answers to `probes`, and with `queue` list the jobs too.

        A scheduler also sights every other node of the fleet that it knows, since none may work
        for two systems.
        """

    @abstractmethod
    def drain(self, moves: Sequence[Move]) -> Sightings:
        """Stop the system giving these nodes new work. Running work goes on.

        A fence of ours that is there already is made to name the move's destination.
        """

    @abstractmethod
    def remove(self, moves: Sequence[Move]) -> Sightings:
        """Take drained nodes out of the driver's groups, and leave them drained.

        A node that turns out to be busy is left as it is, unless stopping it is safe.
        """

    @abstractmethod
    def add(self, moves: Sequence[Move]) -> Sightings:
        """Put each node in service in its destination, and in no other group of this driver.

        This lifts our own drain, and never restarts a running member or rewrites its files. A
        driver that `hosts_spares` is also given moves whose destination is None.
        """

    def evict(self, moves: Sequence[Move]) -> Sightings:
        """Requeue the work on drained nodes. Where a system can't, the work is awaited.

        A group that consolidates is also asked for moves without `evict`, to move only services.
        """
        return {}

    def stop(self, moves: Sequence[Move]) -> Sightings:
        """End the work that has outlasted a drain's timeout: requeue what can be, stop the rest."""
        return self.evict(moves)

    def cut_off(self, moves: Sequence[Move]) -> Sightings:
        """Where the spec `backfills`: give each node its move's `cutoff` and no other, held or not.

        One that has begun is a fence, which only `drain` and `add` replace.
        """
        return {}

    def revive(self, moves: Sequence[Move]) -> Sightings:
        """Tell the system that these fenced, empty nodes were rebooted on purpose.

        Each is then `absent` until the system has heard from it since that boot.
        """
        return {}

    def diagnose(self, nodes: Sequence[str]) -> Sequence[Finding]:
        """Read-only checks for `reconcile doctor`."""
        return ()

"""What `reconcile init` asks of a driver: the groups that a live system has today."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field
from importlib import import_module

from reconciler.drivers.descriptor import Descriptor
from reconciler.drivers.interface import Context, Driver, Observation, Sightings
from reconciler.model.errors import FailedError
from reconciler.model.fleet import Fleet, Host
from reconciler.model.frozen import frozen
from reconciler.remote.commands import Runner


@frozen
class FoundGroup:
    name: str
    """What its system calls it."""
    nodes: Sightings
    """Every node that could join it, and its members, by inventory name."""
    members: frozenset[str]
    settings: Mapping[str, str] = field(default_factory=dict)
    """Its driver's keys, but for the one that names the host."""
    advice: Sequence[str] = ()
    """Comments to go under those."""
    name_key: str = ""
    """The key that takes `name`, should the group have to be called something else."""
    adopts: frozenset[str] = frozenset()
    """Nodes that work for its system in no group. It owns those that no other group does."""


@frozen
class Found:
    title: str
    """Such as `the Slurm cluster campus`."""
    groups: Sequence[FoundGroup]
    known: frozenset[str]
    """All the nodes that the system has, by inventory name where they have one."""
    cluster: str | None = None
    """The `reconcile_cluster` of its host."""
    left_alone: Mapping[str, str] = field(default_factory=dict)
    """The system's other groups, each with why."""
    silent: Mapping[str, str] = field(default_factory=dict)
    """Hosts that could not be reached, each with why."""


class Source(ABC):
    """A driver's folder has one in `discovery.py`, as `SOURCE`. It only reads.

    Its methods raise FailedError where the system can't be read.
    """

    def __init__(self, runner: Runner, hosts: Sequence[Host], wanted: Collection[str] = ()) -> None:
        """A scheduler gets its one host. A worker gets every host, and the services `wanted`."""
        self.runner, self.hosts, self.wanted = runner, hosts, wanted

    def names(self) -> Iterable[str]:
        """Its nodes as it spells them, for a site that has no inventory yet."""
        return ()

    @abstractmethod
    def discover(self, fleet: Fleet) -> Found: ...

    def context(self, fleet: Fleet) -> Context:
        return Context(self.runner, fleet, {host.name: host for host in self.hosts})

    def observe(self, driver: Driver, *, queue: bool = False) -> Observation:
        nodes = list(driver.context.fleet)
        answers = self.runner.run(driver.probes(nodes, queue=queue))
        seen = driver.observe(nodes, answers, queue=queue)
        if unread := [problem.message for problem in seen.problems if problem.unread_groups]:
            raise FailedError(unread[0])
        return seen


def source_of(kind: type[Descriptor]) -> type[Source]:
    source: type[Source] = import_module(f"{kind.module().rpartition('.')[0]}.discovery").SOURCE
    return source

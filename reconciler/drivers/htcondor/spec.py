"""An `htcondor` group's keys."""

from collections.abc import Collection
from typing import ClassVar, Self

from reconciler.drivers.descriptor import Descriptor
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group
from reconciler.schema import shapes as a
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope


@frozen
class HTCondorSpec(Descriptor):
    kind = "htcondor"
    summary = "An HTCondor pool."
    keys: ClassVar[a.Schema] = {
        "host": a.text("Where the commands run."),
        "collector": a.form(
            "string",
            r"[A-Za-z0-9][A-Za-z0-9_.-]*(?::[0-9]{1,5})?",
            "a host name, or host:port",
            "The pool's collector, if it is not that host's own.",
        ),
    }
    required = ("host",)
    host_key, hosts_group, noun = "host", "htcondor_hosts", "pool"

    hosts: tuple[str, ...]
    """Where HTCondor's tools run: the first that answers."""
    collector: str | None = None

    @classmethod
    def read(cls, name: str, group: Entry, scope: Scope, earlier: Collection[Group]) -> Self:
        return cls(scope.hosts(group["host"]), group["collector"].get())

    @property
    def identity(self) -> str:
        return "htcondor pool"

    @property
    def logins(self) -> tuple[str, ...]:
        return self.hosts

    def clashes_with(self, other: Self, *, share_nodes: bool) -> bool:
        return self.collector == other.collector and not set(self.hosts).isdisjoint(other.hosts)


DESCRIPTOR = HTCondorSpec

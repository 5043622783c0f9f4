"""A `slurm` group's keys."""

from collections.abc import Collection
from typing import ClassVar, Self

from reconciler.drivers.descriptor import Descriptor
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group
from reconciler.schema import shapes as a
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope, some

# These reach slurm.conf and scontrol as bare words.
_PARTITION = r"[A-Za-z0-9_][A-Za-z0-9_.+-]*"
_PATH = r"(?:/[A-Za-z0-9_.+@:-]+)+"


@frozen
class SlurmSpec(Descriptor):
    kind = "slurm"
    summary = "A Slurm partition."
    keys: ClassVar[a.Schema] = {
        "controller": a.texts("An Ansible pattern. The first host that answers is used."),
        "partition": a.form("string", _PARTITION, "a partition's name", "Its partition."),
        "membership_file": a.form(
            "string",
            _PATH,
            "an absolute path with no spaces or quotes",
            "A file of NodeSet lines that slurm.conf includes.",
        ),
    }
    required = ("controller",)
    host_key, hosts_group, noun = "controller", "controllers", "partition"
    # An empty partition rejects submissions, so its demand would never show.
    default_min = 1
    backfills = True

    controllers: tuple[str, ...]
    partition: str
    membership_file: str | None = None

    @classmethod
    def read(cls, name: str, group: Entry, scope: Scope, earlier: Collection[Group]) -> Self:
        if not name.isascii() and not group["partition"].given:
            group.report("this name can't be a partition's. Give \"partition\".")
        controllers = _as_earlier(group["controller"], scope.hosts(group["controller"]), earlier)
        return cls(controllers, group["partition"].get(name), group["membership_file"].get())

    @property
    def identity(self) -> str:
        return f"slurm partition {self.partition}"

    @property
    def system(self) -> tuple[str, ...]:
        return self.controllers

    @property
    def logins(self) -> tuple[str, ...]:
        return self.controllers

    @property
    def queue_name(self) -> str:
        return self.partition

    def cant_return_within(self, recall_s: float) -> str:
        return "Slurm counts time limits in minutes, so it needs 1m or more" * (recall_s < 60)

    def clashes_with(self, other: Self, *, share_nodes: bool) -> bool:
        return bool(self.controllers) and self.controllers == other.controllers


def _as_earlier(
    entry: Entry, controllers: tuple[str, ...], earlier: Collection[Group]
) -> tuple[str, ...]:
    """Partitions of one cluster are known by having the very same controllers."""
    for other in earlier:
        theirs = other.driver.controllers if isinstance(other.driver, SlurmSpec) else ()
        if set(theirs) == set(controllers):
            return theirs
        if set(theirs) & set(controllers):
            entry.fail(
                f"shares a host with the controllers of {other.name} ({some(theirs)}). "
                "Groups of one cluster must name the same controllers."
            )
    return controllers


DESCRIPTOR = SlurmSpec

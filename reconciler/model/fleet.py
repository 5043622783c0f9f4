"""Machines, as the inventory describes them."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Literal, Self

from reconciler.model.frozen import frozen
from reconciler.model.snapshot import NodeState

Connection = Literal["paramiko", "openssh", "local", "simulated"]


@frozen
class Host:
    """How to reach a machine. None leaves a setting to the SSH configuration."""

    name: str
    connection: Connection = "paramiko"
    address: str | None = None
    port: int | None = None
    user: str | None = None
    key_file: str | None = None
    ssh_args: tuple[str, ...] = ()
    become: bool = False
    become_user: str | None = None
    cluster: str | None = None
    """The ClusterName that a controller must report."""


@frozen
class Node:
    """A machine of the fleet. Hardware that the inventory leaves out is None."""

    name: str
    scheduler_name: str | None = None
    cpus: int | None = None
    memory_mib: int | None = None
    gpus: int | None = None
    features: tuple[str, ...] | None = None
    block: str | None = None
    hold: bool = False
    retire: bool = False
    may_be_held: str = ""
    """Why it may be on hold for all that we know. It counts as usual, but its moves wait."""
    sealed: bool = False
    """Some of its variables are in a vault that this run can't open."""
    vars: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)
    """Every inventory variable, for templates. These may be secret: never store or print them."""
    bmc: str | None = None
    """HOST, with a port and the path of a Redfish system where it needs them."""
    mac: str | None = None

    def with_hardware(self, seen: NodeState) -> Self:
        """This node, with what the inventory leaves out filled in from what was seen."""
        return replace(
            self,
            cpus=seen.cpus if self.cpus is None else self.cpus,
            memory_mib=seen.memory_mib if self.memory_mib is None else self.memory_mib,
            gpus=seen.gpus if self.gpus is None else self.gpus,
            features=seen.features if self.features is None else self.features,
            block=self.block or seen.block or None,
        )

    @property
    def aliases(self) -> tuple[str, ...]:
        """The names that a scheduler may know it by, in the order to try them."""
        if self.scheduler_name:
            return (self.scheduler_name,)
        return (self.name, self.name.partition(".")[0])


Fleet = Mapping[str, Node]
"""The nodes that a policy may move, by inventory name."""

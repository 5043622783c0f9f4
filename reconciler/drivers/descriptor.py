"""What a kind of driver says of itself. Nothing outside its folder asks which kind a group has."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import ClassVar, Self

from reconciler.model.policy import Group
from reconciler.model.specs import DriverSpec
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope
from reconciler.schema.shapes import Schema


class Descriptor(DriverSpec):
    """The class gives the driver's keys, and an instance one group's values.

    `DriverSpec` has the capabilities, with their defaults. Every command that reads a policy
    imports every descriptor, so one must not import its driver.
    """

    __slots__ = ()

    summary: ClassVar[str]
    keys: ClassVar[Schema]
    """JSON Schema of each key of its own, from `reconciler.schema.shapes`."""
    required: ClassVar[Sequence[str]] = ()

    # For `reconcile init`, where the folder has a `discovery.py`.
    host_key: ClassVar[str] = ""
    """The key that names a scheduler's host. With one, `init` has the option `--from-KIND`."""
    hosts_group: ClassVar[str] = ""
    """The inventory group in which `init` lists that host."""
    finds_workers: ClassVar[bool] = False
    """`init -i` looks for its groups on the inventory's hosts."""
    noun: ClassVar[str] = "group"
    """Its system's word for a group."""

    @classmethod
    @abstractmethod
    def read(cls, name: str, group: Entry, scope: Scope, earlier: Collection[Group]) -> Self | None:
        """The group's keys, already checked against `keys`. None where a mistake was reported."""

    @classmethod
    def module(cls) -> str:
        """Where `drivers(groups, context)` is, which makes the drivers of all its groups."""
        return f"{cls.__module__.rpartition('.')[0]}.driver"

    @classmethod
    def of(cls, group: Group) -> Self:
        assert isinstance(group.driver, cls)
        return group.driver

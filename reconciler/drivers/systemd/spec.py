"""A `systemd` group's keys."""

from collections.abc import Collection
from typing import ClassVar, Self

from reconciler.drivers.services.spec import HOOK_KEYS, Hooks, ServiceSpec, read_hooks
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group
from reconciler.schema import shapes as a
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope

# It reaches systemctl as a bare word.
UNIT = r"[A-Za-z0-9_][A-Za-z0-9_.:@\\-]*"
_UNIT_TYPES = (".service", ".socket", ".target", ".timer", ".path", ".mount")


@frozen
class SystemdSpec(ServiceSpec):
    kind = "systemd"
    summary = "A systemd service on each member."
    keys: ClassVar[a.Schema] = {
        "unit": a.form("string", UNIT, "a unit's name", "The worker's unit."),
        **HOOK_KEYS,
    }
    required = ("unit",)
    finds_workers, noun = True, "worker"

    unit: str
    hooks: Hooks

    @classmethod
    def read(cls, name: str, group: Entry, scope: Scope, earlier: Collection[Group]) -> Self | None:
        unit, hooks = group["unit"].get(), read_hooks(group, scope)
        if not unit:
            return None
        return cls(full_name(unit), hooks)

    @property
    def identity(self) -> str:
        return f"systemd unit {self.unit}"


def full_name(unit: str) -> str:
    return unit if unit.endswith(_UNIT_TYPES) else f"{unit}.service"


DESCRIPTOR = SystemdSpec

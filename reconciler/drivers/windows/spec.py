"""A `windows` group's keys."""

from collections.abc import Collection
from pathlib import PureWindowsPath
from typing import ClassVar, Self

from reconciler.drivers.services.spec import HOOK_KEYS, Hooks, ServiceSpec, read_hooks
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group
from reconciler.schema import shapes as a
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope


@frozen
class WindowsSpec(ServiceSpec):
    kind = "windows"
    summary = "A Windows service on each member."
    keys: ClassVar[a.Schema] = {"service": a.line("The worker's service."), **HOOK_KEYS}
    required = ("service",)
    finds_workers, noun = True, "worker"
    has_posix_shell = False

    service: str
    hooks: Hooks

    @classmethod
    def read(cls, name: str, group: Entry, scope: Scope, earlier: Collection[Group]) -> Self | None:
        example = PureWindowsPath(r"C:\Worker\worker.ini")
        service, hooks = group["service"].get(), read_hooks(group, scope, example)
        return cls(service, hooks) if service else None

    @property
    def identity(self) -> str:
        return f"windows service {self.service.casefold()}"


DESCRIPTOR = WindowsSpec

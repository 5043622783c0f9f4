"""The driver of one `command` group."""

from collections.abc import Sequence

from reconciler.drivers.command.spec import CommandSpec
from reconciler.drivers.interface import Context, Driver
from reconciler.drivers.services.posix import PosixDriver
from reconciler.drivers.services.source import script
from reconciler.model.policy import Group


def drivers(groups: Sequence[Group], context: Context) -> list[Driver]:
    return [CommandDriver(group, CommandSpec.of(group), context) for group in groups]


class CommandDriver(PosixDriver):
    platform = script(__package__, "command.sh")

    def __init__(self, group: Group, spec: CommandSpec, context: Context) -> None:
        super().__init__(group, spec, f"membership of {group.name}", context)
        self._host = spec.host
        self.on_node = spec.host is None

    def host_of(self, node: str) -> str:
        return self._host or node

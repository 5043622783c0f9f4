"""The command driver: a site's own commands say who is a member, and add and remove nodes."""

from collections.abc import Sequence

from reconciler.drivers.interface import Context, Driver
from reconciler.drivers.services.posix import PosixDriver
from reconciler.model.policy import Group
from reconciler.model.specs import CommandSpec


def drivers(groups: Sequence[Group], context: Context) -> list[Driver]:
    return [
        CommandDriver(group, group.driver, context)
        for group in groups
        if isinstance(group.driver, CommandSpec)
    ]


class CommandDriver(PosixDriver):
    platform = "command.sh"

    def __init__(self, group: Group, spec: CommandSpec, context: Context) -> None:
        super().__init__(group, spec, f"membership of {group.name}", context)
        self._host = spec.host
        self.on_node = spec.host is None

    def host_of(self, node: str) -> str:
        return self._host or node

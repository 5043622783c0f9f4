"""A `command` group's keys."""

from collections.abc import Collection
from typing import ClassVar, Self

from reconciler.drivers.services.spec import (
    BUILT_IN_OPT_OUTS,
    HOOK_KEYS,
    Hooks,
    ServiceSpec,
    read_hooks,
)
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group
from reconciler.model.specs import Template
from reconciler.schema import shapes as a
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope
from reconciler.schema.templates import command


@frozen
class CommandSpec(ServiceSpec):
    kind = "command"
    summary = "Your own commands to check, add and remove a node."
    keys: ClassVar[a.Schema] = {
        "check": a.text("A command that prints member or nonmember."),
        "add": a.text("A command that makes the node a member."),
        "remove": a.text("A command that takes the node out."),
        "host": a.text("Where the commands run."),
        **HOOK_KEYS,
    }
    required = ("check", "add", "remove")
    survives_reboot = False

    check: Template
    add: Template
    remove: Template
    hooks: Hooks
    host: str | None = None
    """Where the commands run. None is the node itself."""

    @classmethod
    def read(cls, name: str, group: Entry, scope: Scope, earlier: Collection[Group]) -> Self | None:
        check, add, remove = (command(group[key]) for key in cls.required)
        hooks, host = read_hooks(group, scope), scope.first_host(group["host"])
        for key in ("files", "opt_out_file"):
            if host and group[key].given:
                group[key].fail('this is on the node, which a group with "host" never contacts.')
        if host and group["opt_out"].get("").strip() in BUILT_IN_OPT_OUTS:
            group["opt_out"].fail('this asks the node, which a group with "host" never contacts.')
        return cls(check, add, remove, hooks, host) if check and add and remove else None

    @property
    def identity(self) -> str:
        return "commands"

    @property
    def logins(self) -> tuple[str, ...]:
        return (self.host,) if self.host else ()

    @property
    def runs_on_nodes(self) -> bool:
        return self.host is None

    @property
    def commands(self) -> dict[str, Template]:
        return self.hooks.commands | {"check": self.check, "add": self.add, "remove": self.remove}

    def clashes_with(self, other: Self, *, share_nodes: bool) -> bool:
        return False


DESCRIPTOR = CommandSpec

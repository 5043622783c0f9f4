"""The driver of one `windows` group."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from reconciler.drivers.interface import Context, Driver
from reconciler.drivers.languages import POWERSHELL
from reconciler.drivers.services.driver import ServiceDriver
from reconciler.drivers.services.orders import LINGER_S, STEPS, WATCH_S, Action, Order
from reconciler.drivers.services.reports import Report
from reconciler.drivers.services.source import script
from reconciler.drivers.windows.shell import STARTUP_S, PowerShell, arguments, powershell
from reconciler.drivers.windows.spec import WindowsSpec
from reconciler.model.errors import InputError
from reconciler.model.finding import Finding
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group
from reconciler.remote.commands import Command, Result

# The default shell may be cmd.exe or PowerShell, so the command line is short and has no quotes,
# and all else arrives on standard input.
_BOOTSTRAP = "$r = -join $input | ConvertFrom-Json; & ([scriptblock]::Create($r.script)) $r"
_ANSWER = re.compile(rb"^<reconcile>([ -~]*)</reconcile>\r?$", re.MULTILINE)


def drivers(groups: Sequence[Group], context: Context) -> list[Driver]:
    family = _Family()
    family.drivers += (
        WindowsDriver(group, WindowsSpec.of(group), context, family) for group in groups
    )
    return list(family.drivers)


@dataclass(slots=True)
class _Family:
    """All Windows groups probe a host with one and the same command, which is then run once."""

    drivers: list["WindowsDriver"] = field(default_factory=list)
    probes: dict[tuple[str, "WindowsDriver"], Command] = field(default_factory=dict)


@frozen
class _Answer:
    success: bool
    reports: Mapping[str, Report]


class WindowsDriver(ServiceDriver):
    language = POWERSHELL
    shell = PowerShell()
    masked = "disabled"

    def __init__(self, group: Group, spec: WindowsSpec, context: Context, family: _Family) -> None:
        super().__init__(group, spec, f'the service "{spec.service}"', context)
        self._service = spec.service
        self._family = family

    def command(self, order: Order) -> Command:
        probes = self._family.probes
        if order.action != "look":
            # What a look asks depends on the steps that we have taken.
            for driver in self._family.drivers:
                probes.pop((order.node, driver), None)
            return _command({self: order})
        if (order.node, self) not in probes:
            orders = {}
            for driver in self._family.drivers:
                if driver is self or driver._concerns(order.node):
                    # That group tells of its own wrong template.
                    with suppress(InputError):
                        orders[driver] = driver.order(order.node, "look")
            probes |= dict.fromkeys(((order.node, each) for each in orders), _command(orders))
        return probes[order.node, self]

    def by_hand(self, order: Order) -> str:
        name = "'{}'".format(self._service.replace("'", "''"))
        if order.action == "add":
            return f"Set-Service {name} -StartupType Automatic; Start-Service {name}"
        return f"Set-Service {name} -StartupType Manual; Stop-Service {name}"

    def parse(self, result: Result) -> Report:
        if found := _ANSWER.search(result.stdout):
            with suppress(ValueError, KeyError, msgspec.ValidationError):
                answer = msgspec.convert(json.loads(found[1]), _Answer)
                if answer.success:
                    return answer.reports[self.group.name]
        return {"unknown": f"PowerShell gave no report ({result.complaint})"}

    def advise(self, report: Report) -> Iterator[Finding]:
        if "powershell" not in report:
            return
        yield Finding("ok", "powershell", f"PowerShell {report['powershell']} answers")
        if "administrator" not in report:
            message = (
                f"the account is no administrator, so it may be unable to control {self.subject}"
            )
            remedy = "Let it start, stop and configure the service."
            yield Finding("warning", "privilege", message, remedy)

    def time_allowed(self, action: Action) -> float:
        return super().time_allowed(action) + STARTUP_S

    def describe(self, order: Order) -> dict[str, object]:
        """The order as windows.ps1 takes it."""
        files = [
            {
                "path": file.path,
                "digest": file.digest,
                "content": b64encode(file.content).decode(),
                "secret": bool(file.secrets),
            }
            for file in order.files
        ]
        return {
            "group": self.group.name,
            "service": self._service,
            "action": order.action,
            "writes": order.action in STEPS,
            "force": order.force,
            "own_drain": order.own_drain,
            "measure": order.measure,
            "hooks": order.hooks,
            "marker": self.hooks.opt_out_file,
            "paths": list(self.hooks.files),
            "files": files,
            "timeout": self.hooks.timeout_s,
        }

    def _concerns(self, node: str) -> bool:
        return node in self.group.nodes or node in self.context.recorded.get(self.group.name, ())


def _command(orders: Mapping[WindowsDriver, Order]) -> Command:
    request = {
        "script": script(__package__, "windows.ps1"),
        "hook_arguments": arguments(script(__package__, "hook.ps1")),
        "watch": WATCH_S,
        "linger": LINGER_S,
        "orders": [driver.describe(order) for driver, order in orders.items()],
    }
    first = next(iter(orders.values()))
    return Command(
        first.node,
        powershell(_BOOTSTRAP),
        stdin=json.dumps(request).encode() + b"\n",
        writes=first.action in STEPS,
        timeout_s=sum(driver.time_allowed(first.action) for driver in orders),
        raw=True,
        label=f"{first.action} {', '.join(driver.group.name for driver in orders)}",
        secrets=tuple(secret for order in orders.values() for secret in order.secrets),
        private=any(order.private for order in orders.values()),
    )

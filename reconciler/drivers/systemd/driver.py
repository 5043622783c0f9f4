"""The driver of one `systemd` group."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from reconciler.drivers.interface import Context, Driver
from reconciler.drivers.services.orders import Order
from reconciler.drivers.services.posix import PosixDriver
from reconciler.drivers.services.reports import Report
from reconciler.drivers.services.source import script
from reconciler.drivers.systemd.spec import SystemdSpec
from reconciler.model.finding import Finding
from reconciler.model.policy import Group


def drivers(groups: Sequence[Group], context: Context) -> list[Driver]:
    return [SystemdDriver(group, SystemdSpec.of(group), context) for group in groups]


class SystemdDriver(PosixDriver):
    platform = script(__package__, "systemd.sh")

    def __init__(self, group: Group, spec: SystemdSpec, context: Context) -> None:
        names = {spec.unit, re.sub(r"@.*\.", "@.", spec.unit)}
        supplied = any(PurePosixPath(path).name in names for path in spec.hooks.files)
        # The unit says whose a secret file is, so systemd's own files are written first.
        files = dict(sorted(spec.hooks.files.items(), key=lambda file: "/systemd/" not in file[0]))
        spec = replace(spec, hooks=replace(spec.hooks, files=files))
        super().__init__(group, spec, f"the unit {spec.unit}", context)
        folder = f"/etc/systemd/system/{spec.unit}.d"
        self._settings = {"unit": spec.unit, "supplied": supplied, "folder": folder}

    def settings(self) -> Mapping[str, object]:
        return self._settings

    def by_hand(self, order: Order) -> str:
        verb = "enable" if order.action == "add" else "disable"
        return f"systemctl {verb} --now {self._settings['unit']}"

    def advise(self, report: Report) -> Iterator[Finding]:
        yield from super().advise(report)
        name = self.group.name
        if report["uid"] != "0":
            message = f"the account is not root, so it may be unable to control {self.subject}"
            yield Finding("warning", "privilege", message, "Set ansible_become=true.")
        if report.get("boot") not in ("on", "off"):
            return
        if self.group.stops_at_once and (limit := report["TimeoutStopUSec"]) != "infinity":
            message = f"systemd kills work that is still running {limit} after a stop"
            remedy = "If the worker finishes its work when stopped, set TimeoutStopSec=infinity."
            yield Finding("warning", name, message, remedy)
        if (mode := report["KillMode"]) in ("process", "none"):
            message = f"with KillMode={mode}, work can run on after {self.subject} has stopped"
            yield Finding("warning", name, message, "Make sure that `busy` covers that work.")

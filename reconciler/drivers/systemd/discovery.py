"""The workers among a host's systemd services."""

import re

from reconciler.drivers.services.discovery import WorkerSource
from reconciler.drivers.services.spec import Hooks
from reconciler.drivers.systemd.spec import UNIT, SystemdSpec, full_name
from reconciler.remote.commands import Command

_RUNNING = r"""
units=$(systemctl list-units --type=service --state=running --no-legend --plain) || exit
printf '%s\n' "$units" | sed -n 's/\.service .*//p'
"""


class SystemdSource(WorkerSource):
    key = "unit"
    title = "the hosts' systemd services"

    def listing(self, host: str) -> Command:
        return Command(host, _RUNNING, label="list the running services")

    def spec(self, service: str, hooks: Hooks) -> SystemdSpec | None:
        return SystemdSpec(full_name(service), hooks) if re.fullmatch(UNIT, service) else None


SOURCE = SystemdSource

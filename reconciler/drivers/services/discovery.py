"""The workers that run on an inventory's hosts, for `reconcile init`."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from reconciler.drivers.discovery import Found, FoundGroup, Source
from reconciler.drivers.registry import drivers
from reconciler.drivers.services.spec import Hooks, ServiceSpec
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Group
from reconciler.remote.commands import Command

_WORKER = re.compile(
    "worker|runner|render|celery|deadline|tractor|rqd|qube|flamenco|buildkite|jenkins|boinc", re.I
)
# Whether a stop kills work can't be read off a host, so these let no member be stopped.
_NEVER_STOPPED = {"drain": "exit 1", "undrain": "exit 0", "busy": "echo busy", "drained": "none"}
_ADVICE = (
    "Those four are stand-ins, under which no member is ever stopped. Give the worker's own",
    "commands, or replace them with `stop_is_safe: true` if it finishes or requeues its work.",
)


class WorkerSource(Source):
    key: ClassVar[str]
    """The policy's key for the service's name."""
    title: ClassVar[str]

    @abstractmethod
    def listing(self, host: str) -> Command:
        """Prints the name of each running service on a line, and fails on another kind of host."""

    @abstractmethod
    def spec(self, service: str, hooks: Hooks) -> ServiceSpec | None:
        """None for a name that no service could have."""

    def discover(self, fleet: Fleet) -> Found:
        answers = self.runner.run([self.listing(host.name) for host in self.hosts])
        running = {one.command.host: one.text.splitlines() for one in answers if one.ok}
        nodes = {name: fleet[name] for name in running}
        named = {line.strip() for lines in running.values() for line in lines}
        services = dict.fromkeys(self.wanted or sorted(filter(_WORKER.search, named)))
        return Found(
            self.title,
            list(self._groups(services if nodes else (), nodes)),
            frozenset(running),
            silent={one.command.host: one.complaint for one in answers if one.fault},
        )

    def _groups(self, services: Iterable[str], fleet: Fleet) -> Iterable[FoundGroup]:
        for service in services:
            if not (spec := self.spec(service, Hooks(stop_is_safe=True))):
                continue
            [driver] = drivers([Group(service, spec, frozenset(fleet))], self.context(fleet))
            seen = self.observe(driver).nodes
            able = {
                n: one for n, one in seen.items() if one.groups or not (one.barred or one.unknown)
            }
            if able:
                members = frozenset(name for name in able if able[name].groups)
                yield FoundGroup(
                    service, able, members, {self.key: service} | _NEVER_STOPPED, _ADVICE
                )

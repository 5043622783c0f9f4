"""Reading each live system that `reconcile init` is pointed at."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from reconciler.drivers.descriptor import Descriptor
from reconciler.drivers.discovery import Found, source_of
from reconciler.drivers.registry import BUILT_IN
from reconciler.model.errors import FailedError
from reconciler.model.fleet import Fleet, Host, Node
from reconciler.model.frozen import frozen
from reconciler.model.names import fold
from reconciler.remote.commands import Runner

_HOST_NAME = re.compile(r"\w[\w.-]*")


@frozen
class System:
    kind: type[Descriptor]
    host: Host | None
    """Where its commands run. None for a worker."""
    found: Found


def read_schedulers(
    runner: Runner, hosts: Mapping[str, Host], listed: Fleet | None
) -> tuple[list[System], Fleet]:
    """`hosts` is by driver. With no inventory, the nodes are those that the schedulers name."""
    sources = {kind: source_of(BUILT_IN[kind])(runner, [host]) for kind, host in hosts.items()}
    fleet = _one_name_each(s.names() for s in sources.values()) if listed is None else listed
    return [System(BUILT_IN[k], hosts[k], s.discover(fleet)) for k, s in sources.items()], fleet


def _one_name_each(lists: Iterable[Iterable[str]]) -> Fleet:
    """Where one scheduler says `n1` and another `n1.example.org`, the longer serves both."""
    names = [set(filter(_HOST_NAME.fullmatch, each)) for each in lists]
    covered: set[str] = set()
    for own in names:
        spellings = {
            way for n in own for alias in Node(n).aliases for way in (alias, alias.lower())
        }
        covered |= spellings - own
    return {name: Node(name) for name in sorted(set().union(*names) - covered)}


def read_workers(
    runner: Runner, hosts: Mapping[str, Host], fleet: Fleet, wanted: Collection[str]
) -> list[System]:
    systems, left = list[System](), list(hosts.values())
    for kind in BUILT_IN.values():
        if kind.finds_workers and left:
            # A host that gives one platform no answer may be of the next.
            systems = [replace(one, found=replace(one.found, silent={})) for one in systems]
            systems.append(
                System(kind, None, source_of(kind)(runner, left, wanted).discover(fleet))
            )
            left = [host for host in left if host.name not in systems[-1].found.known]
    found = {group.name for system in systems for group in system.found.groups}
    if (missing := [name for name in wanted if name not in found]) or not found:
        problem = (
            f'No host that answered has the service "{missing[0]}".'
            if missing
            else "No host runs a service that looks like a worker. Name it with --worker."
        )
        if silent := systems[-1].found.silent:
            problem += f" {fold(silent)} didn't answer: {silent[min(silent)]}"
        raise FailedError(problem)
    return systems

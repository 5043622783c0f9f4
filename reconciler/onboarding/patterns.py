"""What the policy that `reconcile init` writes calls its sets of hosts."""

import re
from collections.abc import Collection, Mapping

from reconciler.config.inventory import Inventory
from reconciler.model.frozen import frozen
from reconciler.onboarding.discovery import Discovery

_BUILT_IN = ("all", "ungrouped")


@frozen
class Patterns:
    controller: str
    fleet: str
    homes: Mapping[str, str]
    """By group, the nodes that its partition has today."""
    plain: str
    """Empty if there is no plain node."""
    used: Mapping[str, Collection[str]]
    """The Ansible groups that these name, and that production's inventory has anyway."""
    added: Mapping[str, Collection[str]]
    """The Ansible groups that these name, and that `init` has to write."""


def patterns_for(found: Discovery, own: Inventory | None) -> Patterns:
    namer = _Namer(own, {found.controller.name, *found.fleet})
    homes = {
        group: namer.pattern(frozenset(nodes), f"partition_{group}")
        for group, nodes in found.members.items()
    }
    plain = namer.pattern(found.plain, "plain")
    if own:
        # Never a wider group of the site's: a node that is added to it would be in no pool.
        fleet = ":".join(homes.values())
        return Patterns(found.controller.name, fleet, homes, plain, namer.used, namer.added)
    used = {"controllers": {found.controller.name}, "compute": found.fleet}
    return Patterns("controllers", "compute", homes, plain, used, namer.added)


class _Namer:
    def __init__(self, own: Inventory | None, hosts: Collection[str]) -> None:
        groups = own.scopes.tree.groups if own else {}
        hosts = {*hosts, *(own.hosts if own else ())}
        self._taken = {*hosts, *groups}
        usable = (name for name in groups if name.isidentifier() and name not in hosts)
        members = {name: groups[name].members() for name in usable if name not in _BUILT_IN}
        self._largest_first = sorted(members.items(), key=lambda pair: -len(pair[1]))
        self.used: dict[str, Collection[str]] = {}
        self.added: dict[str, Collection[str]] = {}

    def pattern(self, nodes: frozenset[str], name: str) -> str:
        """The site's own groups where they add up to `nodes`, or else a new one called `name`."""
        missing, chosen = set(nodes), {}
        for group, hosts in self._largest_first:
            if nodes.issuperset(hosts) and not missing.isdisjoint(hosts):
                chosen[group] = hosts
                missing.difference_update(hosts)
        if not missing:
            self.used |= chosen
            return ":".join(chosen)
        name = re.sub(r"\W", "_", name, flags=re.ASCII)
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self.added[name] = nodes
        return name

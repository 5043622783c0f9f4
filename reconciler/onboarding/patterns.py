"""What the files that `reconcile init` writes call their sets of hosts."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from reconciler.config.inventory import Inventory
from reconciler.drivers.interface import Sighting
from reconciler.model.frozen import frozen
from reconciler.onboarding.layout import Layout

_BUILT_IN = ("all", "ungrouped")

Sets = Mapping[str, Collection[str]]


@frozen
class Patterns:
    fleet: str
    hosts: Mapping[str, str]
    """By driver, its scheduler's host."""
    owns: Mapping[str, str]
    """By group. Empty where it owns nothing."""
    may_join: Mapping[str, str]
    """By group. Empty where that is the whole fleet."""
    parts: Collection[str]
    """The Ansible groups that make up the fleet."""
    used: Sets
    """The Ansible groups that these name, and that production's inventory has anyway."""
    added: Sets
    """The Ansible groups that these name, and that `init` has to write."""
    kinds: Sets
    """Further Ansible groups, by hardware and by block, for the policy's author to use."""
    held: str
    """The Ansible group of the nodes that `init` holds."""


def patterns_for(layout: Layout, own: Inventory | None) -> Patterns:
    namer, everyone = _Namer(own, {*layout.hosts, *layout.nodes}), frozenset(layout.nodes)
    schedulers = {one.kind: one.host.name for one in layout.systems if one.host}
    hosts = {k.kind: host if own else namer.free(k.hosts_group) for k, host in schedulers.items()}
    whole = "" if own else namer.free("compute")
    owns = {
        name: namer.pattern(group.owns, f"{group.system.kind.noun}_{name}")
        for name, group in layout.groups.items()
    }
    unowned = everyone.difference(*(group.owns for group in layout.groups.values()))
    terms = ":".join([*owns.values(), namer.pattern(unowned, "unowned")]).split(":")
    parts = list(filter(None, terms))
    may_join = {
        name: ""
        if group.may_join == everyone
        else namer.pattern(group.may_join, f"may_join_{name}")
        for name, group in layout.groups.items()
    }
    used: dict[str, Collection[str]] = dict(namer.used)
    if not own:
        used |= {hosts[k.kind]: {host} for k, host in schedulers.items()} | {whole: everyone}
    kinds = {
        namer.free(name): nodes
        for name, nodes in (*_by_hardware(layout.nodes), *_by_block(layout.nodes))
        if not namer.is_the_sites(nodes)
    }
    # Never a wider group of the site's: a node that is added to it would have no owner.
    fleet = whole or ":".join(parts)
    held = namer.free("held_by_init")
    return Patterns(fleet, hosts, owns, may_join, parts, used, namer.added, kinds, held)


def _by_hardware(nodes: Mapping[str, Sighting]) -> list[tuple[str, list[str]]]:
    sets = defaultdict(list)
    for name, seen in nodes.items():
        # Nodes of one size report slightly different amounts.
        gib = round(float(f"{(seen.memory_mib or 0) / 1024:.2g}"))
        gpus = seen.gpus and f"{seen.gpus}x{'_'.join(seen.gpu_types) or 'gpu'}"
        if words := list(filter(None, [seen.cpus and f"{seen.cpus}c", gib and f"{gib}g", gpus])):
            sets["_".join(["hardware", *map(str, words)])].append(name)
    return sorted(sets.items())


def _by_block(nodes: Mapping[str, Sighting]) -> list[tuple[str, list[str]]]:
    sets = defaultdict(list)
    for name, seen in nodes.items():
        if seen.block:
            sets[seen.block].append(name)
    ends = {path: path.rpartition("/")[2] for path in sets}
    uses = Counter(ends.values())
    return sorted((f"block_{end if uses[end] == 1 else at}", sets[at]) for at, end in ends.items())


class _Namer:
    def __init__(self, own: Inventory | None, hosts: Collection[str]) -> None:
        groups = own.scopes.tree.groups if own else {}
        hosts = {*hosts, *(own.hosts if own else ())}
        self._taken = {*hosts, *groups}
        usable = (name for name in groups if name.isidentifier() and name not in hosts)
        self._own = {n: frozenset(groups[n].members()) for n in usable if n not in _BUILT_IN}
        self._own_sets = set(self._own.values())
        self.used: dict[str, frozenset[str]] = {}
        self.added: dict[str, frozenset[str]] = {}

    def is_the_sites(self, nodes: Collection[str]) -> bool:
        return frozenset(nodes) in self._own_sets

    def pattern(self, nodes: frozenset[str], name: str) -> str:
        """Groups that exist where they add up to `nodes`, or else a new one called `name`."""
        missing, chosen = set(nodes), []
        for group, hosts in sorted((self._own | self.added).items(), key=lambda g: -len(g[1])):
            if hosts <= nodes and not missing.isdisjoint(hosts):
                chosen.append(group)
                missing -= hosts
        if not missing:
            self.used |= {group: self._own[group] for group in chosen if group in self._own}
            return ":".join(chosen)
        self.added[name := self.free(name)] = nodes
        return name

    def free(self, name: str) -> str:
        name = re.sub(r"\W", "_", name, flags=re.ASCII)
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

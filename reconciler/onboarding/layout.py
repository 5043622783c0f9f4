"""The systems that were read, joined into groups that each own their nodes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from reconciler.drivers.discovery import FoundGroup
from reconciler.drivers.interface import Sighting
from reconciler.model.fleet import Fleet, Host
from reconciler.model.frozen import frozen
from reconciler.onboarding.sources import System


@frozen
class NewGroup:
    system: System
    found: FoundGroup
    owns: frozenset[str]
    may_join: frozenset[str]


@frozen
class Layout:
    systems: Sequence[System]
    groups: Mapping[str, NewGroup]
    nodes: Mapping[str, Sighting]
    """The fleet, each node as its owner's system and the inventory describe it."""
    held: Mapping[str, Sequence[str]]
    """The nodes that the first run would change, under why. The inventory is to hold them."""
    state_host: str

    @property
    def hosts(self) -> dict[str, Host]:
        """The schedulers' hosts."""
        return {one.host.name: one.host for one in self.systems if one.host}

    @property
    def outside(self) -> frozenset[str]:
        known = (name for one in self.systems for name in (*one.found.known, *one.found.silent))
        return frozenset(known).difference(self.nodes)


def lay_out(systems: Sequence[System], listed: Fleet) -> Layout:
    found = dict(_named(systems))
    owners: dict[str, str] = {}
    # Of two groups that have a node, the one whose work runs on it is its owner.
    for at_work in (True, False):
        for name, (_, group) in found.items():
            for node in group.members:
                if group.nodes[node].busy or not at_work:
                    owners.setdefault(node, name)
    for name, (_, group) in found.items():
        owners = dict.fromkeys(group.adopts, name) | owners
    groups, nodes = dict[str, NewGroup](), dict[str, Sighting]()
    for name, (system, group) in found.items():
        owns = frozenset(node for node in group.members | group.adopts if owners[node] == name)
        # A scheduler's waiting jobs would take an unowned node in the very first plan.
        may_join = group.nodes.keys() & owners if system.host else group.nodes.keys()
        groups[name] = NewGroup(system, group, owns, frozenset(may_join))
        nodes |= {node: group.nodes[node] for node in may_join - owners.keys() | owns}
    nodes = {name: _as_listed(name, seen, groups, listed) for name, seen in sorted(nodes.items())}
    held: dict[str, list[str]] = {}
    for node, owner in sorted(owners.items()):
        if why := _amiss(node, owner, groups):
            held.setdefault(why, []).append(node)
    return Layout(systems, groups, nodes, held, _state_host(systems, nodes))


def _named(systems: Sequence[System]) -> Iterator[tuple[str, tuple[System, FoundGroup]]]:
    taken = {"spare"}
    for system in systems:
        for group in system.found.groups:
            name = re.sub(r"^\W|[^\w.-]", "_", group.name)
            while name.lower() in taken:
                name += "_"
            taken.add(name.lower())
            yield name, (system, group)


def _amiss(node: str, owner: str, groups: Mapping[str, NewGroup]) -> str:
    own = groups[owner]
    for name, other in groups.items():
        is_rival = name != owner and not (other.system is own.system and own.system.host)
        if is_rival and (seen := other.found.nodes.get(node)) and (seen.open or seen.groups):
            rival = other.system.found.title if other.system.host else name
            return f"Owned by {owner}, but also open to {rival}, which a run would end"
    if node not in own.found.members:
        return f"Not yet marked as in {owner}, which a run would do"
    unsettled = own.found.nodes[node].unsettled
    return unsettled and f"A run would mend this: {unsettled}"


def _as_listed(name: str, seen: Sighting, groups: Mapping[str, NewGroup], fleet: Fleet) -> Sighting:
    node = fleet[name]
    if node.hold or node.retire:
        seen = replace(seen, held="by the inventory", absent=False)
    if block := node.block or seen.block:
        return replace(seen, block=block)
    others = (group.found.nodes.get(name) for group in groups.values())
    return replace(seen, block=next((one.block for one in others if one and one.block), ""))


def _state_host(systems: Sequence[System], fleet: Mapping[str, Sighting]) -> str:
    """A scheduler's host, or else a host with a POSIX shell, and if possible one that stays put."""
    hosts = [one.host.name for one in systems if one.host]
    able = [name for one in systems if one.kind.has_posix_shell for name in one.found.known]
    return (hosts or sorted(able, key=lambda name: (name in fleet, name)) or ["localhost"])[0]

"""The fleet's nodes, numbered, and what is true of them throughout a plan."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter

from reconciler.model.fleet import Fleet, Node
from reconciler.model.policy import Policy
from reconciler.model.snapshot import ABSENCE_GRACE_S, SIDELINED, NodeState, Snapshot
from reconciler.planner.state.nodeset import (
    ANY,
    NONE,
    NodeSet,
    best,
    by_key,
    flagged,
    gather,
    set_of,
    size,
    union,
)


@dataclass
class Nodes:
    policy: Policy
    counted: list[NodeState]
    """They count toward shares. A node's number is its place in here."""
    uncounted: list[NodeState]
    """Held and unknown. They count only against `max`, budgets and licences."""
    retiring: list[NodeState]
    _matches: dict[frozenset[str], NodeSet] = field(default_factory=dict)

    @cached_property
    def states(self) -> list[NodeState]:
        """By number. Those that aren't counted are numbered after those that are."""
        return self.counted + sorted(self.uncounted + self.retiring, key=attrgetter("name"))

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {node.name: number for number, node in enumerate(self.states)}

    @cached_property
    def aside(self) -> NodeSet:
        """Those that aren't counted."""
        return self.all ^ (1 << len(self.states)) - 1

    @cached_property
    def all(self) -> NodeSet:
        """All that are counted. The sets below are parts of it."""
        return NodeSet((1 << len(self.counted)) - 1)

    @cached_property
    def absent(self) -> NodeSet:
        """Out of reach for now. They keep their place, and can't move."""
        return flagged([node.state in SIDELINED for node in self.counted])

    @cached_property
    def busy(self) -> NodeSet:
        return flagged(map(is_busy, self.counted)) & ~self.scavenged

    @cached_property
    def scavenged(self) -> NodeSet:
        """Owned nodes that only scavengers use. They count as empty."""
        owned = union(self.owned.values())
        return owned and owned & flagged([node.scavenged for node in self.counted])

    @cached_property
    def empty(self) -> NodeSet:
        return self.all & ~self.absent & ~self.busy

    @cached_property
    def draining(self) -> NodeSet:
        return flagged([node.state == "draining" for node in self.counted])

    @cached_property
    def reserved(self) -> NodeSet:
        return flagged([node.reservation is not None for node in self.counted])

    @cached_property
    def origin(self) -> dict[str | None, NodeSet]:
        """Each group's members before any move. None is spare."""
        places: list[str | None] = [None, *self.policy.groups]
        return dict.fromkeys(places, NONE) | by_key([node.group for node in self.counted])

    @cached_property
    def regions(self) -> dict[str, NodeSet]:
        return {name: self.among(region.nodes) for name, region in self.policy.regions.items()}

    @cached_property
    def preferred(self) -> dict[str, list[NodeSet]]:
        """The regions of each group that names any, best first."""
        groups = self.policy.groups
        return {name: [self.regions[region] for region in groups[name].regions] for name in groups}

    @cached_property
    def eligible(self) -> dict[str, NodeSet]:
        return {
            name: self.among(group.nodes)
            & union(self.preferred[name] or [ANY])
            & ~(union(self.owned.values()) & ~self.owned.get(name, NONE) & ~self.borrowable[name])
            for name, group in self.policy.groups.items()
        }

    @cached_property
    def owned(self) -> dict[str, NodeSet]:
        """By owner, lent or not."""
        owners = self.policy.owners()
        found = by_key([owners.get(node.name) for node in self.counted]) if owners else {}
        return {name: found.get(name, NONE) for name in sorted(set(owners.values()))}

    @cached_property
    def borrowable(self) -> dict[str, NodeSet]:
        """By group, the nodes of the owners that lend to it."""
        groups, owned = self.policy.groups, self.owned
        return {
            name: union(owned[owner] for owner in owned if groups[owner].lends_to(group))
            for name, group in groups.items()
        }

    @cached_property
    def blocks(self) -> dict[str, NodeSet]:
        """By path, counted or not. A node whose block is unknown is in none."""
        blocks = by_key(map(attrgetter("block"), self.states))
        return {name: blocks[name] for name in sorted(blocks) if name}

    @cached_property
    def in_blocks(self) -> NodeSet:
        return union(self.blocks.values())

    @cached_property
    def branches(self) -> list[NodeSet]:
        """The nodes under each switch above the blocks, the fewest first."""
        above = gather(
            (name[:end], nodes)
            for name, nodes in self.blocks.items()
            for end, mark in enumerate(name)
            if mark == "/"
        )
        return sorted(above.values(), key=size)

    def block_of(self, node: int) -> NodeSet:
        return self.blocks.get(self.states[node].block, NONE)

    def by_block(self, nodes: NodeSet) -> Iterator[NodeSet]:
        """Those of them that are in each block, starting with the best node's."""
        nodes &= self.in_blocks
        while nodes:
            yield (part := nodes & self.block_of(best(nodes)))
            nodes ^= part

    def where(self, test: Callable[[NodeState], object]) -> NodeSet:
        """Counted or not."""
        return flagged(map(bool, map(test, self.states)))

    def named(self, names: Iterable[str]) -> NodeSet:
        """Counted or not. For a few names: `among` is quicker for many."""
        return set_of([self.numbers[name] for name in names if name in self.numbers])

    def among(self, names: frozenset[str]) -> NodeSet:
        if names not in self._matches:
            self._matches[names] = flagged([node.name in names for node in self.counted])
        return self._matches[names]

    def region_rank(self, group: str, nodes: NodeSet) -> int:
        """How far down the group's regions the best of these nodes is."""
        return next((at for at, region in enumerate(self.preferred[group]) if region & nodes), 0)

    def best_for(self, group: str, nodes: NodeSet) -> int:
        """The one ranking: the group's favourite region, and in it the order of `Ranking`."""
        for region in self.preferred[group]:
            if region & nodes:
                return best(region & nodes)
        return best(nodes)


def is_busy(node: NodeState) -> bool:
    return node.state == "busy" or (node.state == "draining" and not node.empty)


def conflict_of(node: NodeState) -> str:
    if not node.also_in:
        return node.conflict
    return f"found in both {' and '.join(filter(None, (node.group, *node.also_in)))}"


def classify_nodes(policy: Policy, fleet: Fleet, snapshot: Snapshot) -> Nodes:
    seen = {node.name: node for node in snapshot.nodes}
    unread = {group for problem in snapshot.problems for group in problem.unread_groups}
    nodes, often_off = Nodes(policy, [], [], []), policy.intermittent
    for name, machine in fleet.items():
        node = _as_declared(seen.get(name), machine)
        if node.state != "unknown" and (machine.retire or (node.removed and node.state != "held")):
            nodes.retiring.append(node)
        elif node.state not in SIDELINED or (
            _keeps_place(node, machine, snapshot, unread)
            and (name not in often_off or node.group in unread)
        ):
            nodes.counted.append(node)
        else:
            nodes.uncounted.append(node)
    return nodes


def _as_declared(node: NodeState | None, machine: Node) -> NodeState:
    """The inventory has the last word on hardware and on holds."""
    if node is None:
        return NodeState(machine.name, "unknown", reason="not in the snapshot")
    if machine.block and machine.block != node.block:
        node = replace(node, block=machine.block)
    if machine.hold and node.state not in SIDELINED:
        return replace(node, state="held", reason="reconcile_hold")
    if (
        machine.cpus in (None, node.cpus)
        and machine.memory_mib in (None, node.memory_mib)
        and machine.gpus in (None, node.gpus)
        and machine.features in (None, node.features)
    ):
        return node
    full = machine.with_hardware(node)
    return replace(
        node,
        cpus=full.cpus,
        memory_mib=full.memory_mib,
        gpus=full.gpus,
        features=full.features or (),
    )


def _keeps_place(node: NodeState, machine: Node, snapshot: Snapshot, unread: set[str]) -> bool:
    """Neither a reboot nor a controller that is down may re-split the rest of the fleet."""
    if node.group is None or machine.hold or machine.retire or node.removed:
        return False
    if node.state == "unknown" and node.group in unread:
        return True
    since = node.absent_since
    return since is not None and (snapshot.time - since).total_seconds() < ABSENCE_GRACE_S

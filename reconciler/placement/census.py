"""Which nodes of the fleet take part in a plan, and which stand aside."""

from dataclasses import field, replace

from reconciler.model.fleet import Fleet, Node
from reconciler.model.frozen import frozen
from reconciler.model.snapshot import ABSENCE_GRACE_S, NodeState, Snapshot

SIDELINED = ("held", "unknown")


@frozen
class Census:
    counted: list[NodeState] = field(default_factory=list)
    """They count toward shares. Those that are sidelined too keep their place, and can't move."""
    uncounted: list[NodeState] = field(default_factory=list)
    """Held and unknown. They count only against `max`, budgets and licences."""
    retiring: list[NodeState] = field(default_factory=list)

    @property
    def sidelined(self) -> tuple[NodeState, ...]:
        absent = [node for node in self.counted if node.state in SIDELINED]
        return tuple(sorted(absent + self.uncounted, key=lambda node: node.name))


def take_census(fleet: Fleet, snapshot: Snapshot) -> Census:
    seen = {node.name: node for node in snapshot.nodes}
    unread = {group for problem in snapshot.problems for group in problem.unread_groups}
    census = Census()
    for name, machine in fleet.items():
        node = _as_declared(seen.get(name), machine)
        if node.state != "unknown" and (machine.retire or (node.removed and node.state != "held")):
            census.retiring.append(node)
        elif node.state not in SIDELINED or _keeps_place(node, machine, snapshot, unread):
            census.counted.append(node)
        else:
            census.uncounted.append(node)
    return census


def _as_declared(node: NodeState | None, machine: Node) -> NodeState:
    """The inventory has the last word on hardware and on holds."""
    if node is None:
        return NodeState(machine.name, "unknown", reason="not in the snapshot")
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

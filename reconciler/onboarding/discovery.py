"""Reading a live Slurm cluster for `reconcile init`."""

import re
from collections.abc import Mapping

from reconciler.config.inventory import Inventory
from reconciler.drivers.interface import Context, Sighting
from reconciler.drivers.naming import match_names
from reconciler.drivers.slurm.controllers import Controllers
from reconciler.drivers.slurm.sightings import sight
from reconciler.model.errors import FailedError
from reconciler.model.fleet import Fleet, Host, Node
from reconciler.model.frozen import frozen
from reconciler.onboarding.partitions import choose
from reconciler.remote.commands import Runner

_HOST_NAME = re.compile(r"\w[\w.-]*")


@frozen
class Discovery:
    """Nodes have the inventory's names, where there is an inventory."""

    cluster: str
    controller: Host
    partitions: Mapping[str, str]
    """The partition of each group to be."""
    members: Mapping[str, Mapping[str, Sighting]]
    """By group."""
    left_alone: Mapping[str, str]
    """The other partitions, each with why."""
    outside: frozenset[str]
    """Slurm's nodes that will not be in the fleet, by Slurm's names."""

    @property
    def fleet(self) -> frozenset[str]:
        return frozenset().union(*self.members.values())


def discover(runner: Runner, controller: Host, inventory: Inventory | None) -> Discovery:
    context = Context(runner, {}, {controller.name: controller})
    cluster = Controllers([controller.name], {}, context).read().cluster
    known = [*cluster.nodes, *cluster.hidden]
    fleet: Fleet = (
        inventory.fleet(inventory.hosts)
        if inventory
        else {name: Node(name) for name in known if _HOST_NAME.fullmatch(name)}
    )
    names = match_names(fleet, cluster.knows)
    listed = names.in_inventory
    members = {
        partition: frozenset(listed[node] for node in cluster.members(partition) if node in listed)
        for partition in cluster.partitions
    }
    default = (name for name, fields in cluster.partitions.items() if fields["Default"] == "YES")
    managed, left_alone = choose(members, next(default, None))
    if not managed:
        where = " that the inventory lists, by name or by reconcile_name" if inventory else ""
        raise FailedError(f"No partition of the Slurm cluster {cluster.name} has nodes{where}.")
    partitions = _group_names(managed)
    seen = sight(cluster, names, {}, (), (), context)
    inside = frozenset[str]().union(*(members[partition] for partition in managed))
    return Discovery(
        cluster.name,
        controller,
        partitions,
        {
            group: {name: _as_listed(seen[name], fleet[name]) for name in members[partition]}
            for group, partition in partitions.items()
        },
        left_alone,
        frozenset(name for name in known if listed.get(name) not in inside),
    )


def _as_listed(seen: Sighting, node: Node) -> Sighting:
    return Sighting(held="by the inventory") if node.hold or node.retire else seen


def _group_names(partitions: list[str]) -> dict[str, str]:
    groups: dict[str, str] = {}
    for partition in partitions:
        name = re.sub(r"^\W|[^\w.-]", "_", partition)
        while name.lower() == "spare" or name in groups:
            name += "_"
        groups[name] = partition
    return groups

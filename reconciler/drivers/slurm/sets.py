"""Partitions that take in new dynamic nodes by a rule, which any edit would replace by a list."""

from collections.abc import Mapping

from reconciler.drivers.slurm.cluster import Cluster, SlurmNode
from reconciler.drivers.slurm.membership import set_name
from reconciler.model.snapshot import Bar


def why_not_edit(cluster: Cluster, partition: str) -> str:
    if not cluster.takes_dynamic_nodes or not (others := _rules(cluster, partition)):
        return ""
    return (
        f"partition {partition} has Nodes={others}, and after an edit no new dynamic node would "
        "join it: in slurm.conf, give it a list of nodes"
    )


def _rules(cluster: Cluster, partition: str) -> str:
    """A set that slurm.conf can't be seen to give as a list may be by feature."""
    shown = cluster.partitions.get(partition, {}).get("NodeSets", "").split(",")
    # Slurm 22.05 doesn't show ALL among the sets.
    if cluster.defined("partitionname", partition).get("nodes", "").upper() == "ALL":
        return "ALL"
    sets = {name: cluster.defined("nodeset", name) for name in shown}
    return ",".join(
        name
        for name, fields in sets.items()
        if name not in ("", set_name(partition)) and ("feature" in fields or not fields)
    )


def bars(cluster: Cluster, node: SlurmNode, groups: Mapping[str, str]) -> tuple[Bar, ...]:
    """The destinations that would take such an edit. `groups` is by partition."""
    fixed = {name: why for name in groups if (why := why_not_edit(cluster, name))}
    destinations: dict[str | None, str | None] = {None: None, **{g: p for p, g in groups.items()}}
    found = []
    for group, partition in destinations.items():
        edited = (name for name in fixed if (name in node.partitions) != (name == partition))
        if first := next(edited, None):
            found.append(Bar(group, fixed[first]))
    return tuple(found)

"""Reading a live Slurm cluster for `reconcile init`."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from math import inf

from reconciler.config.inventory import Inventory
from reconciler.drivers.interface import Context, Observation, Sighting
from reconciler.drivers.naming import match_names
from reconciler.drivers.slurm.cluster import Cluster
from reconciler.drivers.slurm.controllers import Controllers
from reconciler.drivers.slurm.driver import drivers
from reconciler.drivers.slurm.resources import seconds
from reconciler.drivers.slurm.spec import SlurmSpec
from reconciler.model.errors import FailedError
from reconciler.model.fleet import Fleet, Host, Node
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group
from reconciler.onboarding.partitions import Partition, choose
from reconciler.onboarding.plain_nodes import sharing
from reconciler.remote.commands import Runner

_OPEN_TO_ALL = {"AllowGroups": "ALL", "AllowAccounts": "ALL", "AllowQos": "ALL"}
_TAKING_JOBS = {"State": "UP", "RootOnly": "NO", "ReqResv": "NO"}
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
    plain: frozenset[str]
    special: Mapping[str, str]
    """The groups that neither give nor take plain nodes, each with why."""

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
    listed = match_names(fleet, cluster.knows).in_inventory
    if not (listed and cluster.partitions):
        raise _no_nodes(cluster, inventory)
    seen = _observe(cluster, Context(runner, fleet, context.hosts))
    asked = Counter[str]()
    for job in seen.jobs:
        asked[job.group] += round(job.count * job.nodes * job.cpus)
    found = {name: _partition(cluster, name, listed, asked[name]) for name in cluster.partitions}
    managed, left_alone = choose(found)
    if not managed:
        raise _no_nodes(cluster, inventory)
    partitions = _group_names(managed)
    groups = {group: found[partition] for group, partition in partitions.items()}
    shared = sharing(groups, next((one for one in found.values() if one.default), None), seen.nodes)
    inside = frozenset[str]().union(*(one.nodes for one in groups.values()))
    return Discovery(
        cluster.name,
        controller,
        partitions,
        {
            group: {name: _as_listed(seen.nodes[name], fleet[name]) for name in one.nodes}
            for group, one in groups.items()
        },
        left_alone,
        frozenset(name for name in known if listed.get(name) not in inside),
        shared.plain,
        shared.special,
    )


def _no_nodes(cluster: Cluster, inventory: Inventory | None) -> FailedError:
    where = " that the inventory lists, by name or by reconcile_name" if inventory else ""
    return FailedError(f"No partition of the Slurm cluster {cluster.name} has nodes{where}.")


def _observe(cluster: Cluster, context: Context) -> Observation:
    """With each partition as a group. A queue that is hidden only leaves less to choose by."""
    nodes, hosts = list(context.fleet), tuple(context.hosts)
    groups = [Group(name, SlurmSpec(hosts, name), frozenset(nodes)) for name in cluster.partitions]
    (driver,) = drivers(groups, context)
    seen = driver.observe(nodes, context.runner.run(driver.probes(nodes, queue=True)), queue=True)
    if unread := [problem.message for problem in seen.problems if problem.unread_groups]:
        raise FailedError(unread[0])
    return seen


def _partition(cluster: Cluster, name: str, listed: Mapping[str, str], asked: int) -> Partition:
    fields = cluster.partitions[name]
    preempted = cluster.preempts and fields.get("PreemptMode", "OFF") != "OFF"
    tiers = (int(other.get("PriorityTier", 1)) for other in cluster.partitions.values())
    most = fields.get("MaxNodes", "")
    return Partition(
        nodes=frozenset(listed[node] for node in cluster.members(name) if node in listed),
        default=fields["Default"] == "YES",
        access=" ".join(_differences(fields, _OPEN_TO_ALL)),
        secondary=bool(_differences(fields, _TAKING_JOBS))
        or (preempted and int(fields.get("PriorityTier", 1)) < max(tiers)),
        max_time_s=seconds(fields.get("MaxTime", "")) or inf,
        max_nodes=int(most) if most.isdigit() else inf,
        cpus=int(fields.get("TotalCPUs", 0)),
        asked_cpus=asked,
    )


def _differences(fields: Mapping[str, str], usual: Mapping[str, str]) -> list[str]:
    return [f"{key}={fields[key]}" for key in usual if fields.get(key, usual[key]) != usual[key]]


def _as_listed(seen: Sighting, node: Node) -> Sighting:
    return (
        replace(seen, held="by the inventory", absent=False) if node.hold or node.retire else seen
    )


def _group_names(partitions: list[str]) -> dict[str, str]:
    groups: dict[str, str] = {}
    for partition in partitions:
        name = re.sub(r"^\W|[^\w.-]", "_", partition)
        while name.lower() == "spare" or name in groups:
            name += "_"
        groups[name] = partition
    return groups

"""A live Slurm cluster's partitions, for `reconcile init`."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from math import inf

from reconciler.drivers.discovery import Found, FoundGroup, Source
from reconciler.drivers.naming import match_names
from reconciler.drivers.slurm.cluster import Cluster
from reconciler.drivers.slurm.controllers import Controllers
from reconciler.drivers.slurm.driver import SlurmDriver
from reconciler.drivers.slurm.overlaps import tier
from reconciler.drivers.slurm.partitions import Partition, choose
from reconciler.drivers.slurm.resources import seconds
from reconciler.drivers.slurm.spec import SlurmSpec
from reconciler.model.errors import FailedError
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Group

_TAKING_JOBS = {"State": "UP", "RootOnly": "NO", "ReqResv": "NO"}
_ADVICE = ("membership_file: /etc/slurm/reconcile.conf   # slurm.conf: Include reconcile.conf",)


class SlurmSource(Source):
    @cached_property
    def _cluster(self) -> Cluster:
        return Controllers([self.hosts[0].name], {}, self.context({})).read().cluster

    def names(self) -> list[str]:
        return [*self._cluster.nodes, *self._cluster.hidden]

    def discover(self, fleet: Fleet) -> Found:
        cluster, hosts = self._cluster, (self.hosts[0].name,)
        listed = match_names(fleet, cluster.knows).in_inventory
        if not any(listed.keys() & cluster.members(name) for name in cluster.partitions):
            raise FailedError(
                f"No partition of the Slurm cluster {cluster.name} has nodes that the inventory "
                "lists, by name or by reconcile_name."
            )
        each = [Group(p, SlurmSpec(hosts, p), frozenset(fleet)) for p in cluster.partitions]
        # A queue that is hidden only leaves less to choose by.
        seen = self.observe(SlurmDriver(each, self.context(fleet)), queue=True)
        asked = Counter[str]()
        for job in seen.jobs:
            asked[job.group] += round(job.count * job.nodes * job.cpus)
        found = {p: _partition(cluster, p, listed, asked[p]) for p in cluster.partitions}
        managed, left_alone = choose(found)
        nodes = {name: seen.nodes[name] for name in listed.values()}
        return Found(
            f"the Slurm cluster {cluster.name}",
            [FoundGroup(p, nodes, found[p].nodes, {}, _ADVICE, "partition") for p in managed],
            frozenset(listed.get(name, name) for name in self.names()),
            cluster.name,
            left_alone,
        )


def _partition(cluster: Cluster, name: str, listed: Mapping[str, str], asked: int) -> Partition:
    fields = cluster.partitions[name]
    preempted = cluster.preempts and fields.get("PreemptMode", "OFF") != "OFF"
    most = fields.get("MaxNodes", "")
    return Partition(
        nodes=frozenset(listed[node] for node in cluster.members(name) if node in listed),
        default=fields["Default"] == "YES",
        secondary=any(fields.get(key, usual) != usual for key, usual in _TAKING_JOBS.items())
        or (preempted and tier(fields) < max(map(tier, cluster.partitions.values()))),
        max_time_s=seconds(fields.get("MaxTime", "")) or inf,
        max_nodes=int(most) if most.isdigit() else inf,
        cpus=int(fields.get("TotalCPUs", 0)),
        asked_cpus=asked,
    )


SOURCE = SlurmSource

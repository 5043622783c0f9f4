"""Partitions outside the policy whose jobs run on the nodes of a managed one."""

from collections.abc import Collection, Mapping, Sequence

from reconciler.drivers.slurm.cluster import Cluster

_PREEMPTING = {"CANCEL", "REQUEUE", "SUSPEND"}


def served_by(cluster: Cluster, partition: str, managed: Collection[str]) -> Sequence[str]:
    """The managed partitions that its jobs count for, those that share the most nodes first.

    A scavenger's jobs count for none: they are there to use what nobody else wants.
    """
    nodes = cluster.members(partition)
    shared = {name: len(nodes & cluster.members(name)) for name in managed}
    sharing = sorted(filter(shared.get, shared), key=lambda name: (-shared[name], name))
    own = cluster.partitions.get(partition, {})
    if cluster.preempts and makes_way(own.get("PreemptMode", "")):
        return [name for name in sharing if tier(cluster.partitions.get(name, {})) <= tier(own)]
    return sharing


def makes_way(preempt_mode: str) -> bool:
    return not _PREEMPTING.isdisjoint(preempt_mode.split(","))


def tier(partition: Mapping[str, str]) -> int:
    return int(partition.get("PriorityTier", 1))

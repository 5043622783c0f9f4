"""Whether Slurm's power saving could switch a node off while another system has it."""

import re
from collections.abc import Collection

from reconciler.drivers.slurm.cluster import Cluster, SlurmNode
from reconciler.drivers.slurm.states import ASLEEP
from reconciler.model.names import expand

_ADVICE = "Slurm's power saving could switch it off: add it to SuspendExcNodes"


def excluded_nodes(cluster: Cluster) -> frozenset[str]:
    """A set with a count, as in `n[1-9]:4`, spares no node in particular."""
    certain = re.sub(r".*:\d+,?", "", cluster.config.get("SuspendExcNodes", ""))
    return frozenset(expand(certain))


def anchor(cluster: Cluster, node: SlurmNode, managed: Collection[str], *, excluded: bool) -> str:
    """Why the node can't be lent, if so.

    A node keeps the power settings of the partitions that it had at the last reconfigure, which
    could be any of the `managed` ones.
    """
    if ASLEEP.intersection(node.state):
        return "Slurm's power saving has it switched off: add it to SuspendExcNodes"
    config = cluster.config
    unmanaged = set(node.partitions).difference(managed)
    if (
        excluded
        or "SuspendProgram" not in config
        or "RESERVED" in config.get("SuspendExcStates", "").upper().split(",")
        or unmanaged.intersection(config.get("SuspendExcParts", "").split(","))
    ):
        return ""
    # Older releases don't show a partition's own SuspendTime, so it may be set.
    partitions = (cluster.partitions.get(name, {}) for name in (*unmanaged, *managed))
    times = [node.suspend_time, config.get("SuspendTime", "")]
    times += (partition.get("SuspendTime", "0") for partition in partitions if partition)
    if not any(time[:1].isdigit() for time in times):
        return ""
    return f"{_ADVICE}, or RESERVED to SuspendExcStates (Slurm 23.02 and later)"

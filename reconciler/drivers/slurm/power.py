"""Whether Slurm's power saving could switch a node off while another system has it."""

import re

from reconciler.drivers.slurm.cluster import Cluster, SlurmNode
from reconciler.drivers.slurm.states import ASLEEP
from reconciler.model.names import expand

_ADVICE = "Slurm's power saving could switch it off: add it to SuspendExcNodes"


def excluded_nodes(cluster: Cluster) -> frozenset[str]:
    """A set with a count, as in `n[1-9]:4`, spares no node in particular."""
    certain = re.sub(r".*:\d+,?", "", cluster.config.get("SuspendExcNodes", ""))
    return frozenset(expand(certain))


def anchor(cluster: Cluster, node: SlurmNode, unmanaged: list[str], *, excluded: bool) -> str:
    """Why the node can't be lent, if so. While away it is in its `unmanaged` partitions only."""
    if ASLEEP.intersection(node.state):
        return "Slurm's power saving has it switched off: add it to SuspendExcNodes"
    config = cluster.config
    if (
        excluded
        or "SuspendProgram" not in config
        or "DRAIN" in config.get("SuspendExcStates", "").upper().split(",")
        or set(config.get("SuspendExcParts", "").split(",")).intersection(unmanaged)
    ):
        return ""
    # Older releases don't show a partition's own SuspendTime, so it may be set.
    times = [cluster.partitions.get(name, {}).get("SuspendTime", "0") for name in node.partitions]
    if not any(time[:1].isdigit() for time in (config.get("SuspendTime", ""), *times)):
        return ""
    return f"{_ADVICE}, or set SuspendExcStates=DRAIN (Slurm 23.02 and later)"

"""Slurm partitions, read and changed with `scontrol` and `squeue` on a controller."""

from collections import defaultdict
from collections.abc import Sequence

from reconciler.drivers.interface import Context, Driver
from reconciler.drivers.slurm.driver import SlurmDriver
from reconciler.model.policy import Group


def drivers(groups: Sequence[Group], context: Context) -> list[Driver]:
    """One driver for each cluster."""
    clusters = defaultdict(list)
    for group in groups:
        clusters[group.system].append(group)
    return [SlurmDriver(members, context) for members in clusters.values()]

"""Which nodes any ordinary partition could use. All others are to stay where they are."""

from collections.abc import Mapping
from statistics import median_low

from reconciler.drivers.interface import Sighting
from reconciler.model.frozen import frozen
from reconciler.onboarding.partitions import Partition

_MEMORY_RATIO = 1.5
"""Nodes of one size report slightly different amounts, and the next size is double."""


@frozen
class Sharing:
    plain: frozenset[str]
    special: Mapping[str, str]
    """The partitions that neither give nor take plain nodes, each with why."""


def sharing(
    managed: Mapping[str, Partition], default: Partition | None, seen: Mapping[str, Sighting]
) -> Sharing:
    special = {}
    for name, partition in managed.items():
        if any(seen[node].gpus or seen[node].resources for node in partition.nodes):
            special[name] = "it has GPUs or other devices"
        elif partition.access and partition.access != (default and default.access):
            special[name] = f"it has {partition.access}"
    ordinary = {name: one for name, one in managed.items() if name not in special}
    typical = [one for one in ordinary.values() if one.default] or ordinary.values()
    usual = median_low([seen[node].memory_mib or 0 for one in typical for node in one.nodes] or [0])
    plain: set[str] = set()
    for name, partition in ordinary.items():
        alike = {node for node in partition.nodes if _near(seen[node].memory_mib or 0, usual)}
        if 2 * len(alike) > len(partition.nodes):
            # One stays, as Slurm refuses jobs for an empty partition. A `min` would do that too,
            # but could not be met while all of the partition's nodes are held.
            plain |= alike - {min(alike)}
        else:
            special[name] = "its nodes' memory is not the usual amount"
    return Sharing(frozenset(plain), special)


def _near(one: int, other: int) -> bool:
    return max(one, other) < _MEMORY_RATIO * min(one, other)

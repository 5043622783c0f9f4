"""From what the controller says of a node to what the engine needs to know."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from reconciler.drivers.interface import Context, Sighting
from reconciler.drivers.naming import Names, mistaken_identity
from reconciler.drivers.slurm import power
from reconciler.drivers.slurm.cluster import Cluster, SlurmNode
from reconciler.drivers.slurm.membership import MembershipFile
from reconciler.drivers.slurm.states import SILENT, USABLE, WORKING
from reconciler.model.snapshot import Bar

UNKNOWN_TO_SLURM = "the controller knows no node of this name: set reconcile_name"
_HIDDEN = "Slurm doesn't show it: a future node, or a cloud node without PrivateData=cloud"


def sight(
    cluster: Cluster,
    names: Names,
    groups: Mapping[str, str],
    files: Sequence[MembershipFile],
    eligible: Iterable[str],
    context: Context,
) -> dict[str, Sighting]:
    """Every node of the fleet that is known or `eligible`. `groups` is by partition."""
    unsettled = {
        node: f"{file.path} on {file.host} would change its partitions at the next reconfigure"
        for file in files
        for _, nodes in file.differences(cluster)
        for node in nodes
    }
    excluded = power.excluded_nodes(cluster)

    @cache
    def alike(node: SlurmNode, reservation: str | None, amiss: str, awake: bool) -> Sighting:
        unmanaged = [name for name in node.partitions if name not in groups]
        anchored = power.anchor(cluster, node, unmanaged, excluded=awake)
        return replace(_sighting(node, groups, reservation), unsettled=amiss, anchored=anchored)

    found: dict[str, Sighting] = {}
    if strangers := [name for name in eligible if name not in names.in_scheduler]:
        bars = tuple(Bar(group, UNKNOWN_TO_SLURM) for group in groups.values())
        doubt = mistaken_identity("Slurm", (*cluster.nodes, *cluster.hidden), names, context)
        found = dict.fromkeys(strangers, Sighting(barred=bars, anchored=doubt))
    for name, alias in names.in_scheduler.items():
        if node := cluster.nodes.get(alias):
            amiss = unsettled.get(alias, "")
            seen = found[name] = alike(node, cluster.reserved.get(alias), amiss, alias in excluded)
            if amiss and seen.held and not seen.groups and context.fleet[name].retire:
                # Nothing mends a held node, but its name must go before slurm.conf drops it.
                listed = dict.fromkeys(each for file in files for each in file.partitions_of(alias))
                found[name] = replace(seen, groups=_groups(listed, groups))
        else:
            found[name] = Sighting(_groups(cluster.hidden[alias], groups), open=True, held=_HIDDEN)
    for name, alias in names.clashes.items():
        found[name] = Sighting(unknown=f"several hosts are Slurm's {alias}: set reconcile_name")
    return found


def _sighting(node: SlurmNode, groups: Mapping[str, str], reservation: str | None) -> Sighting:
    drained = "DRAIN" in node.state
    held, absent = _hold(node, reservation)
    return Sighting(
        groups=_groups(node.partitions, groups),
        open=not drained,
        drained=node.drained_by_us,
        # A drain withdraws the scheduler's promise of the node to a job.
        busy=not WORKING.isdisjoint(node.state) or ("PLANNED" in node.state and not drained),
        held=held,
        absent=absent,
        cpus=node.cpus,
        memory_mib=node.memory_mib,
        gpus=node.gpus,
        gpu_types=node.gpu_types,
        features=node.features,
    )


def _groups(partitions: Iterable[str], groups: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(groups[name] for name in partitions if name in groups)


def _hold(node: SlurmNode, reservation: str | None) -> tuple[str, bool]:
    """Why the node is not ours to move, and whether that is only its not responding."""
    by = f" by {node.reason_by}" if node.reason_by else ""
    if "DRAIN" in node.state and not node.drained_by_us:
        return f"drained{by}: {node.reason}", False
    if reservation:
        return f"in reservation {reservation}", False
    odd = [word for word in node.state if word not in USABLE]
    timed_out = "NOT_RESPONDING" in odd and node.reason.endswith("Not responding")
    if odd and set(odd) <= (SILENT | {"DOWN"} if timed_out else SILENT):
        return "not responding", True
    state = ", ".join(odd).lower().replace("_", " ")
    return (f"{state}: {node.reason}" if odd and node.reason else state), False

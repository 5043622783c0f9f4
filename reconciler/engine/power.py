"""What the engine keeps, and makes up, for the nodes that it has switched off."""

from datetime import timedelta

from reconciler.documents.state import NodeRecord, State
from reconciler.drivers.interface import Sighting
from reconciler.engine.cluster import Cluster
from reconciler.model.progress import waking
from reconciler.model.snapshot import NodeState

_KNOCK_EVERY = timedelta(minutes=10)


def stand_in(record: NodeRecord) -> Sighting:
    """For a worker that can't be asked because its host is off. It was stopped and disabled."""
    cpus, memory_mib, gpus = record.hardware or (None, None, None)
    return Sighting(cpus=cpus, memory_mib=memory_mib, gpus=gpus)


def remember_for_off(record: NodeRecord, node: NodeState) -> None:
    """What only the node itself can tell."""
    record.hardware = node.cpus, node.memory_mib, node.gpus
    record.maintained = sorted(node.maintained)


def notice_woken(cluster: Cluster, state: State) -> None:
    """A node that someone else has switched on goes through the rest of its waking."""
    now, last = cluster.clock.time, state.knocked
    if not (cluster.steps and cluster.policy.power) or (last and last <= now < last + _KNOCK_EVERY):
        return
    off = {
        name: record.progress
        for name, record in state.nodes.items()
        if record.progress and record.progress.is_at_rest and name in cluster.fleet
    }
    if off:
        state.knocked = now
        for name in cluster.steps.answering(list(off)):
            state.nodes[name].progress = waking(off[name], None)

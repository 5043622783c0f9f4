"""What one run leaves to the next about hosts that are often off."""

from collections.abc import Iterable
from datetime import timedelta

from msgspec import UNSET

from reconciler.documents.state import Sleepers, State
from reconciler.engine.cluster import Cluster
from reconciler.model.snapshot import NodeState

_LINGER_EVERY = timedelta(hours=1)


def recall_slow_hosts(cluster: Cluster, state: State) -> None:
    cluster.presence.begin_run(state.sleepers.slow if state.sleepers else ())


def remember_slow_hosts(
    cluster: Cluster, state: State, nodes: Iterable[NodeState], *, looping: bool
) -> None:
    """A run that exits at once would never hear a late answer, so now and then one stays for it."""
    presence, now = cluster.presence, cluster.clock.time
    lingered = state.sleepers.lingered if state.sleepers else None
    if presence.hosts and not looping:
        silent = [node.absent_since for node in nodes if node.asleep and node.absent_since]
        last = max(min(silent, default=now), lingered or now - _LINGER_EVERY)
        if now - last >= _LINGER_EVERY or last > now:
            presence.linger()
            lingered = now
    slow = sorted(presence.slow.intersection(presence.hosts))
    state.sleepers = Sleepers(slow, lingered) if slow or lingered else UNSET

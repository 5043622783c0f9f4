"""The whole fleet as a run goes on, kept in the usage ledger."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

from reconciler.documents.state import State
from reconciler.engine.cluster import Cluster
from reconciler.engine.observe import Survey, look_again
from reconciler.engine.snapshot_builder import SnapshotBuilder
from reconciler.engine.usage import Meter
from reconciler.model.plan import Plan
from reconciler.model.snapshot import Snapshot

_LOOK_EVERY = timedelta(minutes=10)


class Tracker:
    def __init__(
        self, cluster: Cluster, survey: Survey, state: State, snapshot: Snapshot, meter: Meter
    ) -> None:
        self._cluster = cluster
        self._survey = survey
        self._state = state
        self._meter = meter
        self._looked = snapshot.time
        self._over = -1
        self.snapshot = snapshot
        meter.observe(snapshot.time, snapshot.nodes)

    def waiting(self, plan: Plan, over: int) -> None:
        """A wait reads only the nodes that move, which would leave the others unobserved."""
        cluster = self._cluster
        if cluster.clock.time - self._looked >= _LOOK_EVERY:
            look_again(cluster, self._survey, cluster.fleet)
            self._looked = cluster.clock.time
            self.refresh(cluster.fleet)
        elif over != self._over:
            self.refresh({move.node for move in (*plan.moves, *plan.repairs)})
        else:
            return
        self._over = over
        self._meter.save()

    def refresh(self, names: Collection[str], moves: int = 0) -> None:
        """Take these nodes as their drivers last saw them."""
        fleet, now = self._cluster.fleet, self._cluster.clock.time
        builder = SnapshotBuilder(self._cluster, self._survey, self._state)
        nodes = (builder.node(fleet[n.name]) if n.name in names else n for n in self.snapshot.nodes)
        self.snapshot = replace(self.snapshot, time=now, nodes=tuple(nodes))
        self._meter.observe(now, self.snapshot.nodes, moves)

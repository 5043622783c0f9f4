"""Whether a plan that is being waited for outlasts a change of schedule."""

from collections.abc import Iterable
from dataclasses import replace

from reconciler.engine.cluster import Cluster
from reconciler.model.plan import Move
from reconciler.model.snapshot import Snapshot
from reconciler.planner.state.schedules import in_force_at


class Switches:
    """The schedules that come into force after `snapshot` was taken."""

    def __init__(self, cluster: Cluster, snapshot: Snapshot) -> None:
        self._cluster = cluster
        self._snapshot = snapshot
        self._schedule = in_force_at(cluster.policy, snapshot.time)

    def overturn(self, moves: Iterable[Move]) -> bool:
        """Whether a switch since the last call has done away with the need for one of them."""
        policy, now = self._cluster.policy, self._cluster.clock.time
        earlier, self._schedule = self._schedule, in_force_at(policy, now)
        if self._schedule is earlier:
            return False
        from reconciler.planner.plan import plan

        later = plan(policy, self._cluster.fleet, replace(self._snapshot, time=now))
        wanted = {(m.node, m.destination) for m in (*later.moves, *later.repairs, *later.deferred)}
        return any(m.cause != "manual" and (m.node, m.destination) not in wanted for m in moves)

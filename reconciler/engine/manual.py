"""Plans for one-off work: `reconcile node add` and `remove`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reconciler.documents.state import Removal, State
from reconciler.engine.cluster import Cluster
from reconciler.engine.guarded import guarded
from reconciler.engine.saved import as_of_now, has_arrived
from reconciler.model.frozen import frozen
from reconciler.model.names import fold
from reconciler.model.plan import Cause, Move, Plan
from reconciler.model.policy import Policy
from reconciler.model.progress import owed
from reconciler.model.snapshot import NodeState, Snapshot
from reconciler.planner.rules.drain_timeout import with_timeout
from reconciler.planner.state.schedules import policy_at


@frozen
class ByHand:
    nodes: Sequence[str]
    group: str | None
    """Where to add them, or the only group to remove them from."""
    removal: str = ""
    """Who removes them. Empty for an add."""

    def plan(self, cluster: Cluster, snapshot: Snapshot, state: State) -> Plan:
        policy = policy_at(cluster.policy, snapshot.time)
        nodes = {node.name: node for node in self._chosen(snapshot)}
        moves, held = [], []
        for node in nodes.values():
            destination = None if self.removal else self._home(node, policy, state)
            record = state.record(node.name)
            if self.removal:
                out = record.removal and node.state == "held" and not node.unsettled
                done = not node.group and (record.halt or out)
            else:
                is_owed = node.state == "off" or (not node.group and owed(node.progress, policy))
                done = has_arrived(node, destination) and not is_owed
            if not done:
                moves.append(self._move(node, destination, policy, snapshot))
            elif node.state == "held" and not self.removal:
                held.append(node)
        plan = guarded(moves, cluster, snapshot)
        if held:
            note = f"Held, and so left alone: {fold(node.name for node in held)}."
            plan = replace(plan, sidelined=tuple(held), notes=(*plan.notes, note))
        return plan

    def record(self, plan: Plan, snapshot: Snapshot, state: State) -> dict[str, Removal | None]:
        """Hold the nodes out from now on, or let them back in. Gives what that changes."""
        changed: dict[str, Removal | None] = {}
        if plan.is_refused:
            return changed
        # A node that is held or unreadable now is taken out once it can be.
        later = self.removal and not plan.refusals
        deferred = () if later else {move.node for move in plan.deferred}
        for node in self._chosen(snapshot):
            if node.name not in deferred:
                record = state.record(node.name)
                removal = record.removal or Removal(self.removal, node.group)
                if bool(record.removal) != bool(self.removal):
                    changed[node.name] = record.removal = removal if self.removal else None
                record.halt = record.halt if self.removal else None
        return changed

    def _chosen(self, snapshot: Snapshot) -> Iterator[NodeState]:
        names, only = set(self.nodes), self.group if self.removal else None
        return (n for n in snapshot.nodes if n.name in names and only in (None, n.group))

    def _home(self, node: NodeState, policy: Policy, state: State) -> str | None:
        """A spare node with several groups to choose from is left for the policy to place."""
        owner = next(
            (name for name, group in policy.groups.items() if node.name in group.owns), None
        )
        open_to_it = [name for name, group in policy.groups.items() if node.name in group.nodes]
        record = state.record(node.name)
        left = record.removal or (None if node.group else record.halt)
        home = node.group or owner or (open_to_it[0] if len(open_to_it) == 1 else None)
        if left and left.group in open_to_it:
            home = owner or left.group
        is_unwanted = home and not node.group and _is_off_duty(node.name, home, policy)
        return self.group or (None if is_unwanted else home)

    def _move(
        self, node: NodeState, destination: str | None, policy: Policy, snapshot: Snapshot
    ) -> Move:
        source = node.group
        hands_over = not self.removal and policy.hands_over(source, destination, snapshot.exclusive)
        drains = source is not None and not hands_over
        reason = self.removal or "added by hand"
        cause: Cause = "manual"
        if source == destination and not self.removal:
            cause = "power_on" if node.state == "off" else "settle"
        move = Move(node.name, source, destination, cause, reason, drains=drains)
        return with_timeout(as_of_now(move, node), node, policy, snapshot.time)


def _is_off_duty(node: str, name: str, policy: Policy) -> bool:
    """A desk whose group gets no nodes just now: a worker would start under its user."""
    group = policy.groups[name]
    pools = [pool for pool in policy.pools.values() if node in pool.nodes and name in pool.groups]
    parts = [pool.split.get(name) for pool in pools]
    gets_none = all(part and part.unit != "rest" and not part.value for part in parts)
    return group.intermittent and gets_none and not (group.min or node in group.owns)

"""Plans for one-off work: `reconcile node add` and `remove`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from reconciler.documents.state import Removal, State
from reconciler.engine.cluster import Cluster
from reconciler.engine.saved import as_of_now, has_arrived
from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen
from reconciler.model.plan import Cause, GroupPlan, Move, Plan, Refusal
from reconciler.model.policy import Policy
from reconciler.model.progress import owed, with_steps
from reconciler.model.snapshot import NodeState, Snapshot
from reconciler.planner.guards import recheck
from reconciler.planner.guards.deferral import defer, refuse
from reconciler.planner.rules.drain_timeout import with_timeout
from reconciler.planner.state.schedules import in_force_at, under


@frozen
class ByHand:
    nodes: Sequence[str]
    group: str | None
    """Where to add them, or the only group to remove them from."""
    removal: str = ""
    """Who removes them. Empty for an add."""

    def plan(self, cluster: Cluster, snapshot: Snapshot, state: State) -> Plan:
        policy = under(cluster.policy, in_force_at(cluster.policy, snapshot.time))
        nodes = {node.name: node for node in self._chosen(snapshot)}
        moves = []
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
        return guarded(moves, cluster, snapshot)

    def record(self, plan: Plan, snapshot: Snapshot, state: State) -> None:
        """Hold the nodes out from now on, or let them back in."""
        if any(not refusal.groups for refusal in plan.refusals):
            return
        # A node that is held or unreadable now is taken out once it can be.
        later = self.removal and not plan.refusals
        deferred = () if later else {move.node for move in plan.deferred}
        for node in self._chosen(snapshot):
            if node.name not in deferred:
                record = state.record(node.name)
                removal = record.removal or Removal(self.removal, node.group)
                record.removal = removal if self.removal else None
                record.halt = record.halt if self.removal else None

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
        cause: Cause = "settle" if source == destination and not self.removal else "manual"
        move = Move(node.name, source, destination, cause, reason, drains=drains)
        return with_timeout(as_of_now(move, node), node, policy, snapshot.time)


def guarded(
    moves: Sequence[Move],
    cluster: Cluster,
    snapshot: Snapshot,
    obstacle: Callable[[Move], str] = lambda move: "",
) -> Plan:
    """Moves that no planner chose, as a plan under the guards and each group's bounds."""
    policy = under(cluster.policy, in_force_at(cluster.policy, snapshot.time))
    nodes = {node.name: node for node in snapshot.nodes}
    plan = Plan(
        time=snapshot.time,
        groups={},
        moves=tuple(move for move in moves if move.source != move.destination),
        repairs=tuple(move for move in moves if move.source == move.destination),
        problems=snapshot.problems,
        simulated=snapshot.simulated,
    )
    plan = defer(
        plan, lambda move: obstacle(move) or _obstacle(move, nodes[move.node], cluster.fleet)
    )
    plan = _with_counts(plan, policy, snapshot)
    for refusal in list(_excesses(plan, policy, len(cluster.fleet))):
        plan = refuse(plan, refusal)
    return with_steps(recheck(plan, cluster.policy, cluster.fleet, snapshot), policy, snapshot)


def _is_off_duty(node: str, name: str, policy: Policy) -> bool:
    """A desk whose group gets no nodes just now: a worker would start under its user."""
    group = policy.groups[name]
    pools = [pool for pool in policy.pools.values() if node in pool.nodes and name in pool.groups]
    parts = [pool.split.get(name) for pool in pools]
    gets_none = all(part and part.unit != "rest" and not part.value for part in parts)
    return group.intermittent and gets_none and not (group.min or node in group.owns)


def _with_counts(plan: Plan, policy: Policy, snapshot: Snapshot) -> Plan:
    current = Counter(n.group for n in snapshot.nodes if n.state not in ("held", "unknown"))
    target = current.copy()
    target.update(move.destination for move in plan.moves)
    target.subtract(move.source for move in plan.moves)
    groups = {
        name: GroupPlan(group.driver.kind, current[name], target[name])
        for name, group in policy.groups.items()
    }
    return replace(plan, groups=groups, spare=target[None])


def _obstacle(move: Move, node: NodeState, fleet: Fleet) -> str:
    if move.destination and fleet[move.node].retire:
        return "the inventory gives it reconcile_retire"
    if node.state in ("held", "unknown"):
        later = "" if move.destination or move.cause != "manual" else "; it is removed after that"
        return f"{node.state}: {node.reason}{later}"
    # A removal only fences the node, so nothing that keeps it in its partition is in the way.
    bars = (bar for bar in node.barred if move.destination or bar.until)
    return next((bar.reason for bar in bars if bar.group == move.destination), "")


def _excesses(plan: Plan, policy: Policy, size: int) -> Iterator[Refusal]:
    most = policy.guards.max_change
    taken = sum(move.source is not None for move in plan.moves)
    if most is not None and taken > most.of(size):
        yield Refusal("max_change", f"This takes {taken} of {size} nodes out of their groups.")
    for name, counts in plan.groups.items():
        group = policy.groups[name]
        if group.max is not None and counts.target > max(group.max, counts.current):
            yield Refusal("max", f"{name} would have more than its max of {group.max}.")
        if counts.target < min(group.min, counts.current):
            yield Refusal("min", f"{name} would have less than its min of {group.min}.")

"""Moves that no planner chose, as a plan under the guards and each group's bounds."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from reconciler.engine.cluster import Cluster
from reconciler.model.fleet import Fleet
from reconciler.model.plan import GroupPlan, Move, Plan, Refusal
from reconciler.model.policy import Bound, Policy
from reconciler.model.progress import with_steps
from reconciler.model.snapshot import SIDELINED, NodeState, Snapshot, why_barred
from reconciler.planner.guards import recheck
from reconciler.planner.guards.deferral import defer, refuse
from reconciler.planner.state.schedules import policy_at


def guarded(
    moves: Sequence[Move],
    cluster: Cluster,
    snapshot: Snapshot,
    obstacle: Callable[[Move], str] = lambda move: "",
) -> Plan:
    policy = policy_at(cluster.policy, snapshot.time)
    nodes = {node.name: node for node in snapshot.nodes}
    plan = Plan(
        time=snapshot.time,
        groups={},
        moves=tuple(move for move in moves if move.source != move.destination),
        repairs=tuple(move for move in moves if move.source == move.destination),
        problems=snapshot.problems,
        simulated=snapshot.simulated,
        off=tuple(m.node for m in moves if nodes[m.node].state == "off" and m.is_removal),
    )
    plan = defer(
        plan, lambda move: obstacle(move) or _obstacle(move, nodes[move.node], cluster.fleet)
    )
    plan = _with_counts(plan, policy, snapshot)
    # With no groups, a plan makes no claim that the fleet matches the policy.
    plan = plan if moves else replace(plan, groups={})
    for refusal in (
        *_too_many(plan, policy, len(cluster.fleet)),
        *_out_of_bounds(plan, policy, snapshot),
    ):
        plan = refuse(plan, refusal)
    return with_steps(recheck(plan, cluster.policy, cluster.fleet, snapshot), policy, snapshot)


def _with_counts(plan: Plan, policy: Policy, snapshot: Snapshot) -> Plan:
    current = Counter(n.group for n in snapshot.nodes if n.state not in SIDELINED)
    target = current.copy()
    target.update(move.destination for move in plan.moves)
    target.subtract(move.source for move in plan.moves)
    waiting = Counter[str]()
    for job in snapshot.jobs:
        waiting[job.group] += job.count if job.state == "pending" else 0
    groups = {
        name: GroupPlan(group.driver.kind, current[name], target[name], waiting[name])
        for name, group in policy.groups.items()
    }
    return replace(plan, groups=groups, spare=target[None])


def _obstacle(move: Move, node: NodeState, fleet: Fleet) -> str:
    if move.destination and fleet[move.node].retire:
        return "the inventory gives it reconcile_retire"
    if node.state in SIDELINED:
        later = "; it is removed after that" if move.is_removal else ""
        return f"{node.state}: {node.reason}{later}"
    # A removal only fences the node, so nothing that keeps it in its partition is in the way.
    bars = (bar for bar in node.barred if move.destination or bar.until)
    return why_barred(bars, move.destination)


def _too_many(plan: Plan, policy: Policy, size: int) -> Iterator[Refusal]:
    most = policy.guards.max_change
    taken = sum(move.source is not None for move in plan.moves)
    if most is not None and taken > most.of(size):
        yield Refusal("max_change", f"This takes {taken} of {size} nodes out of their groups.")


def _out_of_bounds(plan: Plan, policy: Policy, snapshot: Snapshot) -> Iterator[Refusal]:
    """A node that is held, or on its way in or out, uses up a `max` and meets no `min`."""
    for name, group in policy.groups.items():
        charged = [node for node in snapshot.nodes if name in (node.group, node.to)]
        most = {node.name for node in charged}
        least = {node.name for node in charged if _serves(node, name)}
        gone = {move.node for move in plan.moves if move.source == name}
        come = {move.node for move in (*plan.moves, *plan.repairs) if move.destination == name}
        for bound in (Bound("all", frozenset(most | come), group.min, group.max), *group.bounds):
            before, after = (len(bound.nodes & some) for some in (most, most - gone | come))
            if bound.max is not None and after > max(bound.max, before):
                limit = f"its max of {bound.max}{bound.where}"
                yield Refusal("max", f"{name} would have more than {limit}.")
            before, after = (len(bound.nodes & some) for some in (least, least - gone | come))
            if after < min(bound.min, before):
                limit = f"its min of {bound.min}{bound.where}"
                yield Refusal("min", f"{name} would have less than {limit}.")


def _serves(node: NodeState, group: str) -> bool:
    is_leaving = node.state == "draining" and node.to != group
    return node.group == group and node.state not in SIDELINED and not is_leaving

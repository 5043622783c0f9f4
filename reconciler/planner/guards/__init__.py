"""Safety limits on a plan. Each turns moves into deferred ones, with what stands in the way."""

from dataclasses import replace

from reconciler.model.fleet import Fleet
from reconciler.model.plan import Move, Plan
from reconciler.model.policy import Policy
from reconciler.model.snapshot import SIDELINED, Snapshot
from reconciler.planner.guards.deferral import defer, refuse, stuck_since
from reconciler.planner.guards.max_change import limit_change
from reconciler.planner.guards.max_unknown import check_sight
from reconciler.planner.guards.obstacles import keep_bounds, obey_rules
from reconciler.planner.guards.refused_jobs import refused_jobs
from reconciler.planner.result import Replan
from reconciler.planner.state import State
from reconciler.planner.state.nodes import conflict_of, is_busy
from reconciler.planner.state.schedules import policy_at


def guard(plan: Plan, state: State, replan: Replan) -> Plan:
    policy, fleet, snapshot, only = state.policy, state.fleet, state.snapshot, state.only
    if not (plan.moves or plan.repairs or state.record.postponed or snapshot.frozen):
        return plan
    # Deferred moves are taken back, to see what else goes wrong. The targets stay as they are.
    with state.assignment.trial():
        plan = defer_locked(obey_rules(plan, state), fleet)
        if only is not None:
            plan = defer(plan, lambda move: None if move.node in only else "outside --limit")
        plan = limit_change(plan, state, replan)
        plan = keep_bounds(check_sight(plan, policy, fleet, snapshot), state)
        plan = keep_bounds(limit_rate(plan, policy, snapshot), state)
    plan = close_conflicts(plan, snapshot)
    return replace(
        plan,
        deferred=(*plan.deferred, *state.record.postponed),
        notes=(*plan.notes, *refused_jobs(plan, policy, snapshot)),
    )


def recheck(plan: Plan, policy: Policy, fleet: Fleet, snapshot: Snapshot) -> Plan:
    """The guards that depend on the moment, for a plan that was saved or made by hand."""
    rules = policy_at(policy, snapshot.time)
    plan = defer_locked(plan, fleet)
    plan = limit_rate(check_sight(plan, rules, fleet, snapshot), rules, snapshot)
    return close_conflicts(plan, snapshot)


def guard_additions(plan: Plan, state: State) -> Plan:
    """What holds back a guarded plan's own moves holds back those that were added since."""
    for refusal in plan.refusals:
        plan = refuse(plan, refusal)
    if (only := state.only) is not None:
        plan = defer(plan, lambda move: None if move.node in only else "outside --limit")
    return recheck(plan, state.written, state.fleet, state.snapshot)


def close_conflicts(plan: Plan, snapshot: Snapshot) -> Plan:
    """A node that two systems can give work to doesn't stay so while its move is deferred."""
    late = {move.node for move in plan.deferred}
    if snapshot.frozen or not late:
        return plan
    late -= {move.node for move in (*plan.moves, *plan.repairs)}
    closing = []
    for node in sorted((n for n in snapshot.nodes if n.name in late), key=lambda n: n.name):
        if node.state not in SIDELINED and (conflict := conflict_of(node)):
            source = node.also_in[0] if node.also_in else node.group
            closing.append(Move(node.name, source, node.group, "conflict", conflict, is_busy(node)))
    return replace(
        plan,
        moves=(*plan.moves, *(move for move in closing if move.source != move.destination)),
        repairs=(*plan.repairs, *(move for move in closing if move.source == move.destination)),
    )


def limit_rate(plan: Plan, policy: Policy, snapshot: Snapshot) -> Plan:
    """`per_hour`. Moves that are under way were counted when they began."""
    most = policy.guards.per_hour
    if most is None:
        return plan
    fresh = [
        move
        for move in plan.moves
        if not (move.started or move.at_once) and move.cause not in ("conflict", "recall")
    ]
    fresh.sort(key=lambda move: move.busy)
    late = {move.node for move in fresh[max(0, most - snapshot.moves_last_hour) :]}
    reason = f"per_hour allows {most}, and the last hour has seen {snapshot.moves_last_hour}"
    return defer(plan, lambda move: reason if move.node in late else None)


def defer_locked(plan: Plan, fleet: Fleet) -> Plan:
    """A vault that can't be opened may put the node on hold."""
    return stuck_since(plan, defer(plan, lambda move: fleet[move.node].may_be_held))

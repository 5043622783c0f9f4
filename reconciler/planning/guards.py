"""Safety limits on a plan. Each turns moves into deferred ones, with what stands in the way."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from reconciler.model.fleet import Fleet
from reconciler.model.plan import Move, Plan, Refusal
from reconciler.model.policy import Policy
from reconciler.model.snapshot import NodeState, Snapshot, Stuck
from reconciler.placement.census import SIDELINED
from reconciler.placement.work import is_busy
from reconciler.planning.schedules import in_force_at, under
from reconciler.planning.stuck import conflict_of, with_stuck


def recheck(plan: Plan, policy: Policy, fleet: Fleet, snapshot: Snapshot) -> Plan:
    """The guards that depend on the moment, for a plan that was saved or made by hand."""
    rules = under(policy, in_force_at(policy, snapshot.time))
    plan = defer_pinned(plan, fleet)
    plan = limit_rate(check_sight(plan, rules, fleet, snapshot), rules, snapshot)
    return close_conflicts(plan, snapshot)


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


def lasting_bar(node: NodeState, destination: str | None) -> str | None:
    """A bar that only a person lifts."""
    bars = (bar for bar in node.barred if bar.group == destination and bar.until is None)
    return next((bar.reason for bar in bars), None)


def defer_pinned(plan: Plan, fleet: Fleet) -> Plan:
    return stuck_since(plan, defer(plan, lambda move: fleet[move.node].pinned))


def stuck_since(before: Plan, after: Plan) -> Plan:
    """What has been deferred between the two waits for a person."""
    found = []
    for move in after.deferred[len(before.deferred) :]:
        aim = (
            "be mended"
            if move.source == move.destination
            else f"go to {move.destination or 'spare'}"
        )
        found.append(Stuck(move.node, f"can't {aim}: {move.reason}"))
    return with_stuck(after, found)


def defer(plan: Plan, obstacle: Callable[[Move], str | None], *, conflicts: bool = False) -> Plan:
    """What closes a conflict goes past every obstacle but one for `conflicts` too."""
    deferred = list(plan.deferred)

    def passes(move: Move) -> bool:
        if reason := (conflicts or move.cause != "conflict") and obstacle(move):
            deferred.append(replace(move, reason=reason))
        return not reason

    moves, repairs = tuple(filter(passes, plan.moves)), tuple(filter(passes, plan.repairs))
    if len(deferred) == len(plan.deferred):
        return plan
    return replace(plan, moves=moves, repairs=repairs, deferred=tuple(deferred))


def refuse(plan: Plan, refusal: Refusal) -> Plan:
    groups = refusal.groups

    def obstacle(move: Move) -> str | None:
        touched = not groups or move.source in groups or move.destination in groups
        return f"refused by {refusal.guard}" if touched else None

    refusals = tuple(dict.fromkeys((*plan.refusals, refusal)))
    return replace(defer(plan, obstacle, conflicts=refusal.guard == "freeze"), refusals=refusals)


def check_sight(plan: Plan, policy: Policy, fleet: Fleet, snapshot: Snapshot) -> Plan:
    """A freeze, groups that can't be read, and `max_unknown`."""
    if snapshot.frozen:
        return refuse(plan, Refusal("freeze", f"The fleet is frozen ({snapshot.frozen})."))
    if unread := sorted({name for each in snapshot.problems for name in each.unread_groups}):
        plan = defer(plan, lambda move: _unread(move, unread, policy))
    for refusal in list(_too_many_unknown(plan, policy, fleet, snapshot)):
        plan = refuse(plan, refusal)
    return plan


def _unread(move: Move, unread: list[str], policy: Policy) -> str | None:
    """A node that looks spare may be at work in any unread group that it may join."""
    for name in unread:
        unseen = move.source is None and name in policy.groups
        if name in (move.source, move.destination) or (
            unseen and move.node in policy.groups[name].nodes
        ):
            return f"{name} could not be read"
    return None


def _too_many_unknown(
    plan: Plan, policy: Policy, fleet: Fleet, snapshot: Snapshot
) -> Iterator[Refusal]:
    amount = policy.guards.max_unknown
    if amount is None or not (plan.moves or plan.repairs):
        return
    unknown = fleet.keys() - {node.name for node in snapshot.nodes if node.state != "unknown"}
    if len(unknown) <= 1:
        return
    guarded = (move for move in (*plan.moves, *plan.repairs) if move.cause != "conflict")
    ends = {end for move in guarded for end in (move.source, move.destination)}
    for name in sorted(filter(None, ends)):
        nodes = policy.groups[name].nodes
        most = max(1, int(amount.of(len(nodes))))
        if (count := len(unknown & nodes)) > most:
            message = (
                f"{count} of the {len(nodes)} nodes that may join {name} could not be read, "
                f"and the limit is {most}."
            )
            yield Refusal("max_unknown", message, (name,))


def limit_rate(plan: Plan, policy: Policy, snapshot: Snapshot) -> Plan:
    """`per_hour`. Moves that are under way were counted when they began."""
    most = policy.guards.per_hour
    if most is None:
        return plan
    fresh = [move for move in plan.moves if not move.started and move.cause != "conflict"]
    fresh.sort(key=lambda move: move.busy)
    late = {move.node for move in fresh[max(0, most - snapshot.moves_last_hour) :]}
    reason = f"per_hour allows {most}, and the last hour has seen {snapshot.moves_last_hour}"
    return defer(plan, lambda move: reason if move.node in late else None)

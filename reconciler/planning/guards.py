"""Safety limits on a plan. Each turns moves into deferred ones, with what stands in the way."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from reconciler.model.fleet import Fleet
from reconciler.model.plan import Move, Plan, Refusal
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Snapshot
from reconciler.planning.schedules import in_force_at, under


def recheck(plan: Plan, policy: Policy, fleet: Fleet, snapshot: Snapshot) -> Plan:
    """The guards that depend on the moment, for a plan that was saved or made by hand."""
    rules = under(policy, in_force_at(policy, snapshot.time))
    plan = defer_pinned(plan, fleet)
    return limit_rate(check_sight(plan, rules, fleet, snapshot), rules, snapshot)


def defer_pinned(plan: Plan, fleet: Fleet) -> Plan:
    return defer(plan, lambda move: fleet[move.node].pinned)


def defer(plan: Plan, obstacle: Callable[[Move], str | None]) -> Plan:
    deferred = list(plan.deferred)

    def passes(move: Move) -> bool:
        if reason := obstacle(move):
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
    return replace(defer(plan, obstacle), refusals=refusals)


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
    ends = {end for move in (*plan.moves, *plan.repairs) for end in (move.source, move.destination)}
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
    fresh = sorted((move for move in plan.moves if not move.started), key=lambda move: move.busy)
    late = {move.node for move in fresh[max(0, most - snapshot.moves_last_hour) :]}
    reason = f"per_hour allows {most}, and the last hour has seen {snapshot.moves_last_hour}"
    return defer(plan, lambda move: reason if move.node in late else None)

"""Nothing moves on the strength of what could not be read."""

from collections.abc import Iterator

from reconciler.model.fleet import Fleet
from reconciler.model.plan import Move, Plan, Refusal
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Snapshot
from reconciler.planner.guards.deferral import defer, refuse


def check_sight(plan: Plan, policy: Policy, fleet: Fleet, snapshot: Snapshot) -> Plan:
    """A freeze, groups that can't be read, and `max_unknown`."""
    if snapshot.frozen:
        return refuse(plan, Refusal("freeze", f"The fleet is frozen ({snapshot.frozen})."))
    if unread := sorted({name for one in snapshot.problems for name in one.unread_groups}):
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
    unknown -= (often_off := policy.intermittent)
    if len(unknown) <= 1:
        return
    guarded = (move for move in (*plan.moves, *plan.repairs) if move.cause != "conflict")
    ends = {end for move in guarded for end in (move.source, move.destination)}
    for name in sorted(filter(None, ends)):
        nodes = policy.groups[name].nodes - often_off
        most = max(1, int(amount.of(len(nodes))))
        if (count := len(unknown & nodes)) > most:
            message = (
                f"{count} of the {len(nodes)} nodes that may join {name} could not be read, "
                f"and the limit is {most}."
            )
            yield Refusal("max_unknown", message, (name,))

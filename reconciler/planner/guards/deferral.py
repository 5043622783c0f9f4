"""The ways in which a guard holds moves back."""

from collections.abc import Callable
from dataclasses import replace

from reconciler.model.plan import Move, Plan, Refusal
from reconciler.model.snapshot import Stuck
from reconciler.planner.result.stuck_nodes import with_stuck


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


def stuck_since(before: Plan, after: Plan) -> Plan:
    """What has been deferred between the two waits for a person."""
    found = []
    for move in after.deferred[len(before.deferred) :]:
        is_repair = move.source == move.destination
        aim = "be mended" if is_repair else f"go to {move.destination or 'spare'}"
        found.append(Stuck(move.node, f"can't {aim}: {move.reason}"))
    return with_stuck(after, found)

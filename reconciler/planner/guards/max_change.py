"""The `max_change` guard, which catches a bad edit and lets demand and schedules through."""

from collections import Counter
from collections.abc import Iterable

from reconciler.model.plan import Move, Plan, Refusal
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Snapshot
from reconciler.planner.guards.deferral import refuse
from reconciler.planner.result import Replan
from reconciler.planner.result.moves import read_moves
from reconciler.planner.state import State


def limit_change(plan: Plan, state: State, replan: Replan) -> Plan:
    policy, snapshot, total = state.written, state.snapshot, len(state.fleet)
    amount, taken = policy.guards.max_change, _taken(plan.moves)
    if amount is None or not taken or len(taken) <= (most := int(amount.of(total))):
        return plan
    message = (
        f"This plan takes {len(taken)} of {total} nodes out of their groups, "
        f"and the limit is {most}."
    )
    if policy.digest and snapshot.applied_policy == policy.digest:
        # The policy has passed before, so only an edit of the inventory can be at fault.
        taken = [move for move in taken if _by_inventory(move, policy)]
    elif snapshot.applied_policy is None:
        # With no record, it is a switch if the fleet is near to what another moment asks for.
        others = [other for other in (None, *policy.schedules) if other is not state.schedule]
        taken = min([taken, *(_taken(read_moves(replan(other))) for other in others)], key=len)
    else:
        taken = _beyond_last_plan(taken, plan, policy, snapshot)
    return plan if len(taken) <= most else refuse(plan, Refusal("max_change", message))


def _beyond_last_plan(
    taken: list[Move], plan: Plan, policy: Policy, snapshot: Snapshot
) -> list[Move]:
    """An edit isn't at fault for the moves that the last plan had yet to make."""
    lacking: Counter[str | None] = Counter()
    for target in snapshot.applied_targets:
        if target.group in plan.groups:
            lacking[target.group] = target.nodes - plan.groups[target.group].current
    lacking[None] = -lacking.total()

    def was_planned(move: Move) -> bool:
        if is_due := lacking[move.source] < 0 < lacking[move.destination]:
            lacking[move.source] += 1
            lacking[move.destination] -= 1
        return is_due

    for move in plan.moves:
        if move.started:
            was_planned(move)
    return [move for move in taken if _by_inventory(move, policy) or not was_planned(move)]


def _taken(moves: Iterable[Move]) -> list[Move]:
    return [
        move
        for move in moves
        if move.source
        and not (move.started or move.at_once)
        and move.cause in ("split", "bound", "retire")
    ]


def _by_inventory(move: Move, policy: Policy) -> bool:
    rules = (policy.groups, *(schedule.groups for schedule in policy.schedules))
    welcome = any(move.node in groups[move.source or ""].nodes for groups in rules)
    return move.cause == "retire" or not welcome

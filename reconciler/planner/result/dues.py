"""The moves of a boundary that a schedule has prepared for, which `in_flight` lets through."""

from dataclasses import replace
from datetime import timedelta

from reconciler.model.plan import Move, Plan
from reconciler.model.snapshot import CUTOFF_S
from reconciler.planner.state import State
from reconciler.planner.state.schedules import SCHEDULED, boundaries, longest_prepare


def with_dues(plan: Plan, state: State) -> Plan:
    """After an edit, only nodes with a cutoff: the other moves may be the edit's."""
    policy, now = state.written, plan.time
    if not (plan.moves and longest_prepare(policy)):
        return plan
    recent = boundaries(policy, now - timedelta(seconds=CUTOFF_S), now)
    is_unedited = state.snapshot.applied_policy == policy.digest
    last = recent[-1].at if recent and recent[-1].prepare_s and is_unedited else None

    def dated(move: Move) -> Move:
        cutoff = state.nodes.states[state.nodes.numbers[move.node]].cutoff
        if move.cause not in SCHEDULED:
            return move
        if cutoff and cutoff.at <= now:
            # A cutoff is no move, so `per_hour` has yet to count this one.
            return replace(move, due=cutoff.at, started=False)
        return replace(move, due=last) if last else move

    return replace(plan, moves=tuple(map(dated, plan.moves)))

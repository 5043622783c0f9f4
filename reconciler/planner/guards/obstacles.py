"""Moves that the targets ask for, but that a rule or a bound is against for now."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from reconciler.model.plan import Move, Plan
from reconciler.model.snapshot import NodeState
from reconciler.planner.guards.deferral import defer, stuck_since
from reconciler.planner.rules import RULES
from reconciler.planner.rules.bars import any_bar, lasting_bar
from reconciler.planner.rules.required_nodes import listings
from reconciler.planner.state import State
from reconciler.planner.state.nodes import conflict_of
from reconciler.planner.state.nodeset import NONE, has, just


def obey_rules(plan: Plan, state: State) -> Plan:
    plan = stuck_since(plan, _defer(plan, state, partial(_barred, lasting_bar)))
    plan = _defer(plan, state, partial(_barred, any_bar))
    plan = _defer(plan, state, _obstacle)
    # Last, so that a retirement waits only if no other node can stay instead.
    return _defer(plan, state, _retirement) if state.nodes.retiring else plan


def keep_bounds(plan: Plan, state: State) -> Plan:
    """A chain of moves with a deferred link must not leave a group outside its bounds."""
    checked = 0
    while len(plan.deferred) > checked:
        for move in plan.deferred[checked:]:
            _take_back(state, state.nodes.numbers[move.node])
        checked = len(plan.deferred)
        plan = _defer(plan, state, _overstep)
    return plan


def _defer(plan: Plan, state: State, obstacle: Callable[[State, Move, int], str | None]) -> Plan:
    """An obstacle may last, so a node that we have drained goes back to work meanwhile."""
    cancels = []

    def check(move: Move) -> str | None:
        node = state.nodes.numbers[move.node]
        if reason := obstacle(state, move, node):
            _take_back(state, node)
            seen = state.nodes.states[node]
            if move.started and _may_stay(state, node) and not conflict_of(seen):
                home, why = move.source, "its move is deferred"
                cancels.append(Move(move.node, home, home, "cancel", why, move.busy))
        return reason

    plan = defer(plan, check)
    return replace(plan, repairs=(*plan.repairs, *cancels))


def _barred(
    find: Callable[[NodeState, str | None], str | None], state: State, move: Move, node: int
) -> str | None:
    seen = state.nodes.states[node]
    if not seen.barred or (move.stays and has(state.nodes.all, node)):
        return None
    return find(seen, move.destination)


def _obstacle(state: State, move: Move, node: int) -> str | None:
    seen, is_counted = state.nodes.states[node], has(state.nodes.all, node)
    if is_counted and move.cause == "cancel" and state.record.undecided & {seen.group, seen.to}:
        return "it stays drained until the demand for it is known"
    if move.destination == seen.group or move.cause == "recall":
        return None
    if (ban := state.assignment.why_barred(node, move.destination)) or not is_counted:
        return ban
    why, group = state.assignment.reasons[node], state.policy.groups.get(seen.group or "")
    is_awaited = move.busy and not move.started and why.cause == "demand" and why.job and why.awaits
    if is_awaited and group and group.stops_at_once:
        # A group with no `drain` can't await its work, so the node stays.
        return "its work would be stopped for a job that might not start there"
    return _by_rules(state, move, node)


def _retirement(state: State, move: Move, node: int) -> str | None:
    if reason := _by_rules(state, move, node) if move.cause == "retire" else None:
        listings(state).retiring &= ~just(node)
    return reason


def _by_rules(state: State, move: Move, node: int) -> str | None:
    return next(filter(None, (rule.defers(state, node, move.destination) for rule in RULES)), None)


def _overstep(state: State, move: Move, node: int) -> str | None:
    home = state.nodes.states[node].group
    if move.destination != home and _may_stay(state, node):
        for limit, change in state.assignment.effects(node, home):
            if limit.firm and limit.gap() * change < 0:
                return f"{limit.reason}, and the move that makes up for this one is deferred"
    return None


def _may_stay(state: State, node: int) -> bool:
    home = state.nodes.states[node].group
    welcome = state.nodes.all if home is None else state.nodes.eligible.get(home, NONE)
    return has(welcome, node) and node not in state.record.recalled


def _take_back(state: State, node: int) -> None:
    if has(state.nodes.all, node):
        home = state.nodes.counted[node].group
        state.assignment.move(node, home, state.assignment.reasons.get(node))

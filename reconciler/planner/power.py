"""Which spare nodes go off, and which are woken ahead of their work.

A node that a move takes is woken by that move's first step, so the passes know no more of power
than that they take awake nodes first.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.model.plan import Move, Plan
from reconciler.model.power import Power
from reconciler.model.snapshot import NodeState
from reconciler.model.words import utc
from reconciler.planner.guards import guard_additions
from reconciler.planner.rules.steps import stopped_by_failures
from reconciler.planner.state import State
from reconciler.planner.words import duration

_REPLACED = ("cancel", "prepare")


def with_power(plan: Plan, state: State, power: Power) -> Plan:
    """`plan` has passed the guards, and has the nodes that schedules have chosen."""
    repairs = {move.node: move for move in plan.repairs}
    taken = {move.node for move in (*plan.moves, *plan.deferred)}
    taken.update(name for name, move in repairs.items() if move.cause not in _REPLACED)
    chosen = {each.node: each.at for each in plan.prepared if each.destination}
    added = []
    for node in state.nodes.counted:
        if node.group or node.name in taken:
            continue
        due = chosen.get(node.name)
        if node.state == "off" and (why := _why_woken(node, due, power, plan.time)):
            cutoff = repairs[node.name].cutoff if node.name in repairs else node.cutoff
            added.append(Move(node.name, None, None, "power_on", why, cutoff=cutoff, at_once=True))
        elif _is_empty(node) and not why_on(node, due, power, state):
            why = f"spare and empty for {duration(power.off_after_s or 0)}"
            added.append(Move(node.name, None, None, "power_off", why, at_once=True))
    for node in state.nodes.retiring:
        # Its fences are lifted only once it has booted, as after any other waking.
        if node.state == "off" and state.fleet[node.name].retire and node.name not in taken:
            added.append(Move(node.name, None, None, "power_on", "reconcile_retire", at_once=True))
    woken = taken.union(move.node for move in added)
    off = (n.name for n in state.nodes.counted if n.state == "off" and n.name not in woken)
    plan = replace(plan, off=tuple(sorted(off)))
    if not added:
        return plan
    added.sort(key=lambda move: move.node)
    repairs |= {move.node: move for move in added}
    return guard_additions(replace(plan, repairs=tuple(repairs.values())), state)


def why_on(node: NodeState, due: datetime | None, power: Power, state: State) -> str:
    """What keeps an empty spare node on. `due` is when a schedule wants it."""
    now, booked = state.snapshot.time, node.reservation
    if power.off_after_s is None:
        return "`power` has off_after: none"
    if node.name not in power.nodes:
        unaddressed = power.unaddressed(state.fleet[node.name])
        return unaddressed or "`power.nodes` doesn't match it"
    after = timedelta(seconds=power.off_after_s)
    if node.barred:
        # What bars a node can't be read while it is off, so it would be woken in vain.
        return node.barred[0].reason
    if due or node.cutoff:
        return "a schedule has chosen it"
    if booked and booked.start <= now + after + timedelta(seconds=power.timeout_s):
        return f"reservation {booked.name} needs it from {utc(booked.start)}"
    if any(problem.unread_demand for problem in state.snapshot.problems):
        return "a queue can't be read"
    off_at = (node.idle_since or now) + after
    if node.state == "idle" and off_at > now:
        return f"it has not been empty for off_after until {utc(off_at)}"
    return stopped_by_failures(state)


def _is_empty(node: NodeState) -> bool:
    """Also one that a run fenced to switch it off, and got no further."""
    is_begun = node.empty and node.progress and node.progress.power == "off"
    return node.state == "idle" or bool(is_begun)


def _why_woken(node: NodeState, due: datetime | None, power: Power, now: datetime) -> str:
    soon, booked = now + timedelta(seconds=power.timeout_s), node.reservation
    if due and due <= soon:
        return f"a schedule needs it at {utc(due)}"
    if booked and booked.start <= soon:
        return f"reservation {booked.name} needs it from {utc(booked.start)}"
    return "" if power.allows_off(node.name) else "`power` no longer covers it"

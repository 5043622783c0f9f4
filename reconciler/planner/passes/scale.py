"""The moves that a `scale` has caused, in its own words, and what it wants in vain."""

from dataclasses import replace

from reconciler.model.snapshot import Stuck
from reconciler.model.words import counted
from reconciler.planner.state import State
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.nodeset import each, size
from reconciler.planner.state.sizing import Sizing
from reconciler.planner.words import duration


def record_scales(state: State) -> None:
    for group, sizing in state.sizings.items():
        if not sizing.reading:
            state.record.scales[group] = f"The scale of {group} is unknown, so it keeps its nodes."
            continue
        per_node, value = state.policy.scales[group].per_node, sizing.reading.value
        wants = f"{group} wants {counted(sizing.wanted, 'node')}"
        wants += f" for a value of {value:,.10g}, at {per_node:,.10g} a node"
        wants += f", and {sizing.headroom:,} of headroom" * bool(sizing.headroom)
        _name_moves(state, group, sizing, wants)
        gap = _gap(state, group, sizing)
        state.record.scales[group] = said = f"{wants}. {gap}".rstrip()
        is_short = size(state.assignment.members[group]) < sizing.target
        if gap and is_short and not (sizing.on_demand or sizing.parts or state.policy.schedules):
            state.record.stuck.append(Stuck(group, said))
        elif gap:
            state.record.notes.append(said)


def _name_moves(state: State, group: str, sizing: Sizing, wants: str) -> None:
    assignment, had = state.assignment, state.nodes.origin[group]
    has, reasons = assignment.members[group], assignment.reasons
    for node in each(has & ~had):
        if reasons[node].cause in ("demand", "split"):
            assignment.move(node, group, replace(reasons[node], text=wants))
    leaving = each(had & ~has & state.nodes.eligible[group])
    by_limit = [node for node in leaving if reasons[node].cause in ("bound", "split")]
    # No edit is behind these, so `max_change` must let them through.
    for node in by_limit[: max(0, size(had) - sizing.most)]:
        assignment.move(node, assignment.place[node], MoveReason("idle", wants))


def _gap(state: State, group: str, sizing: Sizing) -> str:
    """Why it will have another number of nodes."""
    rules, gets = state.policy.groups[group], size(state.assignment.members[group])
    gets -= min(sizing.headroom, max(0, gets - sizing.wanted))
    if gets > sizing.wanted:
        scale, lows = state.policy.scales[group], sizing.reading.lows if sizing.reading else ()
        waits = [scale.cools_in(low, state.snapshot.time) for low in lows if low.nodes < gets]
        if gets > rules.min and waits and min(waits) > 0:
            return f"It has {gets:,}, and its cooldown lets it shrink in {duration(min(waits))}."
        return ""
    if gets == sizing.wanted:
        return ""
    if gets == rules.max:
        why = f"its max is {gets:,}"
    elif sizing.on_demand:
        why = "no other node is free for it yet"
    elif sizing.parts:
        why = "its split gives it no more"
    else:
        why = "no pool serves it. Give it a part of a split, or list it in a pool's groups"
    return f"It gets {gets:,}: {why}."

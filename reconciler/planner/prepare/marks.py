"""What must be done now: cutoffs to set and lift, and drains to begin or keep."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from reconciler.model.plan import Move, Plan, Preparation
from reconciler.model.snapshot import Cutoff, NodeState, satisfies
from reconciler.model.words import utc
from reconciler.planner.rules.bars import any_bar
from reconciler.planner.state import State
from reconciler.planner.state.nodes import is_busy

_REOPENING = ("cancel", "settle")


def with_marks(plan: Plan, state: State, chosen: Sequence[tuple[Preparation, Move]]) -> Plan:
    nodes = {node.name: node for node in state.nodes.states}
    moves = {move.node: move for move in plan.moves}
    repairs = {move.node: move for move in plan.repairs}
    cutoffs: dict[str, tuple[Cutoff, str]] = {}
    for each, move in chosen:
        node, repair = nodes[each.node], repairs.get(each.node)
        is_free = each.node not in moves and (not repair or repair.cause in _REOPENING)
        cutoff = Cutoff(each.at, each.destination)
        if is_free and _is_time_to_drain(each, node, state):
            repairs.pop(each.node, None)
            started = node.state == "draining"
            early = replace(move, busy=is_busy(node), started=started)
            moves[each.node] = _with_stop(early, node, each, state)
        elif is_free and node.cutoff and node.cutoff.begun and satisfies(node.cutoff, cutoff):
            repairs.pop(each.node, None)
        elif _needs_cutoff(move, node, state):
            cutoffs[each.node] = cutoff, f"it takes only work that ends by {utc(each.at)}"
    for name in sorted(cutoffs.keys() | {node.name for node in nodes.values() if node.cutoff}):
        node = nodes[name]
        wanted, reason = cutoffs.get(name, (None, "no schedule needs it to be free any more"))
        if name in moves or name in repairs:
            holder = moves if name in moves else repairs
            holder[name] = replace(holder[name], cutoff=wanted)
        elif not satisfies(node.cutoff, wanted) and node.state not in ("unknown", "draining"):
            home, busy = node.group, is_busy(node)
            repairs[name] = Move(name, home, home, "prepare", reason, busy, cutoff=wanted)
    return replace(plan, moves=tuple(moves.values()), repairs=tuple(repairs.values()))


def _with_stop(move: Move, node: NodeState, each: Preparation, state: State) -> Move:
    """A `drain_timeout` counts from the drain, but stops no work before the boundary."""
    if move.timeout_s is None:
        return move
    began = node.draining_since or state.snapshot.time
    return replace(move, stop_at=max(each.at, began + timedelta(seconds=move.timeout_s)))


def _is_time_to_drain(each: Preparation, node: NodeState, state: State) -> bool:
    if each.drains_at is None:
        return False
    # The typical task changes with the queue, and a drain must not come and go with it.
    is_begun = node.state == "draining" and node.to == each.destination
    slack = each.at - each.drains_at
    return state.snapshot.time >= (each.drains_at - slack if is_begun else each.drains_at)


def _needs_cutoff(move: Move, node: NodeState, state: State) -> bool:
    """Also between two partitions: a node is no use to the second while the first's job runs."""
    groups = state.policy.groups
    if move.source:
        return groups[move.source].driver.backfills and bool(move.destination or move.drains)
    # A scheduler may give a spare node the work of partitions that aren't ours.
    return any(
        group.driver.backfills and node.name in group.nodes and not any_bar(node, name)
        for name, group in groups.items()
    )

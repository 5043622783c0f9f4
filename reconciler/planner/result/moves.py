"""The assignment, read off as moves and repairs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import starmap

from reconciler.model.plan import Move
from reconciler.model.snapshot import OPTED_OUT, SIDELINED, NodeState
from reconciler.planner.rules.drain_timeout import with_timeout
from reconciler.planner.state import State
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.nodes import conflict_of, is_busy

_CANCEL = MoveReason("cancel", "its drain is no longer needed")


def read_moves(state: State) -> list[Move]:
    """Repairs are among them: their source is their destination."""
    groups, turn = state.policy.groups, state.ranking.turn
    hands_over = cache(state.policy.hands_over)

    def move(node: NodeState, source: str | None, destination: str | None, why: MoveReason) -> Move:
        busy = is_busy(node) or (node.state == "held" and node.name in state.jobs.tenants)
        hurried = busy and why.cause in ("demand", "recall") and not why.awaits
        evict, text = hurried and bool(source and groups[source].requeue), why.text
        if evict and node.awaited:
            # Requeueing the rest would lose work, and not free the node.
            evict, text = False, f"{text}; nothing is requeued, since it awaits {node.awaited}"
        if source == destination:
            drains = why.cause == "files"
        else:
            in_service = busy or source is not None
            exclusive = state.snapshot.exclusive_for(node, destination)
            passes = hands_over(source, destination, exclusive)
            drains = evict or node.removed or (in_service and not passes)
        started = node.state == "draining" and why is not _CANCEL
        made = Move(
            node.name, source, destination, why.cause, text, busy, drains, started, evict, why.lease
        )
        end = groups.get(source or destination or "")
        is_desk = end and end.intermittent and source != destination
        if is_desk or (node.removed and node.reason == OPTED_OUT):
            made = replace(made, at_once=True)
        if source and source != destination and groups[source].driver.consolidates:
            serves = any(job.service for job, _ in state.jobs.tenants.get(node.name, ()))
            made = replace(made, consolidates=serves)
        if why.awaits and why.cause == "recall":
            return made
        return with_timeout(made, node, state.policy, state.snapshot.time)

    moves = {each.node: each for each in starmap(move, _changes(state))} | state.record.repairs
    return sorted(moves.values(), key=lambda m: (turn.get(m.node, -1), m.node))


def _changes(state: State) -> Iterator[tuple[NodeState, str | None, str | None, MoveReason]]:
    for node in state.nodes.retiring:
        if node.group and state.fleet[node.name].retire:
            yield node, node.group, None, MoveReason("retire", "reconcile_retire")
        elif node.group:
            why = node.reason or "reconcile node remove"
            yield node, node.group, None, MoveReason("manual", why)
        elif node.state != "held" and (repair := _repair(node)):
            yield node, None, None, repair
    for number, node in enumerate(state.nodes.counted):
        if (place := state.assignment.place[number]) != node.group:
            yield node, node.group, place, state.assignment.reasons[number]
        elif node.state in SIDELINED:
            continue
        elif node.also_in:
            yield node, node.also_in[0], place, MoveReason("conflict", conflict_of(node))
        elif repair := _repair(node):
            yield node, place, place, repair


def _repair(node: NodeState) -> MoveReason | None:
    if node.conflict:
        return MoveReason("conflict", node.conflict)
    if node.stale and node.group:
        return MoveReason("files", f"new {', '.join(node.stale)}")
    if node.state == "draining":
        return _CANCEL
    return MoveReason("settle", node.unsettled) if node.unsettled else None

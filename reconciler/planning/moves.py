"""A finished board, read off as moves and repairs."""

from collections.abc import Iterator
from functools import cache, partial

from reconciler.model.fleet import Fleet
from reconciler.model.plan import Move
from reconciler.model.policy import Policy
from reconciler.model.snapshot import NodeState, Snapshot
from reconciler.placement.board import Board, Why
from reconciler.placement.census import SIDELINED, Census
from reconciler.placement.work import Work, is_busy
from reconciler.planning.stuck import conflict_of

_CANCEL = Why("cancel", "its drain is no longer needed")


def read_moves(
    board: Board, census: Census, work: Work, policy: Policy, fleet: Fleet, snapshot: Snapshot
) -> Iterator[Move]:
    """Repairs are among them: their source is their destination."""

    hands_over = cache(partial(policy.hands_over, exclusive=snapshot.exclusive))

    def move(node: NodeState, source: str | None, destination: str | None, why: Why) -> Move:
        busy = is_busy(node) or (node.state == "held" and node.name in work.tenants)
        hurried = busy and why.cause == "demand" and not why.patient
        evict = hurried and bool(source and policy.groups[source].requeue)
        reason = why.reason
        if evict and node.awaited:
            # Requeueing the rest would lose work, and not free the node.
            evict, reason = False, f"{reason}; nothing is requeued, since it awaits {node.awaited}"
        if source == destination:
            drains = why.cause == "files"
        else:
            in_service = busy or source is not None
            drains = evict or node.removed or (in_service and not hands_over(source, destination))
        started = node.state == "draining" and why is not _CANCEL
        return Move(
            node.name, source, destination, why.cause, reason,
            busy, drains, started, evict, why.lease,
        )  # fmt: skip

    for node in census.retiring:
        if node.group:
            why = Why("manual", node.reason or "reconcile node remove")
            if fleet[node.name].retire:
                why = Why("retire", "reconcile_retire")
            yield move(node, node.group, None, why)
        elif node.state != "held" and (repair := _repair(node)):
            yield move(node, None, None, repair)
    for number, node in enumerate(board.nodes):
        place = board.place[number]
        if place != node.group:
            yield move(node, node.group, place, board.why[number])
        elif node.state in SIDELINED:
            continue
        elif node.also_in:
            yield move(node, node.also_in[0], place, Why("conflict", conflict_of(node)))
        elif repair := _repair(node):
            yield move(node, place, place, repair)


def _repair(node: NodeState) -> Why | None:
    if node.conflict:
        return Why("conflict", node.conflict)
    if node.stale and node.group:
        return Why("files", f"new {', '.join(node.stale)}")
    if node.state == "draining":
        return _CANCEL
    return Why("settle", node.unsettled) if node.unsettled else None

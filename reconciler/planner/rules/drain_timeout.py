"""Work that keeps a node from leaving for too long is requeued or stopped."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from reconciler.model.plan import Cause, Move
from reconciler.model.policy import Policy
from reconciler.model.snapshot import NodeState, Snapshot, Stuck
from reconciler.model.words import utc

STUCK_AFTER = timedelta(minutes=10)
"""Work that is still there this long after it was told to stop has resisted."""


def timeout_of(policy: Policy, node: str, source: str | None, cause: Cause) -> float | None:
    """The source's `drain_timeout`, or on a recall the owner's `recall` if that is shorter."""
    if not (group := policy.groups.get(source or "")):
        return None
    if cause == "demand" and node in group.owns:
        # It was idle when it was lent. Work that has slipped in since calls off the loan.
        return None
    limits = [group.drain_timeout_s]
    if cause == "recall" and not group.driver.backfills:
        limits += (owner.loans.recall_s for owner in policy.groups.values() if node in owner.owns)
    return min((limit for limit in limits if limit is not None), default=None)


def with_timeout(move: Move, node: NodeState, policy: Policy, now: datetime) -> Move:
    """A move with no drain keeps nobody waiting, unless it is a recall."""
    if not (move.drains or move.cause == "recall") or move.stays:
        return move
    if (timeout_s := timeout_of(policy, move.node, move.source, move.cause)) is None:
        return move
    stop_at = (node.draining_since or now) + timedelta(seconds=timeout_s)
    return replace(move, drains=True, timeout_s=timeout_s, stop_at=stop_at)


def overdue(moves: Iterable[Move], snapshot: Snapshot) -> Iterator[Stuck]:
    timed = {move.node for move in moves if move.busy and move.stop_at}
    for node in snapshot.nodes if timed else ():
        if node.name in timed and node.stopped_at and node.stopped_at + STUCK_AFTER < snapshot.time:
            when = utc(node.stopped_at)
            yield Stuck(node.name, f"its work was to be stopped at {when}, and is still running")

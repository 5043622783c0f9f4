"""The `in_flight` guard: how many nodes may be out of service at once."""

from collections.abc import Sequence

from reconciler.model.fleet import Fleet
from reconciler.model.plan import Move
from reconciler.model.policy import Policy


def in_flight_limit(policy: Policy, fleet: Fleet) -> int | None:
    amount = policy.guards.in_flight
    return None if amount is None else amount.at_least_one(len(fleet))


def next_wave(queued: Sequence[Move], waiting: int, limit: int | None) -> list[Move]:
    """The queued moves that may start now, while `waiting` drains still wait for their work.

    Idle nodes pass through at once, so drains that may wait for days never hold them up.
    Nor do the moves that a schedule has prepared wait.
    """
    if limit is None:
        return list(queued)
    free = [move for move in queued if not _is_paced(move)]
    draining = [move for move in queued if _is_paced(move)]
    if idle := [move for move in draining if not move.busy]:
        return free + idle[:limit]
    resumed = sum(move.in_flight and move.busy for move in free)
    return free + draining[: max(0, limit - waiting - resumed)]


def _is_paced(move: Move) -> bool:
    return move.in_flight and not (move.started or move.due) and move.cause != "recall"

"""Nodes that are of use only to work that ends in time, so demand looks elsewhere for the rest."""

from collections.abc import Iterator
from datetime import datetime

from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy
from reconciler.planner.state.nodes import Nodes
from reconciler.planner.state.nodeset import NodeSet, by_key, size
from reconciler.planner.state.schedules import approaching, under


@frozen
class TimeLimit:
    seconds: float
    nodes: NodeSet
    exempt: str | None = None
    """A group whose jobs may run there for any time."""
    backfilled: bool = False
    """It binds only the groups whose scheduler backfills."""


def backfills(policy: Policy, name: str | None) -> bool:
    group = policy.groups.get(name or "")
    return bool(group and group.driver.backfills)


def for_reservations(nodes: Nodes, now: datetime) -> Iterator[TimeLimit]:
    """No partition borrows a node for a job that someone's reservation would keep off it."""
    if not nodes.reserved:
        return
    owners = nodes.policy.owners()
    bookings = by_key(
        (node.reservation.start, owners.get(node.name, node.group)) if node.reservation else None
        for node in nodes.counted
    )
    for booking, some in bookings.items():
        if booking and booking[0] > now:
            yield TimeLimit((booking[0] - now).total_seconds(), some, booking[1], backfilled=True)


def for_schedules(written: Policy, nodes: Nodes, now: datetime) -> Iterator[TimeLimit]:
    """Cutoffs, and the members that a group must have back for a `min` that is to come."""
    if any(node.cutoff for node in nodes.counted):
        for at, some in by_key(node.cutoff and node.cutoff.at for node in nodes.counted).items():
            if at and at > now:
                yield TimeLimit((at - now).total_seconds(), some)
    for boundary in approaching(written, now):
        left_s = (boundary.at - now).total_seconds()
        for name, group in under(written, boundary.opening).groups.items():
            floors = [
                (nodes.all, group.min),
                *((nodes.among(b.nodes), b.min) for b in group.bounds),
            ]
            for among, least in floors if boundary.is_preparing(now) else ():
                if 0 < size(members := nodes.origin[name] & among) <= least:
                    yield TimeLimit(left_s, members, name)

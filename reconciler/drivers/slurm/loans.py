"""A node that is lent to a partition: its owner's goes on listing it, and its jobs end in time."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from reconciler.drivers.interface import Sighting
from reconciler.drivers.slurm.fences import parse_time_limit
from reconciler.drivers.slurm.reservations import Reserved, SlurmReservation
from reconciler.model.names import expand, fold
from reconciler.model.policy import Group
from reconciler.model.snapshot import Stuck


def stays_listed(owner: Group | None, seen: Sighting, ours: Collection[str]) -> bool:
    """Whether the owner is a partition here, which lists the node or may be edited to."""
    if owner is None or owner.name not in ours:
        return False
    is_listed = owner.name in (*seen.groups, *seen.listed_in)
    return is_listed or all(bar.group != owner.name for bar in seen.barred)


def with_loan(
    seen: Sighting, owner: Group | None, reserved: Reserved, ours: Collection[str]
) -> Sighting:
    """A node in its owner's partition and in another is lent to the other."""
    if owner and owner.name in seen.groups and seen.groups[1:]:
        borrowers = tuple(group for group in seen.groups if group != owner.name)
        seen = replace(seen, groups=borrowers, listed_in=(owner.name,))
    if seen.drained or seen.unsettled:
        return seen
    group = next(iter(seen.groups), None)
    wanted = owner.longest_job_s(group) if owner else None
    if reserved.time_limits_s != (() if wanted is None else (wanted,)):
        why = "no longer needs" if wanted is None else "lacks"
        return replace(seen, unsettled=f"it {why} the time limit that keeps its owner's recall")
    is_lent = owner and group not in (None, owner.name)
    if is_lent and not seen.listed_in and stays_listed(owner, seen, ours):
        return replace(seen, unsettled="its owner's partition doesn't list it")
    return seen


def left_behind(
    reservations: Sequence[SlurmReservation], fleet: str, nodes: Collection[str]
) -> Iterator[Stuck]:
    """Our time limits on nodes that have left the fleet, and so are no longer ours to change."""
    for reservation in reservations:
        found = parse_time_limit(reservation.name)
        gone = [name for name in expand(reservation.nodes) if name not in nodes] if found else []
        if found and found[0] == fleet and gone:
            yield Stuck(
                fold(gone),
                f"it left the fleet while lent, and reservation {reservation.name} still limits "
                "its jobs: put it back in the fleet and apply, or take it out of the reservation",
            )

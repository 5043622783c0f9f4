"""Reservations, and what they mean for each node."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from reconciler.drivers.slurm.fences import RENEWAL_S, Fence, parse_fence, parse_time_limit
from reconciler.model.frozen import frozen
from reconciler.model.names import expand
from reconciler.model.snapshot import CLOCKS_DIFFER_S, Cutoff

_DAY_S = 24 * 3600
_PERIODS_S = {
    "HOURLY": 3600,
    "DAILY": _DAY_S,
    "WEEKDAY": _DAY_S,
    "WEEKEND": _DAY_S,
    "WEEKLY": 7 * _DAY_S,
}


@frozen
class SlurmReservation:
    """Times are in seconds since 1970."""

    name: str
    start: int
    end: int
    nodes: str
    partition: str
    flags: frozenset[str]

    @property
    def passes_fences(self) -> bool:
        """Slurm starts the jobs of such a reservation whatever other one their nodes are in."""
        return not self.flags.isdisjoint(("MAINT", "OVERLAP"))


def parse_reservation(name: str, fields: Mapping[str, str], now: int) -> SlurmReservation:
    start, end = int(fields["StartTime"]), int(fields["EndTime"])
    flags = frozenset(fields.get("Flags", "").split(","))
    # One that repeats shows its last occurrence until the controller gets round to it.
    if end <= now and (period := max(_PERIODS_S.get(flag, 0) for flag in flags)):
        start, end = start + period, end + period
    nodes, partition = fields.get("Nodes", ""), fields.get("PartitionName", "")
    return SlurmReservation(name, start, end, nodes, partition, flags)


@frozen
class Reserved:
    """What the reservations of one node come to."""

    fence: Fence | None = None
    """Ours."""
    refence: str = ""
    foreign: Fence | None = None
    """Another fleet's."""
    active: tuple[SlurmReservation, ...] = ()
    next: SlurmReservation | None = None
    """The first that has not ended. Neither this nor `active` is ever a fence."""
    passing: SlurmReservation | None = None
    """The first of them whose jobs pass our fence."""
    cutoff: Cutoff | None = None
    time_limits_s: tuple[int, ...] = ()
    """Ours, for its owner's recall. There are two only after an interrupted step."""


UNRESERVED = Reserved()


def by_node(reservations: Sequence[SlurmReservation], fleet: str, now: int) -> dict[str, Reserved]:
    """Nodes with the same reservations share a value, and those with none are left out."""
    current = sorted((one for one in reservations if one.end > now), key=lambda one: one.start)
    numbers: dict[str, tuple[int, ...]] = {}
    for number, reservation in enumerate(current):
        for node in expand(reservation.nodes):
            numbers[node] = (*numbers.get(node, ()), number)
    kinds = {key: _sum_up([current[i] for i in key], fleet, now) for key in set(numbers.values())}
    return {node: kinds[key] for node, key in numbers.items()}


def _sum_up(reservations: Sequence[SlurmReservation], fleet: str, now: int) -> Reserved:
    named = [(one, parse_fence(one.name)) for one in reservations]
    limits = [parse_time_limit(one.name) for one in reservations]
    others = [
        one for (one, fence), limit in zip(named, limits, strict=True) if not (fence or limit)
    ]
    ours = [(one, fence) for one, fence in named if fence and fence.fleet == fleet]
    cutoffs = [_cutoff(one, fence, now) for one, fence in ours if fence.dated]
    ours = [(one, fence) for one, fence in ours if not fence.dated or _has_begun(one, now)]
    refence = ""
    if len(ours) > 1:
        refence = "it is behind two fences, as a step was interrupted"
    elif ours and not _has_begun(ours[0][0], now):
        refence = f"reservation {ours[0][0].name} has been put off"
    elif ours and ours[0][0].end < now + RENEWAL_S:
        refence = f"reservation {ours[0][0].name} ends soon"
    return Reserved(
        # A node goes from on its way to away, and never back without being unfenced.
        fence=max((fence for _, fence in ours), key=lambda fence: fence.away, default=None),
        refence=refence,
        foreign=next((fence for _, fence in named if fence and fence.fleet != fleet), None),
        active=tuple(one for one in others if one.start <= now),
        next=others[0] if others else None,
        passing=next((one for one in others if one.passes_fences), None),
        time_limits_s=tuple(limit[1] for limit in limits if limit and limit[0] == fleet),
        cutoff=min(cutoffs, key=lambda cutoff: cutoff.begun, default=None),
    )


def _has_begun(reservation: SlurmReservation, now: int) -> bool:
    return reservation.start <= now + CLOCKS_DIFFER_S


def _cutoff(reservation: SlurmReservation, fence: Fence, now: int) -> Cutoff:
    at = datetime.fromtimestamp(reservation.start, UTC)
    return Cutoff(at, fence.destination or None, _has_begun(reservation, now))

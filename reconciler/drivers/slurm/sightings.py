"""From what the controller says of a node to what the engine needs to know."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from reconciler.drivers.interface import Breach, Context, Sighting
from reconciler.drivers.naming import Names, mistaken_identity
from reconciler.drivers.slurm import power
from reconciler.drivers.slurm.cluster import Cluster, SlurmNode
from reconciler.drivers.slurm.fences import old_destination
from reconciler.drivers.slurm.loans import with_loan
from reconciler.drivers.slurm.membership import MembershipFile
from reconciler.drivers.slurm.reservations import UNRESERVED, Reserved, SlurmReservation, by_node
from reconciler.drivers.slurm.running import Running, clock
from reconciler.drivers.slurm.sets import bars
from reconciler.drivers.slurm.states import AFTER_REBOOT, RESERVED, SILENT, USABLE, WORKING
from reconciler.model.snapshot import Bar, Reservation

UNKNOWN_TO_SLURM = "the controller knows no node of this name: set reconcile_name"
IN_RESERVATION = "in reservation"
_HIDDEN = "Slurm doesn't show it: a future node, or a cloud node without PrivateData=cloud"


def sight(
    cluster: Cluster,
    names: Names,
    groups: Mapping[str, str],
    files: Sequence[MembershipFile],
    eligible: Iterable[str],
    context: Context,
    requeueing: Collection[str] = (),
) -> dict[str, Sighting]:
    """Every node of the fleet that is known or `eligible`.

    `groups` is by partition, and `requeueing` are the partitions with `preempt: requeue`.
    """
    unsettled = {
        node: f"{file.path} on {file.host} would change its partitions at the next reconfigure"
        for file in files
        for _, nodes in file.differences(cluster)
        for node in nodes
    }
    excluded = power.excluded_nodes(cluster)
    reserved = by_node(cluster.reservations, context.fences.fleet, cluster.time)
    inherited = frozenset(context.fences.inherited)
    running = Running(cluster, requeueing)
    owners = {owner.name: owner for owner in context.owners.values()}

    @cache
    def alike(
        node: SlurmNode,
        booked: Reserved | None,
        amiss: str,
        awake: bool,
        heir: bool,
        owner: str,
        block: str,
    ) -> Sighting:
        anchored = power.anchor(cluster, node, groups, excluded=awake)
        seen = _sighting(cluster, node, groups, booked or UNRESERVED, anchored, inherited=heir)
        seen = replace(seen, unsettled=amiss, block=block)
        return with_loan(seen, owners.get(owner), booked or UNRESERVED, groups.values())

    blocks = cluster.topology.blocks
    found: dict[str, Sighting] = {}
    if strangers := [name for name in eligible if name not in names.in_scheduler]:
        barred = tuple(Bar(group, UNKNOWN_TO_SLURM) for group in groups.values())
        doubt = mistaken_identity("Slurm", (*cluster.nodes, *cluster.hidden), names, context)
        found = dict.fromkeys(strangers, Sighting(barred=barred, anchored=doubt))
    for name, alias in names.in_scheduler.items():
        if not (node := cluster.nodes.get(alias)):
            found[name] = Sighting(_groups(cluster.hidden[alias], groups), open=True, held=_HIDDEN)
            continue
        amiss, block = unsettled.get(alias, ""), blocks.get(alias, "")
        owner = context.owners[name].name if name in context.owners else ""
        awake, heir = alias in excluded, name in inherited
        seen = alike(node, reserved.get(alias), amiss, awake, heir, owner, block)
        if alias in running.on:
            own = (each for each in requeueing if groups[each] in seen.groups)
            seen = _at_work(seen, running, alias, min(own, default=None), groups.values())
            # A job that is completing is not listed, so it could be anyone's.
            is_known = "COMPLETING" not in node.state
            if owner in groups.values() and is_known and running.is_scavenged(alias, groups):
                seen = replace(seen, scavenged=True)
        if (amiss or seen.listed_in) and seen.held and context.fleet[name].retire:
            # Nothing mends a held node, but its name must go before slurm.conf drops it.
            saved = (each for file in files for each in file.partitions_of(alias))
            listed = dict.fromkeys((*seen.groups, *seen.listed_in, *_groups(saved, groups)))
            seen = replace(seen, groups=tuple(listed), listed_in=())
        found[name] = seen
    for name, alias in names.clashes.items():
        found[name] = Sighting(unknown=f"several hosts are Slurm's {alias}: set reconcile_name")
    return found


def _sighting(
    cluster: Cluster,
    node: SlurmNode,
    groups: Mapping[str, str],
    reserved: Reserved,
    anchored: str,
    *,
    inherited: bool,
) -> Sighting:
    fence = reserved.fence
    marked_for = old_destination(node.reason) if "DRAIN" in node.state else None
    marked = inherited and marked_for is not None
    destination = fence.destination if fence else marked_for if marked else None
    lent = bool(destination) and destination not in groups.values()
    away = any(each and each.away for each in (fence, reserved.foreign))
    closed = bool("DRAIN" in node.state or fence or reserved.foreign)
    listed = _groups(node.partitions, groups)
    held, absent = _hold(node, reserved, marked=marked)
    # Lifting the old drain would leave the node down, or let power saving switch it off.
    keeps_mark = marked and bool(held or (lent and anchored))
    refence = reserved.refence
    if marked and not (fence and keeps_mark):
        refence = "release 0.1 drained it"
    stuck = ""
    if reserved.foreign:
        stuck = (
            f"reservation {reserved.foreign.name} is another fleet's fence: take the node out of "
            "this policy, or if that fleet is no more, stop its work and delete the reservation"
        )
    elif marked_for is not None and (not marked or (fence and held and not absent)):
        stuck = _old_mark(anchored if marked_for else "")
    elif lent and anchored and (away or not listed):
        stuck = f"it is lent to {destination}, and {anchored}"
    return Sighting(
        groups=() if away else listed,
        listed_in=listed if away else (),
        open=not closed,
        drained=destination is not None,
        fenced_for=destination,
        refence=refence,
        cutoff=reserved.cutoff,
        # Closing a node withdraws the scheduler's promise of it to a job, and a cutoff bounds it.
        busy=not WORKING.isdisjoint(node.state)
        or ("PLANNED" in node.state and not (closed or reserved.cutoff)),
        held=held,
        absent=absent,
        rebooted=bool(fence) and not reserved.foreign and _is_down_for_reboot(node),
        stuck=stuck,
        anchored=anchored,
        barred=bars(cluster, node, groups),
        reservation=_next(reserved.next, groups) if reserved.next else None,
        breach=_breach(reserved.passing, cluster.time) if reserved.passing else None,
        cpus=node.cpus,
        memory_mib=node.memory_mib,
        gpus=node.gpus,
        gpu_types=node.gpu_types,
        features=node.features,
        resources=node.resources,
    )


def _at_work(
    seen: Sighting, running: Running, alias: str, partition: str | None, ours: Collection[str]
) -> Sighting:
    """`partition` is its own, where that has `preempt: requeue`."""
    if not (seen.drained or partition):
        return seen if seen.busy else replace(seen, busy=True)
    awaited = running.awaited(alias, partition)
    if seen.listed_in and not seen.groups and seen.fenced_for and seen.fenced_for not in ours:
        stuck = f"it is lent to {seen.fenced_for}, but Slurm runs work on it: {awaited}"
        seen = replace(seen, stuck=stuck)
    return replace(seen, busy=True, awaited=awaited)


def _is_down_for_reboot(node: SlurmNode) -> bool:
    odd = set(node.state) - (USABLE - {"DRAIN"}) - RESERVED - SILENT
    return odd == {"DOWN"} and node.reason in AFTER_REBOOT


def _old_mark(anchored: str) -> str:
    resume = "resume it with scontrol once no other system works on it"
    remedy = f"{anchored}. Then {resume}" if anchored else resume.capitalize()
    return f"it has a drain of release 0.1 that can't be taken over. {remedy}"


def _groups(partitions: Iterable[str], groups: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(groups[name] for name in partitions if name in groups)


def _next(reservation: SlurmReservation, groups: Mapping[str, str]) -> Reservation:
    tied = groups.get(reservation.partition)
    start = datetime.fromtimestamp(reservation.start, UTC)
    return Reservation(reservation.name, start, (tied,) if tied else (*groups.values(), None))


def _breach(reservation: SlurmReservation, now: int) -> Breach:
    name, until = reservation.name, clock(reservation.end, now)
    reason = f"reservation {name}, whose jobs pass our fence, ends by {until}"
    return Breach(reservation.start - now, reason)


def _hold(node: SlurmNode, reserved: Reserved, *, marked: bool) -> tuple[str, bool]:
    """Why the node is not ours to move, and whether that is only its not responding."""
    by = f" by {node.reason_by}" if node.reason_by else ""
    if "DRAIN" in node.state and not marked:
        return f"drained{by}: {node.reason}", False
    if reserved.foreign:
        return f"fenced by another fleet: reservation {reserved.foreign.name}", False
    ours = bool(reserved.fence or marked)
    # Slurm may flag a node as reserved well before its cutoff begins, and for a time limit.
    flagged = ours or bool(reserved.cutoff or reserved.time_limits_s)
    if reserved.active and not ours:
        return f"{IN_RESERVATION} {reserved.active[0].name}", False
    odd = [word for word in node.state if word not in USABLE and not (flagged and word in RESERVED)]
    timed_out = "NOT_RESPONDING" in odd and node.reason.endswith("Not responding")
    if odd and set(odd) <= (SILENT | {"DOWN"} if timed_out else SILENT):
        return "not responding", True
    state = ", ".join(odd).lower().replace("_", " ")
    return (f"{state}: {node.reason}" if odd and node.reason else state), False

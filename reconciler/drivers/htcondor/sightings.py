"""What a startd's mark, drain and slots mean to us."""

from reconciler.drivers.htcondor import mark
from reconciler.drivers.htcondor.mark import Fence
from reconciler.drivers.htcondor.slots import Startd
from reconciler.drivers.interface import Sighting
from reconciler.model.snapshot import Bar

NOT_SET_UP = f"its START doesn't obey {mark.ATTRIBUTE}, so it can't be closed: see {mark.SET_UP}"
_UNLISTED = "its startd doesn't report to HTCondor's collector"


def is_set_up(startd: Startd) -> bool:
    # A drain puts an expression of its own in the place of START.
    whole = (slot for slot in startd if not slot.is_dynamic)
    return all(slot.mark and (slot.obeys_mark or slot.is_draining) for slot in whole)


def sight(startd: Startd, group: str, fleet: str, *, was_member: bool) -> Sighting:
    first, set_up = startd[0], is_set_up(startd)
    value = first.mark if set_up else mark.IN
    fence = Fence.parse(value)
    ours = fence if fence and fence.fleet == fleet else None
    busy = any(slot.is_busy for slot in startd)
    unmarked = value == mark.NONE and (busy or was_member)
    # An unmarked member counts as open, so that a drain leaves a trace on it.
    in_service = value == mark.IN or unmarked
    is_member = in_service or bool(fence and fence.is_member)
    foreign = "" if ours or value in (mark.IN, mark.NONE) else f'has the mark "{value}"'
    drain = next((slot for slot in startd if slot.is_draining), None)
    # While jobs run, that may only be for their load.
    refuses = not (busy or drain) and all(slot.refuses_jobs for slot in startd)
    refusal = "its own START is false" if refuses else ""
    held = f"condor_drain: {drain.drain_reason}".removesuffix(": ") if drain else ""
    bars = [Bar(group, refusal)] if refusal and not is_member else []
    # `condor_drain -start` lets jobs in, whatever the mark.
    backfills = any(s.is_draining and not (s.is_dynamic or s.matches_nothing) for s in startd)
    return Sighting(
        groups=(group,) if is_member else (),
        open=in_service or backfills,
        drained=bool(ours),
        fenced_for=ours.destination if ours else None,
        busy=busy,
        held=(foreign and f"{foreign} in HTCondor") or held or (refusal if is_member else ""),
        stuck=foreign and f"{foreign}, which is not this fleet's. {_handover(first.machine)}",
        anchored="" if set_up else NOT_SET_UP,
        barred=(*bars, *(() if set_up else [Bar(None, NOT_SET_UP)])),
        unsettled="it has no mark, so HTCondor starts no job on it" if unmarked else "",
        cpus=first.total_cpus or None,
        memory_mib=first.total_memory_mib or None,
        gpus=first.total_gpus or None,
    )


def silent(group: str, error: str, *, was_member: bool) -> Sighting:
    """A node that may have been running jobs when it was last heard of."""
    why = f"its HTCondor startd doesn't answer: {error}" if error else _UNLISTED
    return Sighting(groups=(group,) if was_member else (), held=why, absent=True)


def unlisted(group: str) -> Sighting:
    """A collector that has just restarted lists no node, however busy."""
    remedy = f"start it, set reconcile_name, or leave the node out of the `nodes` of {group}"
    return Sighting(barred=(Bar(group, _UNLISTED),), anchored=f"{_UNLISTED}: {remedy}")


def _handover(machine: str) -> str:
    return (
        f"If no other fleet uses it, run: condor_config_val -name {machine} -startd -unset "
        f"{mark.ATTRIBUTE} && condor_reconfig -name {machine} -daemon startd"
    )

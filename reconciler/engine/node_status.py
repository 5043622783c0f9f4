"""What a node's sightings mean, beside what the state records of it."""

from collections.abc import Sequence

from reconciler.documents.state import Halt, NodeRecord, Transit
from reconciler.lifecycle import View, needs_new_fence
from reconciler.model.fleet import Node
from reconciler.model.policy import Policy
from reconciler.model.snapshot import OPTED_OUT, State

UNTIL_ADDED = "held until `reconcile node add`"


def unfinished(record: NodeRecord, view: View) -> Transit | None:
    """A recorded move, unless the live state shows that it never began or has ended."""
    transit, progress = record.transit, record.progress
    if progress and progress.is_at_rest:
        return None
    if transit is None or any(sighting.unknown for sighting in view.values()):
        return transit
    homes = [(driver, sighting) for driver, sighting in view.items() if sighting.groups]
    if progress and (not homes or (progress.step and not progress.finished)):
        return transit
    if not homes:
        drained = any(sighting.drained for sighting in view.values())
        return transit if transit.destination and (transit.source or drained) else None
    at_work = all(driver.shows_drains and not sighting.drained for driver, sighting in homes)
    return None if at_work else transit


def is_draining(view: View, groups: Sequence[str], transit: Transit | None) -> bool:
    if transit and groups == [transit.destination] and transit.source != transit.destination:
        return False
    return bool(transit) or any(each.drained and each.groups for each in view.values())


def standing(halt: Halt | None, view: View, policy: Policy) -> Halt | None:
    """A recorded halt, unless someone has put the node back in service."""
    if halt is None or (halt.lost and _hides_pauses(halt.group, policy)):
        return halt
    at_work = (each for each in view.values() if each.open and not each.held)
    return None if any(halt.group in (*each.groups, "") for each in at_work) else halt


def vanished(view: View, group: str) -> Halt | None:
    """For a recorded member that no move of ours can have taken out.

    Someone stopped the worker for good, or its check is wrong and it is still running. A
    scheduler's membership is another matter: a reconfigure reverts it, and we put it back.
    """
    for driver, sighting in view.items():
        if group in driver.groups and not (driver.shows_drains or sighting.unknown):
            gone = not (sighting.groups or sighting.opted_out)
            return Halt(f"it has left {group}, and not through us", group) if gone else None
    return None


def unexplained_fence(view: View, record: NodeRecord, policy: Policy) -> Halt | None:
    """A node that works nowhere behind our fence, where lifting that might do harm."""
    if record.drained or record.transit or record.removal or record.is_off:
        return None
    if any(each.groups or each.unknown or each.opted_out for each in view.values()):
        return None
    for driver, sighting in view.items():
        named = sighting.fenced_for if sighting.drained else None
        if named == "" and driver.hosts_spares:
            return Halt("we fenced it, and the state no longer says why", "", lost=True)
        if named and not any(named in other.groups for other in view):
            why = "may not have it" if named in policy.groups else "is not in the policy"
            return Halt(f"we lent it to {named}, which {why}: it may still work there", "", True)
    return None


def conflict(view: View, group: str | None) -> str:
    rivals = (each for each, seen in view.items() if seen.open and group not in each.groups)
    others = [name for rival in rivals for name in rival.groups] if group else ()
    return f"it is in {group}, and also open to {', '.join(others)}" if others else ""


def unsettled(view: View, group: str | None, transit: Transit | None, *, stays_out: bool) -> str:
    """What placing a node again where it is would mend."""
    if transit:
        return "its move was interrupted"
    for driver, sighting in view.items():
        fenced_out = stays_out or (group and group not in driver.groups)
        if fenced_out and sighting.open and not sighting.groups:
            return f"the scheduler of {', '.join(driver.groups)} can still give it work"
        if stays_out and sighting.busy:
            return "its work is still running"
        if not (group or stays_out) and sighting.drained and driver.hosts_spares:
            return "it is spare, but still fenced"
        if needs_new_fence(sighting, group):
            return sighting.refence or f"its fence names {sighting.fenced_for or 'spare'}"
        if sighting.unsettled:
            return sighting.unsettled
    return ""


def condition(
    node: Node, view: View, record: NodeRecord, *, busy: bool, draining: bool
) -> tuple[State, str]:
    for sighting in view.values():
        if sighting.unknown:
            return "unknown", sighting.unknown
    holds = [sighting.held for sighting in view.values() if sighting.held]
    if node.hold or record.hold:
        holds.append("reconcile_hold, and still drained by us" if draining else "reconcile_hold")
    if record.halt and not holds:
        holds.append(halted(record.halt))
    if holds:
        return "held", "; ".join(holds)
    return ("draining" if draining else "busy" if busy else "idle"), ""


def halted(halt: Halt) -> str:
    return f"{halt.reason}; {UNTIL_ADDED}"


def why_out(view: View, record: NodeRecord) -> str:
    if record.removal:
        return record.removal.reason
    return OPTED_OUT if any(each.opted_out for each in view.values()) else ""


def only_absent(node: Node, view: View, record: NodeRecord) -> bool:
    on_purpose = node.hold or record.hold or record.halt
    return not on_purpose and all(each.absent for each in view.values() if each.held)


def _hides_pauses(group: str, policy: Policy) -> bool:
    return group in policy.groups and policy.groups[group].driver.hides_pauses

"""What the drivers saw and what earlier runs left, joined into one snapshot."""

from collections.abc import Collection, Iterator
from dataclasses import fields
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from reconciler.documents.state import BLANK, Halt, NodeRecord, State, Transit
from reconciler.drivers.interface import Sighting
from reconciler.engine.cluster import Cluster
from reconciler.engine.observe import Survey, View
from reconciler.model import snapshot
from reconciler.model.fleet import Node
from reconciler.model.snapshot import Bar, NodeState, Snapshot


class Picture:
    def __init__(
        self, cluster: Cluster, survey: Survey, state: State, by_hand: Collection[str] = ()
    ) -> None:
        """For the nodes in `by_hand`, an earlier removal, halt or failure is no obstacle."""
        self._by_hand = set(by_hand)
        self._kinds: dict[tuple[object, ...], tuple[Any, ...]] = {}
        self._cluster = cluster
        self._survey = survey
        self._state = state
        self._now = cluster.clock.time
        seen = survey.observations
        self._jobs = tuple(job for each in seen for job in each.jobs)
        self._problems = tuple(dict.fromkeys(one for each in seen for one in each.problems))
        self._recorded = {
            name: group
            for group, record in state.groups.items()
            if group in cluster.policy.groups
            for name in record.members
        }
        # A queue that can't be read may hold running work.
        self._working = {job.group for job in self._jobs if job.state == "running"}.union(
            *(problem.unread_demand for problem in self._problems)
        )

    def snapshot(self, frozen: str | None) -> Snapshot:
        seen, state = self._survey.observations, self._state
        hour_ago = self._now - timedelta(hours=1)
        return Snapshot(
            time=self._now,
            nodes=tuple(map(self.node, self._cluster.fleet.values())),
            jobs=self._jobs,
            problems=self._problems,
            exclusive=tuple(group for each in seen for group in each.exclusive),
            licenses=tuple(use for each in seen for use in each.licenses),
            cursor=state.cursor,
            moves_last_hour=sum(burst.moves for burst in state.recent if burst.time > hour_ago),
            applied_policy=state.applied_policy,
            applied_targets=tuple(state.applied_targets or ()),
            frozen=frozen,
            simulated=self._cluster.simulated,
        )

    def node(self, node: Node) -> NodeState:
        view = self._survey.views[node.name]
        recorded = self._recorded.get(node.name)
        if (record := self._state.nodes.get(node.name)) is not None:
            return self._join(node, view, record, recorded)
        # Most of a large fleet is alike, and a scheduler gives alike nodes the same sighting.
        declared = (node.cpus, node.memory_mib, node.gpus, node.features, node.hold)
        kind = (recorded, declared, *map(id, view), *map(id, view.values()))
        if kind not in self._kinds:
            self._kinds[kind] = _past_name(self._join(node, view, BLANK, recorded))
        return NodeState(node.name, *self._kinds[kind])

    def _join(self, node: Node, view: View, record: NodeRecord, recorded: str | None) -> NodeState:
        if node.name in self._by_hand:
            record = replace(record, removal=None, halt=None, setbacks=[])
        groups = self._memberships(view, recorded)
        transit = unfinished(record.transit, view)
        busy = any(map(self._is_busy, view.values()))
        state, reason = _condition(node, view, busy)
        if state in ("idle", "busy") and (halt := standing(record.halt, view)):
            state = "held"
            reason = f"until `reconcile node add`, as before its retirement: {halt.reason}"
        group = groups[0] if groups else None
        draining = _is_draining(view, groups, transit)
        if not groups and transit and draining:
            group = transit.source
        elif not groups and state == "unknown":
            group = recorded
        if draining and state in ("idle", "busy"):
            state = "draining"
        elif draining and reason == "reconcile_hold":
            reason += ", and still drained by us"
        absent = state == "unknown" or (state == "held" and _only_absent(node, view))
        at_liberty = state not in ("held", "unknown")
        unsettled = "" if draining else _unsettled(view, groups, transit)
        removed = bool(record.removal and at_liberty and (group or transit or unsettled))
        if record.removal and at_liberty and not removed:
            state, reason = "held", record.removal.reason
        arrived = group == record.group
        hardware = max(view.values(), key=_knows_hardware, default=_NOTHING)
        return NodeState(
            name=node.name,
            state=state,
            group=group,
            cpus=hardware.cpus if node.cpus is None else node.cpus,
            memory_mib=hardware.memory_mib if node.memory_mib is None else node.memory_mib,
            gpus=hardware.gpus if node.gpus is None else node.gpus,
            gpu_types=hardware.gpu_types,
            features=hardware.features if node.features is None else node.features,
            reason=reason,
            since=record.since if arrived else _arrival(record, group),
            idle_since=self._idle_since(record, group, arrived) if state == "idle" else None,
            absent_since=(record.absent_since or self._now) if absent else None,
            to=transit.destination if transit and state == "draining" else None,
            empty=state == "draining" and not busy,
            lease=record.lease if arrived else None,
            removed=removed,
            also_in=tuple(groups[1:]),
            barred=tuple(self._bars(view, record, group)),
            stale=tuple(path for sighting in view.values() for path in sighting.stale),
            unsettled=unsettled,
        )

    def _memberships(self, view: View, recorded: str | None) -> list[str]:
        """In a conflict, the group where it is working comes first, then the one we put it in."""
        found = [(group, each) for each in view.values() for group in each.groups]
        if len(found) > 1:
            found.sort(key=lambda pair: (not pair[1].busy, pair[0] != recorded, pair[0]))
        return [group for group, _ in found]

    def _is_busy(self, sighting: Sighting) -> bool:
        if sighting.busy is None:
            return sighting.changing or not self._working.isdisjoint(sighting.groups)
        return sighting.busy or sighting.changing

    def _idle_since(self, record: NodeRecord, group: str | None, stayed: bool) -> datetime | None:
        """Kept only where it matters, so that the state file isn't rewritten by every run."""
        policy = self._cluster.policy
        rules = (policy.groups, *(schedule.groups for schedule in policy.schedules))
        if group is None or all(groups[group].idle_timeout_s is None for groups in rules):
            return None
        return (stayed and record.idle_since) or self._now

    def _bars(self, view: View, record: NodeRecord, group: str | None) -> Iterator[Bar]:
        policy = self._cluster.policy
        for driver, sighting in view.items():
            yield from sighting.barred
            if sighting.anchored:
                others = policy.groups.keys() - driver.groups.keys() - {group}
                yield from (Bar(other, sighting.anchored) for other in sorted(others))
        bad = self._state.bad_files.get(group or "")
        if bad and bad.policy == policy.digest and any(each.stale for each in view.values()):
            yield Bar(
                group,
                f"{bad.node} did not come back with these files ({bad.error}); "
                "mend them, or use --allow backoff",
            )
        for setback in record.setbacks:
            if setback.until > self._now and setback.policy == policy.digest:
                yield Bar(
                    setback.group,
                    f"the last try failed ({setback.error}); not tried again before "
                    f"{setback.until:%H:%M} UTC, unless with --allow backoff",
                )


_NOTHING = Sighting()
_past_name = attrgetter(*(field.name for field in fields(NodeState)[1:]))


def unfinished(transit: Transit | None, view: View) -> Transit | None:
    """A recorded move, unless the live state shows that it never began or has ended."""
    if transit is None or any(sighting.unknown for sighting in view.values()):
        return transit
    homes = [(driver, sighting) for driver, sighting in view.items() if sighting.groups]
    if not homes:
        drained = any(sighting.drained for sighting in view.values())
        return transit if transit.destination and (transit.source or drained) else None
    at_work = all(driver.shows_drains and not sighting.drained for driver, sighting in homes)
    return None if at_work else transit


def standing(halt: Halt | None, view: View) -> Halt | None:
    """A recorded halt, unless someone has put the worker back in service."""
    at_work = (each.groups for each in view.values() if each.open and not each.held)
    return None if halt is None or any(halt.group in groups for groups in at_work) else halt


def _is_draining(view: View, groups: list[str], transit: Transit | None) -> bool:
    if transit and groups == [transit.destination] and transit.source != transit.destination:
        return False
    return bool(transit) or any(each.drained and each.groups for each in view.values())


def _condition(node: Node, view: View, busy: bool) -> tuple[snapshot.State, str]:
    for sighting in view.values():
        if sighting.unknown:
            return "unknown", sighting.unknown
    holds = [sighting.held for sighting in view.values() if sighting.held]
    if node.hold:
        holds.append("reconcile_hold")
    if holds:
        return "held", "; ".join(holds)
    return ("busy" if busy else "idle"), ""


def _only_absent(node: Node, view: View) -> bool:
    return not node.hold and all(each.absent for each in view.values() if each.held)


def _arrival(record: NodeRecord, group: str | None) -> datetime | None:
    """For a move that ended just before its run was killed."""
    transit = record.transit
    return transit.since if transit and transit.destination == group else None


def _knows_hardware(sighting: Sighting) -> tuple[bool, bool]:
    return sighting.cpus is not None, bool(sighting.features or sighting.gpu_types)


def _unsettled(view: View, groups: list[str], transit: Transit | None) -> str:
    if transit:
        return "its move was interrupted"
    for driver, sighting in view.items():
        if groups and not sighting.groups:
            if sighting.open:
                return f"the scheduler of {', '.join(driver.groups)} can still give it work"
        elif not groups and sighting.drained and driver.hosts_spares:
            return "it is spare, but still drained"
        if sighting.unsettled:
            return sighting.unsettled
    return ""

"""What the drivers saw and what earlier runs left, joined into one snapshot."""

from collections.abc import Iterator
from dataclasses import fields
from datetime import datetime, timedelta
from operator import attrgetter
from statistics import median_low
from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from reconciler.documents.state import BLANK, NodeRecord, State, Transit
from reconciler.drivers.interface import Sighting
from reconciler.engine import bars, done_when, node_status
from reconciler.engine.cluster import Cluster
from reconciler.engine.manual import ByHand
from reconciler.engine.observe import Survey
from reconciler.lifecycle import View, during_steps
from reconciler.model.fleet import Node
from reconciler.model.snapshot import SIDELINED, MoveTime, NodeState, Snapshot, Stuck


class SnapshotBuilder:
    def __init__(
        self, cluster: Cluster, survey: Survey, state: State, by_hand: ByHand | None = None
    ) -> None:
        """For the nodes of `by_hand`, an earlier removal, halt or failure is no obstacle."""
        self._by_hand = set(by_hand.nodes if by_hand else ())
        self._removing = bool(by_hand and by_hand.removal)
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
            stuck=tuple(self._stuck()),
            scales=tuple(self._survey.scales),
            move_times=tuple(
                MoveTime(group, median_low(times))
                for group, times in (state.move_times or {}).items()
                if times and group in self._cluster.policy.groups
            ),
            refuses_wide=tuple(group for each in seen for group in each.refuses_wide),
        )

    def node(self, node: Node) -> NodeState:
        view = self._survey.views[node.name]
        recorded = self._recorded.get(node.name)
        record = self._state.nodes.get(node.name)
        if node.name in self._by_hand:
            return self._join(node, view, self._overlooking(record or BLANK), recorded)
        # Most of a large fleet is alike, and a scheduler gives alike nodes the same sighting.
        declared = (node.cpus, node.memory_mib, node.gpus, node.features, node.hold, node.retire)
        kind = (
            record and encode(record),
            recorded,
            declared,
            self._survey.done_when.get(node.name),
            node.block,
            self._may_go_off(node.name),
            *map(id, view),
            *map(id, view.values()),
        )
        if kind not in self._kinds:
            self._kinds[kind] = _past_name(self._join(node, view, record or BLANK, recorded))
        return NodeState(node.name, *self._kinds[kind])

    def _overlooking(self, record: NodeRecord) -> NodeRecord:
        removal = record.removal if self._removing else None
        return replace(record, removal=removal, halt=None, setbacks=[])

    def _stuck(self) -> Iterator[Stuck]:
        fleet = self._cluster.fleet
        for seen in self._survey.observations:
            yield from seen.stuck
            yield from (Stuck(name, each.stuck) for name, each in seen.nodes.items() if each.stuck)
        for name, record in self._state.nodes.items():
            wanted = name in fleet and not (fleet[name].retire or name in self._by_hand)
            if wanted and record.halt and record.halt.lost:
                yield Stuck(name, node_status.halted(record.halt))
            if wanted and record.removal and record.is_quarantined:
                yield Stuck(name, record.removal.reason)

    def _join(self, node: Node, view: View, record: NodeRecord, recorded: str | None) -> NodeState:
        transit, progress = node_status.unfinished(record, view), record.progress
        at_steps = progress and progress.step and not record.removal
        if progress and progress.is_at_rest:
            view, transit = during_steps(view), None
        elif progress and at_steps and (transit or record.is_off or node.name in self._by_hand):
            # During a step a silent desk may be rebooting. Between two it has gone to sleep.
            if not (progress.is_between_steps and any(each.asleep for each in view.values())):
                view = during_steps(view)
            record = replace(record, setbacks=[])
            # It has left its source and been changed, so a return there would be a move too.
            transit = transit and replace(transit, source=transit.destination)
        answers = self._survey.done_when.get(node.name, ())
        groups = self._memberships(node, view, recorded, transit)
        busy = any(map(self._is_busy, view.values()))
        draining = node_status.is_draining(view, groups, transit)
        state, reason = node_status.condition(node, view, record, busy=busy, draining=draining)
        group = groups[0] if groups else None
        if not groups and transit and draining:
            group = transit.source
        elif not groups and state == "unknown":
            group = recorded
        absent = state == "unknown" or (
            state == "held" and node_status.only_absent(node, view, record)
        )
        why_out = node_status.why_out(view, record)
        stays_out = bool(why_out) or record.is_off
        unsettled = (
            "" if draining else node_status.unsettled(view, group, transit, stays_out=stays_out)
        )
        removed = False
        if why_out and state not in SIDELINED:
            removed, reason = bool(group or transit or unsettled), why_out
            state = state if removed else "held"
        if record.is_quarantined and why_out != reason:
            reason = f"{why_out}; {reason}"
        if state == "idle" and record.is_off and not group:
            state = "off"
        may_go_off = group is None and self._may_go_off(node.name)
        arrived, policy = group == record.group, self._cluster.policy
        hardware = max(view.values(), key=_knows_hardware, default=_NOTHING)
        sightings = view.values()
        reservations = [each.reservation for each in sightings if each.reservation]
        working = filter(self._is_busy, sightings)
        scavenged = state == "busy" and bool(group) and all(each.scavenged for each in working)
        is_unused = state == "idle" or scavenged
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
            idle_since=self._idle_since(record, group, arrived, may_go_off) if is_unused else None,
            scavenged=scavenged,
            absent_since=(record.absent_since or self._now) if absent else None,
            to=self._destination(view, transit) if state == "draining" else None,
            draining_since=transit.since if transit and state == "draining" else None,
            stopped_at=transit.stopped if transit and state == "draining" else None,
            empty=state == "draining" and not busy,
            lease=record.lease if arrived else None,
            removed=removed,
            asleep=any(each.asleep for each in sightings),
            quarantined=record.is_quarantined,
            progress=progress,
            maintained=done_when.maintained(record.maintained, answers),
            unchecked=done_when.unchecked(answers),
            also_in=tuple(groups[1:]),
            barred=(
                *bars.from_groups(view, record, group, self._state, policy, self._now),
                *bars.from_steps(view, group, policy, may_go_off=may_go_off),
            ),
            stale=tuple(path for each in sightings for path in each.stale),
            unsettled=unsettled,
            conflict=node_status.conflict(view, group) if groups else "",
            listed_in=tuple(name for each in sightings for name in each.listed_in),
            reservation=min(reservations, key=attrgetter("start"), default=None),
            awaited="; ".join(each.awaited for each in sightings if each.awaited),
            cutoff=next((each.cutoff for each in sightings if each.cutoff), None),
            immovable="; ".join(each.immovable for each in sightings if each.immovable),
            resources=tuple(one for each in sightings for one in each.resources),
            block=node.block or max((each.block for each in sightings), key=_detail, default=""),
        )

    def _memberships(
        self, node: Node, view: View, recorded: str | None, transit: Transit | None
    ) -> list[str]:
        """In a conflict, the group where it is working comes first, then the one we put it in."""
        found = [(group, each) for each in view.values() for group in each.groups]
        if len(found) > 1:
            found.sort(key=lambda pair: (not pair[1].busy, pair[0] != recorded, pair[0]))
        groups = [group for group, _ in found]
        unread = (driver.groups for driver, each in view.items() if each.unknown)
        if recorded and not transit and any(recorded in names for names in unread):
            return [recorded, *groups]
        if node.retire and not groups:
            # Its name must go from the partition before slurm.conf can drop it.
            return [name for each in view.values() for name in each.listed_in][:1]
        return groups

    def _destination(self, view: View, transit: Transit | None) -> str | None:
        if transit:
            return transit.destination
        named = (each.fenced_for for each in view.values())
        return next((name for name in named if name in self._cluster.policy.groups), None)

    def _is_busy(self, sighting: Sighting) -> bool:
        if sighting.busy is None:
            return sighting.changing or not self._working.isdisjoint(sighting.groups)
        return sighting.busy or sighting.changing

    def _may_go_off(self, node: str) -> bool:
        power = self._cluster.policy.power
        return power is not None and power.allows_off(node)

    def _idle_since(
        self, record: NodeRecord, group: str | None, stayed: bool, may_go_off: bool
    ) -> datetime | None:
        """Kept only where it matters, so that the state file isn't rewritten by every run."""
        rules = self._cluster.policy.group_variants
        if not (may_go_off or (group and any(groups[group].minds_idleness for groups in rules))):
            return None
        return (stayed and record.idle_since) or self._now


_NOTHING = Sighting()
_past_name = attrgetter(*(field.name for field in fields(NodeState)[1:]))


def _arrival(record: NodeRecord, group: str | None) -> datetime | None:
    """For a move that ended just before its run was killed."""
    transit = record.transit
    return transit.since if transit and transit.destination == group else None


def _knows_hardware(sighting: Sighting) -> tuple[bool, bool]:
    return sighting.cpus is not None, bool(sighting.features or sighting.gpu_types)


def _detail(block: str) -> tuple[bool, int]:
    return bool(block), block.count("/")

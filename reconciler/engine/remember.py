"""Bringing the state file up to date."""

from collections.abc import Iterable
from datetime import timedelta

from reconciler.documents.state import BLANK, GroupRecord, NodeRecord, State
from reconciler.engine.cluster import Cluster
from reconciler.engine.node_status import standing, unexplained_fence, unfinished, vanished
from reconciler.engine.observe import Survey
from reconciler.engine.power import remember_for_off
from reconciler.lifecycle import View
from reconciler.model.snapshot import NodeState


def note_holds(state: State, cluster: Cluster, survey: Survey) -> None:
    """Bring up to date the holds that only the state keeps."""
    policy = cluster.policy
    for name, record in state.nodes.items():
        if node := cluster.fleet.get(name):
            record.halt = standing(record.halt, survey.views[name], policy)
            record.hold &= node.sealed
    for name, node in cluster.fleet.items():
        if node.hold:
            state.record(name).hold = True
    for driver in cluster.drivers:
        for group in () if driver.shows_drains else driver.groups:
            rules = policy.groups[group]
            for name in cluster.recorded.get(group, set()) & cluster.fleet.keys():
                was_off = state.nodes.get(name, BLANK).absent_since and rules.intermittent
                if was_off and not rules.driver.survives_reboot:
                    continue
                if halt := vanished(survey.views[name], group):
                    state.record(name).halt = halt
    fenced = {name for seen in survey.observations for name, s in seen.nodes.items() if s.drained}
    for name in fenced & cluster.fleet.keys():
        record = state.nodes.get(name, BLANK)
        if not record.halt and (halt := unexplained_fence(survey.views[name], record, policy)):
            state.record(name).halt = halt


def remember_nodes(
    state: State, nodes: Iterable[NodeState], cluster: Cluster, survey: Survey
) -> None:
    now = cluster.clock.time
    for node in nodes:
        view = survey.views[node.name]
        drained = any(each.drained for each in view.values())
        if not (drained or node.idle_since or node.absent_since or node.name in state.nodes):
            continue
        record = state.record(node.name)
        record.group = node.group if node.since or node.idle_since else None
        record.since, record.lease = node.since, node.lease
        record.idle_since, record.absent_since = node.idle_since, node.absent_since
        record.halt = standing(record.halt, view, cluster.policy)
        record.transit = transit = unfinished(record, view)
        if (progress := record.progress) and not (transit or record.removal):
            is_owed = not progress.finished and (progress.step or progress.source)
            record.progress = progress if (is_owed or progress.is_off) and not node.group else None
        if node.idle_since and not node.group:
            remember_for_off(record, node)
        if transit and node.state != "unknown":
            traceless = (each for driver, each in view.items() if not driver.shows_drains)
            # One that is still stopping will be gone by the next run, and through us.
            transit.waiting = any(
                transit.source in each.groups and not each.changing for each in traceless
            )
        record.setbacks = [setback for setback in record.setbacks if setback.until > now]
        if node.state != "unknown":
            to_be_settled = (node.unsettled or record.is_off) and node.state != "held"
            retired = cluster.fleet[node.name].retire and not (node.group or to_be_settled)
            # Under someone's drain it may be lent with no fence, which must yet be put up.
            is_out = drained or record.is_off or (record.drained and _lacks_fence(node, view))
            record.drained = is_out and not retired
            record.inherited &= any(each.refence or each.held for each in view.values())


def _lacks_fence(node: NodeState, view: View) -> bool:
    others = (seen for driver, seen in view.items() if node.group not in driver.groups)
    return node.group is not None and any(seen.held for seen in others)


def remember_members(state: State, nodes: Iterable[NodeState]) -> None:
    """`nodes` is the whole fleet."""
    groups = state.groups
    for record in groups.values():
        record.members = []
    for node in nodes:
        if node.group:
            groups[node.group].members.append(node.name)
        for name in node.also_in:
            groups[name].members.append(node.name)


def remember_policy(state: State, cluster: Cluster, survey: Survey) -> None:
    """Take on its groups and its fleet, and forget what has run out."""
    groups, now = cluster.policy.groups, cluster.clock.time
    state.groups = {name: GroupRecord(group.driver.identity) for name, group in groups.items()}
    for driver in cluster.drivers:
        known = {name for name, view in survey.views.items() if driver in view}
        state.groups[next(iter(driver.groups))].knows = sorted(known - cluster.eligible(driver))
    for name in state.nodes.keys() - cluster.fleet.keys():
        # A node that someone took out of service stays out, even after a spell out of the fleet.
        old = state.nodes[name]
        state.nodes[name] = _holds(old)
    state.recent = [burst for burst in state.recent if burst.time > now - timedelta(hours=1)]


def follow_renames(state: State, cluster: Cluster) -> None:
    """A node that someone took out of service stays out under a name that points to its old one."""
    gone = {
        name: record
        for name, record in state.nodes.items()
        if (record.removal or record.halt) and name not in cluster.fleet
    }
    if not gone:
        return
    known = set(state.nodes).union(*(group.members for group in state.groups.values()))
    newcomers = {name: node for name, node in cluster.fleet.items() if name not in known}
    heirs = {alias: name for name, node in newcomers.items() for alias in node.aliases}
    for name, old in gone.items():
        short = name.partition(".")[0]
        if heir := heirs.get(name, short if short in newcomers else None):
            state.nodes[heir] = _holds(old)
            old.removal = old.halt = None


def _holds(record: NodeRecord) -> NodeRecord:
    return NodeRecord(
        removal=record.removal,
        halt=record.halt,
        hold=record.hold,
        progress=record.progress,
        maintained=record.maintained,
    )


def forget_dropped_groups(state: State, cluster: Cluster) -> None:
    """Make moves that were under way forget groups that are no longer there."""
    groups = cluster.policy.groups
    for record in state.nodes.values():
        if record.progress and record.progress.power and not cluster.policy.power:
            record.progress = None
        if transit := record.transit:
            transit.source = transit.source if transit.source in groups else None
            transit.destination = transit.destination if transit.destination in groups else None

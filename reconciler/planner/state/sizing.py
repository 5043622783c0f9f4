"""How many nodes each `scale` wants, put in terms that every algorithm knows.

A limit keeps the group from having more. Under a static split that is all it takes. For the pools
that follow demand, each node that it wants is one task, which runs on a member or else waits.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil, floor

from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group, Policy, Pool
from reconciler.model.scale import Reading, Scale
from reconciler.model.snapshot import Job, NodeState, Problem, Snapshot
from reconciler.planner.state.divisions import by_node_set, portions
from reconciler.planner.state.nodes import Nodes, classify_nodes, is_busy
from reconciler.planner.state.nodeset import each, size


@frozen
class Sizing:
    reading: Reading | None
    """None is unknown. The group then keeps what it has."""
    wanted: int
    """By the value alone."""
    most: int
    """That, or what the cooldown or a `min` keeps."""
    target: int
    """That, within the group's `max`."""
    parts: Mapping[frozenset[str], int]
    """The most that it takes of each set of nodes in which only a split gives it any."""
    on_demand: bool
    """A pool that follows demand serves it."""
    waiting: int
    """The tasks in its own queue."""
    headroom: int = 0
    """The part of `target` that is only headroom."""


def task_id(group: str) -> str:
    return f"scale:{group}"


def size_groups(
    policy: Policy, fleet: Fleet, snapshot: Snapshot
) -> tuple[Snapshot, dict[str, Sizing]]:
    if not (scales := policy.scales):
        return snapshot, {}
    nodes, sizings = classify_nodes(policy, fleet, snapshot), {}
    readings = {reading.group: reading for reading in snapshot.scales}
    for name, scale in scales.items():
        group, members = policy.groups[name], _members(nodes, name)
        sizings[name] = sizing = _size(group, scale, readings.get(name), members, nodes, snapshot)
        if sizing.reading and sizing.on_demand:
            snapshot = _with_tasks(snapshot, name, sizing, members, nodes)
        elif not (sizing.reading or any(name in one.unread_demand for one in snapshot.problems)):
            missing = Problem(f"The snapshot has no value for the scale of {name}.", (), (name,))
            snapshot = replace(snapshot, problems=(*snapshot.problems, missing))
    return snapshot, sizings


def _members(nodes: Nodes, group: str) -> list[NodeState]:
    """Those that it would give up last come first."""
    members = (nodes.counted[node] for node in each(nodes.origin[group] & nodes.eligible[group]))
    leaving = {"idle": 1, "draining": 2}
    return sorted(members, key=lambda n: (leaving.get(n.state, 0), n.gpus or 0, n.name))


def _size(
    group: Group,
    scale: Scale,
    reading: Reading | None,
    members: Sequence[NodeState],
    nodes: Nodes,
    snapshot: Snapshot,
) -> Sizing:
    wanted = scale.nodes_for(reading.value) if reading else 0
    extra = ceil(group.headroom.of(wanted)) if group.headroom and reading else 0
    kept = len(members) - extra
    if reading:
        cooled = (low.nodes for low in reading.lows if scale.cools_in(low, snapshot.time) <= 0)
        kept = min([kept, *cooled]) if reading.lows else 0
    used = max(wanted, kept, group.min, sum(bound.min for bound in group.bounds))
    most = max(used, max(wanted, kept) + extra)
    target = most if group.max is None else min(most, group.max)
    sets = by_node_set(nodes.policy.pools.values())
    split = [pools for pools in sets if not _serves_on_demand(pools, group.name)]
    waiting = sum(
        job.count
        for job in snapshot.jobs
        if job.group == group.name and job.state == "pending" and job.id != task_id(group.name)
    )
    parts = _parts(group.name, split, members[:target], target, nodes)
    on_demand, headroom = len(split) < len(sets), max(0, target - used)
    return Sizing(reading, wanted, most, target, parts, on_demand, waiting, headroom)


def _serves_on_demand(pools: Sequence[Pool], group: str) -> bool:
    return any(pool.follows_demand and group in pool.groups for pool in pools)


def _parts(
    group: str, sets: list[list[Pool]], kept: Sequence[NodeState], target: int, nodes: Nodes
) -> dict[frozenset[str], int]:
    """Its target, dealt over the splits that name it: first where its members are."""
    ceilings, has = {}, {}
    for pools in sets:
        if splits := [pool for pool in pools if group in pool.split]:
            names, usable = pools[0].nodes, nodes.among(pools[0].nodes)
            sizes = portions({pool.name: pool.share for pool in pools}, size(usable))
            part = sum(portions(pool.split, ceil(sizes[pool.name]))[group] for pool in splits)
            ceilings[names] = min(part, size(usable & nodes.eligible[group]))
            has[names] = sum(node.name in names for node in kept)
    parts = {names: min(has[names], ceil(ceiling)) for names, ceiling in ceilings.items()}
    left = target - (len(kept) - sum(has.values())) - sum(parts.values())
    # A split's fraction of a node may be rounded either way, so whole nodes are counted on first.
    for rounded in (floor, ceil):
        for names, ceiling in ceilings.items():
            more = max(0, min(left, rounded(ceiling) - parts[names]))
            parts[names] += more
            left -= more
    return parts


def _with_tasks(
    snapshot: Snapshot, group: str, sizing: Sizing, members: Sequence[NodeState], nodes: Nodes
) -> Snapshot:
    """The members that it wants are in use, whether or not their driver can see their work."""
    places = max(0, sizing.target - sizing.headroom - sum(sizing.parts.values()))
    kept = [n for n in members if not any(n.name in names for names in sizing.parts)][:places]
    jobs = list(_own_queue_aside(snapshot.jobs, group))
    named = {name for job in jobs if job.state == "running" for name in job.runs_on}
    cpus = min((nodes.counted[node].cpus or 1 for node in each(nodes.eligible[group])), default=1)
    task = Job(task_id(group), group, "pending", group, cpus=cpus, exclusive=True)
    if bare := tuple(node.name for node in kept if node.name not in named):
        jobs.append(replace(task, state="running", count=len(bare), runs_on=bare))
    if lacking := min(places, len(nodes.counted)) - len(kept):
        jobs.append(replace(task, count=lacking))
    idle = {node.name for node in kept if not is_busy(node) and node.to is None}
    states = (_in_use(node) if node.name in idle else node for node in snapshot.nodes)
    return replace(snapshot, nodes=tuple(states), jobs=tuple(jobs))


def _own_queue_aside(jobs: Sequence[Job], group: str) -> Iterator[Job]:
    ours = task_id(group)
    for job in jobs:
        if job.group != group or (job.state != "pending" and job.id != ours):
            yield job
        elif job.id != ours:
            yield replace(job, state="blocked", reason=f"the size of {group} is set by its scale")


def _in_use(node: NodeState) -> NodeState:
    return replace(node, state="busy" if node.state == "idle" else node.state, empty=False)

"""The nodes that run work with no end, and which of them could be emptied onto the others."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from reconciler.model.policy import Group
from reconciler.model.snapshot import Job
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.capacity import Bin
from reconciler.planner.state.nodeset import (
    NONE,
    NodeSet,
    Rejections,
    each,
    flagged,
    has,
    just,
    set_of,
    union,
)
from reconciler.planner.state.usage import usage

NO_ROOM = "its services never end, and have no room on the nodes that stay"
_SIZE = attrgetter("gpus", "cpus", "memory_mib")


@dataclass
class Services:
    nodes: NodeSet = NONE
    """All that run a service."""
    movable: NodeSet = NONE
    """Their services fit on the nodes that stay, whichever of them leave."""
    staying: Rejections = field(default_factory=dict)
    """Why others can't leave."""
    stay: NodeSet = NONE
    """All of those."""

    def why(self, node: int) -> str:
        return next((why for why, nodes in self.staying.items() if has(nodes, node)), "")

    def keep(self, reason: str, nodes: NodeSet) -> None:
        if nodes := nodes & ~self.stay:
            self.staying[reason] = self.staying.get(reason, NONE) | nodes
            self.stay |= nodes


@per_plan
def services(state: State) -> Services:
    nodes, found = state.nodes, Services()
    if not state.jobs.has_services:
        return found
    tenants = state.jobs.tenants
    found.nodes = nodes.where(lambda n: any(job.service for job, _ in tenants.get(n.name, ())))
    for name, group in sorted(state.policy.groups.items()):
        own = found.nodes & nodes.origin[name] & ~nodes.absent
        if group.driver.consolidates:
            _consolidate(state, name, own, found)
        elif not stops_services(group):
            lacks = f", and {name} lacks `consolidate: true`" * group.driver.can_consolidate
            found.keep(f"its services never end{lacks}", own)
    return found


def stops_services(group: Group) -> bool:
    """Its policy lets some moves stop them, whether or not they can run elsewhere."""
    return group.requeue or group.stops_at_once or group.drain_timeout_s is not None


def _consolidate(state: State, group: str, own: NodeSet, found: Services) -> None:
    nodes = state.nodes
    for node in each(own):
        if why := nodes.counted[node].immovable:
            found.keep(f"its services can't move: {why}", just(node))
    # Its services may have gone, while their replacements fail to start.
    for node in each(nodes.origin[group] & nodes.draining & ~own):
        if why := nodes.counted[node].immovable:
            found.keep(why, just(node))
    if state.jobs.waiting[group]:
        found.keep(f"its services never end, and work of {group} waits", own & ~nodes.draining)
    retiring = nodes.named(node.name for node in nodes.retiring if node.group == group)
    movable, receivers = vacate(state, group, own & ~found.stay | retiring & found.nodes)
    found.movable |= movable & nodes.all
    found.keep(NO_ROOM, own & ~movable)
    found.keep("it has the room for another node's services", receivers)


def vacate(state: State, group: str, sources: NodeSet) -> tuple[NodeSet, NodeSet]:
    """Those of these members whose services fit on the others, and the ones that would take them.

    Nodes that are on their way out or due for maintenance go first, then those that another group
    could use, and among equals the emptiest. Services go to the fullest nodes first.
    """
    if not sources:
        return NONE, NONE
    nodes, due = state.nodes, _due_for_maintenance(state)
    wanted = _wanted(state, group) | due
    must_leave = ~nodes.eligible[group]
    at_home = nodes.owned.get(group, NONE)

    def turn(node: int) -> tuple[float, ...]:
        tenants = state.tenants(node) if has(nodes.all, node) else ()
        return (
            not has(must_leave | nodes.draining, node),
            not has(due, node),
            not has(wanted, node),
            has(at_home, node),
            not all(job.service for job, _ in tenants),
            usage(nodes.states[node], tenants),
            -node,
        )

    members = nodes.origin[group] & ~(nodes.absent | nodes.draining | must_leave)
    members &= ~nodes.named(state.jobs.guessed)
    serving = nodes.where(lambda node: services_on(state, node.name))
    order = sorted(each(sources), key=turn)
    tiers = (members & serving & ~sources, members & sources, members & nodes.busy & ~serving)
    targets = [node for tier in tiers for node in sorted(each(tier), key=turn, reverse=True)]
    idle = members & ~nodes.busy & ~serving
    room = _Room(state, [*targets, *each(idle & ~wanted), *each(idle & wanted)])
    for node in order:
        # No node is filled to free one that is wanted less, nor an idle one to free its equal.
        closed = idle & wanted if has(wanted, node) else idle | wanted
        if has(must_leave | due, node):
            closed = NONE
        if not has(room.receivers, node):
            room.vacate(node, closed)
    return room.vacated, room.receivers


def _wanted(state: State, group: str) -> NodeSet:
    """What other groups' waiting jobs fit on. With none, what other groups may have."""
    eligible, shapes = state.nodes.eligible, state.shapes
    others = ((at, job) for at, job in shapes.examples.items() if job.group != group)
    wanted = union(shapes.fitting[at] & eligible[job.group] for at, job in others)
    wanted = wanted or union(nodes for name, nodes in eligible.items() if name != group)
    wanted &= ~state.nodes.where(lambda node: any(bar.until for bar in node.barred))
    return wanted | state.nodes.draining


def _due_for_maintenance(state: State) -> NodeSet:
    nodes = state.nodes
    return union(
        nodes.among(work.nodes) & ~flagged([work.name in n.maintained for n in nodes.counted])
        for work in state.policy.maintenance
    )


def services_on(state: State, name: str) -> list[tuple[Job, float]]:
    return [pair for pair in state.jobs.tenants.get(name, ()) if pair[0].service]


class _Room:
    """What the members have free, as services are moved among them."""

    def __init__(self, state: State, targets: Sequence[int]) -> None:
        self._state = state
        self.vacated = self.receivers = NONE
        self._bins = {node: Bin(node, state.nodes.counted[node], 1) for node in targets}
        for node, bin in self._bins.items():
            bin.fresh = False
            for job, slots in state.tenants(node):
                bin.add(job, slots)
        self._open: dict[object, OrderedDict[int, None]] = {}

    def vacate(self, source: int, closed: NodeSet) -> None:
        """Place all its services, or none."""
        jobs = [
            _without_overhead(job)
            for job, slots in services_on(self._state, self._state.nodes.states[source].name)
            for _ in range(round(slots))
        ]
        jobs.sort(key=lambda job: (bool(job.restarts_on), _SIZE(job)), reverse=True)
        choices = [self._choices(job, closed) for job in jobs]
        placed: list[tuple[Job, int]] = []
        for job, nodes in zip(jobs, choices, strict=True):
            fitting = (n for n in nodes if n != source and self._bins[n].slots_for(job))
            if (target := next(fitting, None)) is None:
                for other, node in placed:
                    self._bins[node].add(other, -1)
                return
            self._bins[target].add(job, 1)
            placed.append((job, target))
        self.vacated |= just(source)
        for still_open in self._open.values():
            still_open.pop(source, None)
        self.receivers |= set_of(node for _, node in placed)

    def _choices(self, job: Job, closed: NodeSet) -> Iterable[int]:
        """Nodes that have filled up are dropped, so that no later job of its size tries them."""
        state, bins = self._state, self._bins
        if job.restarts_on:
            named = state.nodes.named([job.restarts_on]) & ~(closed | self.vacated)
            return [node for node in each(named) if node in bins]
        if (key := (_SIZE(job), job.resources, closed)) not in self._open:
            usable = set(each(state.hardware.fitting(job) & ~(closed | self.vacated)))
            roomy = (node for node in bins if node in usable and bins[node].slots_for(job))
            self._open[key] = OrderedDict.fromkeys(roomy)
        nodes = self._open[key]
        while nodes and not bins[next(iter(nodes))].slots_for(job):
            nodes.popitem(last=False)
        return nodes


def _without_overhead(job: Job) -> Job:
    if not (job.overhead_cpus or job.overhead_mib):
        return job
    cpus, memory = round(job.cpus - job.overhead_cpus, 3), job.memory_mib - job.overhead_mib
    return replace(job, cpus=cpus, memory_mib=memory)

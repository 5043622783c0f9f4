"""All that the passes of one plan read and write."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from itertools import chain
from typing import Any, Self, TypeVar

from reconciler.model.fleet import Fleet
from reconciler.model.policy import Policy, Schedule
from reconciler.model.snapshot import Job, Snapshot
from reconciler.planner.state.assignment import Assignment
from reconciler.planner.state.candidates import Candidates
from reconciler.planner.state.capacity import Capacity
from reconciler.planner.state.divisions import Division
from reconciler.planner.state.hardware import Hardware, JobShapes
from reconciler.planner.state.jobs import Jobs, Tenants
from reconciler.planner.state.nodes import Nodes, classify_nodes
from reconciler.planner.state.nodeset import Cache, NodeSet, has, size, union
from reconciler.planner.state.outlook import Outlook
from reconciler.planner.state.ranking import Ranking
from reconciler.planner.state.record import Record
from reconciler.planner.state.schedules import under
from reconciler.planner.state.seats import Seats, spelt_as
from reconciler.planner.state.sizing import Sizing, size_groups
from reconciler.planner.state.time_limits import for_reservations, for_schedules
from reconciler.planner.state.urgency import Urgency

T = TypeVar("T")


@dataclass
class State:
    written: Policy
    """As in its file. `policy` has the schedule merged in."""
    schedule: Schedule | None
    policy: Policy
    fleet: Fleet
    snapshot: Snapshot
    only: Collection[str] | None
    """`--limit`. Targets are for the whole fleet all the same."""
    urgency: Urgency
    jobs: Jobs
    ranking: Ranking
    nodes: Nodes
    seats: Seats
    assignment: Assignment
    hardware: Hardware
    sizings: dict[str, Sizing]
    """For each group with a `scale`."""
    divisions: list[Division] = field(default_factory=list)
    record: Record = field(default_factory=Record)
    candidates: Candidates = field(init=False)
    """This and `capacity` are there after `find_demand`, where the policy `follows_demand`."""
    capacity: Capacity = field(init=False)
    memos: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        written: Policy,
        fleet: Fleet,
        snapshot: Snapshot,
        schedule: Schedule | None,
        only: Collection[str] | None = None,
    ) -> Self:
        policy, snapshot = under(written, schedule), spelt_as(written.licenses, snapshot)
        snapshot, sizings = size_groups(policy, fleet, snapshot)
        nodes, jobs = classify_nodes(policy, fleet, snapshot), Jobs.of(snapshot, policy.groups)
        urgency = Urgency(policy.groups, snapshot.time, services=jobs.has_services)
        owners = {name for name, group in policy.groups.items() if group.owns}
        if jobs.pending and (follows_demand(policy) or owners):
            jobs.line_up(urgency, None if follows_demand(policy) else owners)
            jobs.guess_tenants(nodes.counted)
        outside = {n for n in fleet if fleet[n].may_be_held or (only is not None and n not in only)}
        ranking = Ranking(nodes.counted, policy.placement, snapshot.cursor, jobs, outside)
        nodes = replace(nodes, counted=ranking.for_demand(urgency.dues)[::-1])
        seats, assignment = Seats.of(policy.licenses, snapshot, nodes, jobs), Assignment.of(nodes)
        ahead = for_schedules(written, nodes, snapshot.time), for_reservations(nodes, snapshot.time)
        hardware = Hardware(nodes, assignment, tuple(chain(*ahead)))
        return cls(
            written, schedule, policy, fleet, snapshot, only,
            urgency, jobs, ranking, nodes, seats, assignment, hardware, sizings,
        )  # fmt: skip

    @cached_property
    def shapes(self) -> JobShapes:
        return self.hardware.shapes(self.jobs)

    def groups_of(self, job: Job) -> tuple[str, ...]:
        if not job.also_in:
            return (job.group,)
        return job.group, *(group for group in job.also_in if group in self.policy.groups)

    def outlook(self, group: str) -> Outlook:
        move_s = self.policy.groups[group].move_time(self.snapshot.move_times)
        return Outlook(self.snapshot.time, move_s)

    def is_patient(self, job: Job) -> bool:
        return self.outlook(job.group).patience(job, self.urgency.due(job)) > 0

    def tenants(self, node: int) -> Tenants:
        return self.jobs.tenants.get(self.nodes.counted[node].name, ())

    def at_stake(self, node: int) -> Tenants:
        """What a drain takes from its tenants. A task that is stopped loses all its nodes."""
        if has(self.candidates.stoppable, node):
            return [(job, slots * job.nodes) for job, slots in self.tenants(node)]
        return self.tenants(node)

    def load(self, group: str, fitting: NodeSet) -> float:
        """The busy part of the nodes that a job could use: no spare ones past a budget."""
        if (load := self._loads.get((group, fitting))) is None:
            load = self._loads.keep((group, fitting), self._busy_part(group, fitting, fitting))
        return load

    @cached_property
    def _loads(self) -> Cache[tuple[str, NodeSet], float]:
        return Cache(len(self.nodes.counted))

    def _busy_part(self, group: str, most: NodeSet, least: NodeSet) -> float:
        """The highest load of any set that lies between these two."""
        nodes, assignment = self.nodes, self.assignment
        usable = nodes.eligible[group] & ~nodes.absent
        # No demand drains an owner's nodes at home, so they say nothing of this group's load.
        at_home = (nodes.owned[at] & assignment.members[at] for at in nodes.owned if at != group)
        spent = (limit.nodes for limit in assignment.budgets if limit.gap(limit.weights[group]))
        usable ^= usable & (union(at_home) | union(spent) & assignment.members[None] & nodes.empty)
        busy = size(usable & most & nodes.busy)
        return busy / max(1, busy + size(usable & least & nodes.empty))

    def has_crowded(self, group: str, chain: list[int]) -> bool:
        """Whether it `is_crowded` for any shape of a chain."""
        fitting = self.shapes.fitting
        if len(chain) <= 2:
            return any(self.is_crowded(group, fitting[shape]) for shape in chain)
        highest = self._busy_part(group, fitting[chain[0]], fitting[chain[-1]])
        half = len(chain) // 2
        return highest > self.policy.placement.preempt_above and (
            self.has_crowded(group, chain[:half]) or self.has_crowded(group, chain[half:])
        )

    def is_crowded(self, group: str, fitting: NodeSet) -> bool:
        """Whether the load is high enough to drain a node for such work."""
        return self.load(group, fitting) > self.policy.placement.preempt_above


def follows_demand(policy: Policy) -> bool:
    return any(pool.follows_demand for pool in policy.pools.values())


def per_plan(make: Callable[[State], T]) -> Callable[[State], T]:
    """Runs once for each state, so that a rule can keep its own workings in its own file."""

    @wraps(make)
    def remembered(state: State) -> T:
        if make not in state.memos:
            state.memos[make] = make(state)
        made: T = state.memos[make]
        return made

    return remembered

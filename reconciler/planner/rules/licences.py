"""No more nodes work on a licence's jobs than it has seats. `Seats` does the counting."""

from collections.abc import Iterator

from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import ANY, NONE, NodeSet, size, union


class Licences(Rule):
    def limits(self, state: State) -> Iterator[Limit]:
        """For algorithms that look at no job: a group whose every job needs a licence doesn't grow
        past its seats. It isn't shrunk for that, since its next job may need none.
        """
        policy, assignment = state.policy, state.assignment
        common: dict[str, set[str]] = {}
        for job in state.snapshot.jobs if policy.licenses else ():
            if job.state != "blocked" and job.group in policy.groups:
                common.setdefault(job.group, set(job.licenses)).intersection_update(job.licenses)
        blind = {g for p in policy.pools.values() for g in (p.groups if p.plugin else p.split)}
        for name, seats in sorted(state.seats.for_fleet.items()):
            if weights := {group: 1 for group in sorted(common) if name in common[group]}:
                own = union(assignment.members[group] for group in weights)
                if not blind.isdisjoint(weights):
                    # The other algorithms count these themselves, and may take them over.
                    seats = max(0, seats - size(state.seats.holders[name] & ~own))
                reason = f"licence {name} allows {counted(seats, 'node')}"
                yield Limit(state.nodes.all, weights, reason, high=max(seats, size(own)))


def with_seats(state: State, job: Job | None, nodes: int = 1) -> NodeSet:
    """The busy nodes on which the job would have its licences.

    An idle member of its group takes the next free seat, so then no node is drained for one.
    """
    if not (job and job.licenses and (short := state.seats.short_of(job, nodes))):
        return ANY
    idle = state.nodes.empty & state.assignment.unclaimed & state.assignment.members[job.group]
    if idle & state.hardware.fitting(job) or min(short.values()) < 0:
        return NONE
    return state.seats.holding(short)

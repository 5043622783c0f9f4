"""Seats of the policy's licences. Each node that works on a job takes one of each that it names."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import and_
from typing import Self

from reconciler.model.snapshot import Job, Snapshot
from reconciler.planner.state.jobs import Jobs
from reconciler.planner.state.nodes import Nodes
from reconciler.planner.state.nodeset import ANY, NONE, NodeSet, just, size


@dataclass
class Seats:
    elsewhere: dict[str, int]
    """Taken outside the fleet, or by held and unknown nodes."""
    for_fleet: dict[str, int]
    """What working nodes may take, those that they have now included."""
    holders: dict[str, NodeSet]
    """The nodes whose running work has a seat."""
    free: dict[str, int]

    @classmethod
    def of(cls, totals: Mapping[str, int], snapshot: Snapshot, nodes: Nodes, jobs: Jobs) -> Self:
        elsewhere, holders = dict.fromkeys(totals, 0), dict.fromkeys(totals, NONE)
        for use in snapshot.licenses:
            if use.name in totals:
                elsewhere[use.name] = max(elsewhere[use.name], use.elsewhere)
        # What a node that we can't see is doing is unknown, so it holds whatever its group uses.
        held = Counter(node.group for node in nodes.uncounted)
        active = jobs.pending + jobs.running if totals else []
        for group, name in {(job.group, name) for job in active for name in job.licenses}:
            if name in totals:
                elsewhere[name] += held[group]
        for number, node in enumerate(nodes.counted if totals else ()):
            for job, _ in jobs.tenants.get(node.name, ()):
                for name in holders.keys() & job.licenses:
                    holders[name] |= just(number)
        ours = {name: max(0, totals[name] - used) for name, used in elsewhere.items()}
        return cls(elsewhere, ours, holders, {n: ours[n] - size(holders[n]) for n in totals})

    def suffice(self, job: Job, held: tuple[str, ...] = ()) -> bool:
        """For one more node, which has `held` already."""
        return all(name in held or self.free.get(name, 1) > 0 for name in job.licenses)

    def short_of(self, job: Job, nodes: int) -> dict[str, int]:
        """The job's licences that lack seats for so many more nodes, with the seats left free."""
        return {n: self.free[n] for n in job.licenses if self.free.get(n, nodes) < nodes}

    def holding(self, names: Iterable[str]) -> NodeSet:
        """The busy nodes that have a seat of each of these licences."""
        return reduce(and_, (self.holders.get(name, ANY) for name in names), ANY)

    def take(self, job: Job, held: tuple[str, ...]) -> tuple[str, ...]:
        """Returns what the node then holds."""
        for name in job.licenses:
            if name in self.free and name not in held:
                self.free[name] -= 1
                held += (name,)
        return held


def spelt_as(names: Collection[str], snapshot: Snapshot) -> Snapshot:
    """A licence that the policy doesn't name has no limit, so letter case must not hide one."""
    if not names:
        return snapshot
    folded = {name.casefold(): name for name in sorted(names)}

    def spelling(name: str) -> str:
        return name if name in names else folded.get(name.casefold(), name)

    @cache
    def respelt(given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(spelling, given)))

    jobs = tuple(
        job if (needs := respelt(job.licenses)) == job.licenses else replace(job, licenses=needs)
        for job in snapshot.jobs
    )
    uses = tuple(replace(use, name=spelling(use.name)) for use in snapshot.licenses)
    return replace(snapshot, jobs=jobs, licenses=uses)

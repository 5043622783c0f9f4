"""Pending jobs packed onto nodes, to learn how many more nodes they need."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import inf

from reconciler.model.policy import Placement
from reconciler.model.snapshot import Job, NodeState
from reconciler.planner.state.assignment import Assignment
from reconciler.planner.state.fits import Fit
from reconciler.planner.state.hardware import Hardware
from reconciler.planner.state.jobs import Jobs, Tenants
from reconciler.planner.state.nodeset import NONE, NodeSet, each, has, just, size
from reconciler.planner.state.seats import Seats
from reconciler.planner.state.usage import TASK_ROUNDING

_MISSES = 200_000
"""How often, over the whole fleet, jobs may try a node in vain.

A node that has had its part of that counts as full. Small sites never get there, and large ones
are spared trying every job on every node.
"""


class Bin:
    """What is left of one node."""

    __slots__ = ("cpus", "fresh", "gpus", "licenses", "memory", "misses", "node", "others", "size")

    def __init__(self, number: int, node: NodeState, load: float) -> None:
        self.node = number
        self.size = node.cpus
        self.cpus = (node.cpus or 1) * load + TASK_ROUNDING
        self.memory: float = node.memory_mib or inf
        self.gpus: float = node.gpus or 0
        self.others: dict[str, float] = {}
        for offered in node.resources:
            self.others[offered.name] = offered.count
        self.licenses: tuple[str, ...] = ()
        self.fresh = True
        self.misses = 0

    def slots_for(self, job: Job) -> int:
        """An empty node takes one task that fits it, whatever `target_load` says."""
        if job.concurrent:
            slots = self.cpus * job.concurrent / (self.size or 1)
        elif job.exclusive or not self.size:
            slots = 0
        else:
            slots = self.cpus / job.cpus if job.cpus else job.count
            if job.memory_mib and self.memory < slots * job.memory_mib:
                slots = self.memory / job.memory_mib
            if job.gpus and self.gpus < slots * job.gpus:
                slots = self.gpus / job.gpus
            for asked in job.resources:
                if asked.count:
                    slots = min(slots, self.others.get(asked.name, inf) / asked.count)
        return int(slots) if slots >= 1 else int(self.fresh)

    def add(self, job: Job, slots: float) -> None:
        self.fresh = False
        if job.concurrent:
            self.cpus -= slots * (self.size or 1) / job.concurrent
        elif job.exclusive or not self.size:
            self.cpus = -1
        else:
            self.cpus -= slots * job.cpus
        self.memory -= slots * job.memory_mib
        self.gpus -= slots * job.gpus
        for asked in job.resources:
            if asked.name in self.others:
                self.others[asked.name] -= slots * asked.count


@dataclass
class Capacity:
    assignment: Assignment
    jobs: Jobs
    hardware: Hardware
    seats: Seats
    placement: Placement
    roomy: NodeSet
    """The busy nodes whose room can be counted on."""
    asked: list[int]
    """By rank, the job's slots. Zero for one that could never run."""
    lacks: list[int]
    """By rank, the slots that no pool has found yet."""
    found: list[tuple[Job, float]] = field(default_factory=list)
    """The slots that all pools have found so far, in order. Drained ones are negative."""
    spans: dict[int, NodeSet] = field(default_factory=dict)
    """The nodes that each multi-node job is on, since one task can't use a node twice."""
    _open: dict[str, tuple[list[Bin], Fit]] = field(default_factory=dict)

    @cached_property
    def _patience(self) -> int:
        return max(4, _MISSES // max(1, len(self.assignment.place)))

    @cached_property
    def _smallest(self) -> float:
        return min({0 if job.concurrent else job.cpus for job in self.jobs.pending}, default=0)

    def missing(self, rank: int) -> int:
        """How many more nodes complete one of the job's tasks."""
        nodes = self.jobs.queue[rank].nodes
        return nodes - size(self.spans.get(rank, NONE)) % nodes

    def deduct(self, tenants: Tenants) -> None:
        self.found += [(job, -slots) for job, slots in tenants]

    def pack(self, rank: int, group: str, fitting: NodeSet, most: float) -> int:
        """Put the job on at most `most` of the group's part-filled nodes. Returns how many."""
        bins, fit = self._part_filled(group)
        if not bins:
            return 0
        job, lacks, patience = self.jobs.queue[rank], self.lacks, self._patience
        cpus, memory = (0, 0) if job.concurrent else (job.cpus, job.memory_mib)
        if job.unschedulable:
            fitting &= ~(self.roomy & self.assignment.nodes.origin[group])
        used, full = 0, []
        for place in fit.order(len(bins)):
            bin = bins[place]
            if (
                cpus <= bin.cpus
                and memory <= bin.memory
                and fitting >> bin.node & 1
                and self._put(rank, bin)
            ):
                fit.cursor = place
                used += 1
                if bin.cpus < self._smallest:
                    full.append(place)
                if not lacks[rank] or used >= most:
                    break
            else:
                bin.misses += 1
                if bin.misses > patience:
                    full.append(place)
        for place in sorted(full, reverse=True) if full else ():
            del bins[place]
            fit.cursor -= place <= fit.cursor
        return used

    def is_full(self, group: str) -> bool:
        """None of its nodes is part-filled."""
        return not self._part_filled(group)[0]

    def with_room(self, job: Job, fitting: NodeSet) -> Iterator[int]:
        """The part-filled nodes of the job's group on which it has a slot."""
        bins, _ = self._part_filled(job.group)
        roomy = (bin for bin in bins if job.cpus <= bin.cpus and fitting >> bin.node & 1)
        return (bin.node for bin in roomy if bin.slots_for(job))

    def open(self, node: int, group: str, rank: int | None) -> Bin:
        """Count on all of this node for the group, starting with one job. It keeps its seats."""
        bins, _ = self._part_filled(group)
        bin = self.whole(node)
        if holders := self.seats.holders:
            bin.licenses = tuple(name for name, nodes in holders.items() if has(nodes, node))
        if rank is not None:
            self._put(rank, bin)
        if bin.cpus >= self._smallest:
            bins.append(bin)
        return bin

    def whole(self, node: int) -> Bin:
        return Bin(node, self.assignment.nodes.counted[node], self.placement.target_load)

    def _put(self, rank: int, bin: Bin) -> bool:
        job = self.jobs.queue[rank]
        slots = min(bin.slots_for(job), self.lacks[rank])
        if not slots or (job.licenses and not self.seats.suffice(job, bin.licenses)):
            return False
        if job.nodes > 1:
            span, bit = self.spans.get(rank, NONE), just(bin.node)
            if span & bit or not self.hardware.next_for(job, span) & bit:
                return False
            self.spans[rank] = span | bit
            slots = min(slots, max(1, job.count))
        if job.licenses:
            bin.licenses = self.seats.take(job, bin.licenses)
        bin.add(job, slots)
        self.lacks[rank] -= slots
        self.found.append((job, slots))
        return True

    def _part_filled(self, group: str) -> tuple[list[Bin], Fit]:
        if known := self._open.get(group):
            return known
        bins = []
        for number in each(self.assignment.members[group] & self.roomy):
            node = self.assignment.nodes.counted[number]
            tenants = self.jobs.tenants.get(node.name)
            if tenants and node.group == group and node.name not in self.jobs.guessed:
                bin = self.whole(number)
                for job, slots in tenants:
                    bin.add(job, slots)
                    bin.licenses += job.licenses
                if bin.cpus >= self._smallest:
                    bins.append(bin)
        self._open[group] = bins, Fit(self.placement.algorithm, seed=self.placement.seed)
        return self._open[group]

"""Pending jobs packed onto nodes, to learn how many more nodes they need."""

from collections.abc import Mapping
from functools import reduce
from math import inf
from operator import and_

from reconciler.model.policy import Placement
from reconciler.model.snapshot import Job, NodeState
from reconciler.placement.board import Board
from reconciler.placement.fits import Fit
from reconciler.placement.hardware import Hardware
from reconciler.placement.licenses import holders_of
from reconciler.placement.masks import each, union
from reconciler.placement.work import Tenants, Work

_ROUNDING = 1e-6

_MISSES = 200_000
"""How often, over the whole fleet, jobs may try a node in vain.

A node that has had its part of that counts as full. Small sites never get there, and large ones
are spared trying every job on every node.
"""


class Bin:
    """What is left of one node."""

    __slots__ = ("bit", "cpus", "fresh", "gpus", "licenses", "memory", "misses", "others", "size")

    def __init__(self, number: int, node: NodeState, load: float) -> None:
        self.bit = 1 << number
        self.size = node.cpus
        self.cpus = (node.cpus or 1) * load + _ROUNDING
        self.memory: float = node.memory_mib or inf
        self.gpus: float = node.gpus or 0
        self.others: dict[str, float] = {each.name: each.count for each in node.resources}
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


class Room:
    def __init__(
        self,
        board: Board,
        work: Work,
        hardware: Hardware,
        placement: Placement,
        seats: Mapping[str, int],
        taken: int,
        lacks: list[int],
    ) -> None:
        """`taken` are busy nodes whose room is not to be counted on."""
        self._board = board
        self._work = work
        self._hardware = hardware
        self._placement = placement
        self._roomy = board.busy & ~board.draining & ~taken
        self._patience = max(4, _MISSES // max(1, len(board.nodes)))
        self._smallest = min(
            {0 if job.concurrent else job.cpus for job in work.as_given}, default=0
        )
        self._open: dict[str, tuple[list[Bin], Fit]] = {}
        self.lacks = lacks
        self.found: Tenants = []
        self.spans: dict[int, int] = {}
        """The nodes that each wide job is on, since one task can't use a node twice."""
        self._holders = holders_of(seats, board, work)
        self.seats = {name: seats[name] - self._holders[name].bit_count() for name in seats}
        """Licence seats that are still free."""
        self.licensed = union(self._holders.values())
        """The busy nodes that have a seat of any licence."""

    def pack(self, ticket: int, group: str, fitting: int, most: float) -> int:
        """Put the job on at most `most` of the group's part-filled nodes. Returns how many."""
        bins, fit = self._open.get(group) or self._start(group)
        if not bins:
            return 0
        job, lacks, patience = self._work.pending[ticket], self.lacks, self._patience
        cpus, memory = (0, 0) if job.concurrent else (job.cpus, job.memory_mib)
        if job.unschedulable:
            fitting &= ~(self._roomy & self._board.origin[group])
        used, full = 0, []
        for place in fit.order(len(bins)):
            bin = bins[place]
            if (
                cpus <= bin.cpus
                and memory <= bin.memory
                and bin.bit & fitting
                and self._put(ticket, bin)
            ):
                fit.cursor = place
                used += 1
                if bin.cpus < self._smallest:
                    full.append(place)
                if not lacks[ticket] or used >= most:
                    break
            else:
                bin.misses += 1
                if bin.misses > patience:
                    full.append(place)
        for place in sorted(full, reverse=True) if full else ():
            del bins[place]
            fit.cursor -= place <= fit.cursor
        return used

    def open(self, node: int, group: str, ticket: int | None) -> Bin:
        """Count on all of this node for the group, starting with one job. It keeps its seats."""
        bins, _ = self._open.get(group) or self._start(group)
        bin = self.empty(node)
        if self.seats:
            bin.licenses = tuple(name for name, nodes in self._holders.items() if nodes & bin.bit)
        if ticket is not None:
            self._put(ticket, bin)
        if bin.cpus >= self._smallest:
            bins.append(bin)
        return bin

    def empty(self, node: int) -> Bin:
        return Bin(node, self._board.nodes[node], self._placement.target_load)

    def has_seats(self, job: Job, held: tuple[str, ...] = ()) -> bool:
        return all(name in held or self.seats.get(name, 1) > 0 for name in job.licenses)

    def holders(self, job: Job) -> int:
        """The busy nodes that have a seat of each licence that the job names."""
        return reduce(and_, (self._holders.get(name, -1) for name in job.licenses), -1)

    def seated(self, job: Job, nodes: int = 1) -> int:
        """Where there would be seats for so many more nodes of the job. -1 is anywhere."""
        places = -1
        for name in job.licenses:
            if (free := self.seats.get(name, nodes)) < nodes:
                places &= self._holders[name] if free >= 0 else 0
        return places

    def take_seats(self, job: Job, bin: Bin) -> None:
        for name in job.licenses:
            if name in self.seats and name not in bin.licenses:
                self.seats[name] -= 1
                bin.licenses += (name,)

    def _put(self, ticket: int, bin: Bin) -> bool:
        job = self._work.pending[ticket]
        slots = min(bin.slots_for(job), self.lacks[ticket])
        if not slots or (job.licenses and not self.has_seats(job, bin.licenses)):
            return False
        if job.nodes > 1:
            span = self.spans.get(ticket, 0)
            if span & bin.bit or not self._hardware.next_for(job, span) & bin.bit:
                return False
            self.spans[ticket] = span | bin.bit
            slots = min(slots, max(1, job.count))
        if job.licenses:
            self.take_seats(job, bin)
        bin.add(job, slots)
        self.lacks[ticket] -= slots
        self.found.append((job, slots))
        return True

    def _start(self, group: str) -> tuple[list[Bin], Fit]:
        board, work, bins = self._board, self._work, []
        for number in each(board.members[group] & self._roomy):
            node = board.nodes[number]
            tenants = work.tenants.get(node.name)
            if tenants and node.group == group and node.name not in work.guessed:
                bin = self.empty(number)
                for job, slots in tenants:
                    bin.add(job, slots)
                    bin.licenses += job.licenses
                if bin.cpus >= self._smallest:
                    bins.append(bin)
        self._open[group] = bins, Fit(self._placement.algorithm, seed=self._placement.seed)
        return self._open[group]

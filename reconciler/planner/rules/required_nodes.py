"""The nodes that a Slurm partition must go on listing for the jobs in its queue.

Slurm holds a job as BadConstraints once its partition lists too few nodes that fit it, even if they
come back. A node that is held, removed or lent to another system stays listed.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from heapq import nlargest
from itertools import groupby
from typing import NamedTuple

from reconciler.model.policy import Group
from reconciler.model.snapshot import Job
from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.hardware import Layout, Term, is_met, is_vague
from reconciler.planner.state.nodeset import (
    ANY,
    NONE,
    NodeSet,
    but,
    each,
    just,
    set_of,
    size,
    union,
)

Reluctance = Callable[[int], tuple[object, ...]]
"""The node with the highest leaves last."""
_Ways = tuple[tuple[str, Layout], ...]
"""Layouts in partitions, any one of which will do for a job."""


class _Need(NamedTuple):
    ways: _Ways
    places: list[int]
    """Those of its jobs."""
    covers: bool
    """While it is met, so is that of a like job with less memory."""


@dataclass
class _Chain:
    """The needs of jobs that differ only in memory, the hardest first. Few are ever looked at."""

    _rest: Iterator[_Need]
    _known: list[_Need] = field(default_factory=list)

    def __iter__(self) -> Iterator[_Need]:
        yield from self._known
        for need in self._rest:
            self._known.append(need)
            yield need


class RequiredNodes(Rule):
    def objects(self, state: State, node: int, destination: str | None) -> str | None:
        for _, jobs, partition in listings(state).stranded(node, destination):
            return f"job {jobs[0].id} needs it in partition {partition}"
        return None

    def defers(self, state: State, node: int, destination: str | None) -> str | None:
        unmet = listings(state).stranded(node, destination)
        found = [(job, partition) for _, jobs, partition in unmet for job in jobs]
        if not found:
            return None
        # One job stands for its shape there. Any other may have a lower id.
        examples = {id(job): shape for shape, job in state.shapes.examples.items()}
        partitions = {examples[id(job)]: at for job, at in found if id(job) in examples}
        pending = zip(state.jobs.pending, state.shapes.of_pending, strict=True)
        found += ((job, partitions[shape]) for job, shape in pending if shape in partitions)
        job, partition = min(found, key=lambda one: (len(one[0].id), one[0].id, one[1]))
        name = f"job {job.id}{', if requeued,' if job.state == 'running' else ''}"
        if job.nodes == 1:
            return f"{name} fits on no other node of {partition}"
        return f"{name} spans {job.nodes} nodes, and too few others of {partition} fit it"


@dataclass
class Witnesses:
    """A few nodes for each term vouch for the rest, for as long as all of them stay."""

    terms: Callable[[NodeSet], Iterable[Term]]
    """Those that matter, given the nodes that are present."""
    _chosen: NodeSet = ANY
    _unmet: NodeSet = NONE

    def at_risk(self, present: NodeSet) -> NodeSet:
        """No term misses any other node."""
        if self._chosen & present != self._chosen:
            self._chosen = self._unmet = NONE
            for nodes, count in set(self.terms(present)):
                rest = have = nodes & present
                if size(have) < count:
                    self._unmet |= nodes
                    continue
                for _ in range(count):
                    rest &= rest - 1
                self._chosen |= have ^ rest
        return self._chosen | self._unmet


@dataclass
class Listings:
    """A node that has yet to join doesn't count, since it may arrive after another has left."""

    state: State
    jobs: Sequence[Job]
    retiring: NodeSet = NONE
    """Nodes that aren't counted, and leave their partition."""

    @cached_property
    def _start(self) -> dict[str, NodeSet]:
        nodes, groups = self.state.nodes, self.state.policy.groups
        start = {name: nodes.origin[name] for name in groups if groups[name].system}
        for number, node in enumerate(nodes.states if start else ()):
            is_aside = number >= len(nodes.counted)
            # Of a node that could not be read, we can't tell which jobs it fits.
            if (is_aside or node.listed_in) and (node.cpus or node.state != "unknown"):
                for name in start.keys() & {node.group, *node.listed_in}:
                    start[name] |= just(number)
        return start

    @cached_property
    def _hosts(self) -> dict[str, list[str]]:
        """By partition, the groups in which its nodes stay listed."""
        groups = self.state.policy.groups
        return {at: [g for g in groups if stays_listed(groups, at, g)] for at in self._start}

    @cached_property
    def _chains(self) -> dict[str, list[_Chain]]:
        """By partition."""
        alike: dict[object, list[int]] = {}
        request = self.state.hardware.request
        for place, job in enumerate(self.jobs if self._start else ()):
            alike.setdefault((job.group, job.also_in, job.one_block, request(job)), []).append(
                place
            )
        chains: dict[str, list[_Chain]] = {}
        for places in alike.values():
            job, chain = self.jobs[places[0]], _Chain(self._hardest_first(places))
            for partition in self._start.keys() & (job.group, *job.also_in):
                chains.setdefault(partition, []).append(chain)
        return chains

    @cached_property
    def _witnesses(self) -> dict[str, Witnesses]:
        return {name: Witnesses(partial(self._terms, name)) for name in self._chains}

    def _terms(self, partition: str, listed: NodeSet) -> Iterator[Term]:
        for need, _ in self._needs(partition, lambda at: listed if at == partition else NONE):
            yield from (term for at, way in need.ways if at == partition for term in way)

    def _needs(
        self, partition: str, listed: Callable[[str], NodeSet]
    ) -> Iterator[tuple[_Need, bool]]:
        """Each with whether it is met by what is `listed`, less those that a met one covers."""
        for chain in self._chains[partition]:
            for need in chain:
                yield need, (met := any(is_met(way, listed(at)) for at, way in need.ways))
                if met and need.covers:
                    break

    def _hardest_first(self, places: list[int]) -> Iterator[_Need]:
        jobs, step = self.jobs, self.state.hardware.memory_step
        places.sort(key=lambda place: -jobs[place].memory_mib)
        for _, alike in groupby(places, lambda place: step(jobs[place])):
            same = sorted(alike)
            yield from self._needs_of(jobs[same[0]], same)

    def _needs_of(self, job: Job, places: list[int]) -> Iterator[_Need]:
        in_one_block = job.one_block and job.nodes > 1
        options = [
            (name, tuple((nodes & self._start[name], count) for nodes, count in layout))
            for name in (job.group, *job.also_in)
            if name in self._start
            for layout in self.state.hardware.layouts(job)
            if not in_one_block or size(layout[0][0] & self._start[name]) >= job.nodes
        ]
        # An owner's partition lists its own nodes wherever they are.
        owned = self.state.nodes.owned
        if any(name in owned and is_met(layout, owned[name]) for name, layout in options):
            return
        met = tuple(option for option in options if is_met(option[1], ANY))
        if in_one_block:
            if not met:
                yield from self._needs_of(replace(job, one_block=False), places)
                return
            # Keeping any block will do, and to try hundreds for each move would be slow.
            met = (max(met, key=lambda option: size(option[1][0][0])),)
        if met and not is_vague(job):
            yield _Need(met, places, job.nodes == 1 or not self.jobs[places[0]].one_block)
            return
        # We can't tell how it would run, so it keeps all that it may need. Slurm gets over a
        # partition that is merely too small, and two such jobs must not keep nodes from each other.
        in_use = self.state.nodes.named(name for at in places for name in self.jobs[at].runs_on)
        for name, layout in options:
            nodes = layout[0][0] | in_use & self._start[name]
            is_too_small = size(self._start[name]) < job.nodes
            if nodes:
                way = ((nodes, 1 if is_too_small else size(nodes)),)
                yield _Need(((name, way),), places, covers=False)

    def _listed(self, partition: str) -> NodeSet:
        nodes, members = self.state.nodes, self.state.assignment.members
        still = nodes.aside ^ self.retiring | members[None] & nodes.origin[None]
        hosted = union(map(members.__getitem__, self._hosts[partition]))
        return self._start[partition] & (still | hosted)

    def stranded(self, node: int, destination: str | None) -> Iterator[tuple[int, list[Job], str]]:
        state = self.state.nodes.states[node]
        homes = [name for name in (state.group, *state.listed_in) if name and name in self._chains]
        return self._unmet(just(node), destination, homes)

    @cached_property
    def _only_in(self) -> dict[str | None, NodeSet]:
        """By partition, the nodes that no other lists."""
        seen = twice = NONE
        for nodes in self._start.values():
            seen, twice = seen | nodes, twice | seen & nodes
        return {name: but(self._start[name], twice) for name in self._chains}

    def must_stay(self, nodes: NodeSet, source: str | None, destination: str | None) -> int:
        """How many of these members of `source` can't go there."""
        partitions: Iterable[str] = self._chains
        if source and nodes & self._only_in.get(source, NONE) == nodes:
            partitions = [source]
        lacks: dict[str, int] = {}
        for short, _, partition in self._unmet(nodes, destination, partitions):
            lacks[partition] = max(short, lacks.get(partition, 0))
        return sum(lacks.values())

    def _unmet(
        self, nodes: NodeSet, destination: str | None, partitions: Iterable[str]
    ) -> Iterator[tuple[int, list[Job], str]]:
        """For each need that they would leave unmet, how many of them it takes to meet it."""
        for partition in partitions:
            if not nodes & self._start[partition] or destination in self._hosts[partition]:
                continue
            listed = self._listed(partition)
            if not nodes & self._witnesses[partition].at_risk(listed):
                continue
            yield from self._unmet_in(partition, nodes, listed & ~nodes)

    def _unmet_in(
        self, partition: str, nodes: NodeSet, after: NodeSet
    ) -> Iterator[tuple[int, list[Job], str]]:
        unmet: dict[_Ways, list[int]] = {}
        for need, met in self._needs(
            partition, lambda at: after if at == partition else self._listed(at)
        ):
            if not met:
                unmet.setdefault(need.ways, []).extend(need.places)
        for ways in sorted(unmet, key=lambda ways: min(unmet[ways])):
            lacks = (_lacks(way, after, nodes) for at, way in ways if at == partition)
            if short := min(filter(None, lacks), default=0):
                yield short, [self.jobs[place] for place in sorted(unmet[ways])], partition

    def choose(self, reluctance: Reluctance) -> dict[str | None, NodeSet]:
        """Nodes that meet every need, and would leave last anyway, by where they must not go."""
        every, absent = self.state.nodes.all, self.state.nodes.absent
        chosen = dict.fromkeys(self._chains, (absent | ~every) & ~self.retiring)
        staying = ~self.retiring
        needs = (need.ways for at in chosen for need, _ in self._needs(at, lambda _: staying))
        ways = {max(need, key=lambda way: size(way[1][0][0])) for need in needs}
        terms = {(size(nodes), at, nodes, count) for at, way in ways for nodes, count in way}
        for _, partition, nodes, count in sorted(terms):
            if (short := count - size(nodes & chosen[partition])) > 0:
                others = each(nodes & every & ~chosen[partition])
                chosen[partition] |= set_of(nlargest(short, others, key=reluctance))
        present = every & ~absent
        return {
            place: present & union(chosen[at] for at in chosen if place not in self._hosts[at])
            for place in self.state.nodes.origin
        }


@per_plan
def listings(state: State) -> Listings:
    jobs = [*state.shapes.examples.values(), *state.jobs.blocked]
    jobs += (job for job in state.jobs.running if job.requeueable)
    unlisted = (n.name for n in state.nodes.retiring if n.group and state.fleet[n.name].retire)
    return Listings(state, jobs, state.nodes.named(unlisted))


def stays_listed(groups: Mapping[str, Group], partition: str, destination: str | None) -> bool:
    if destination is None:
        return False
    return destination == partition or groups[destination].system != groups[partition].system


def _lacks(layout: Layout, listed: NodeSet, leaving: NodeSet) -> int:
    return max(max(0, min(n - size(nodes & listed), size(nodes & leaving))) for nodes, n in layout)

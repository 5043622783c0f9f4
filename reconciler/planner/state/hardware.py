"""Which nodes a job fits on."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from operator import attrgetter
from typing import Any

from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Job
from reconciler.planner.state.assignment import Assignment
from reconciler.planner.state.jobs import Jobs
from reconciler.planner.state.ladder import Ladder
from reconciler.planner.state.nodes import Nodes
from reconciler.planner.state.nodeset import (
    ANY,
    NONE,
    Cache,
    NodeSet,
    but,
    each,
    listed_by,
    set_of,
    size,
    union,
)
from reconciler.planner.state.time_limits import TimeLimit, backfills

Term = tuple[NodeSet, int]
"""A set of nodes, and how many of a task's nodes must be in it."""
Layout = tuple[Term, ...]
"""One way to run a task. The first term is for all of its nodes."""
_Ways = tuple[list[NodeSet], list[Term]]
"""The sets that all of a task's nodes may come from, and what some of them must be."""
_KIND = attrgetter("cpus", "memory_mib", "gpus", "gpu_types", "features", "resources")
_ASKS = attrgetter(
    "nodes", "gpus", "gpu_type", "features", "only_on", "regions", "resources", "not_on",
    "including",
)  # fmt: skip
_NAME = r"[^][()&|*]+"
_FEATURE = re.compile(rf"\[(?P<same>{_NAME}(\|{_NAME})*)\]|{_NAME}(\|{_NAME})*(\*(?P<on>\d+))?")


@dataclass(slots=True, eq=False)
class Chain:
    """Shapes that differ only in memory. Where all nodes differ, shapes are many and chains few."""

    job: Job
    nodes: NodeSet
    """Those that they would fit if memory were no matter."""
    shapes: list[int]
    """The least memory first, so each fits a part of what the one before does."""
    steps: list[int]
    """The same shapes' places on the ladder of memory."""


@frozen
class JobShapes:
    """Pending jobs that no node can tell apart. If one of a shape can get no node, none can."""

    of_pending: list[int]
    """Each job's shape, which is named by a number."""
    by_rank: list[int]
    examples: dict[int, Job]
    fitting: Cache[int, NodeSet]
    chains: list[Chain]
    chain_of: dict[int, Chain]


@dataclass
class Hardware:
    """Unknown CPUs and memory fit anything. Unknown GPUs and resources are none."""

    nodes: Nodes
    assignment: Assignment
    time_limits: tuple[TimeLimit, ...] = ()
    _parts: dict[tuple[NodeSet, int], list[NodeSet]] = field(default_factory=dict)
    _chosen: dict[object, NodeSet] = field(default_factory=dict)
    _outlasted: dict[object, NodeSet] = field(default_factory=dict)

    def __post_init__(self) -> None:
        nodes = len(self.nodes.counted)
        self._ways: Cache[object, _Ways] = Cache(nodes)
        self._layouts: Cache[object, list[Layout]] = Cache(nodes)
        self._fitting: Cache[object, NodeSet] = Cache(nodes)
        self._having: Cache[tuple[str, object], NodeSet] = Cache(nodes)
        self._offers: dict[str, dict[Any, list[int]]] = {}

    @cached_property
    def memory(self) -> Ladder:
        return Ladder([node.memory_mib or inf for node in self.nodes.states])

    @cached_property
    def _cpus(self) -> Ladder:
        return Ladder([node.cpus or inf for node in self.nodes.states])

    @cached_property
    def _gpus(self) -> Ladder:
        return Ladder([node.gpus or 0 for node in self.nodes.states])

    def _offered(self, what: str) -> dict[Any, list[int]]:
        """The nodes with each of the `features`, `gpu_types` or `resources`."""
        if what not in self._offers:
            offers = enumerate(map(attrgetter(what), self.nodes.states))
            self._offers[what] = listed_by((one, node) for node, some in offers for one in some)
        return self._offers[what]

    def _with(self, what: str, one: object) -> NodeSet:
        if (nodes := self._having.get((what, one))) is None:
            nodes = self._having.keep((what, one), set_of(self._offered(what).get(one, ())))
        return nodes

    def shapes(self, jobs: Jobs) -> JobShapes:
        pending, cpus, memory = jobs.pending, self._cpus.sizes, self.memory.sizes
        lengths, found = self._lengths, defaultdict[object, dict[int, int]](dict)
        # Most jobs ask for none of the last, and a short key is twice as quick to look up.
        shapes = [
            found[
                j.group, j.nodes, bisect_left(cpus, j.cpus),
                bisect_left(lengths, j.runtime_s or inf) if lengths else 0,
                (_ASKS(j), j.licenses, j.also_in, j.unschedulable, j.one_block)
                if j.gpus or j.features or j.gpu_type or j.only_on or j.regions is not None
                or j.resources or j.not_on or j.including or j.licenses or j.also_in
                or j.unschedulable or j.one_block else None,
            ].setdefault(bisect_left(memory, j.memory_mib), place)
            for place, j in enumerate(pending)
        ]  # fmt: skip
        chains = [chain for by_step in found.values() for chain in self._chains(pending, by_step)]
        chain_of = {shape: chain for chain in chains for shape in chain.shapes}
        examples = {shape: pending[shape] for shape in sorted(chain_of)}
        fitting: Cache[int, NodeSet] = Cache(
            len(self.nodes.counted),
            lambda shape: chain_of[shape].nodes & self.memory.at_least(pending[shape].memory_mib),
        )
        return JobShapes(shapes, jobs.by_rank(shapes), examples, fitting, chains, chain_of)

    def _chains(self, pending: list[Job], shapes: dict[int, int]) -> Iterator[Chain]:
        """One, unless there is a choice among features: that may fall otherwise for more memory."""
        every = sorted(shapes)
        job = pending[shapes[every[0]]]
        chooses = job.nodes > 1 and len(self._ways_for(job)[0]) > 1
        for steps in [[step] for step in every] if chooses else [every]:
            job = pending[shapes[steps[0]]]
            yield Chain(job, self.any_memory(job), [shapes[step] for step in steps], steps)

    def twins(self, nodes: NodeSet) -> Iterator[NodeSet]:
        """The sets of two or more of these nodes that have the same hardware, the best first."""
        kinds = listed_by((_KIND(self.nodes.states[node]), node) for node in each(nodes))
        return (set_of(same) for same in kinds.values() if len(same) > 1)

    def fitting(self, job: Job) -> NodeSet:
        """The counted nodes on which demand looks for the job."""
        return self.any_memory(job) & self.memory.at_least(job.memory_mib)

    def any_memory(self, job: Job) -> NodeSet:
        """The same, if memory were no matter. Like jobs share one set."""
        key = self.request(job), self._length(job) if self._lengths else None
        if (nodes := self._fitting.get(key)) is not None:
            return nodes
        choices, _ = self._ways_for(job)
        nodes = (choices[0] if len(choices) == 1 else self._nearest(job)) & self.nodes.all
        nodes = but(nodes, self.too_long(job)) if self._lengths else nodes
        return self._fitting.keep(key, nodes) if len(choices) == 1 else nodes

    @cached_property
    def _recalls(self) -> dict[str, float]:
        loans = ((name, self.nodes.policy.groups[name].loans) for name in self.nodes.owned)
        return {name: terms.recall_s for name, terms in loans if terms.recall_s is not None}

    @cached_property
    def _lengths(self) -> list[float]:
        return sorted({*self._recalls.values(), *(at.seconds for at in self.time_limits)})

    def too_long(self, job: Job) -> NodeSet:
        """The nodes that won't start the job, since it might outlast a time limit or a recall."""
        if (key := self._length(job)) not in self._outlasted:
            self._outlasted[key] = self._too_long(job)
        return self._outlasted[key]

    def _length(self, job: Job) -> object:
        return job.group, job.also_in, bisect_left(self._lengths, job.runtime_s or inf)

    def _too_long(self, job: Job) -> NodeSet:
        is_backfilled, runtime_s = backfills(self.nodes.policy, job.group), job.runtime_s or inf
        outlasted = (at for at in self.time_limits if runtime_s > at.seconds)
        binding = (at for at in outlasted if is_backfilled or not at.backfilled)
        nodes = union(limit.nodes for limit in binding if limit.exempt != job.group)
        return nodes | self.recalled_too_soon(job)

    def recalled_too_soon(self, job: Job) -> NodeSet:
        """The part of `too_long` that time won't change."""
        if not backfills(self.nodes.policy, job.group):
            return NONE
        runtime_s = job.runtime_s or inf
        return union(
            self.nodes.owned[owner]
            for owner, recall_s in self._recalls.items()
            if runtime_s > recall_s and owner not in (job.group, *job.also_in)
        )

    def layouts(self, job: Job) -> list[Layout]:
        """Every way to run it, on nodes that are counted or not."""
        return self._layouts_in(job, one_block=job.one_block)

    def holds(self, job: Job, nodes: NodeSet) -> bool:
        """Whether one task could run on some of these nodes."""
        return any(is_met(layout, nodes) for layout in self.layouts(job))

    def next_for(self, job: Job, span: NodeSet) -> NodeSet:
        """Where a task that has the nodes in `span` must get its next one."""
        left = job.nodes - size(span)
        if job.nodes == 1 or left <= 0 or not (job.features or job.including):
            return ANY
        fitting, lacks, wanted = self.fitting(job), 0, NONE
        ways = self._layouts_in(job, one_block=False)
        layout = next(way for way in ways if way[0][0] & fitting == fitting)
        for nodes, least in layout[1:]:
            if (short := least - size(nodes & span)) > 0:
                lacks, wanted = lacks + short, wanted | nodes
        return wanted if lacks >= left else ANY

    def request(self, job: Job) -> tuple[object, ...]:
        """What it asks of its nodes, but for memory. Amounts between two nodes' count as one."""
        return bisect_left(self._cpus.sizes, job.cpus), _ASKS(job)

    def memory_step(self, job: Job) -> int:
        return bisect_left(self.memory.sizes, job.memory_mib)

    def _nearest(self, job: Job) -> NodeSet:
        """Of the alternatives in `[a|b]`, the one that the job's group is nearest to having.

        Its block is chosen later, when its turn comes.
        """
        eligible = self.nodes.eligible.get(job.group, NONE)
        members, idle = self.assignment.members.get(job.group, NONE), eligible & self.nodes.empty

        def nearness(layout: Layout) -> tuple[bool, bool, int, int]:
            own, free = layout[0][0] & members, layout[0][0] & idle
            return is_met(layout, eligible), is_met(layout, idle), size(own), size(free)

        key = self.request(job), self.memory_step(job), job.one_block, job.group
        if key not in self._chosen:
            self._chosen[key] = max(self._layouts_in(job, one_block=False), key=nearness)[0][0]
        return self._chosen[key]

    def _layouts_in(self, job: Job, *, one_block: bool) -> list[Layout]:
        if layouts := self._layouts.get(
            key := (self.request(job), self.memory_step(job), one_block)
        ):
            return layouts
        choices, some = self._ways_for(job)
        choices = [nodes & self.memory.at_least(job.memory_mib) for nodes in choices]
        if one_block and job.nodes > 1 and self.nodes.blocks:
            parts = (part for nodes in choices for part in self._by_block(nodes, job.nodes))
            choices = list(parts) or [NONE]
        layouts = [
            ((nodes, job.nodes), *((nodes & having, least) for having, least in some))
            for nodes in choices
        ]
        return self._layouts.keep(key, layouts)

    def _ways_for(self, job: Job) -> _Ways:
        if ways := self._ways.get(key := self.request(job)):
            return ways
        choices = [self._equipped(job)]
        some = [(self.nodes.named(job.including), len(job.including))] if job.including else []
        for feature in job.features:
            form = _FEATURE.fullmatch(feature)
            names = re.findall(_NAME, re.sub(r"\*\d+", "", feature))
            sets = [self._with("features", name) for name in names]
            if form and form["on"]:
                some.append((union(sets), int(form["on"])))
            elif form and form["same"] and job.nodes > 1:
                choices = [nodes & one for nodes in choices for one in sets]
            else:
                choices = [nodes & union(sets) for nodes in choices]
        for having, least in some:
            if least >= job.nodes:
                choices = [nodes & having for nodes in choices]
        return self._ways.keep(key, (choices, some))

    def _by_block(self, nodes: NodeSet, least: int) -> list[NodeSet]:
        if (key := (nodes, least)) not in self._parts:
            parts = (nodes & block for block in self.nodes.blocks.values())
            self._parts[key] = [part for part in parts if size(part) >= least]
        return self._parts[key]

    def _equipped(self, job: Job) -> NodeSet:
        nodes, regions = self._cpus.at_least(job.cpus), self.nodes.regions
        if job.gpus:
            nodes &= self._gpus.at_least(job.gpus)
        if job.gpu_type:
            nodes &= self._with("gpu_types", job.gpu_type)
        for asked in job.resources:
            nodes &= union(
                self._with("resources", offered)
                for offered in self._offered("resources")
                if offered.name == asked.name and offered.count >= asked.count
            )
        if job.only_on:
            nodes &= self.nodes.named(job.only_on)
        if job.regions is not None and (regions or not job.regions):
            nodes &= union(regions.get(region, NONE) for region in job.regions) | ~self.nodes.all
        return nodes & ~self.nodes.named(job.not_on)


def is_met(layout: Layout, nodes: NodeSet) -> bool:
    for having, least in layout:
        # To count is far slower than to look for one.
        if not having & nodes if least == 1 else size(having & nodes) < least:
            return False
    return True


def is_vague(job: Job) -> bool:
    """It asks for features in a form of which only the names are understood."""
    return not all(map(_FEATURE.fullmatch, job.features))


def needs_device(job: Job) -> bool:
    return any(asked.is_special for asked in job.resources)


def is_special(job: Job | None) -> bool:
    return job is not None and bool(
        job.gpus or job.features or needs_device(job) or job.only_on or job.including
    )

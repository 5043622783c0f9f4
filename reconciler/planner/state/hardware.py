"""Which nodes a job fits on."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from math import inf
from operator import attrgetter, or_

from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Job, NodeState, Resource
from reconciler.planner.state.assignment import Assignment
from reconciler.planner.state.jobs import Jobs
from reconciler.planner.state.nodes import Nodes
from reconciler.planner.state.nodeset import ANY, NONE, NodeSet, best, by_key, gather, size, union
from reconciler.planner.state.time_limits import TimeLimit

Term = tuple[NodeSet, int]
"""A set of nodes, and how many of a task's nodes must be in it."""
Layout = tuple[Term, ...]
"""One way to run a task. The first term is for all of its nodes."""
_KIND = attrgetter("cpus", "memory_mib", "gpus", "gpu_types", "features", "resources")
_ASKS = attrgetter("gpus", "gpu_type", "features", "only_on", "regions", "resources", "not_on")
_NAME = r"[^][()&|*]+"
_FEATURE = re.compile(rf"\[(?P<same>{_NAME}(\|{_NAME})*)\]|{_NAME}(\|{_NAME})*(\*(?P<on>\d+))?")


@frozen
class JobShapes:
    """Pending jobs that no node can tell apart. If one of a shape can get no node, none can."""

    of_pending: list[int]
    """Each job's shape, which is named by a number."""
    by_rank: list[int]
    examples: dict[int, Job]
    fitting: dict[int, NodeSet]


@frozen
class _Ladder:
    sizes: list[float]
    nodes: list[NodeSet]
    """For each size that occurs, the nodes that have at least that much."""

    def at_least(self, amount: float) -> NodeSet:
        return self.nodes[bisect_left(self.sizes, amount)]


@dataclass
class Hardware:
    """Unknown CPUs and memory fit anything. Unknown GPUs and resources are none."""

    nodes: Nodes
    assignment: Assignment
    time_limits: tuple[TimeLimit, ...] = ()
    _layouts: dict[object, list[Layout]] = field(default_factory=dict)
    _parts: dict[tuple[NodeSet, int], list[NodeSet]] = field(default_factory=dict)
    _fitting: dict[object, NodeSet] = field(default_factory=dict)
    _outlasted: dict[object, NodeSet] = field(default_factory=dict)

    @cached_property
    def kinds(self) -> list[tuple[NodeState, NodeSet]]:
        """The sets of nodes with the same hardware, each with one of them."""
        states = self.nodes.states
        return [(states[best(nodes)], nodes) for nodes in by_key(map(_KIND, states)).values()]

    @cached_property
    def _ladders(self) -> tuple[_Ladder, _Ladder, _Ladder]:
        def ladder(amount: Callable[[NodeState], float]) -> _Ladder:
            having = gather((amount(kind), nodes) for kind, nodes in self.kinds)
            sizes = sorted(having)
            at_least = accumulate((having[step] for step in reversed(sizes)), or_, initial=NONE)
            return _Ladder(sizes, list(at_least)[::-1])

        cpus, memory = ladder(lambda n: n.cpus or inf), ladder(lambda n: n.memory_mib or inf)
        return cpus, memory, ladder(lambda n: n.gpus or 0)

    @cached_property
    def _features(self) -> dict[str, NodeSet]:
        return gather((name, nodes) for kind, nodes in self.kinds for name in kind.features)

    @cached_property
    def _gpu_types(self) -> dict[str, NodeSet]:
        return gather((name, nodes) for kind, nodes in self.kinds for name in kind.gpu_types)

    @cached_property
    def _resources(self) -> dict[Resource, NodeSet]:
        return gather((one, nodes) for kind, nodes in self.kinds for one in kind.resources)

    def shapes(self, jobs: Jobs) -> JobShapes:
        pending, (cpus, memory, _) = jobs.pending, self._ladders
        firsts: dict[object, int] = {}
        lengths = self._lengths
        # Spelt out, since attrgetter takes half as long again over a large queue.
        keys = (
            (
                j.group, j.nodes, j.gpus, j.gpu_type, j.features, j.only_on, j.regions, j.licenses,
                j.also_in, j.resources, j.not_on, j.including, j.unschedulable, j.one_block,
                bisect_left(cpus.sizes, j.cpus), bisect_left(memory.sizes, j.memory_mib),
                bisect_left(lengths, j.runtime_s or inf) if lengths else 0,
            )
            for j in pending
        )  # fmt: skip
        shapes = list(map(firsts.setdefault, keys, range(len(pending))))
        examples = {shape: pending[shape] for shape in firsts.values()}
        fitting = {shape: self.fitting(job) for shape, job in examples.items()}
        return JobShapes(shapes, jobs.by_rank(shapes), examples, fitting)

    def alike(self, nodes: NodeSet) -> list[NodeSet]:
        """These nodes, in sets with the same hardware, the best first."""
        return sorted(filter(None, (nodes & same for _, same in self.kinds)), reverse=True)

    def fitting(self, job: Job) -> NodeSet:
        """The counted nodes on which demand looks for the job."""
        key = self.request(job)
        nodes = self._fitting.get(key)
        if nodes is None:
            nodes = self._fitting[key] = self._nearest(_in_any_blocks(job))[0][0] & self.nodes.all
        return nodes ^ nodes & self.too_long(job) if self._lengths else nodes

    @cached_property
    def _recalls(self) -> dict[str, float]:
        loans = ((name, self.nodes.policy.groups[name].loans) for name in self.nodes.owned)
        return {name: terms.recall_s for name, terms in loans if terms.recall_s is not None}

    @cached_property
    def _lengths(self) -> list[float]:
        return sorted({*self._recalls.values(), *(at.seconds for at in self.time_limits)})

    def too_long(self, job: Job) -> NodeSet:
        """The nodes that won't start the job, since it might outlast a time limit or a recall."""
        key = job.group, job.also_in, bisect_left(self._lengths, job.runtime_s or inf)
        if key not in self._outlasted:
            self._outlasted[key] = self._too_long(job)
        return self._outlasted[key]

    def _too_long(self, job: Job) -> NodeSet:
        backfills, runtime_s = self._is_backfilled(job), job.runtime_s or inf
        outlasted = (at for at in self.time_limits if runtime_s > at.seconds)
        binding = (at for at in outlasted if backfills or not at.backfilled)
        nodes = union(limit.nodes for limit in binding if limit.exempt != job.group)
        return nodes | self.recalled_too_soon(job)

    def _is_backfilled(self, job: Job) -> bool:
        group = self.nodes.policy.groups.get(job.group)
        return bool(group and group.driver.backfills)

    def recalled_too_soon(self, job: Job) -> NodeSet:
        """The part of `too_long` that time won't change."""
        if not self._is_backfilled(job):
            return NONE
        runtime_s = job.runtime_s or inf
        return union(
            self.nodes.owned[owner]
            for owner, recall_s in self._recalls.items()
            if runtime_s > recall_s and owner not in (job.group, *job.also_in)
        )

    def layouts(self, job: Job) -> list[Layout]:
        """Every way to run it, on nodes that are counted or not."""
        key = self.request(job)
        if key not in self._layouts:
            self._layouts[key] = self._lay_out(job)
        return self._layouts[key]

    def holds(self, job: Job, nodes: NodeSet) -> bool:
        """Whether one task could run on some of these nodes."""
        return any(is_met(layout, nodes) for layout in self.layouts(job))

    def next_for(self, job: Job, span: NodeSet) -> NodeSet:
        """Where a task that has the nodes in `span` must get its next one."""
        left = job.nodes - size(span)
        if job.nodes == 1 or left <= 0 or not (job.features or job.including):
            return ANY
        fitting, lacks, wanted = self.fitting(job), 0, NONE
        ways = self.layouts(_in_any_blocks(job))
        layout = next(way for way in ways if way[0][0] & fitting == fitting)
        for nodes, count in layout[1:]:
            if (short := count - size(nodes & span)) > 0:
                lacks, wanted = lacks + short, wanted | nodes
        return wanted if lacks >= left else ANY

    def request(self, job: Job) -> tuple[object, ...]:
        """Jobs that differ only within one step of each ladder share one answer."""
        cpus, memory, _ = self._ladders
        steps = bisect_left(cpus.sizes, job.cpus), bisect_left(memory.sizes, job.memory_mib)
        group = job.features and job.nodes > 1 and job.group
        return steps, job.nodes, job.including, job.one_block, group, _ASKS(job)

    def _nearest(self, job: Job) -> Layout:
        """Of the alternatives in `[a|b]`, the one that the job's group is nearest to having."""
        layouts = self.layouts(job)
        if len(layouts) == 1:
            return layouts[0]
        eligible = self.nodes.eligible.get(job.group, NONE)
        members, idle = self.assignment.members.get(job.group, NONE), eligible & self.nodes.empty

        def nearness(layout: Layout) -> tuple[bool, bool, int, int]:
            own, free = layout[0][0] & members, layout[0][0] & idle
            return is_met(layout, eligible), is_met(layout, idle), size(own), size(free)

        return max(layouts, key=nearness)

    def _lay_out(self, job: Job) -> list[Layout]:
        choices = [self._equipped(job)]
        some = [(self.nodes.named(job.including), len(job.including))] if job.including else []
        for feature in job.features:
            form = _FEATURE.fullmatch(feature)
            names = re.findall(_NAME, re.sub(r"\*\d+", "", feature))
            sets = [self._features.get(name, NONE) for name in names]
            if form and form["on"]:
                some.append((union(sets), int(form["on"])))
            elif form and form["same"] and job.nodes > 1:
                choices = [nodes & one for nodes in choices for one in sets]
            else:
                choices = [nodes & union(sets) for nodes in choices]
        for having, count in some:
            if count >= job.nodes:
                choices = [nodes & having for nodes in choices]
        if job.one_block and job.nodes > 1 and self.nodes.blocks:
            parts = (part for nodes in choices for part in self._by_block(nodes, job.nodes))
            choices = list(parts) or [NONE]
        return [
            ((nodes, job.nodes), *((nodes & having, count) for having, count in some))
            for nodes in choices
        ]

    def _by_block(self, nodes: NodeSet, least: int) -> list[NodeSet]:
        if (key := (nodes, least)) not in self._parts:
            parts = (nodes & block for block in self.nodes.blocks.values())
            self._parts[key] = [part for part in parts if size(part) >= least]
        return self._parts[key]

    def _equipped(self, job: Job) -> NodeSet:
        (cpus, memory, gpus), regions = self._ladders, self.nodes.regions
        nodes = cpus.at_least(job.cpus) & memory.at_least(job.memory_mib) & gpus.at_least(job.gpus)
        if job.gpu_type:
            nodes &= self._gpu_types.get(job.gpu_type, NONE)
        for asked in job.resources:
            nodes &= union(
                having
                for offered, having in self._resources.items()
                if offered.name == asked.name and offered.count >= asked.count
            )
        if job.only_on:
            nodes &= self.nodes.named(job.only_on)
        if job.regions is not None and (regions or not job.regions):
            nodes &= union(regions.get(region, NONE) for region in job.regions) | ~self.nodes.all
        return nodes & ~self.nodes.named(job.not_on)


def _in_any_blocks(job: Job) -> Job:
    """Its block is chosen later, when its turn comes."""
    return replace(job, one_block=False) if job.one_block else job


def is_met(layout: Layout, nodes: NodeSet) -> bool:
    return all(size(having & nodes) >= count for having, count in layout)


def is_vague(job: Job) -> bool:
    """It asks for features in a form of which only the names are understood."""
    return not all(map(_FEATURE.fullmatch, job.features))


def needs_device(job: Job) -> bool:
    return any(asked.is_special for asked in job.resources)


def is_special(job: Job | None) -> bool:
    return job is not None and bool(
        job.gpus or job.features or needs_device(job) or job.only_on or job.including
    )

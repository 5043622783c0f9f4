"""Which nodes a job fits on."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from math import inf
from operator import attrgetter

from reconciler.model.snapshot import Job, NodeState, Resource
from reconciler.placement.board import Board
from reconciler.placement.masks import best, classify, gather, union

Term = tuple[int, int]
"""A set of nodes, and how many of a task's nodes must be in it."""
Layout = tuple[Term, ...]
"""One way to run a task. The first term is for all of its nodes."""

_Kind = tuple[
    int | None, int | None, int | None, tuple[str, ...], tuple[str, ...], tuple[Resource, ...]
]
_KIND = attrgetter("cpus", "memory_mib", "gpus", "gpu_types", "features", "resources")
_ASKS = attrgetter("gpus", "gpu_type", "features", "only_on", "regions", "resources", "not_on")
_NAME = r"[^][()&|*]+"
_FEATURE = re.compile(rf"\[(?P<same>{_NAME}(\|{_NAME})*)\]|{_NAME}(\|{_NAME})*(\*(?P<on>\d+))?")


class Hardware:
    """Unknown CPUs and memory fit anything. Unknown GPUs and resources are none."""

    def __init__(self, board: Board, aside: Sequence[NodeState]) -> None:
        """The nodes `aside` are not on the board, and are numbered after those that are."""
        self._board = board
        self.nodes = [*board.nodes, *aside]
        self._kinds: dict[_Kind, int] = classify(map(_KIND, self.nodes))
        kinds = self._kinds.items()
        self.cpu_sizes, self._with_cpus = self._ladder(lambda kind: kind[0] or inf)
        self.memory_sizes, self._with_memory = self._ladder(lambda kind: kind[1] or inf)
        self._gpus, self._with_gpus = self._ladder(lambda kind: kind[2] or 0)
        self._types = gather((name, nodes) for kind, nodes in kinds for name in kind[3])
        self._features = gather((name, nodes) for kind, nodes in kinds for name in kind[4])
        self._resources = gather((each, nodes) for kind, nodes in kinds for each in kind[5])
        self._layouts: dict[tuple[object, ...], list[Layout]] = {}
        self._fitting: dict[tuple[object, ...], int] = {}

    def _ladder(self, size: Callable[[_Kind], float]) -> tuple[list[float], list[int]]:
        """The sizes that occur, and for each the nodes that have at least that much."""
        having = gather((size(kind), nodes) for kind, nodes in self._kinds.items())
        sizes, at_least = sorted(having), [0]
        for step in reversed(sizes):
            at_least.append(at_least[-1] | having[step])
        return sizes, at_least[::-1]

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {node.name: number for number, node in enumerate(self.nodes)}

    def named(self, names: Iterable[str]) -> int:
        return union([1 << self.numbers[name] for name in names if name in self.numbers])

    def alike(self, nodes: int) -> Iterator[int]:
        """These nodes, in sets with the same hardware."""
        while nodes:
            same = nodes & self._kinds[_KIND(self.nodes[best(nodes)])]
            yield same
            nodes ^= same

    def fitting(self, job: Job) -> int:
        """The nodes of the board on which demand looks for the job."""
        key = self.shape(job)
        nodes = self._fitting.get(key)
        if nodes is None:
            nodes = self._fitting[key] = self._nearest(job)[0][0] & self._board.all
        return nodes

    def layouts(self, job: Job) -> list[Layout]:
        """Every way to run it, on the board or aside."""
        key = self.shape(job)
        if key not in self._layouts:
            self._layouts[key] = self._lay_out(job)
        return self._layouts[key]

    def holds(self, job: Job, nodes: int) -> bool:
        """Whether one task could run on some of these nodes."""
        return any(is_met(layout, nodes) for layout in self.layouts(job))

    def next_for(self, job: Job, span: int) -> int:
        """Where a task that has the nodes in `span` must get its next one. -1 is anywhere."""
        left = job.nodes - span.bit_count()
        if job.nodes == 1 or left <= 0 or not (job.features or job.including):
            return -1
        fitting, lacks, wanted = self.fitting(job), 0, 0
        layout = next(each for each in self.layouts(job) if each[0][0] & fitting == fitting)
        for nodes, count in layout[1:]:
            if (short := count - (nodes & span).bit_count()) > 0:
                lacks, wanted = lacks + short, wanted | nodes
        return wanted if lacks >= left else -1

    def shape(self, job: Job) -> tuple[object, ...]:
        """Jobs that differ only within one step of each ladder share one answer."""
        cpus = bisect_left(self.cpu_sizes, job.cpus)
        memory = bisect_left(self.memory_sizes, job.memory_mib)
        group = job.features and job.nodes > 1 and job.group
        return cpus, memory, job.nodes, job.including, group, _ASKS(job)

    def _nearest(self, job: Job) -> Layout:
        """Of the alternatives in `[a|b]`, the one that the job's group is nearest to having."""
        board, layouts = self._board, self.layouts(job)
        if len(layouts) == 1:
            return layouts[0]
        eligible, members = board.eligible.get(job.group, 0), board.members.get(job.group, 0)

        def nearness(layout: Layout) -> tuple[bool, bool, int, int]:
            idle = eligible & ~board.busy & ~board.pinned
            own, free = layout[0][0] & members, layout[0][0] & idle
            return is_met(layout, eligible), is_met(layout, idle), own.bit_count(), free.bit_count()

        return max(layouts, key=nearness)

    def _lay_out(self, job: Job) -> list[Layout]:
        choices = [self._equipped(job)]
        some = [(self.named(job.including), len(job.including))] if job.including else []
        for feature in job.features:
            form = _FEATURE.fullmatch(feature)
            names = re.findall(_NAME, re.sub(r"\*\d+", "", feature))
            each = [self._features.get(name, 0) for name in names]
            if form and form["on"]:
                some.append((union(each), int(form["on"])))
            elif form and form["same"] and job.nodes > 1:
                choices = [nodes & one for nodes in choices for one in each]
            else:
                choices = [nodes & union(each) for nodes in choices]
        for having, count in some:
            if count >= job.nodes:
                choices = [nodes & having for nodes in choices]
        return [
            ((nodes, job.nodes), *((nodes & having, count) for having, count in some))
            for nodes in choices
        ]

    def _equipped(self, job: Job) -> int:
        board = self._board
        nodes = self._with_cpus[bisect_left(self.cpu_sizes, job.cpus)]
        nodes &= self._with_memory[bisect_left(self.memory_sizes, job.memory_mib)]
        nodes &= self._with_gpus[bisect_left(self._gpus, job.gpus)]
        if job.gpu_type:
            nodes &= self._types.get(job.gpu_type, 0)
        for asked in job.resources:
            nodes &= union(
                having
                for has, having in self._resources.items()
                if has.name == asked.name and has.count >= asked.count
            )
        if job.only_on:
            nodes &= self.named(job.only_on)
        if job.regions is not None and (board.regions or not job.regions):
            nodes &= union(board.regions.get(region, 0) for region in job.regions) | ~board.all
        return nodes & ~self.named(job.not_on)


def is_met(layout: Layout, nodes: int) -> bool:
    return all((having & nodes).bit_count() >= count for having, count in layout)


def is_vague(job: Job) -> bool:
    """It asks for features in a form of which only the names are understood."""
    return not all(map(_FEATURE.fullmatch, job.features))


def needs_device(job: Job) -> bool:
    return any(each.is_special for each in job.resources)


def is_special(job: Job | None) -> bool:
    return job is not None and bool(
        job.gpus or job.features or needs_device(job) or job.only_on or job.including
    )

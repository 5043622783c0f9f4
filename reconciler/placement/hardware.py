"""Which nodes a job fits on."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from math import inf
from operator import attrgetter

from reconciler.model.snapshot import Job
from reconciler.placement.board import Board
from reconciler.placement.masks import best, classify, gather, union

_Kind = tuple[int | None, int | None, int | None, tuple[str, ...], tuple[str, ...]]
_KIND = attrgetter("cpus", "memory_mib", "gpus", "gpu_types", "features")


class Hardware:
    """Unknown CPUs and memory fit anything. Unknown GPUs are none."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._kinds: dict[_Kind, int] = classify(map(_KIND, board.nodes))
        kinds = self._kinds.items()
        self.cpu_sizes, self._with_cpus = self._ladder(lambda kind: kind[0] or inf)
        self.memory_sizes, self._with_memory = self._ladder(lambda kind: kind[1] or inf)
        self._gpus, self._with_gpus = self._ladder(lambda kind: kind[2] or 0)
        self._types = gather((name, nodes) for kind, nodes in kinds for name in kind[3])
        self._features = gather((name, nodes) for kind, nodes in kinds for name in kind[4])
        self._known: dict[tuple[object, ...], int] = {}

    def _ladder(self, size: Callable[[_Kind], float]) -> tuple[list[float], list[int]]:
        """The sizes that occur, and for each the nodes that have at least that much."""
        having = gather((size(kind), nodes) for kind, nodes in self._kinds.items())
        sizes, at_least = sorted(having), [0]
        for step in reversed(sizes):
            at_least.append(at_least[-1] | having[step])
        return sizes, at_least[::-1]

    def alike(self, nodes: int) -> Iterator[int]:
        """These nodes, in sets with the same hardware."""
        while nodes:
            same = nodes & self._kinds[_KIND(self._board.nodes[best(nodes)])]
            yield same
            nodes ^= same

    def fitting(self, job: Job) -> int:
        """Jobs that differ only within one step of each ladder share one answer."""
        cpus = bisect_left(self.cpu_sizes, job.cpus)
        memory = bisect_left(self.memory_sizes, job.memory_mib)
        key = cpus, memory, job.gpus, job.gpu_type, job.features, job.only_on, job.regions
        nodes = self._known.get(key)
        if nodes is None:
            nodes = self._with_cpus[cpus] & self._with_memory[memory] & self._equipped(job)
            self._known[key] = nodes
        return nodes

    def _equipped(self, job: Job) -> int:
        board = self._board
        nodes = self._with_gpus[bisect_left(self._gpus, job.gpus)]
        if job.gpu_type:
            nodes &= self._types.get(job.gpu_type, 0)
        for choices in job.features:
            nodes &= union(self._features.get(feature, 0) for feature in choices.split("|"))
        if job.only_on:
            nodes &= board.few(job.only_on)
        if job.regions is not None and (board.regions or not job.regions):
            nodes &= union(board.regions.get(region, 0) for region in job.regions)
        return nodes

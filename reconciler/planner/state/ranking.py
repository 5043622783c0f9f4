"""The order in which nodes are picked, by the policy's placement algorithm."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from math import inf
from operator import attrgetter

from reconciler.model.policy import Placement
from reconciler.model.snapshot import Job, NodeState
from reconciler.planner.state.fits import FITS, Fit
from reconciler.planner.state.jobs import Jobs
from reconciler.planner.state.nodes import is_busy
from reconciler.planner.state.usage import usage

Scarcity = tuple[int, int, bool]
_COMMON: Scarcity = (0, 0, False)


@dataclass
class Ranking:
    nodes: Sequence[NodeState]
    placement: Placement
    cursor: str | None
    jobs: Jobs
    outside: Collection[str]
    """Nodes whose moves would be deferred. Others that are just as good go first."""
    gaps: Mapping[str, float] = field(default_factory=dict)
    """In the plan of a boundary to come, how long before it each node's work ends."""

    @property
    def least_disruption(self) -> bool:
        return self.placement.algorithm not in FITS

    @cached_property
    def turn(self) -> dict[str, int]:
        """Each node's place in the fit's order."""
        return {node.name: turn for turn, node in enumerate(self._by_fit)}

    @cached_property
    def _by_fit(self) -> list[NodeState]:
        by_name, cursor = sorted(self.nodes, key=_name_key), self.cursor
        start = bisect_right(by_name, _natural(cursor), key=_name_key) - 1 if cursor else -1
        fit = Fit(self.placement.algorithm, seed=self.placement.seed, cursor=start)
        nodes = [by_name[place] for place in fit.order(len(by_name))]
        return sorted(nodes, key=lambda node: node.name in self.outside) if self.outside else nodes

    @cached_property
    def _scarcity(self) -> dict[str, Scarcity]:
        return _scarcities(self.nodes) if self.least_disruption else {}

    def scarcity(self, node: NodeState) -> Scarcity:
        return self._scarcity.get(node.name, _COMMON)

    def for_demand(self, dues: Callable[[Sequence[Job]], list[float]]) -> list[NodeState]:
        """Idle nodes, those that will be missed least first. Then busy ones, latest due first."""
        idle: list[NodeState] = []
        busy: list[NodeState] = []
        for node in self._by_fit:
            (busy if is_busy(node) else idle).append(node)
        if self.least_disruption:
            idle.sort(key=self._missed)
        idle.sort(key=_is_off)
        if self.jobs.queue:
            busy = self._by_slack(busy, dues(self.jobs.running))
        if self.jobs.has_services:
            busy.sort(key=self._serving)
        if any(map(attrgetter("reservation"), self._by_fit)):
            idle.sort(key=_booked)
            busy.sort(key=_booked)
        return idle + busy

    def _missed(self, node: NodeState) -> tuple[Scarcity, int, bool]:
        """Spare nodes are missed least, and then those of groups in which no job waits."""
        wanted = 0 if node.group is None else 2 if self.jobs.waiting[node.group] else 1
        return self.scarcity(node), wanted, node.name in self.outside

    def _by_slack(self, busy: list[NodeState], dues: list[float]) -> list[NodeState]:
        """A node is as urgent as its most urgent job, and free when its longest has ended."""
        jobs = self.jobs
        ends = map(jobs.ends_in, jobs.running) if self.least_disruption else repeat(0.0)
        slack = {
            id(job): (-due, end) for job, due, end in zip(jobs.running, dues, ends, strict=False)
        }

        def key(node: NodeState) -> tuple[float, float]:
            tenants = jobs.tenants.get(node.name, ())
            if len(tenants) == 1:
                return slack[id(tenants[0][0])]
            each = [slack[id(job)] for job, _ in tenants] or [(-inf, inf)]
            return max(each)[0], max(end for _, end in each)

        return sorted(busy, key=key)

    def _serving(self, node: NodeState) -> float:
        """Nodes that run services go last, and the emptiest of them first."""
        tenants = self.jobs.tenants.get(node.name, ()) if self.jobs.has_services else ()
        return 1 + usage(node, tenants) if any(job.service for job, _ in tenants) else 0

    def for_leaving(self, node: NodeState) -> tuple[bool, bool, float, Scarcity, float, float, int]:
        """Among nodes that are equally idle or busy, the lowest leaves its group first."""
        wait = self.jobs.free_in(node.name) if self.least_disruption and is_busy(node) else 0
        wait += self.gaps.get(node.name, 0) if self.least_disruption else 0
        scarcity = self.scarcity(node)
        outside, turn = node.name in self.outside, self.turn[node.name]
        return outside, _is_off(node), _booked(node), scarcity, wait, self._serving(node), turn


def _is_off(node: NodeState) -> bool:
    return node.state == "off"


def _booked(node: NodeState) -> float:
    """Reserved nodes go last, and last of all those that are needed soonest."""
    return -node.reservation.start.timestamp() if node.reservation else -inf


def _natural(name: str) -> tuple[str, int, str]:
    """n9 comes before n10."""
    return name.rstrip("0123456789"), len(name), name


def _name_key(node: NodeState) -> tuple[str, int, str]:
    return _natural(node.name)


def _scarcities(nodes: Sequence[NodeState]) -> dict[str, Scarcity]:
    """GPUs, then features that at most half of the fleet has, then twice the usual memory."""
    if len(set(map(attrgetter("gpus", "features", "memory_mib"), nodes))) <= 1:
        return {}
    kinds = Counter(map(attrgetter("features"), nodes))
    having: dict[str, int] = defaultdict(int)
    for features, count in kinds.items():
        for feature in set(features):
            having[feature] += count
    is_rare = {feature for feature in having if 2 * having[feature] <= len(nodes)}.__contains__
    rare = {features: sum(map(is_rare, features)) for features in kinds}
    usual = sorted(node.memory_mib or 0 for node in nodes)[(len(nodes) - 1) // 2]
    return {
        node.name: (node.gpus or 0, rare[node.features], (node.memory_mib or 0) >= 2 * usual > 0)
        for node in nodes
    }

"""Where each node is while a plan is worked out, and the limits that its moves must keep."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

from reconciler.model.frozen import frozen
from reconciler.model.plan import Cause
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Job, Lease, NodeState
from reconciler.placement.census import SIDELINED
from reconciler.placement.masks import mask_of, partition, union
from reconciler.placement.work import is_busy

_ROUNDING = 1e-9


@frozen
class Why:
    cause: Cause
    reason: str
    job: Job | None = None
    lease: Lease | None = None
    patient: bool = False
    """The node's work is awaited, even where it could be requeued."""


@dataclass(slots=True, eq=False)
class Limit:
    """Keeps the weighted count of some groups' members among `nodes` between `low` and `high`."""

    nodes: int
    weights: Mapping[str, float]
    why: Why
    low: float = 0
    high: float = inf
    firm: bool = True
    """A bound, which wins over a quota."""
    budget: bool = False
    """A region's. No node counts against two of them."""
    used: float = 0

    @property
    def is_shared(self) -> bool:
        """Several groups compete for it."""
        return self.firm and len(self.weights) > 1

    def room_for(self, group: str, taken: float = 0) -> int:
        """How many of the group's nodes it allows in all, beside what is `taken`."""
        return max(0, int((self.high - taken) / self.weights[group] + _ROUNDING))

    def change(self, node: int, source: str | None, destination: str | None) -> float:
        if not self.nodes >> node & 1:
            return 0
        return self.weights.get(destination or "", 0) - self.weights.get(source or "", 0)

    def gap(self, change: float = 0) -> float:
        """How far it would be above (positive) or below (negative) its range."""
        used = self.used + change
        if used > self.high + _ROUNDING:
            return used - self.high
        return used - self.low if used < self.low else 0


class Board:
    def __init__(self, preferred: Sequence[NodeState], policy: Policy) -> None:
        self.nodes = nodes = preferred[::-1]
        self._names = [node.name for node in nodes]
        self._masks: dict[frozenset[str], int] = {}
        self.all = (1 << len(nodes)) - 1
        self.place = [node.group for node in nodes]
        self.why: dict[int, Why] = {}
        """For each node that has been moved."""
        self.members: dict[str | None, int] = dict.fromkeys([None, *policy.groups], 0)
        self.barred = dict(self.members)
        self.busy = self.draining = self.pinned = self.reserved = 0
        self._survey()
        self.origin = dict(self.members)
        """The members before any move."""
        self.regions = {name: self.mask(policy.regions[name].nodes) for name in policy.regions}
        self.preferred = {
            name: [self.regions[region] for region in group.regions]
            for name, group in policy.groups.items()
        }
        """The regions of each group that names any, best first."""
        self.eligible = {
            name: self.mask(group.nodes) & union(self.preferred[name] or [self.all])
            for name, group in policy.groups.items()
        }
        self.limits: list[Limit] = []
        self.budgets: list[Limit] = []
        self.limits_of: dict[str | None, list[Limit]] = {group: [] for group in self.members}

    def _survey(self) -> None:
        for number, node in enumerate(self.nodes):
            bit = 1 << number
            self.members[node.group] |= bit
            if node.state in SIDELINED:
                self.pinned |= bit
            elif is_busy(node):
                self.busy |= bit
            if node.state == "draining":
                self.draining |= bit
            if node.reservation:
                self.reserved |= bit
            for bar in node.barred:
                if bar.group in self.barred and bar.group != node.group:
                    self.barred[bar.group] |= bit

    def mask(self, names: frozenset[str]) -> int:
        if names not in self._masks:
            self._masks[names] = mask_of(map(names.__contains__, self._names))
        return self._masks[names]

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self._names)}

    def few(self, names: Iterable[str]) -> int:
        """As `mask`, in a time that depends on the names and not on the fleet."""
        numbers = self.numbers
        return union([1 << numbers[name] for name in names if name in numbers])

    def favoured(self, group: str, nodes: int) -> int:
        """Those of `nodes` that are in the region which the group likes best."""
        for region in self.preferred[group]:
            if region & nodes:
                return region & nodes
        return nodes

    def choice(self, group: str, nodes: int) -> int:
        """How far down the group's regions the best of these nodes is."""
        return next((at for at, region in enumerate(self.preferred[group]) if region & nodes), 0)

    def count(self, group: str | None, nodes: int) -> int:
        return (self.members[group] & nodes).bit_count()

    def weigh(self, weights: Mapping[str, float], nodes: int) -> float:
        return sum(weight * self.count(group, nodes) for group, weight in weights.items())

    def impose(self, limits: Iterable[Limit]) -> None:
        for limit in limits:
            limit.used = self.weigh(limit.weights, limit.nodes)
            self.limits.append(limit)
            if limit.budget:
                self.budgets.append(limit)
            for group in limit.weights:
                self.limits_of[group].append(limit)

    def effects(self, node: int, destination: str | None) -> Iterator[tuple[Limit, float]]:
        """The limits that this move would change, and by how much."""
        source = self.place[node]
        for limit in dict.fromkeys(self.limits_of[source] + self.limits_of[destination]):
            if change := limit.change(node, source, destination):
                yield limit, change

    def obstacle(self, node: int, destination: str | None) -> Limit | None:
        """A limit that this move would break, or break further."""
        # Asked of every candidate for a move, so it saves the time that `effects` would take.
        source = self.place[node]
        for limit in self.limits_of[source] + self.limits_of[destination]:
            change = limit.change(node, source, destination)
            if limit.gap(change) * change > 0:
                return limit
        return None

    def move(self, node: int, destination: str | None, why: Why | None) -> None:
        """With no `why`, this takes a move back."""
        for limit, change in self.effects(node, destination):
            limit.used += change
        bit = 1 << node
        self.members[self.place[node]] ^= bit
        self.members[destination] |= bit
        self.place[node] = destination
        if why:
            self.why[node] = why
        else:
            self.why.pop(node, None)

    def zones(self, *more: int) -> list[int]:
        """Classes of nodes that no rule of the policy tells apart."""
        cuts = [*self.eligible.values(), *self.barred.values(), *self.regions.values()]
        return partition(
            self.all, [*cuts, self.reserved, *more, *(limit.nodes for limit in self.limits)]
        )

"""Where each node is to be. Nothing else moves or claims a node."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

from reconciler.model.frozen import frozen
from reconciler.model.plan import Cause
from reconciler.model.snapshot import Job, Lease
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodes import Nodes
from reconciler.planner.state.nodeset import (
    NONE,
    NodeSet,
    Rejections,
    but,
    has,
    just,
    size,
    subdivide,
)


@frozen
class MoveReason:
    cause: Cause
    text: str
    job: Job | None = None
    lease: Lease | None = None
    awaits: bool = False
    """The node's work is awaited, even where it could be requeued."""


@dataclass
class Trial:
    moves: list[tuple[int, str | None, MoveReason | None]] = field(default_factory=list)
    """Each node that has moved in it, with the place and the reason that it had before."""
    keep: bool = False


@dataclass
class Assignment:
    nodes: Nodes
    place: list[str | None]
    """By node. None is spare."""
    members: dict[str | None, NodeSet]
    limits_of: dict[str | None, list[Limit]]
    barred: dict[str | None, NodeSet]
    """By destination, the nodes that may not go there now."""
    bars: dict[str | None, Rejections]
    """The same, with the reasons."""
    unclaimed: NodeSet
    """No job counts on these yet."""
    movable: NodeSet
    """Demand may move these."""
    kept: Rejections = field(default_factory=dict)
    """Why it may not move the others."""
    reasons: dict[int, MoveReason] = field(default_factory=dict)
    """For each node that has been moved."""
    limits: list[Limit] = field(default_factory=list)
    _trial: Trial | None = None
    _routes: dict[tuple[str | None, str | None], list[tuple[Limit, float]]] = field(
        default_factory=dict
    )
    """By source and destination, the limits that such a move changes if they cover its node."""

    @classmethod
    def of(cls, nodes: Nodes) -> Self:
        """Every node where it is now."""
        places, present = nodes.origin, nodes.all & ~nodes.absent
        return cls(
            nodes,
            place=[node.group for node in nodes.counted],
            members=dict(places),
            limits_of={place: [] for place in places},
            barred=dict.fromkeys(places, NONE),
            bars={place: {} for place in places},
            unclaimed=present,
            movable=present,
        )

    def move(self, node: int, destination: str | None, reason: MoveReason | None) -> None:
        if self._trial:
            self._trial.moves.append((node, self.place[node], self.reasons.get(node)))
        for limit, change in self.effects(node, destination):
            limit.used += change
        self.members[self.place[node]] ^= just(node)
        self.members[destination] |= just(node)
        self.place[node] = destination
        if reason:
            self.reasons[node] = reason
        else:
            self.reasons.pop(node, None)

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        """The moves made within are taken back at its end, unless it is told to `keep` them."""
        outer, trial = self._trial, Trial()
        self._trial = trial
        yield trial
        self._trial = None
        if not trial.keep:
            for before in reversed(trial.moves):
                self.move(*before)
        elif outer:
            outer.moves += trial.moves
        self._trial = outer

    def claim(self, node: int, group: str, reason: MoveReason | None = None) -> None:
        """For the group's work. With a `reason`, the node moves there too."""
        self.unclaimed = but(self.unclaimed, just(node))
        if reason:
            # One that a split or a bound sends away anyway still counts against max_change.
            earlier = self.reasons.get(node)
            self.move(node, group, replace(reason, cause=earlier.cause) if earlier else reason)

    def keep(self, reason: str, nodes: NodeSet) -> None:
        """From demand."""
        self.movable &= ~nodes
        self.kept[reason] = self.kept.get(reason, NONE) | nodes

    def bar(self, reason: str, nodes: NodeSet, place: str | None) -> None:
        self.barred[place] |= nodes & self.nodes.all
        self.bars[place][reason] = self.bars[place].get(reason, NONE) | nodes

    def impose(self, limits: Iterable[Limit]) -> None:
        self._routes.clear()
        for limit in limits:
            limit.used = self.weigh(limit.weights, limit.nodes)
            self.limits.append(limit)
            for group in limit.weights:
                self.limits_of[group].append(limit)

    @property
    def budgets(self) -> list[Limit]:
        return [limit for limit in self.limits if limit.budget]

    def why_barred(self, node: int, place: str | None) -> str | None:
        if has(self.nodes.all, node) and not has(self.barred[place], node):
            return None
        return next((why for why, nodes in self.bars[place].items() if has(nodes, node)), None)

    def count(self, group: str | None, nodes: NodeSet) -> int:
        return size(self.members[group] & nodes)

    def weigh(self, weights: Mapping[str, float], nodes: NodeSet) -> float:
        return sum(weight * self.count(group, nodes) for group, weight in weights.items())

    def effects(self, node: int, destination: str | None) -> list[tuple[Limit, float]]:
        """The limits that this move would change, and by how much."""
        route = self.place[node], destination
        if route not in self._routes:
            limits = dict.fromkeys(self.limits_of[route[0]] + self.limits_of[destination])
            changes = ((limit, limit.change(*route)) for limit in limits)
            self._routes[route] = [(limit, change) for limit, change in changes if change]
        # Most limits are on all nodes, and that is quicker to tell.
        every, effects = self.nodes.all, self._routes[route]
        return [at for at in effects if (nodes := at[0].nodes) is every or nodes >> node & 1]

    def obstacle(self, node: int, destination: str | None) -> Limit | None:
        """A limit that this move would break, or break further."""
        for limit, change in self.effects(node, destination):
            if limit.gap(change) * change > 0:
                return limit
        return None

    def zones(self, *more: NodeSet) -> list[NodeSet]:
        """Classes of nodes that no rule of the policy tells apart."""
        nodes, limited = self.nodes, (limit.nodes for limit in self.limits)
        cuts = [*nodes.eligible.values(), *self.barred.values(), *nodes.regions.values()]
        return subdivide(nodes.all, [*cuts, nodes.reserved, *nodes.owned.values(), *more, *limited])

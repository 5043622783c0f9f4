"""Which nodes leave first, and where each of those that leave goes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from reconciler.model.snapshot import Cutoff
from reconciler.planner.rules.blocks import broken_first, together
from reconciler.planner.rules.last_node import last_nodes
from reconciler.planner.rules.required_nodes import Reluctance, listings
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import (
    ANY,
    NONE,
    NodeSet,
    each,
    has,
    just,
    set_of,
    size,
    subdivide,
    union,
)

Places = dict[int, str | None]
DRAINING, IDLE, BUSY = range(3)
"""How much a node minds leaving. One that is draining has paid already."""


@dataclass
class Movers:
    state: State
    misplaced: NodeSet
    """They may not stay where they are."""

    def tier(self, node: int) -> int:
        state = self.state.nodes.counted[node].state
        if state == "draining" or self._due(node):
            return DRAINING
        return BUSY if state == "busy" else IDLE

    def _due(self, node: int) -> Cutoff | None:
        """Its node doesn't show as draining if it is spare, or in a plan for a later moment."""
        cutoff = self.state.nodes.counted[node].cutoff
        return cutoff if cutoff and cutoff.at <= self.state.snapshot.time else None

    @cached_property
    def _reluctance(self) -> Reluctance:
        nodes, ranked = enumerate(self.state.nodes.counted), self.state.ranking.for_leaving
        return [(self.tier(n), not node.also_in, ranked(node)) for n, node in nodes].__getitem__

    @cached_property
    def _required(self) -> dict[str | None, NodeSet]:
        misplaced, reluctance = self.misplaced, self._reluctance
        return listings(self.state).choose(lambda n: (not has(misplaced, n), reluctance(n)))

    @cached_property
    def _last_nodes(self) -> Callable[[str | None], NodeSet]:
        return cache(lambda group: last_nodes(self.state, group, self._reluctance))

    @cached_property
    def hindered(self) -> dict[str | None, NodeSet]:
        """By destination, the nodes whose move would be deferred."""
        return {
            at: nodes | self.state.assignment.barred[at] for at, nodes in self._required.items()
        }

    def in_order(self, nodes: NodeSet, needy: Iterable[str], wanted: int) -> Iterator[int]:
        """The order in which they leave, if `wanted` of them must.

        Within a tier, spare nodes go first, then those that suit more of the `needy` groups, and
        better, then those of broken blocks.
        """
        eligible, preferred = self.state.nodes.eligible, self.state.nodes.preferred
        suits = [
            eligible[group] & ~self.hindered[group] & union(preferred[group][:n] or [ANY])
            for group in needy
            for n in range(1, max(1, len(preferred[group])) + 1)
        ]
        telling = [some for some in suits if nodes & some not in (NONE, nodes)]
        keys: dict[int, tuple[Any, ...]] = {}
        for group, members in self.state.assignment.members.items():
            if not nodes & members:
                continue
            needed = self._required[None] | self._last_nodes(group)
            for alike in subdivide(nodes & members, [needed, *telling]):
                rank = (
                    bool(group),
                    bool(alike & needed),
                    -sum(bool(alike & some) for some in telling),
                )
                keys |= {n: (self.tier(n), rank, self._reluctance(n)) for n in each(alike)}

        def standing(node: int) -> object:
            """Blocks outweigh the end of the ranking: rare features, the wait and the turn."""
            *first, (*second, ranking) = keys[node]
            return *first, *second, ranking[:-3]

        return broken_first(self.state, sorted(keys, key=keys.__getitem__), wanted, standing)

    def deal(
        self, nodes: Sequence[int], wanted: Mapping[str, int], allowed: Mapping[str, NodeSet]
    ) -> Places:
        """As far as `allowed` lets it. The rest become spare."""
        fleet, wanted = self.state.nodes, dict(wanted)
        dealt: Places = {}
        for node in nodes:
            headed = due.to if (due := self._due(node)) else fleet.counted[node].to
            if headed and wanted.get(headed) and has(allowed[headed], node):
                dealt[node] = headed
                wanted[headed] -= 1
        left = set_of(node for node in nodes if node not in dealt)
        for group in sorted(wanted, key=lambda g: (size(allowed[g] & left), g)):
            for region in fleet.preferred[group] or [fleet.all]:
                for node in together(
                    self.state, left & allowed[group] & region, wanted[group], group
                ):
                    if not wanted[group]:
                        break
                    dealt[node] = group
                    wanted[group] -= 1
                    left ^= just(node)
        return dealt | dict.fromkeys(each(left))

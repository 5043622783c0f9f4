"""Of idle nodes that are as good as each other, demand takes the one that harms blocks least."""

from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from reconciler.planner.rules.blocks import (
    Intact,
    best_fit,
    blocks_of,
    hardware_tiers,
    intact_blocks,
)
from reconciler.planner.rules.reach import kept_by_mins
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.nodeset import NodeSet, best, each, has, just, size, subdivide, union


@dataclass
class Strays:
    """Follows the blocks as demand claims one node after another."""

    state: State
    intact: Intact
    peers: list[NodeSet]
    """Sets of idle nodes that are as good as each other to take, but for their blocks."""
    _unclaimed: NodeSet
    _near: dict[str, NodeSet] = field(default_factory=dict)
    """By group, the blocks in which it has a node."""

    def current(self) -> Intact:
        state, place = self.state, self.state.assignment.place
        claimed = (self._unclaimed ^ state.assignment.unclaimed) & state.nodes.empty
        for node in each(claimed):
            block, group = state.nodes.block_of(node), place[node]
            if group == state.nodes.counted[node].group:
                self.intact.whole ^= self.intact.whole & block
            else:
                self.intact.split(block)
                if group in self._near:
                    self._near[group] |= block
        self._unclaimed = state.assignment.unclaimed
        return self.intact

    def instead_of(self, node: int, group: str, candidates: NodeSet) -> int:
        """The candidate that does the blocks least harm, of those that are as good as `node`."""
        state, assignment, intact = self.state, self.state.assignment, self.current()
        peers = candidates & next((some for some in self.peers if has(some, node)), just(node))
        peers = intact.most_broken(peers)
        if not peers & intact.unsplit:
            if group not in self._near:
                self._near[group] = blocks_of(state, assignment.members[group])
            return best(peers & self._near[group] or peers)

        @cache
        def to_give(source: str | None) -> int:
            offered = candidates & assignment.members[source]
            return size(offered) - kept_by_mins(state, offered, source)

        def gives(part: NodeSet) -> int:
            return min(size(part), to_give(assignment.place[best(part)]))

        # A slot takes a node at most, and to want too many breaks no more blocks.
        most = _largest(state)
        wanted = min(most, max(1, sum(islice(filter(None, state.capacity.lacks), most))))
        return best(best_fit(state.nodes.by_block(peers), wanted, gives))


@per_plan
def _largest(state: State) -> int:
    return max(size(block & state.nodes.empty) for block in state.nodes.blocks.values())


@per_plan
def strays(state: State) -> Strays:
    nodes, waiting = state.nodes, state.jobs.waiting
    needy = union(nodes.origin[group] for group in waiting if waiting[group])
    cuts = [nodes.origin[None], needy, nodes.named(state.ranking.outside), *nodes.regions.values()]
    idle = nodes.empty & ~nodes.draining & ~nodes.reserved
    peers = subdivide(idle, [*cuts, *hardware_tiers(state)])
    return Strays(state, intact_blocks(state), peers, nodes.all)

"""Nodes leave from blocks that are already broken, so that whole ones stay whole."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from reconciler.planner.state import State, per_plan
from reconciler.planner.state.nodeset import (
    NONE,
    NodeSet,
    best,
    but,
    by_key,
    each,
    set_of,
    size,
    union,
)


@dataclass
class Intact:
    """The nodes of the blocks that are all in one group, or all spare."""

    unsplit: NodeSet
    whole: NodeSet
    """Those of them in blocks that are also idle throughout."""

    def split(self, block: NodeSet) -> None:
        if block & self.unsplit:
            self.unsplit ^= block
            self.whole &= self.unsplit

    def most_broken(self, nodes: NodeSet) -> NodeSet:
        return but(nodes, self.unsplit) or but(nodes, self.whole) or nodes


def minds_blocks(state: State) -> bool:
    """The other placement algorithms are asked for an order of their own."""
    return bool(state.nodes.blocks) and state.ranking.least_disruption


def intact_blocks(state: State) -> Intact:
    """As the moves so far have left them. A held node splits no block, but is no idle one."""
    nodes, assignment, intact = state.nodes, state.assignment, Intact(NONE, NONE)
    for block in nodes.blocks.values():
        present = block & nodes.all
        if size(block) < 2 or not present or present & nodes.draining:
            continue
        if not present & ~assignment.members[assignment.place[best(present)]]:
            intact.unsplit |= block
            intact.whole |= NONE if block & ~nodes.empty else block
    return intact


def misfit(amount: int, wanted: int) -> tuple[bool, int]:
    """Enough sorts before too little, and then the nearest first."""
    return amount < wanted, abs(amount - wanted)


def best_fit(
    parts: Iterable[NodeSet], wanted: int, gives: Callable[[NodeSet], int] = size
) -> NodeSet:
    """The smallest that gives enough, or else the largest. Repeated, that uses the fewest parts."""
    chosen, least = NONE, (True, 1)
    for part in parts:
        miss = misfit(gives(part), wanted)
        if not chosen or miss < least:
            chosen, least = part, miss
        if least == (False, 0):
            break
    return chosen


@per_plan
def hardware_tiers(state: State) -> list[NodeSet]:
    """Nodes by what their loss costs, the cheapest first. No block outweighs that.

    Unowned nodes come before owned ones, and in each, GPUs and large memory come last.
    """
    nodes, scarcity = state.nodes, state.ranking.scarcity
    owned = union(nodes.owned.values())
    # Rare features are left out, as they often only name a node's block.
    costs = sorted(by_key(scarcity(node)[::2] for node in nodes.counted).items())
    return [tier for among in (~owned, owned) for _, alike in costs if (tier := alike & among)]


def broken_first(
    state: State, ranked: Sequence[int], wanted: int, standing: Callable[[int], Hashable]
) -> Iterator[int]:
    """The order in which `wanted` of these nodes leave. Only those of one `standing` swap."""
    if not minds_blocks(state) or wanted >= len(ranked):
        yield from ranked
        return
    intact, block_of, tiers = replace(_intact_at_first(state)), state.nodes.block_of, _tiers(state)
    runs: dict[Hashable, list[int]] = {}
    for node in ranked:
        runs.setdefault((standing(node), tiers[node]), []).append(node)
    for run in runs.values():
        left, turn = set_of(run), {node: at for at, node in enumerate(run)}
        blocks = {state.nodes.counted[node].block: block_of(node) for node in run}.values()
        while left:
            if not (part := left & ~intact.unsplit):
                among = intact.most_broken(left)
                part = best_fit(filter(None, map(among.__and__, blocks)), max(1, wanted))
                intact.split(block_of(best(part)))
            yield from sorted(each(part), key=turn.__getitem__)
            left, wanted = left ^ part, wanted - size(part)


_intact_at_first = per_plan(intact_blocks)


@per_plan
def _tiers(state: State) -> dict[int, int]:
    return {node: at for at, tier in enumerate(hardware_tiers(state)) for node in each(tier)}


def together(state: State, nodes: NodeSet, wanted: int, group: str) -> Iterator[int]:
    """Of nodes that leave anyway, those for one group: from its own blocks, then the fewest."""
    if not minds_blocks(state) or size(nodes) <= wanted:
        yield from each(nodes)
        return
    members = state.assignment.members[group]
    near = blocks_of(state, members) | ~state.nodes.in_blocks
    while nodes:
        part = nodes & near or best_fit(state.nodes.by_block(nodes), wanted)
        yield from each(part)
        nodes, wanted = nodes ^ part, wanted - size(part)


def blocks_of(state: State, nodes: NodeSet) -> NodeSet:
    return union(block for block in state.nodes.blocks.values() if block & nodes)

"""Work that can run on many nodes leaves the few that other work needs."""

from bisect import bisect_left
from collections import Counter
from itertools import islice

from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.nodeset import ANY, NONE, NodeSet, each, set_of, size


class LeastChoice(Rule):
    def prefers(self, state: State, group: str, fitting: NodeSet) -> NodeSet:
        sizes, earmarked = _earmarks(state)
        if not sizes:
            return ANY
        return ~earmarked[bisect_left(sizes, size(fitting & state.candidates.allowed[group]))]


@per_plan
def _earmarks(state: State) -> tuple[list[int], list[NodeSet]]:
    """The sizes of the sets that jobs can use, rising, and the idle nodes of the first so many."""
    shapes, allowed = state.shapes, state.candidates.allowed
    usable = {at: shapes.fitting[at] & allowed[job.group] for at, job in shapes.examples.items()}
    if not (state.ranking.least_disruption and state.nodes.empty) or len(set(usable.values())) < 2:
        return [], []
    slots = dict.fromkeys(usable, 0)
    for shape, count in zip(shapes.by_rank, state.capacity.asked, strict=True):
        slots[shape] += count
    wanted: Counter[NodeSet] = Counter()
    for shape, nodes in usable.items():
        wanted[nodes] += slots[shape]
    sets, earmarked = sorted(wanted, key=lambda nodes: (size(nodes), nodes)), [NONE]
    for nodes in sets:
        free = nodes & state.nodes.empty & ~earmarked[-1]
        if size(free) > wanted[nodes]:
            free = set_of(islice(each(free), wanted[nodes]))
        earmarked.append(earmarked[-1] | free)
    return list(map(size, sets)), earmarked

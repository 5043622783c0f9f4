"""Work that can run on many nodes leaves the few that other work needs."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, islice
from math import inf
from operator import itemgetter

from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.ladder import Ladder
from reconciler.planner.state.nodeset import ANY, NodeSet, each, set_of, size

_Want = tuple[int, NodeSet, int, int]
"""How many nodes some jobs can use, those nodes but for memory, its step, and the slots."""


class LeastChoice(Rule):
    def prefers(self, state: State, group: str, fitting: NodeSet) -> NodeSet:
        if not (earmarks := _earmarks(state)):
            return ANY
        return earmarks.at_least(size(fitting & state.candidates.allowed[group]))


@per_plan
def _earmarks(state: State) -> Ladder | None:
    """Each node, by the size of the smallest set of usable nodes whose jobs need it."""
    if not (state.ranking.least_disruption and state.nodes.empty):
        return None
    shapes, allowed = state.shapes, state.candidates.allowed
    ends = ((chain, chain.shapes[end]) for chain in shapes.chains for end in (0, -1))
    if len({shapes.fitting[shape] & allowed[chain.job.group] for chain, shape in ends}) < 2:
        return None
    return Ladder(_earmark(state))


def _earmark(state: State) -> list[float]:
    choices = [inf] * len(state.nodes.counted)
    left, with_memory = state.nodes.empty, state.hardware.memory.from_step
    for choice, wants in groupby(sorted(_wants(state), key=itemgetter(0)), itemgetter(0)):
        before = left
        sets = ((nodes & with_memory(step), slots) for _, nodes, step, slots in wants)
        for nodes, slots in sorted(sets):
            if (free := nodes & left) and size(free) > slots:
                free = set_of(islice(each(free), slots))
            left ^= free
        for node in each(before ^ left):
            choices[node] = choice
        if not left:
            break
    return choices


def _wants(state: State) -> Iterator[_Want]:
    shapes, hardware = state.shapes, state.hardware
    slots = dict.fromkeys(shapes.examples, 0)
    for shape, count in zip(shapes.by_rank, state.capacity.asked, strict=True):
        slots[shape] += count
    wanted: dict[NodeSet, dict[int, int]] = {}
    for chain in shapes.chains:
        usable = chain.nodes & state.candidates.allowed[chain.job.group]
        steps = wanted.setdefault(usable, defaultdict(int))
        for shape, step in zip(chain.shapes, chain.steps, strict=True):
            steps[step] += slots[shape]
    for usable, steps in wanted.items():
        for step, count in steps.items():
            if count:
                yield size(usable & hardware.memory.from_step(step)), usable, step, count

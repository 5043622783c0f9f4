"""Demand never takes the last node of a group that one of its waiting one-node jobs fits on."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from reconciler.model.snapshot import Job
from reconciler.planner.rules.required_nodes import Reluctance, Witnesses
from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.hardware import Term
from reconciler.planner.state.nodeset import NONE, NodeSet, but, each, has, just, size


class LastNode(Rule):
    def objects(self, state: State, node: int, destination: str | None) -> str | None:
        group = state.assignment.place[node]
        witnesses = _witnesses(state).get(group)
        if not witnesses or not has(witnesses.at_risk(state.assignment.members[group]), node):
            return None
        job = dependant(state, just(node), group)
        return f"job {job.id} fits on no other node of {group}" if job else None


def dependant(state: State, nodes: NodeSet, group: str | None) -> Job | None:
    """A job of the group that fits on one of these nodes and on no other member."""
    others, fitting = but(state.assignment.members[group], nodes), state.shapes.fitting
    found: list[int] = []
    for chain in _chains(state).get(group, ()):
        if not fitting[chain[-1]] & others:
            rest = chain[_how_many_fit(state, chain, others) :]
            found += takewhile(lambda shape: fitting[shape] & nodes, rest)
    return state.shapes.examples[min(found)] if found else None


def last_nodes(state: State, group: str | None, reluctance: Reluctance) -> NodeSet:
    """Members that leave every job a node if they stay: those that would leave last anyway."""
    members = state.assignment.members[group] & state.nodes.eligible[group] if group else NONE
    chosen = NONE
    wanted = {nodes & members for nodes, _ in _terms(state, group, members)} - {NONE}
    for nodes in sorted(wanted, key=lambda nodes: (size(nodes), nodes)):
        if not nodes & (chosen | state.nodes.absent):
            chosen |= just(max(each(nodes), key=reluctance))
    return chosen


def _how_many_fit(state: State, chain: list[int], nodes: NodeSet) -> int:
    fitting = state.shapes.fitting
    if fitting[chain[-1]] & nodes:
        return len(chain)
    return bisect_left(chain, True, hi=len(chain) - 1, key=lambda at: not fitting[at] & nodes)


def _terms(state: State, group: str | None, members: NodeSet) -> Iterator[Term]:
    """The hardest shape of a chain that fits a member speaks for the easier ones, and the easiest
    that fits none for the harder ones.
    """
    for chain in _chains(state).get(group, ()):
        at = _how_many_fit(state, chain, members)
        for shape in chain[max(0, at - 1) : at + 1]:
            yield state.shapes.fitting[shape], 1


@per_plan
def _chains(state: State) -> dict[str | None, list[list[int]]]:
    chains: dict[str | None, list[list[int]]] = {}
    for chain in state.shapes.chains:
        # One node starts no multi-node job, and two that each kept one might never start.
        if chain.job.nodes == 1:
            chains.setdefault(chain.job.group, []).append(chain.shapes)
    return chains


@per_plan
def _witnesses(state: State) -> dict[str | None, Witnesses]:
    return {group: Witnesses(partial(_terms, state, group)) for group in _chains(state)}

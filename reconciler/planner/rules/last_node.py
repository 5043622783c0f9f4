"""Demand never takes the last node of a group that one of its waiting one-node jobs fits on."""

from reconciler.model.snapshot import Job
from reconciler.planner.rules.required_nodes import Reluctance, Witnesses
from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.nodeset import NONE, NodeSet, each, has, just, size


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
    others, needs = state.assignment.members[group] & ~nodes, _needs(state).get(group, {})
    return next((job for fits, job in needs.items() if fits & nodes and not fits & others), None)


def last_nodes(state: State, group: str | None, reluctance: Reluctance) -> NodeSet:
    """Members that leave every job a node if they stay: those that would leave last anyway."""
    members = state.assignment.members[group] & state.nodes.eligible[group] if group else NONE
    chosen = NONE
    wanted = {nodes & members for nodes in _needs(state).get(group, ())} - {NONE}
    for nodes in sorted(wanted, key=lambda nodes: (size(nodes), nodes)):
        if not nodes & (chosen | state.nodes.absent):
            chosen |= just(max(each(nodes), key=reluctance))
    return chosen


@per_plan
def _needs(state: State) -> dict[str | None, dict[NodeSet, Job]]:
    """The different sets of nodes that each group's waiting jobs fit on."""
    needs: dict[str | None, dict[NodeSet, Job]] = {}
    for shape, job in state.shapes.examples.items():
        # One node starts no multi-node job, and two that each kept one might never start.
        if job.nodes == 1:
            needs.setdefault(job.group, {}).setdefault(state.shapes.fitting[shape], job)
    return needs


@per_plan
def _witnesses(state: State) -> dict[str | None, Witnesses]:
    return {g: Witnesses({(fits, 1) for fits in needs}) for g, needs in _needs(state).items()}

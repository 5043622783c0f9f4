"""Picking a node for a group: the best that passes every filter, or why there is none."""

from reconciler.planner.rules import RULES
from reconciler.planner.rules.blocks import minds_blocks
from reconciler.planner.rules.rule import Rule
from reconciler.planner.rules.strays import strays
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import ANY, NONE, NodeSet, Rejections, but, has, just, union

# These are asked about every node that is tried, so the rules with no answer are left out.
_OBJECTING = [rule for rule in RULES if type(rule).objects is not Rule.objects]
_PREFERRING = [rule for rule in RULES if type(rule).prefers is not Rule.prefers]


def select(
    state: State, group: str, nodes: NodeSet, filters: Rejections, preferred: NodeSet = ANY
) -> int | Rejections:
    """`filters` are the caller's own. The bans, the limits and the rules always apply."""
    turned_down, borrowable = state.record.turned_down[group], state.nodes.borrowable[group]
    nodes &= state.candidates.allowed[group]
    nodes = but(nodes, union((*filters.values(), *turned_down.values())))
    while nodes:
        # Unowned nodes go first, whatever else is preferred.
        some = but(nodes, borrowable) or nodes
        node = state.nodes.best_for(group, first := some & preferred or some)
        if minds_blocks(state):
            node = strays(state).instead_of(node, group, first)
        if not (refusal := why_not(state, node, group)):
            return node
        reason, alike = refusal
        turned_down[reason] = turned_down.get(reason, NONE) | alike
        nodes &= ~alike
    return filters | turned_down


def why_not(state: State, node: int, destination: str | None) -> tuple[str, NodeSet] | None:
    """What is against this move as things stand, and the nodes of which the same is true."""
    assignment = state.assignment
    if has(assignment.barred[destination], node):
        return assignment.why_barred(node, destination) or "", just(node)
    if limit := assignment.obstacle(node, destination):
        return limit.reason, assignment.members[assignment.place[node]] & limit.nodes
    reason = objection(state, node, destination)
    return (reason, just(node)) if reason else None


def objection(state: State, node: int, destination: str | None) -> str | None:
    for rule in _OBJECTING:
        if reason := rule.objects(state, node, destination):
            return reason
    return None


def preference(state: State, group: str, fitting: NodeSet) -> NodeSet:
    nodes = ANY
    for rule in _PREFERRING:
        if (some := rule.prefers(state, group, fitting)) != ANY:
            nodes &= some
    return nodes

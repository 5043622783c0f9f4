"""Idle nodes that a limit keeps from a group, unless other idle nodes move too."""

from reconciler.planner.select import objection, select, why_not
from reconciler.planner.state import State
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import NONE, NodeSet, each, just, union


def exchange(
    state: State, failed: dict[str, NodeSet], group: str, nodes: NodeSet, helpers: NodeSet
) -> int | None:
    """Move some `helpers` so that one of `nodes` may join the group, and return it."""
    assignment = state.assignment
    while nodes := nodes & state.candidates.allowed[group] & ~failed.setdefault(group, NONE):
        node = state.nodes.best_for(group, nodes)
        limit = assignment.obstacle(node, group)
        if objection(state, node, group):
            failed[group] |= just(node)
        elif not limit or _clear(state, node, group, helpers & ~just(node)):
            return node
        else:
            failed[group] |= assignment.members[assignment.place[node]] & limit.nodes
    return None


def _clear(state: State, node: int, group: str, free: NodeSet) -> bool:
    assignment, stand_ins = state.assignment, NONE
    with assignment.trial() as trial:
        while limit := assignment.obstacle(node, group):
            if (helper := _helper(state, limit, node, group, free)) is None:
                return False
            other, destination = helper
            text = f"{limit.reason}, and demand takes {state.nodes.counted[node].name} for {group}"
            assignment.move(other, destination, MoveReason("demand", text))
            free ^= just(other)
            stand_ins |= just(other) if destination else NONE
        trial.keep = not objection(state, node, group)
    if trial.keep:
        assignment.keep("standing in for a node that demand takes", stand_ins)
    return trial.keep


def _helper(
    state: State, limit: Limit, node: int, group: str, free: NodeSet
) -> tuple[int, str | None] | None:
    """A node to stand in for this one in its group, or to make room by becoming spare."""
    members, source = state.assignment.members, state.assignment.place[node]
    if source and limit.change(source, group) < 0:
        found = select(state, source, free & limit.nodes & ~members[source], {})
        return (found, source) if isinstance(found, int) else None
    charged = free & limit.nodes & union(members[g] for g, cost in limit.weights.items() if cost)
    return next(((n, None) for n in each(charged) if not why_not(state, n, None)), None)

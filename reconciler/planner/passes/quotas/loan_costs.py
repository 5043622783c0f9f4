"""What the quotas must know of owners: they lend as few nodes as they can."""

from reconciler.planner.state import State
from reconciler.planner.state.nodeset import NONE, NodeSet, size


def split_loans(state: State) -> NodeSet:
    """The nodes that a group has borrowed for a static split, and that no demand keeps there."""
    lent = NONE
    for division in state.divisions if state.nodes.owned else ():
        for group in division.given.keys() - division.served:
            lent |= division.nodes & state.assignment.members[group] & state.nodes.borrowable[group]
    return lent


def could_lend_fewer(state: State) -> bool:
    """Whether another node might stand in for one that a split has borrowed. It errs toward yes."""
    if not (lent := split_loans(state) & ~state.nodes.absent):
        return False
    nodes, members = state.nodes, state.assignment.members
    for division in state.divisions:
        for group, limit in division.limits.items():
            others = division.nodes & nodes.eligible[group] & ~members[group] & ~nodes.absent
            has_more = size(members[group] & division.nodes) > limit.low
            if lent & members[group] & division.nodes and (
                has_more or others & ~nodes.borrowable[group]
            ):
                return True
    return False

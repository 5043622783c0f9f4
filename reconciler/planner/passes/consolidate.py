"""A node whose services fit elsewhere is as good as idle."""

from reconciler.planner.state import State
from reconciler.planner.state.nodeset import each, set_of
from reconciler.planner.state.services import services


def consolidate(state: State) -> None:
    """Every later pass may then take it. It still ranks after the nodes that really are idle."""
    nodes = state.nodes
    movable = each(services(state).movable)
    if free := set_of(n for n in movable if all(job.service for job, _ in state.tenants(n))):
        nodes.empty |= free
        nodes.busy &= ~free

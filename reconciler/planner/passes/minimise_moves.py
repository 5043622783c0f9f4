"""Demand's moves, less those that only swap one node for another just like it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from reconciler.model.snapshot import Job
from reconciler.planner.rules.required_nodes import listings
from reconciler.planner.state import State, follows_demand
from reconciler.planner.state.nodeset import NodeSet, each, has, listed_by, set_of, subdivide


def minimise_moves(state: State) -> None:
    if follows_demand(state.policy):
        _cut_detours(state)
        _keep_drains(state)


def _cut_detours(state: State) -> None:
    """Where a group loses a node and gains one just like it, it keeps its own instead."""
    assignment, place, nodes = state.assignment, state.assignment.place, state.nodes.counted

    def is_exchangeable(node: int, job: Job | None) -> bool:
        """A multi-node job that stops work to start at once can't wait for one of the group's.

        And its nodes were chosen for their blocks.
        """
        is_chosen = has(state.candidates.stoppable | state.nodes.in_blocks, node)
        return not ((is_chosen and job and job.nodes > 1) or has(state.nodes.draining, node))

    movers = [
        node
        for node, reason in assignment.reasons.items()
        if reason.cause == "demand" and is_exchangeable(node, reason.job)
    ]
    if not {nodes[node].group for node in movers} & {place[node] for node in movers}:
        return
    for twins in _twins(state, set_of(movers)):
        lost = _by_home(state, twins)
        for node in each(twins):
            while (group := place[node]) != nodes[node].group and lost.get(group):
                twin = lost[group].pop()
                onward = place[twin]
                if onward != group and not any(listings(state).stranded(node, onward)):
                    is_home = onward == nodes[node].group
                    assignment.move(node, onward, None if is_home else assignment.reasons[twin])
                    assignment.move(twin, group, None)


def _keep_drains(state: State) -> None:
    """No drain is cancelled for one just like it to begin, or neither might ever end."""
    assignment, nodes, reasons = state.assignment, state.nodes, state.assignment.reasons
    cancelled = nodes.draining & nodes.busy & assignment.movable & ~set_of(reasons)
    if not cancelled:
        return
    movers = set_of(node for node, reason in reasons.items() if reason.cause == "demand")
    movers &= ~set_of(node for node, why in reasons.items() if why.job and why.job.one_block)
    for twins in _twins(state, cancelled | movers & nodes.busy & ~nodes.draining):
        kept = _by_home(state, twins & cancelled)
        for node in each(twins & ~cancelled):
            if kept.get(home := nodes.counted[node].group):
                # Its work has not been weighed, so it isn't requeued.
                reason = replace(reasons[node], awaits=True)
                assignment.move(kept[home].pop(), assignment.place[node], reason)
                assignment.move(node, home, None)


def _by_home(state: State, nodes: NodeSet) -> dict[str | None, list[int]]:
    return listed_by((state.nodes.counted[node].group, node) for node in each(nodes))


def _twins(state: State, nodes: NodeSet) -> Iterator[NodeSet]:
    """These nodes, in sets that no rule and no job tells apart."""
    named = [
        some
        for job in state.shapes.examples.values()
        if job.only_on or job.not_on or job.including
        for layout in state.hardware.layouts(job)
        for some, _ in layout
    ]
    cuts = [state.nodes.busy, state.candidates.awaited, *state.assignment.zones(), *named]
    return chain.from_iterable(map(state.hardware.twins, subdivide(nodes, cuts)))

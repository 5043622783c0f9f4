"""Demand leaves a node that has just arrived, or whose lease is still running."""

from datetime import timedelta

from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.nodeset import NodeSet, Rejections, flagged


class MinStay(Rule):
    def keeps(self, state: State) -> Rejections:
        return {"within min_stay or a lease": newcomers(state)}


@per_plan
def newcomers(state: State) -> NodeSet:
    now = state.snapshot.time
    lately = now - timedelta(seconds=state.policy.guards.min_stay or 0)
    recent = [
        (node.since is not None and node.since > lately)
        or (node.lease is not None and node.lease.until > now)
        for node in state.nodes.counted
    ]
    return flagged(recent) & ~state.nodes.origin[None] & ~state.candidates.leaving

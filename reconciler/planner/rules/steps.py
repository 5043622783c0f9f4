"""Demand leaves a node that is at its steps, and too many quarantined nodes stop further steps."""

from reconciler.model.plan import Move
from reconciler.model.progress import progress_of, too_many_quarantined
from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.nodeset import NONE, NodeSet, Rejections, flagged, has


class Steps(Rule):
    def keeps(self, state: State) -> Rejections:
        return {"its steps are under way": at_steps(state)} if at_steps(state) else {}

    def defers(self, state: State, node: int, destination: str | None) -> str | None:
        seen = state.nodes.states[node]
        if not stopped_by_failures(state) or has(at_steps(state), node) or seen.removed:
            return None
        if seen.state == "off":
            # Only nodes that failed to wake stop others from waking, which an apply sees to.
            return None
        move = Move(seen.name, seen.group, destination, "split", "")
        has_steps = progress_of(move, seen.progress, state.policy)
        return stopped_by_failures(state) if has_steps else None


@per_plan
def at_steps(state: State) -> NodeSet:
    if not state.policy.has_steps:
        return NONE
    return flagged([bool(node.step) for node in state.nodes.counted])


@per_plan
def stopped_by_failures(state: State) -> str:
    most = state.policy.guards.max_failures
    if most is None or not state.policy.has_steps:
        return ""
    count = sum(
        node.quarantined for node in state.nodes.states if not state.fleet[node.name].retire
    )
    return too_many_quarantined(count) if count >= most else ""

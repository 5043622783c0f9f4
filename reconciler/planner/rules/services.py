"""No drain waits for a service. Its node leaves only if the service can be moved or stopped."""

from collections.abc import Iterator

from reconciler.planner.rules.drain_timeout import timeout_of
from reconciler.planner.rules.rule import Ban, Rule
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import NodeSet, Rejections, each, has, set_of, union
from reconciler.planner.state.services import services


class Services(Rule):
    def bans(self, state: State) -> Iterator[Ban]:
        """A recall that has a time limit goes ahead all the same."""
        nodes, found = state.nodes, services(state)
        timed = {owner: _timed(state, owned & found.stay) for owner, owned in nodes.owned.items()}
        for reason, staying in found.staying.items():
            yield Ban(reason, staying & ~union(timed.values()))
            for owner, lent in timed.items():
                for place in nodes.origin.keys() - {owner} if lent & staying else ():
                    yield Ban(reason, lent & staying & ~nodes.origin[place], [place])

    def keeps(self, state: State) -> Rejections:
        at_home = union(owned & state.nodes.origin[g] for g, owned in state.nodes.owned.items())
        serving = at_home & services(state).movable
        return {"serving for its owner": serving} if serving else {}

    def objects(self, state: State, node: int, destination: str | None) -> str | None:
        if destination is None and has(services(state).movable, node):
            return "it runs services, and no other group wants it"
        return None

    def defers(self, state: State, node: int, destination: str | None) -> str | None:
        return never_requeued(state, node)


def _timed(state: State, owned: NodeSet) -> NodeSet:
    seen = ((node, state.nodes.counted[node]) for node in each(owned))
    limits = ((node, timeout_of(state.policy, at.name, at.group, "recall")) for node, at in seen)
    return set_of(node for node, limit in limits if limit is not None)


def never_emptied(state: State, name: str) -> str:
    """Why a drain that leaves the node in its group, as for maintenance, would not end."""
    found, node = services(state), state.nodes.numbers[name]
    if not has(found.nodes & ~found.movable | found.stay, node):
        return ""
    group = state.policy.groups[state.nodes.counted[node].group or ""]
    if not group.driver.consolidates and (group.stops_at_once or group.drain_timeout_s is not None):
        return ""
    return found.why(node) or "its services never end"


def never_requeued(state: State, node: int) -> str | None:
    """`preempt: requeue` stops work only for waiting work, and only if it can stop all of it."""
    if not has(services(state).nodes & state.nodes.all, node):
        return None
    seen, why = state.nodes.counted[node], state.assignment.reasons[node]
    group = state.policy.groups.get(seen.group or "")
    if not group or group.driver.consolidates or group.stops_at_once:
        return None
    if timeout_of(state.policy, seen.name, group.name, why.cause) is not None:
        return None
    if why.cause in ("demand", "recall") and not (why.awaits or seen.awaited):
        return None
    if group.requeue and seen.awaited and why.cause in ("demand", "recall"):
        return f"its services can't be requeued: {seen.awaited}"
    hint = f": {group.name} lacks `consolidate: true`" * group.driver.can_consolidate
    return f"its services never end, and this move doesn't requeue them{hint}"

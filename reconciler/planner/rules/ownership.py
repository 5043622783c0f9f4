"""An owner's nodes are lent only on its terms, and are never spare."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cache, partial
from math import inf

from reconciler.model.words import counted
from reconciler.planner.rules.rule import Ban, Rule
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import (
    NONE,
    NodeSet,
    Rejections,
    flagged,
    has,
    size,
    union,
)
from reconciler.planner.words import duration


class Ownership(Rule):
    def limits(self, state: State) -> Iterator[Limit]:
        """`loans.max`, twice: no solver breaks a ceiling, and a split bends around a floor."""
        groups = state.policy.groups
        for name, owned in state.nodes.owned.items():
            owner = groups[name]
            aside = sum(
                node.name in owner.owns and node.group not in (name, None)
                for node in state.nodes.uncounted
            )
            most = max(0, owner.most_lent - aside)
            borrowers = {other: 1 for other in groups if owner.lends_to(groups[other])}
            amount = f"at most {counted(owner.most_lent, 'node')}" if borrowers else "nothing"
            reason = f"{name} lends {amount}"
            reason += f", and {aside} lent can't be moved" if aside else ""
            if borrowers:
                yield Limit(owned, borrowers, reason, high=most)
            room = _room(state, name, owned & state.nodes.eligible[name])
            if (least := min(room, size(owned) - most * bool(borrowers))) > 0:
                yield Limit(owned, {name: 1}, reason, low=least)

    def bans(self, state: State) -> Iterator[Ban]:
        for name, owned in state.nodes.owned.items():
            others = state.policy.groups.keys() - {name}
            at_home = owned & (state.nodes.origin[name] | state.nodes.origin[None])
            yield Ban(why_wanted(state, name), at_home & wanted(state)[name], others)

    def keeps(self, state: State) -> Rejections:
        kept, lately_used = {}, cache(partial(_lately_used, state))
        for name, owned in state.nodes.owned.items():
            owner, at_home = state.policy.groups[name], owned & state.assignment.members[name]
            kept[f"at work for its owner, {name}"] = at_home & state.nodes.busy
            reason = f"{name} lends only what has been idle for {duration(owner.loans.after_s)}"
            kept[reason] = at_home & state.nodes.empty & lately_used(owner.loans.after_s)
        return kept

    def prefers(self, state: State, group: str, fitting: NodeSet) -> NodeSet:
        return _unborrowed(state)[group]

    def objects(self, state: State, node: int, destination: str | None) -> str | None:
        if destination is None and (owner := owner_of(state, node)):
            return f"{owner} owns it"
        if has(state.nodes.scavenged, node):
            return _scavenger_in_the_way(state, node, destination)
        return None


def _scavenger_in_the_way(state: State, node: int, destination: str | None) -> str | None:
    """Its scheduler preempts it for another partition, but not for a move that needs a drain."""
    seen = state.nodes.counted[node]
    if not seen.group or state.policy.hands_over(seen.group, destination, ()):
        return None
    if not state.policy.groups[seen.group].requeue:
        return f"a scavenger's job runs on it, and {seen.group} has no `preempt: requeue`"
    return "a scavenger's job runs on it that can't be requeued" if seen.awaited else None


def owner_of(state: State, node: int) -> str | None:
    return next((name for name, owned in state.nodes.owned.items() if has(owned, node)), None)


def why_wanted(state: State, owner: str) -> str:
    if owner in unread_queues(state):
        return f"the demand of its owner, {owner}, is unknown"
    return f"its owner, {owner}, has work waiting for it"


@per_plan
def unread_queues(state: State) -> set[str]:
    return {g for at in state.snapshot.problems for g in (*at.unread_demand, *at.unread_groups)}


@per_plan
def claims(state: State) -> dict[str, set[int]]:
    """By owner, the shapes of its waiting jobs for which it has enough nodes `within_reach`."""
    found: dict[str, set[int]] = {name: set() for name in state.nodes.owned}
    for chain in state.shapes.chains if found else ():
        for name in found.keys() & state.groups_of(chain.job):
            if (most := state.policy.groups[name].max) is None or chain.job.nodes <= most:
                usable = chain.nodes & within_reach(state)[name]
                for shape in chain.shapes:
                    if state.hardware.holds(state.shapes.examples[shape], usable):
                        found[name].add(shape)
    return found


@per_plan
def wanted(state: State) -> dict[str, NodeSet]:
    """By owner, its nodes that a waiting job of its own fits, or may fit for all that we know."""

    def fitted(name: str) -> NodeSet:
        return within_reach(state)[name] & union(
            state.shapes.fitting[at] for at in claims(state)[name]
        )

    unread = unread_queues(state)
    return {
        name: owned if name in unread else owned & fitted(name)
        for name, owned in state.nodes.owned.items()
    }


@per_plan
def _unborrowed(state: State) -> dict[str, NodeSet]:
    return {group: ~nodes for group, nodes in state.nodes.borrowable.items()}


def _room(state: State, owner: str, nodes: NodeSet) -> int:
    """How many of them the ceilings of the rules before this one let it have."""
    ceilings = (
        at for at in state.assignment.limits_of[owner] if at.high < inf and at.weights[owner]
    )
    return min([size(nodes), *(at.room_for(owner) + size(nodes & ~at.nodes) for at in ceilings)])


@per_plan
def within_reach(state: State) -> dict[str, NodeSet]:
    """By owner, the nodes that its work could get."""
    nodes, pools, reach = state.nodes, state.policy.pools.values(), {}
    for owner, owned in nodes.owned.items():
        pooled = union(nodes.among(pool.nodes) for pool in pools if owner in pool.groups)
        reach[owner] = nodes.eligible[owner] & (owned | nodes.origin[owner] | pooled)
    return reach


def _lately_used(state: State, after_s: float) -> NodeSet:
    if not after_s:
        return NONE
    lately = state.snapshot.time - timedelta(seconds=after_s)
    times = (node.idle_since or node.since for node in state.nodes.counted)
    return flagged([time is not None and time > lately for time in times])

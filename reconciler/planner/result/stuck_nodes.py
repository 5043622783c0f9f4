"""Nodes that are not where the policy wants them, and that no run will move."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from math import ceil

from reconciler.model.plan import Plan
from reconciler.model.policy import Bound, Group, Pool
from reconciler.model.snapshot import SIDELINED, NodeState, Stuck
from reconciler.planner.state import State
from reconciler.planner.state.divisions import by_node_set, portions
from reconciler.planner.state.nodes import conflict_of
from reconciler.planner.state.nodeset import each


def with_stuck(plan: Plan, found: list[Stuck]) -> Plan:
    """A node that is named already is not named again."""
    named = {one.subject for one in plan.stuck} - plan.groups.keys()
    new = tuple(dict.fromkeys(one for one in found if one.subject not in named))
    return replace(plan, stuck=plan.stuck + new) if new else plan


def sidelined(state: State) -> list[NodeState]:
    absent = (state.nodes.counted[node] for node in each(state.nodes.absent))
    return sorted((*absent, *state.nodes.uncounted), key=lambda node: node.name)


def open_conflicts(state: State) -> Iterator[Stuck]:
    others = (*state.nodes.counted, *state.nodes.retiring) if state.snapshot.frozen else ()
    for node in sorted((*sidelined(state), *others), key=lambda node: node.name):
        if conflict := conflict_of(node):
            why = _held(node) if node.state in SIDELINED else "the fleet is frozen"
            yield Stuck(node.name, f"{conflict}, and {why}")


def held_members(state: State) -> Iterator[Stuck]:
    """Those that their group should not have. Any other hold only makes the shares smaller."""
    policy, sets = state.policy, by_node_set(state.policy.pools.values())

    @cache
    def gets_none(group: str, at: int) -> bool:
        return not _gives_any(sets[at], group)

    @cache
    def aside(bound: Bound) -> Counter[str | None]:
        return Counter(node.group for node in state.nodes.uncounted if node.name in bound.nodes)

    def complaint(node: NodeState, group: Group) -> str:
        name = node.name
        regions = (name in policy.regions[region].nodes for region in group.regions)
        if node.removed:
            return "it is to be taken out of service"
        if name not in group.nodes or (group.regions and not any(regions)):
            return f"{group.name} no longer admits it"
        bounds = [Bound("all", group.nodes, group.min, group.max)]
        bounds += (bound for bound in group.bounds if name in bound.nodes)
        for bound in bounds:
            if bound.max is not None and aside(bound)[group.name] > bound.max:
                return f"{group.name} is over its max of {bound.max}"
        at = next((at for at, pools in enumerate(sets) if name in pools[0].nodes), None)
        if at is not None and gets_none(group.name, at) and not any(b.min for b in bounds):
            return f"the policy gives {group.name} no nodes"
        return ""

    for node in sorted(state.nodes.uncounted, key=lambda node: node.name):
        group = policy.groups.get(node.group or "")
        if group and group.intermittent and node.absent_since:
            continue
        if group and node.state == "held" and (why := complaint(node, group)):
            yield Stuck(node.name, f"still in {group.name}, though {why}: {_held(node)}")


def _gives_any(pools: list[Pool], group: str) -> bool:
    """If no node were held. Demand leaves its nodes to a group that no split names."""
    on_demand = [pool for pool in pools if pool.follows_demand]
    splits = [pool for pool in pools if group in pool.split]
    if any(group in pool.groups or not splits for pool in on_demand):
        return True
    sizes = portions({pool.name: pool.share for pool in pools}, len(pools[0].nodes))
    return any(portions(pool.split, ceil(sizes[pool.name]))[group] for pool in splits)


def _held(node: NodeState) -> str:
    return f"it is {node.state}{f' ({node.reason})' if node.reason else ''}"

"""Nodes that are not where the policy wants them, and that no run will move."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from math import ceil

from reconciler.balance.pools import by_node_set
from reconciler.balance.shares import portions
from reconciler.model.plan import Plan
from reconciler.model.policy import Bound, Group, Policy, Pool
from reconciler.model.snapshot import NodeState, Snapshot, Stuck
from reconciler.placement.census import SIDELINED, Census


def with_stuck(plan: Plan, found: list[Stuck]) -> Plan:
    """A node that is named already is not named again."""
    named = {each.subject for each in plan.stuck} - plan.groups.keys()
    new = tuple(dict.fromkeys(each for each in found if each.subject not in named))
    return replace(plan, stuck=plan.stuck + new) if new else plan


def conflict_of(node: NodeState) -> str:
    if not node.also_in:
        return node.conflict
    return f"found in both {' and '.join(filter(None, (node.group, *node.also_in)))}"


def open_conflicts(census: Census, snapshot: Snapshot) -> Iterator[Stuck]:
    others = (*census.counted, *census.retiring) if snapshot.frozen else ()
    for node in sorted((*census.sidelined, *others), key=lambda node: node.name):
        if conflict := conflict_of(node):
            why = _held(node) if node.state in SIDELINED else "the fleet is frozen"
            yield Stuck(node.name, f"{conflict}, and {why}")


def held_members(census: Census, policy: Policy) -> Iterator[Stuck]:
    """Those that their group should not have. Any other hold only makes the shares smaller."""
    sets = by_node_set(policy.pools.values())

    @cache
    def gets_none(group: str, at: int) -> bool:
        return not _gives_any(sets[at], group)

    @cache
    def aside(bound: Bound) -> Counter[str | None]:
        return Counter(node.group for node in census.uncounted if node.name in bound.nodes)

    def objection(node: NodeState, group: Group) -> str:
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

    for node in sorted(census.uncounted, key=lambda node: node.name):
        group = policy.groups.get(node.group or "")
        if group and node.state == "held" and (why := objection(node, group)):
            yield Stuck(node.name, f"still in {group.name}, though {why}: {_held(node)}")


def _gives_any(pools: list[Pool], group: str) -> bool:
    """If no node were held. Demand leaves its nodes to a group that no split names."""
    on_demand = [pool for pool in pools if pool.algorithm != "static"]
    splits = [pool for pool in pools if group in pool.split]
    if any(group in pool.groups or not splits for pool in on_demand):
        return True
    sizes = portions({pool.name: pool.share for pool in pools}, len(pools[0].nodes))
    return any(portions(pool.split, ceil(sizes[pool.name]))[group] for pool in splits)


def _held(node: NodeState) -> str:
    return f"it is {node.state}{f' ({node.reason})' if node.reason else ''}"

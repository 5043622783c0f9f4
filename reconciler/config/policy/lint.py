"""What a valid policy says that its author may not have meant."""

from collections.abc import Iterator

from reconciler.model.names import fold
from reconciler.model.policy import Policy, Pool


def lint(policy: Policy) -> list[str]:
    found = [note for pool in policy.pools.values() for note in _counts(pool)]
    return [
        *found,
        *_minimums(policy),
        *_missing_queues(policy),
        *_silent_owners(policy),
        *_impossible_loans(policy),
        *_unserved_scales(policy),
        *_servers_as_desks(policy),
        *_unserved_headroom(policy),
    ]


def _counts(pool: Pool) -> Iterator[str]:
    size = len(pool.nodes)
    for key, amounts in (("share", [pool.share]), ("split", pool.split.values())):
        count = int(sum(amount.value for amount in amounts if amount.unit == "count"))
        if count > size:
            yield (
                f"pools.{pool.name}.{key} asks for {count:,} nodes, and there are {size:,}. "
                "A percentage needs its % sign."
            )


def _minimums(policy: Policy) -> Iterator[str]:
    groups = [group for group in policy.groups.values() if group.min]
    wanted = sum(group.min for group in groups)
    size = len({node for group in groups for node in group.nodes})
    if wanted > size:
        yield f"the groups' min values add up to {wanted:,}, and only {size:,} may join them."


def _servers_as_desks(policy: Policy) -> Iterator[str]:
    groups = policy.groups.values()
    servers = [group for group in groups if group.driver.has_queue and not group.intermittent]
    for desks in (group for group in groups if group.intermittent):
        if other := next((g for g in servers if not g.nodes.isdisjoint(desks.nodes)), None):
            yield (
                f"groups.{desks.name} is intermittent and shares nodes with {other.name}, so "
                "max_unknown doesn't count those. If they are servers, narrow its nodes."
            )


def _unserved_scales(policy: Policy) -> Iterator[str]:
    pools = [pool for pools in policy.pool_variants for pool in pools.values()]
    for name in policy.scales:
        if not any(name in (p.groups if p.follows_demand else p.split) for p in pools):
            yield f"groups.{name} has a scale, but no split or pool gives it nodes."


def _unserved_headroom(policy: Policy) -> Iterator[str]:
    pools = (
        pool for pools in policy.pool_variants for pool in pools.values() if pool.follows_demand
    )
    served = {name for pool in pools for name in pool.groups}
    for name, group in policy.groups.items():
        if group.headroom and not (group.scale or name in served):
            yield f"groups.{name} has a headroom, but no pool that follows demand serves it."


def _missing_queues(policy: Policy) -> Iterator[str]:
    """A plugin may want nodes for a group without a queue, so its pools get no note."""
    pools = policy.pools.values()
    provided = {name for pool in pools for name in (pool.groups if pool.plugin else pool.split)}
    served = {name for pool in pools if pool.follows_demand for name in pool.groups}
    on_demand = served - provided
    for name, group in policy.groups.items():
        has_queue = group.demand or group.scale or group.headroom or group.driver.has_queue
        if name in on_demand and not (has_queue or group.min or group.bounds):
            yield f"groups.{name} has no demand, split or min, so no node will be moved to it."


def _silent_owners(policy: Policy) -> Iterator[str]:
    for name, group in policy.groups.items():
        has_queue = group.demand or group.scale or group.driver.has_queue
        if not has_queue and any(map(group.lends_to, policy.groups.values())):
            yield f"groups.{name} lends its nodes and has no demand or scale, so it recalls none."


def _impossible_loans(policy: Policy) -> Iterator[str]:
    for name, owner in policy.groups.items():
        named = {other for groups in policy.group_variants for other in groups[name].loans.to or ()}
        for other in sorted(named):
            if owner.owns and owner.owns.isdisjoint(policy.groups[other].nodes):
                yield (
                    f"groups.{name} lends to {other}, whose nodes admit none of "
                    f"{fold(owner.owns)}. Add them to groups.{other}.nodes."
                )

"""What an algorithm plugin is shown of its pool."""

from reconciler.model.algorithm import DEFAULT_REGION, GroupView, LicenseView, PoolView, RegionView
from reconciler.model.policy import Pool
from reconciler.placement.bounds import costs, spent_on
from reconciler.placement.masks import each
from reconciler.planning.bidders.base import Scene


def pool_view(pool: Pool, size: int, scope: int, scene: Scene) -> PoolView:
    """Budgets and seats are what held and unknown nodes leave of them."""
    policy, market, work = scene.policy, scene.market, scene.market.work
    nodes = sorted((market.board.nodes[node] for node in each(scope)), key=lambda node: node.name)
    names = frozenset(node.name for node in nodes)
    everywhere = tuple(policy.regions) or (DEFAULT_REGION,)
    groups = {}
    for name in pool.groups:
        group = policy.groups[name]
        current = sum(node.group == name for node in nodes)
        groups[name] = GroupView(name, current, group.min, group.max, group.regions or everywhere)
    regions = {}
    for name, region in policy.regions.items():
        every = costs(region, policy.groups)
        cost = {group: every[group] for group in groups if name in groups[group].regions}
        if region.budget is None:
            budget = len(region.nodes & names) * max(cost.values(), default=1)
        else:
            budget = max(0, region.budget - spent_on(scene.uncounted, region, every))
        regions[name] = RegionView(name, region.nodes & names, budget, cost)
    whole = RegionView(DEFAULT_REGION, names, size, dict.fromkeys(groups, 1))
    return PoolView(
        name=pool.name,
        time=work.now,
        size=size,
        groups=groups,
        regions=regions or {DEFAULT_REGION: whole},
        licenses={
            name: LicenseView(name, seats, scene.licenses.elsewhere[name])
            for name, seats in policy.licenses.items()
        },
        nodes=nodes,
        jobs=[job for job in (*work.running, *work.pending) if job.group in groups and job.id],
    )

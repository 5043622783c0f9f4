"""A region's budget. Held and unknown nodes use it up too."""

from collections import Counter
from collections.abc import Iterator

from reconciler.model.policy import Region
from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State
from reconciler.planner.state.limits import Limit


class Budgets(Rule):
    def limits(self, state: State) -> Iterator[Limit]:
        for _, region in sorted(state.policy.regions.items()):
            if region.budget is not None:
                yield budget_limit(state, region)


def budget_limit(state: State, region: Region) -> Limit:
    costs = {group: region.cost.get(group, 1) for group in sorted(state.policy.groups)}
    held = Counter(node.group for node in state.nodes.uncounted if node.name in region.nodes)
    left = (region.budget or 0) - sum(cost * held[group] for group, cost in costs.items())
    reason = f"region {region.name} has a budget of {region.budget:g}"
    return Limit(state.nodes.regions[region.name], costs, reason, high=max(0, left), budget=True)

"""Each group's `min` and `max`. Held and unknown nodes use up a `max`, and meet no `min`."""

from collections.abc import Iterator

from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State
from reconciler.planner.state.limits import Limit


class Bounds(Rule):
    def limits(self, state: State) -> Iterator[Limit]:
        nodes = state.nodes
        for name, group in sorted(state.policy.groups.items()):
            held = [node.name for node in nodes.uncounted if node.group == name]
            ranges = [("", nodes.all, group.min, group.max, len(held))]
            for bound in group.bounds:
                among, aside = nodes.among(bound.nodes), len(bound.nodes.intersection(held))
                ranges.append((f" in {bound.pattern}", among, bound.min, bound.max, aside))
            for where, among, low, high, aside in ranges:
                if low:
                    yield Limit(among, {name: 1}, f"{name} has a min of {low}{where}", low=low)
                if high is not None:
                    used = f", with {aside} held or unknown" if aside else ""
                    reason = f"{name} has a max of {high}{where}{used}"
                    yield Limit(among, {name: 1}, reason, high=max(0, high - aside))

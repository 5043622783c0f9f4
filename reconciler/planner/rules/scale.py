"""A group has no more nodes than its `scale` wants."""

from collections.abc import Iterator

from reconciler.model.words import counted
from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State
from reconciler.planner.state.limits import Limit


class Scaled(Rule):
    def limits(self, state: State) -> Iterator[Limit]:
        for group, sizing in state.sizings.items():
            reason = f"the scale of {group} keeps it to {counted(sizing.most, 'node')}"
            yield Limit(state.nodes.all, {group: 1}, reason, high=sizing.most)
            for names, most in sizing.parts.items():
                if most < sizing.target:
                    yield Limit(state.nodes.among(names), {group: 1}, reason, high=most)

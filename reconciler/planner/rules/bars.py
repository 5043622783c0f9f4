"""What the snapshot bars a node from, as after a failed try or under power saving."""

from collections.abc import Iterator

from reconciler.model.snapshot import NodeState, why_barred
from reconciler.planner.rules.rule import Ban, Rule
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import just


class Bars(Rule):
    def bans(self, state: State) -> Iterator[Ban]:
        for number, node in enumerate(state.nodes.counted):
            for bar in node.barred:
                if bar.group in state.nodes.origin and bar.group != node.group:
                    yield Ban(bar.reason, just(number), [bar.group])


def any_bar(node: NodeState, destination: str | None) -> str | None:
    return why_barred(node.barred, destination) or None


def lasting_bar(node: NodeState, destination: str | None) -> str | None:
    """A bar that only a person lifts."""
    return why_barred((bar for bar in node.barred if bar.until is None), destination) or None

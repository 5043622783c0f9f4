"""What a rule may say. It answers the questions that concern it, and moves nothing itself."""

from collections.abc import Collection, Iterable

from reconciler.model.frozen import frozen
from reconciler.planner.state import State
from reconciler.planner.state.limits import Limit
from reconciler.planner.state.nodeset import ANY, NodeSet, Rejections


@frozen
class Ban:
    reason: str
    nodes: NodeSet
    places: Collection[str | None] | None = None
    """Where they may not be. By default, anywhere but where they are."""


class Rule:
    def limits(self, state: State) -> Iterable[Limit]:
        """Counts that every pass keeps."""
        return ()

    def bans(self, state: State) -> Iterable[Ban]:
        """Moves that nothing may make now. Other nodes go instead, or else the move is deferred."""
        return ()

    def keeps(self, state: State) -> Rejections:
        """Nodes that demand may not move, though a split or a bound may."""
        return {}

    def withholds(self, state: State) -> Rejections:
        """Nodes that jobs with no special needs get last, and never drain."""
        return {}

    def prefers(self, state: State, group: str, fitting: NodeSet) -> NodeSet:
        """The idle nodes to try first for the group's work that fits on these."""
        return ANY

    def objects(self, state: State, node: int, destination: str | None) -> str | None:
        """Why demand may not make this move, given those made so far. Asked often."""
        return None

    def defers(self, state: State, node: int, destination: str | None) -> str | None:
        """Why a move of the finished plan must wait, given the others."""
        return None

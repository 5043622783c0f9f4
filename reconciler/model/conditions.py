"""What a node is doing, as `status`, `report` and the metrics count it."""

from typing import NamedTuple

from reconciler.model.snapshot import NodeState


class Condition(NamedTuple):
    meaning: str
    color: str
    in_service: bool = False
    """It counts as one of its group's nodes."""
    is_read: bool = True
    """Where it is, is known. Otherwise its group is only the last that it was seen in."""

    @property
    def is_pale(self) -> bool:
        """Text on it must be dark."""
        return sum(bytes.fromhex(self.color[1:])[:2]) > 340


CONDITIONS = {
    "busy": Condition("running work", "#2f6fde", in_service=True),
    "idle": Condition("in service, with no work", "#a9c7f5", in_service=True),
    "draining": Condition("fenced for a move", "#f0a020", in_service=True),
    "maintenance": Condition("under maintenance", "#9a5fd6", in_service=True),
    "quarantined": Condition("failed a step or its health check", "#d92d3a"),
    "held": Condition("drained, down, reserved or removed", "#545d68"),
    "off": Condition("spare, and switched off by reconcile", "#3f8f6b"),
    "asleep": Condition("an intermittent host that is off", "#d5d9de", is_read=False),
    "unknown": Condition("can't be read", "#c9b8a3", is_read=False),
}
"""In the order in which they are shown."""


def condition(node: NodeState) -> str:
    if node.asleep:
        return "asleep"
    if node.quarantined:
        return "quarantined"
    is_taken_out = node.state == "draining" and node.progress and node.progress.maintenance
    return "maintenance" if is_taken_out else node.state

"""The nodes as demand finds them, once the splits and bounds have been met."""

from dataclasses import field

from reconciler.model.frozen import frozen
from reconciler.planner.state.nodeset import NodeSet, Rejections


@frozen
class Candidates:
    allowed: dict[str, NodeSet]
    """By group, the nodes that are eligible and not barred."""
    leaving: NodeSet
    """Draining, or moved by a pass before."""
    headed: dict[str, NodeSet]
    """By group, the nodes that an earlier run is draining for it."""
    coming: dict[str, NodeSet]
    """Busy nodes that will be each group's once their work ends."""
    promised: NodeSet
    """Those that are headed for, or coming to, a group in which work waits."""
    awaited: NodeSet
    """Nodes that requeueing would not free."""
    stoppable: NodeSet
    """The nodes whose work is stopped when demand takes them."""
    scarce: Rejections = field(default_factory=dict)
    """Jobs with no special needs get only what is left of these."""

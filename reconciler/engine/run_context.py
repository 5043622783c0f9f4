"""What the parts of an apply work with."""

from reconciler.engine.cluster import Cluster
from reconciler.engine.journal import Journal
from reconciler.engine.observe import Survey
from reconciler.engine.pace import Pace
from reconciler.engine.state_writer import StateWriter
from reconciler.engine.store import Lock
from reconciler.model.frozen import frozen


@frozen
class RunContext:
    cluster: Cluster
    survey: Survey
    writer: StateWriter
    journal: Journal
    lock: Lock
    pace: Pace

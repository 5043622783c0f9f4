"""What is wrong with a fleet, from when it is first seen until it has cleared."""

from datetime import datetime
from typing import Literal

from reconciler.model.frozen import frozen

Kind = Literal["stuck", "quarantined", "failed", "refused"]

RUN = "the run"
"""The subject of a failure that is no one node's."""


@frozen
class Alert:
    kind: Kind
    subject: str
    """A node, a group, a pool, a job, a guard or `RUN`."""
    reason: str
    since: datetime | None = None
    """None until a run that applies has seen it."""
    posted: bool = False


@frozen
class News:
    """What one run has to post."""

    raised: tuple[Alert, ...] = ()
    cleared: tuple[Alert, ...] = ()

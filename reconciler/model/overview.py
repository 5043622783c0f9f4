"""What the fleet is doing: all that `status`, its page and the metrics show."""

from collections.abc import Mapping
from dataclasses import field
from datetime import datetime
from typing import Literal

from reconciler.model.alerts import Alert
from reconciler.model.frozen import frozen
from reconciler.model.run import Status
from reconciler.model.snapshot import NodeState


@frozen
class GroupStatus:
    """None is a number that can't be read."""

    driver: str
    nodes: int | None
    """Its members that are in service."""
    target: int | None
    use: float | None
    """The share of those that run work."""
    waiting: int | None
    oldest_wait_s: float | None
    sla_s: float
    states: Mapping[str, int]
    """Its members, by condition."""


@frozen
class Loan:
    owner: str
    borrower: str
    nodes: tuple[str, ...]
    since: datetime | None
    """When the first of them was lent."""


@frozen
class MoveStatus:
    node: str
    source: str | None
    destination: str | None
    state: Literal["waiting", "planned", "deferred", "prepared"]
    cause: str
    reason: str
    age_s: float | None = None
    waits_for: str = ""
    job: str | None = None
    user: str | None = None
    ends: datetime | None = None
    stop_at: datetime | None = None


@frozen
class MaintenanceStatus:
    name: str
    nodes: int
    done: int
    under_way: tuple[str, ...]


@frozen
class Overview:
    time: datetime
    status: Status
    policy: str
    alerts: tuple[Alert, ...]
    groups: Mapping[str, GroupStatus] = field(default_factory=dict)
    """Empty if nothing could be read."""
    spare: Mapping[str, int] = field(default_factory=dict)
    loans: tuple[Loan, ...] = ()
    moves: tuple[MoveStatus, ...] = ()
    """The oldest first."""
    maintenance: tuple[MaintenanceStatus, ...] = ()
    nodes: tuple[NodeState, ...] = ()
    schedule: str | None = None
    frozen: str | None = None
    simulated: bool = False

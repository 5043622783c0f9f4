"""What the planner decides."""

from collections.abc import Mapping
from dataclasses import field
from datetime import datetime
from typing import Literal

from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Cutoff, Lease, NodeState, Problem, Stuck

Cause = Literal[
    "split",  # a static split
    "bound",  # min, max, a budget, or who may join
    "retire",
    "demand",
    "recall",  # its owner's work waits
    "home",  # an owned node that nobody else needs
    "idle",  # idle_timeout
    "conflict",  # found in two groups
    "manual",  # reconcile node, or an opt-out
    "undo",
    "files",  # in place: restart with new files
    "cancel",  # in place: a drain is no longer needed
    "maintenance",  # in place
    "steps",  # in place: go on with the steps of a move that has left its source
    "settle",  # in place: mend a membership
    "prepare",  # in place: set or lift a cutoff
    "power_off",  # in place
    "power_on",  # in place: ahead of the move that will want it
]


@frozen
class Move:
    """One node going from one group to another. None is spare."""

    node: str
    source: str | None
    destination: str | None
    cause: Cause
    reason: str
    busy: bool = False
    drains: bool = False
    """The node is out of service on the way."""
    started: bool = False
    """An earlier run has already drained it."""
    evict: bool = False
    """Its running work is requeued, not awaited."""
    lease: Lease | None = None
    consolidates: bool = False
    """Its services are moved to other members first."""
    timeout_s: float | None = None
    """Work that is still there this long after the drain began is requeued or stopped."""
    stop_at: datetime | None = None
    """When that is, if a drain that has yet to begin begins at the plan's time."""
    due: datetime | None = None
    """The boundary that a schedule has prepared it for. It waits for that, and for no wave."""
    cutoff: Cutoff | None = None
    """The one that the node is to have afterwards."""
    waits_for: str = ""
    """The work that it awaits, its user and its end, where a queue tells."""
    stops_work: bool = False
    """Its worker is stopped while it has work, as `stop_is_safe` with no `drain` allows."""
    at_once: bool = False
    """No guard paces it or counts it: the node has opted out, or its group is intermittent."""
    maintenance: str = ""
    """The name of the one that it is taken out of service for."""
    steps: tuple[str, ...] = ()
    """The site's steps that it has yet to go through, for people to read."""

    @property
    def in_flight(self) -> bool:
        """Whether it counts against that guard."""
        return self.drains and not self.at_once

    @property
    def has_site_steps(self) -> bool:
        """Those of `power` alone take no node from its work."""
        return any(not step.startswith("power:") for step in self.steps)

    @property
    def is_removal(self) -> bool:
        """By `reconcile node remove`, or an opt-out."""
        return self.cause == "manual" and self.destination is None

    @property
    def is_final(self) -> bool:
        """The node must leave, so it stays fenced even while its services have nowhere to go."""
        return self.is_removal or self.cause in ("retire", "conflict", "recall")

    @property
    def stays(self) -> bool:
        """The node is in its destination already, and is not stopped there."""
        return self.cause in ("cancel", "conflict", "settle", "prepare")


@frozen
class Preparation:
    """A node that is chosen to move when a schedule opens or ends."""

    node: str
    source: str | None
    destination: str | None
    at: datetime
    reason: str
    drains_at: datetime | None = None
    """When it stops taking work. None where it is not drained ahead."""
    late: str = ""
    """The work that is expected to outlast `at`."""


@frozen
class GroupPlan:
    driver: str
    current: int
    target: int
    waiting: int = 0
    """Pending tasks."""
    regions: Mapping[str, int] = field(default_factory=dict)
    """The target in each region, where the policy has regions."""
    wanted: int | None = None
    """What its `scale` asks for, before the cooldown and any bound."""


@frozen
class Refusal:
    guard: str
    message: str
    groups: tuple[str, ...] = ()
    """Whose moves are refused. Empty is the whole plan."""


@frozen
class Plan:
    time: datetime
    groups: Mapping[str, GroupPlan]
    moves: tuple[Move, ...] = ()
    """Every change of group that an apply will make. Refused moves are in `deferred`."""
    repairs: tuple[Move, ...] = ()
    """Work on nodes that stay where they are: `source` is `destination`."""
    deferred: tuple[Move, ...] = ()
    """Wanted, but not now. `reason` says what stands in the way."""
    sidelined: tuple[NodeState, ...] = ()
    """Held and unknown nodes."""
    refusals: tuple[Refusal, ...] = ()
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    """Targets that can't be reached, and why."""
    spare: int = 0
    """How many usable nodes are in no group once the plan is done."""
    schedule: str | None = None
    cursor: str | None = None
    simulated: bool = False
    stuck: tuple[Stuck, ...] = ()
    prepared: tuple[Preparation, ...] = ()
    off: tuple[str, ...] = ()
    """The spare nodes that are off, and that this plan leaves so."""
    next_job: str | None = None
    """The id of the first waiting job in demand's order, for `reconcile explain`."""

    @property
    def is_refused(self) -> bool:
        """As a whole, and not only for some groups."""
        return any(not refusal.groups for refusal in self.refusals)

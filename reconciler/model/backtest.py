"""What came of replaying a trace. Field names are those of `reconcile simulate --format json`."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from reconciler.model.frozen import frozen

FIXED = "fixed"
MERGED = "merged"


@frozen
class Scores:
    """How some jobs fared: all of them, a group's or a user's."""

    jobs: int
    never_started: int
    """These count as waiting until the replay ended, and as late."""
    mean_wait_s: float
    p95_wait_s: float
    missed_deadlines: int
    bounded_slowdown: float
    utilisation: float
    """Their share of the whole fleet's CPU time."""
    fairness: float
    """Jain's index of their users' mean bounded slowdowns: 1 when all fare alike."""


@frozen
class Traffic:
    moves: int = 0
    lost_node_s: float = 0
    """Time that nodes could have worked, had they not been draining or moving."""


@frozen
class Timeline:
    """Each group's means over equal steps from `start`."""

    start: datetime
    step_s: float
    nodes: Mapping[str, Sequence[float]]
    queued: Mapping[str, Sequence[float]]


@frozen
class Result:
    """One policy's, or one reference's."""

    scores: Scores
    traffic: Traffic
    groups: Mapping[str, Scores]
    traffic_into: Mapping[str, Traffic]
    users: Mapping[str, Scores]
    wait_quantiles_s: Sequence[float]
    """At equal steps from the shortest wait to the longest."""
    timeline: Timeline
    plans: int
    """How often the planner was asked."""


@frozen
class Backtest:
    trace: str
    nodes: int
    span_s: float
    """From the first arrival to the last."""
    interval_s: float
    move_s: float
    load: float
    skipped: Mapping[str, int]
    """How many of the trace's jobs were left out, by reason."""
    always_late: int
    """Jobs that run for longer than their group's `sla`, and so miss it under any policy."""
    fixed_split: Mapping[str, int]
    notes: Sequence[str]
    results: Mapping[str, Result]
    """The policies in the order given, then `fixed` and `merged`."""

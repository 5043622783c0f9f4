"""What came of replaying a trace. Field names are those of `reconcile simulate --format json`."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

from reconciler.model.frozen import frozen

CURRENT = "current"
ACTUAL = "actual"
FIXED = "fixed"
THRESHOLD = "threshold"
MERGED = "merged"
REFERENCES = (CURRENT, ACTUAL, FIXED, THRESHOLD, MERGED)

SCAVENGER = "(scavenger)"
"""In place of a group, which can't have such a name."""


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
    gpu_utilisation: float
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
class Worse:
    """A group that waits longer under a policy than it would without."""

    group: str
    than: str | None
    """None is an owner's own nodes, with none lent."""
    measure: Literal["never_started", "mean_wait_s", "p95_wait_s"]
    value: float
    was: float


@frozen
class Autoscaler:
    """The settings of the `threshold` reference."""

    idle_s: float
    """How long a node is idle before it may be taken."""
    gathers: bool
    """A multi-node job takes idle nodes as they come, and not only once there are enough."""


@frozen
class Saving:
    """What `power` saved, and what it cost."""

    off_node_s: float
    idle_node_s: float
    """With no work, on or off."""
    boots: int
    boot_s: float
    added_wait_s: float
    """To the mean wait of the same policy without `power`."""


@frozen
class Result:
    """One policy's, or one reference's."""

    scores: Scores
    """Scavengers count only toward its utilisations. They are among `groups`."""
    traffic: Traffic
    groups: Mapping[str, Scores]
    traffic_into: Mapping[str, Traffic]
    users: Mapping[str, Scores]
    wait_quantiles_s: Sequence[float]
    """At equal steps from the shortest wait to the longest."""
    timeline: Timeline
    plans: int
    """How often the planner was asked."""
    worse: Sequence[Worse] = ()
    power: Saving | None = None


@frozen
class Backtest:
    trace: str
    nodes: int
    gpus: int
    span_s: float
    """From the first arrival to the last."""
    interval_s: float
    move_s: float
    move_s_into: Mapping[str, float]
    """For the groups into which a move doesn't take `move_s`."""
    load: float
    skipped: Mapping[str, int]
    """How many of the trace's jobs were left out, by reason."""
    fixed_split: Mapping[str, int]
    threshold: Autoscaler
    notes: Sequence[str]
    results: Mapping[str, Result]
    """The policies in the order given, then the references."""

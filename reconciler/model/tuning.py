"""What came of a search for better settings. Field names are those of `tune --format json`."""

from collections.abc import Mapping, Sequence

from reconciler.model.backtest import Scores, Worse
from reconciler.model.frozen import frozen

OBJECTIVES = {
    "wait": "mean_wait_s",
    "p95": "p95_wait_s",
    "slowdown": "bounded_slowdown",
    "missed": "missed_deadlines",
}
"""Each is a field of Scores."""

WORTHWHILE = 0.05
"""A smaller gain is no more than two nearly identical policies differ by."""


@frozen
class Outcome:
    """Of one policy on one part of the trace."""

    scores: Scores
    groups: Mapping[str, Scores]
    moves: int
    queued_s: float

    def cost(self, objective: str) -> float:
        return float(getattr(self.scores, OBJECTIVES[objective]))


@frozen
class Part:
    present: Outcome
    tuned: Outcome | None
    """None where the search found nothing to try."""


@frozen
class Change:
    key: str
    old: str
    new: str


@frozen
class Tuning:
    trace: str
    policy: str
    objective: str
    seed: int
    settings: Sequence[str]
    """The keys that were searched."""
    trials: int
    out_of_time: bool
    gpus: int
    skipped: Mapping[str, int]
    seen: Part
    unseen: Part
    rejected: str
    """Why the best settings of the first part are not proposed."""
    changes: Sequence[Change]
    worse: Sequence[Worse]
    """On the unseen part."""
    patch: str

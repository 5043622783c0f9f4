"""Where each move of an apply stands: queued, under way or over."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from reconciler.engine.trip import Trip, verdict
from reconciler.model.plan import Move
from reconciler.model.run import Outcome


@dataclass(slots=True)
class Worklist:
    limit: int | None
    """How many nodes may drain at once."""
    looked: datetime
    """When its nodes were last read."""
    progress: Callable[[str, int, int], None]
    queued: dict[str, Move] = field(default_factory=dict)
    trips: dict[str, Trip] = field(default_factory=dict)
    over: dict[str, Outcome] = field(default_factory=dict)
    failures: int = 0

    def draining(self) -> int:
        rests = (trip.rest for trip in self.trips.values() if not trip.planned.at_once)
        return sum(rest is not None and rest.until in ("empty", "steady") for rest in rests)

    def report(self, doing: str) -> None:
        self.progress(doing, len(self.over), len(self.over) + len(self.trips) + len(self.queued))

    def outcomes(self, left_because: str, queued_because: str) -> dict[str, Outcome]:
        why = left_because
        unstarted = Outcome("queued", why or queued_because)
        cut_short = Outcome("waiting", why or "the next run finishes or undoes it")
        under_way = {
            name: verdict(
                trip, Outcome("waiting", trip.rest.reason) if trip.rest and not why else cut_short
            )
            for name, trip in self.trips.items()
        }
        return dict.fromkeys(self.queued, unstarted) | under_way | self.over

"""A move during an apply, from its first step to its outcome."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypeGuard

from reconciler.lifecycle import Next, Transition, View, Wait
from reconciler.model.plan import Move
from reconciler.model.run import Outcome

CROWDED = Outcome("queued", "in_flight: enough nodes are draining already")


@dataclass(slots=True)
class Trip:
    """A move that has begun and is not over."""

    planned: Move
    transition: Transition
    view: View
    stepped: datetime
    resumed: bool
    """An earlier run left the node in the middle of a move."""
    turned_back: Outcome | None = None
    """Why it is on its way back."""
    rest: Wait | None = None
    """Why it can't take a step now."""
    is_spared: bool = False
    """None of the site's steps is run on it."""
    stopped: str = ""
    """What was done to its work when its time was up."""

    def turn_back(self, why: Outcome) -> None:
        self.turned_back = why
        self.transition.turn_back()


def is_silent(step: Next | None) -> TypeGuard[Wait]:
    return isinstance(step, Wait) and step.until == "answering"


def is_stepping(step: Next) -> bool:
    return isinstance(step, Wait) and step.until == "stepped"


def awaits_work(step: Next) -> bool:
    return isinstance(step, Wait) and step.until == "empty"


def left_nothing_behind(trip: Trip, outcome: Outcome, certain: bool) -> bool:
    """Whether the next run has nothing of this move to finish."""
    if not (trip.transition.touched or trip.resumed):
        return True
    homeless = not any(sighting.groups for sighting in trip.view.values())
    return outcome.state == "failed" and certain and (homeless or trip.transition.began_held)


def verdict(trip: Trip, outcome: Outcome) -> Outcome:
    told = _after_turning_back(trip, outcome)
    return Outcome(told.state, "; ".join(filter(None, (trip.stopped, told.detail))))


def _after_turning_back(trip: Trip, outcome: Outcome) -> Outcome:
    why = trip.turned_back
    if why is None or why is CROWDED:
        return outcome
    home = trip.planned.source or "spare"
    if outcome.state == "done" and why.state == "yielded":
        return why
    if outcome.state == "done":
        return Outcome("failed", f"{why.detail}; it is back in {home}")
    if outcome.detail == why.detail:
        return Outcome("failed", f"{why.detail}; putting it back in {home} failed too")
    return Outcome("failed", f"{why.detail}; it is not back in {home}: {outcome.detail}")

"""A node that someone has booked is lent only if it can be back in time."""

from collections.abc import Iterator
from datetime import UTC

from reconciler.model.snapshot import NodeState, Reservation
from reconciler.planner.rules.rule import Ban, Rule
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.nodeset import each, just

LEAD_S = 3600
"""A node starts back this long before its reservation, or earlier if jobs there run longer."""


class Reservations(Rule):
    def bans(self, state: State) -> Iterator[Ban]:
        stay_s = state.policy.guards.min_stay or 0
        for number, node, booked in bookings(state):
            places = [
                place
                for place in state.nodes.origin
                if clashes(state, booked, place, 0 if place == node.group else stay_s)
            ]
            yield Ban(booking_reason(booked), just(number), places)


def bookings(state: State) -> Iterator[tuple[int, NodeState, Reservation]]:
    for number in each(state.nodes.reserved & ~state.nodes.absent):
        node = state.nodes.counted[number]
        assert node.reservation
        yield number, node, node.reservation


def clashes(state: State, booked: Reservation, place: str | None, stay_s: float = 0) -> bool:
    starts_in = (booked.start - state.snapshot.time).total_seconds()
    return place not in booked.groups and starts_in <= _leads(state)[place] + stay_s


def booking_reason(booked: Reservation) -> str:
    return f"reservation {booked.name} has it from {booked.start.astimezone(UTC):%F %H:%M} UTC"


@per_plan
def _leads(state: State) -> dict[str | None, float]:
    leads: dict[str | None, float] = dict.fromkeys(state.nodes.origin, LEAD_S)
    for job in (*state.jobs.pending, *state.jobs.running):
        if job.runtime_s > leads.get(job.group, job.runtime_s):
            leads[job.group] = job.runtime_s
    return leads

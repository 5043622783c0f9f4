"""A node that someone has booked moves only if it can be back, and past its steps, in time."""

from collections.abc import Iterator

from reconciler.model.progress import longest_s
from reconciler.model.snapshot import RESERVATION_LEAD_S, NodeState, Reservation
from reconciler.model.words import utc
from reconciler.planner.rules.rule import Ban, Rule
from reconciler.planner.state import State, per_plan
from reconciler.planner.state.nodeset import each, just


class Reservations(Rule):
    def bans(self, state: State) -> Iterator[Ban]:
        for number, node, booked in bookings(state):
            places = [place for place in state.nodes.origin if _is_late(state, node, booked, place)]
            yield Ban(booking_reason(booked), just(number), places)


def bookings(state: State) -> Iterator[tuple[int, NodeState, Reservation]]:
    for number in each(state.nodes.reserved & ~state.nodes.absent):
        node = state.nodes.counted[number]
        assert node.reservation
        yield number, node, node.reservation


def clashes(state: State, booked: Reservation, place: str | None, stay_s: float = 0) -> bool:
    if place in booked.groups:
        return False
    back_s = max(longest_s(place, home, state.policy) for home in booked.groups)
    return _starts_in(state, booked) <= _leads(state)[place] + back_s + stay_s


def _is_late(state: State, node: NodeState, booked: Reservation, place: str | None) -> bool:
    """Whether, by way of that place, it might be away or at its steps when it is wanted."""
    if place == node.group:
        return clashes(state, booked, place)
    there_s = longest_s(node.group, place, state.policy)
    if place in booked.groups:
        is_tight = there_s > 0 and _starts_in(state, booked) <= there_s
        return is_tight and not clashes(state, booked, node.group)
    return clashes(state, booked, place, there_s + (state.policy.guards.min_stay or 0))


def _starts_in(state: State, booked: Reservation) -> float:
    return (booked.start - state.snapshot.time).total_seconds()


def booking_reason(booked: Reservation) -> str:
    return f"reservation {booked.name} has it from {utc(booked.start)}"


@per_plan
def _leads(state: State) -> dict[str | None, float]:
    leads: dict[str | None, float] = dict.fromkeys(state.nodes.origin, RESERVATION_LEAD_S)
    for job in (*state.jobs.pending, *state.jobs.running):
        if job.runtime_s > leads.get(job.group, job.runtime_s):
            leads[job.group] = job.runtime_s
    return leads

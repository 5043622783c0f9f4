"""A lent node goes back for its reservation, even against a split or a `min`."""

from reconciler.model.plan import Move
from reconciler.model.snapshot import Stuck
from reconciler.planner.rules.reservations import booking_reason, bookings, clashes
from reconciler.planner.state import State
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.nodeset import NONE, has


def return_reserved(state: State) -> None:
    """To the partition that still lists it if that will do, and to spare last."""
    for number, node, booked in bookings(state):
        if not clashes(state, booked, node.group):
            continue
        reason = booking_reason(booked)
        homes = [
            (place not in node.listed_in, place is None, place or "")
            for place in booked.groups
            if place is None or has(state.nodes.eligible.get(place, NONE), number)
        ]
        if homes:
            state.record.recalled[number] = home = min(homes)[2] or None
            state.assignment.move(number, home, MoveReason("demand", reason))
        else:
            reason += ", and the policy admits it to no group where it may be then"
            state.record.stuck.append(Stuck(node.name, reason))


def hold_reserved(state: State) -> None:
    """The quotas take a banned node when there is no other. What that leaves short only waits."""
    assignment = state.assignment
    for number, node, booked in bookings(state):
        if number in state.record.recalled:
            home, place = state.record.recalled[number], assignment.place[number]
            reason = booking_reason(booked)
            if has(assignment.barred[place], number):
                cause = assignment.reasons[number].cause
                state.record.postponed.append(Move(node.name, home, place, cause, reason))
                place = home
            assignment.move(number, place, MoveReason("demand", reason, awaits=True))

"""A schedule's `prepare`: the nodes that will move at a boundary are chosen and got ready early.

It plans the boundary itself, on the fleet as it is expected to be by then. Nothing is remembered
but the marks on the nodes, so a choice lasts for as long as it is still a good one.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from reconciler.model.plan import Move, Plan, Preparation
from reconciler.model.snapshot import Snapshot
from reconciler.planner.guards import guard_additions, limit_rate
from reconciler.planner.prepare.forecast import Forecast
from reconciler.planner.prepare.marks import with_marks
from reconciler.planner.prepare.notes import lateness, unmet, unprepared
from reconciler.planner.state import State
from reconciler.planner.state.schedules import SCHEDULED, Boundary, approaching

Planner = Callable[[Snapshot, Mapping[str, float]], Plan]
"""Also takes the `gaps` of the ranking."""


def prepare(plan: Plan, state: State, planner: Planner) -> Plan:
    """`plan` is for the present, and has passed the guards."""
    forecast, notes = Forecast(state, plan), list[str]()
    chosen: list[tuple[Preparation, Move]] = []
    for boundary in approaching(state.written, plan.time):
        later = _plan_boundary(boundary, forecast, state, planner)
        if boundary.is_preparing(plan.time):
            chosen += _choose(boundary, later, forecast)
            notes += unprepared(boundary, later)
            notes += unmet(boundary, later, plan)
        forecast.carry_out(later)
    prepared = tuple(sorted((each for each, _ in chosen), key=lambda each: (each.at, each.node)))
    plan = replace(plan, prepared=prepared, notes=(*plan.notes, *notes, *lateness(prepared)))
    return guard_additions(with_marks(plan, state, chosen), state)


def _plan_boundary(boundary: Boundary, forecast: Forecast, state: State, planner: Planner) -> Plan:
    """Only the moves that the schedule causes: what will be queued by then is unknown."""
    snapshot = forecast.snapshot(boundary)
    later = planner(snapshot, forecast.gaps(boundary))
    moves = [move for move in later.moves if move.cause in SCHEDULED]
    deferred = [move for move in later.deferred if move.cause in SCHEDULED]
    if later.refusals or any(problem.unread_groups for problem in snapshot.problems):
        # A moment's outage must not open the chosen nodes to long jobs.
        moves += (move for move in deferred if move.started)
        deferred = [move for move in deferred if not move.started]
    moves = [replace(move, started=False) for move in sorted(moves, key=lambda m: not m.started)]
    later = replace(later, moves=tuple(moves), repairs=(), deferred=tuple(deferred))
    return limit_rate(later, state.written, snapshot)


def _choose(
    boundary: Boundary, later: Plan, forecast: Forecast
) -> Iterator[tuple[Preparation, Move]]:
    for move in later.moves:
        if move.node not in forecast.spoken_for:
            reason = f"{boundary}: {move.reason}"
            drains_at = forecast.drains_at(move, boundary)
            late = (
                forecast.outlasting(move.node, boundary) if move.drains or move.destination else ""
            )
            yield (
                Preparation(
                    move.node, move.source, move.destination, boundary.at, reason, drains_at, late
                ),
                replace(move, reason=reason, due=boundary.at),
            )

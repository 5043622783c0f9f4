"""Beginning an apply's moves: as many at a time as `in_flight` allows, until too many fail."""

from collections.abc import Sequence
from datetime import timedelta

from reconciler.engine.observe import look_again
from reconciler.engine.run_context import RunContext
from reconciler.engine.stepping import Stepping
from reconciler.engine.trip import (
    Trip,
)
from reconciler.engine.worklist import Worklist
from reconciler.lifecycle import (
    Transition,
)
from reconciler.model.plan import Move
from reconciler.model.snapshot import Snapshot
from reconciler.planner.guards.in_flight import next_wave

STALE_S = 30
"""After this long, as at a prompt, nodes are read again before their moves begin."""


class Waves:
    def __init__(self, run: RunContext, stepping: Stepping, work: Worklist) -> None:
        self._run = run
        self._stepping = stepping
        self._work = work

    def halted(self) -> str:
        most = self._run.cluster.policy.guards.max_failures
        if most is not None and self._work.failures >= max(most, 1):
            return f"max_failures: {self._work.failures} moves failed"
        return (
            "the run was stopped" if self._run.pace.stopping() or not self._run.lock.held() else ""
        )

    def begin_next(self, snapshot: Snapshot) -> bool:
        queued, limit = list(self._work.queued.values()), self._work.limit
        if self.halted():
            return False
        if self._run.cluster.steps:
            for move in queued:
                if obstacle := self._stepping.obstacle(move):
                    self._work.over[self._work.queued.pop(move.node).node] = obstacle
            queued = list(self._work.queued.values())
            # Unlike other idle nodes, those with steps stay out of service for long.
            out = sum(move.has_site_steps and move.started and not move.busy for move in queued)
            out += sum(
                trip.planned.has_site_steps and not trip.planned.at_once
                for trip in self._work.trips.values()
                if trip.rest and trip.rest.until in ("stepped", "answering")
            )
            limit = limit and max(0, limit - out)
        wave = next_wave(queued, self._work.draining(), limit)
        self.begin(wave, snapshot)
        return bool(wave)

    def begin(self, wave: Sequence[Move], snapshot: Snapshot) -> None:
        if not wave:
            return
        cluster = self._run.cluster
        # A step reads its own system again, but not the others that the node may have joined.
        if cluster.clock.time - self._work.looked > timedelta(seconds=STALE_S):
            look_again(cluster, self._run.survey, [move.node for move in wave])
        resumed = {move.node for move in wave if self._run.writer.transit(move)}
        self._run.writer.note_halts(wave, self._run.survey.views)
        staying_out = {move.node for move in wave if self._stays_out(move)}
        for move in wave:
            self._stepping.begin(move, stays_out=move.node in staying_out)
        self._run.writer.begin(wave)
        now = cluster.clock.time
        for move in wave:
            view, record = (
                self._run.survey.views[move.node],
                self._run.writer.state.record(move.node),
            )
            transition = Transition(
                move,
                snapshot.exclusive,
                intact=bool(record.transit and record.transit.intact),
                stays_out=move.node in staying_out,
                began_held=any(each.held and each.groups for each in view.values()),
            )
            del self._work.queued[move.node]
            trip = Trip(move, transition, view, now, move.node in resumed)
            is_held = any(each.held for each in view.values())
            is_held &= not self._stepping.has_begun(move.node)
            trip.is_spared = transition.stays_out or (move.cause == "retire" and is_held)
            self._work.trips[move.node] = trip

    def _stays_out(self, move: Move) -> bool:
        record, view = self._run.writer.state.record(move.node), self._run.survey.views[move.node]
        out = record.removal or any(each.opted_out for each in view.values())
        return bool(out) and move.destination is None

    def requeue_untouched(self) -> None:
        """Left as begun, they would make any pause during the freeze look like our drain."""
        for name, trip in list(self._work.trips.items()):
            if not (trip.transition.touched or trip.resumed):
                self._run.writer.abandon(trip.planned, trip.view)
                self._work.queued[name] = self._work.trips.pop(name).planned

"""Carrying out a plan: waves of moves, each step batched over all the nodes that are at it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from reconciler.drivers.interface import Sightings
from reconciler.engine.cluster import Cluster
from reconciler.engine.journal import Journal
from reconciler.engine.ledger import Ledger
from reconciler.engine.observe import Survey, look_again
from reconciler.engine.store import Lock
from reconciler.engine.switches import Switches
from reconciler.lifecycle import Step, Transition, View, Wait, next_step
from reconciler.model.errors import RefusedError
from reconciler.model.frozen import frozen
from reconciler.model.names import fold
from reconciler.model.plan import Move
from reconciler.model.run import Outcome
from reconciler.model.snapshot import Snapshot
from reconciler.planner.guards.in_flight import in_flight_limit, next_wave

SETTLE_S = 60
"""How long we stay for a service that we have just started or stopped."""

STALE_S = 30
"""After this long, as at a prompt, nodes are read again before their moves begin."""

REDRAIN_S = 900
"""How often a drain that doesn't show is repeated during a wait, since a restart may lift it."""

_CROWDED = Outcome("queued", "in_flight: enough nodes are draining already")


@frozen
class Pace:
    wait_s: float = 0
    """How long to stay for busy nodes."""
    stopping: Callable[[], bool] = lambda: False
    """Once true, the moves under way are brought to rest and no more begin."""
    progress: Callable[[str, int, int], None] = lambda doing, done, total: None
    edited: Callable[[], str] = lambda: ""
    """What has changed in the site's files, if anything. Asked before each step after a wait."""
    waiting: Callable[[int], None] = lambda over: None
    """Told before each pause of a wait how many moves are over."""


@dataclass(slots=True)
class _Trip:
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


class Applier:
    def __init__(
        self,
        cluster: Cluster,
        survey: Survey,
        ledger: Ledger,
        journal: Journal,
        lock: Lock,
        pace: Pace,
    ) -> None:
        self._cluster = cluster
        self._survey = survey
        self._ledger = ledger
        self._journal = journal
        self._lock = lock
        self._pace = pace
        self._limit = in_flight_limit(cluster.policy, cluster.fleet)
        self._queued: dict[str, Move] = {}
        self._trips: dict[str, _Trip] = {}
        self._over: dict[str, Outcome] = {}
        self._failures = 0
        self._left_because = ""
        self._looked = cluster.clock.time

    def fence(self, missing: Mapping[Step, Sequence[Move]]) -> tuple[str, ...]:
        """Close conflicts that the plan may have no move for. Gives what went wrong."""
        failed: dict[str, list[str]] = {}
        for step, moves in missing.items():
            for name, seen in self._ask(step, moves).items():
                if seen.error:
                    failed.setdefault(seen.error, []).append(name)
        return tuple(f"{fold(names)} could not be fenced: {why}" for why, names in failed.items())

    def run(self, moves: Sequence[Move], snapshot: Snapshot) -> None:
        """Raises FailedError or RefusedError when it must stop writing. `outcomes` still holds."""
        self._queued = {move.node: move for move in moves}
        self._looked = snapshot.time
        try:
            self._work(snapshot)
        except RefusedError:
            self._left_because = "the fleet was frozen"
            self._requeue_untouched()
            raise

    def _work(self, snapshot: Snapshot) -> None:
        clock = self._cluster.clock
        deadline = clock.time + timedelta(seconds=self._pace.wait_s)
        pause, switches = 0.25, Switches(self._cluster, snapshot)
        self._begin([self._queued[name] for name in self._conflicts(snapshot)], snapshot)
        while True:
            if self._take_steps() or (not self._settling() and self._begin_wave(snapshot)):
                pause = 0.25
                continue
            left = (deadline - clock.time).total_seconds()
            if self._settling():
                clock.advance(min(pause, 2))
                self._look_again()
            elif self._trips and left > 0 and not self._pace.stopping():
                self._doze(min(pause, left))
                self._look_again()
                self._left_because = self._outdated(switches)
                if self._left_because:
                    return
            else:
                return
            pause = min(pause * 1.5, 15)

    def _conflicts(self, snapshot: Snapshot) -> list[str]:
        return [n.name for n in snapshot.nodes if n.conflict and n.name in self._queued]

    def _next(self, trip: _Trip) -> Step | Wait | Outcome:
        trip.transition.saw(trip.view)
        move = trip.transition.move
        if move.timeout_s is not None and (transit := self._ledger.transit(move)):
            drained_s = (self._cluster.clock.time - transit.since).total_seconds()
            trip.transition.overdue = drained_s >= move.timeout_s
        trip.transition.early = bool(move.due and move.due > self._cluster.clock.time)
        return next_step(trip.transition, trip.view, self._cluster.policy)

    def _outdated(self, switches: Switches) -> str:
        """Why a plan that has been waited for may not go on."""
        trips = self._trips.values()
        if switches.overturn([*(trip.planned for trip in trips), *self._queued.values()]):
            return "the schedule in force has changed"
        ready = any(trip.rest is None and not _awaits_work(self._next(trip)) for trip in trips)
        return self._pace.edited() if ready else ""

    def outcomes(self) -> dict[str, Outcome]:
        why = self._left_because
        unstarted = Outcome("queued", why or self._halted() or _CROWDED.detail)
        cut_short = Outcome("waiting", why or "the next run finishes or undoes it")
        under_way = {
            name: _verdict(
                trip, Outcome("waiting", trip.rest.reason) if trip.rest and not why else cut_short
            )
            for name, trip in self._trips.items()
        }
        return dict.fromkeys(self._queued, unstarted) | under_way | self._over

    def _requeue_untouched(self) -> None:
        """Left as begun, they would make any pause during the freeze look like our drain."""
        for name, trip in list(self._trips.items()):
            if not (trip.transition.touched or trip.resumed):
                self._ledger.abandon(trip.planned, trip.view)
                self._queued[name] = self._trips.pop(name).planned

    def _halted(self) -> str:
        most = self._cluster.policy.guards.max_failures
        if most is not None and self._failures >= max(most, 1):
            return f"max_failures: {self._failures} moves failed"
        return "the run was stopped" if self._pace.stopping() or not self._lock.held() else ""

    def _begin_wave(self, snapshot: Snapshot) -> bool:
        if self._halted():
            return False
        wave = next_wave(list(self._queued.values()), self._draining(), self._limit)
        self._begin(wave, snapshot)
        return bool(wave)

    def _begin(self, wave: Sequence[Move], snapshot: Snapshot) -> None:
        if not wave:
            return
        cluster = self._cluster
        # A step reads its own system again, but not the others that the node may have joined.
        if cluster.clock.time - self._looked > timedelta(seconds=STALE_S):
            look_again(cluster, self._survey, [move.node for move in wave])
        resumed = {move.node for move in wave if self._ledger.transit(move)}
        self._ledger.note_halts(wave, self._survey.views)
        self._ledger.begin(wave)
        now = cluster.clock.time
        for move in wave:
            view, record = self._survey.views[move.node], self._ledger.state.record(move.node)
            out = record.removal or any(each.opted_out for each in view.values())
            transition = Transition(
                move,
                snapshot.exclusive,
                intact=bool(record.transit and record.transit.intact),
                stays_out=bool(out) and move.destination is None,
                began_held=any(each.held and each.groups for each in view.values()),
            )
            del self._queued[move.node]
            trip = _Trip(move, transition, view, now, move.node in resumed)
            self._trips[move.node] = trip

    def _draining(self) -> int:
        return sum(
            trip.rest is not None and not trip.planned.at_once for trip in self._trips.values()
        )

    def _settling(self) -> bool:
        recently = self._cluster.clock.time - timedelta(seconds=SETTLE_S)
        return any(
            trip.rest
            and trip.rest.until == "steady"
            and trip.transition.touched
            and trip.stepped > recently
            for trip in self._trips.values()
        )

    def _take_steps(self) -> bool:
        """Give every trip that can go on its next step. False when none could."""
        batches: dict[Step, list[_Trip]] = {}
        moving = [trip for trip in self._trips.values() if trip.rest is None]
        draining = self._draining()
        for trip in moving:
            step = self._next(trip)
            if isinstance(step, Step):
                batches.setdefault(step, []).append(trip)
            elif _awaits_work(step) and self._crowds(trip, draining):
                self._turn_back(trip, _CROWDED)
            elif isinstance(step, Wait):
                trip.rest = step
                draining += not trip.planned.at_once
            else:
                self._finish(trip, step)
        for step, trips in batches.items():
            self._take(step, trips)
        return bool(moving)

    def _crowds(self, trip: _Trip, draining: int) -> bool:
        """Whether a node that was planned as idle has taken work, with no room to wait for it."""
        planned = trip.planned
        expected = planned.busy or planned.started or planned.source == planned.destination
        expected |= planned.cause in ("conflict", "recall") or bool(planned.due) or planned.at_once
        full = self._limit is not None and draining >= self._limit
        return full and not expected and not trip.turned_back

    def _take(self, step: Step, trips: Sequence[_Trip]) -> None:
        moves = [trip.transition.move for trip in trips]
        if any(move.cause == "retire" for move in moves):
            self._ledger.note_halts(moves, self._survey.views)
            self._ledger.save()
        sightings = self._ask(step, moves)
        now = self._cluster.clock.time
        for trip in trips:
            trip.transition.took(step, trip.view[step.driver])
            trip.stepped = now
            sighting = sightings.get(trip.planned.node)
            # Work that can't be requeued is simply awaited.
            if sighting and sighting.error and step.action not in ("evict", "stop"):
                self._finish(trip, Outcome("failed", f"{step.action}: {sighting.error}"))

    def _ask(self, step: Step, moves: Sequence[Move]) -> Sightings:
        self._report(f"{step.action}: {len(moves)} in {', '.join(step.driver.groups)}")
        self._journal.step(step, moves)
        self._lock.check()
        sightings: Sightings = getattr(step.driver, step.action)(moves)
        self._survey.update(step.driver, sightings)
        return sightings

    def _finish(self, trip: _Trip, outcome: Outcome) -> None:
        move, view = trip.planned, trip.view.values()
        # After a timeout the step may yet take effect, so nothing more is done until it is known.
        certain = not any(sighting.unknown for sighting in view)
        if outcome.state == "failed" and not trip.turned_back:
            self._failures += not move.at_once
            if certain:
                self._ledger.set_back(move, outcome.detail, joining=trip.transition.joining)
            if certain and not trip.transition.began_held:
                self._turn_back(trip, outcome)
                return
        del self._trips[move.node]
        if outcome.state == "done" and not trip.turned_back:
            self._ledger.arrive(
                move, trip.stepped, drained=any(sighting.drained for sighting in view)
            )
        elif outcome.state == "done" or _left_nothing_behind(trip, outcome, certain):
            self._ledger.abandon(move, trip.view)
        if trip.turned_back is _CROWDED and outcome.state == "done":
            self._queued[move.node] = replace(move, busy=True, drains=True)
        else:
            self._over[move.node] = _verdict(trip, outcome)

    def _turn_back(self, trip: _Trip, why: Outcome) -> None:
        trip.turned_back = why
        trip.transition.turn_back()

    def _doze(self, seconds: float) -> None:
        self._report(f"waiting for {len(self._trips)} to drain")
        self._pace.waiting(len(self._over))
        while seconds > 0 and not self._pace.stopping():
            self._cluster.clock.advance(min(seconds, 1))
            seconds -= 1

    def _look_again(self) -> None:
        self._lock.check()
        look_again(self._cluster, self._survey, [*self._trips, *self._queued])
        self._looked = self._cluster.clock.time
        for trip in self._trips.values():
            # A node that doesn't answer for a moment is still worth waiting for.
            if not any(each.unknown and not each.asleep for each in trip.view.values()):
                trip.rest = None
                long = self._looked - trip.stepped > timedelta(seconds=REDRAIN_S)
                trip.transition.waited(trip.view, long=long)

    def _report(self, doing: str) -> None:
        total = len(self._over) + len(self._trips) + len(self._queued)
        self._pace.progress(doing, len(self._over), total)


def _awaits_work(step: Step | Wait | Outcome) -> bool:
    return isinstance(step, Wait) and step.until == "empty"


def _left_nothing_behind(trip: _Trip, outcome: Outcome, certain: bool) -> bool:
    """Whether the next run has nothing of this move to finish."""
    if not (trip.transition.touched or trip.resumed):
        return True
    homeless = not any(sighting.groups for sighting in trip.view.values())
    return outcome.state == "failed" and certain and (homeless or trip.transition.began_held)


def _verdict(trip: _Trip, outcome: Outcome) -> Outcome:
    why = trip.turned_back
    if why is None or why is _CROWDED:
        return outcome
    home = trip.planned.source or "spare"
    if outcome.state == "done":
        return Outcome("failed", f"{why.detail}; it is back in {home}")
    if outcome.detail == why.detail:
        return Outcome("failed", f"{why.detail}; putting it back in {home} failed too")
    return Outcome("failed", f"{why.detail}; it is not back in {home}: {outcome.detail}")

"""Carrying out a plan: waves of moves, each step batched over all the nodes that are at it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from reconciler.drivers.interface import Sightings
from reconciler.engine.cluster import Cluster
from reconciler.engine.journal import Journal
from reconciler.engine.ledger import Ledger
from reconciler.engine.observe import Survey, look_again
from reconciler.engine.stepping import Stepping
from reconciler.engine.store import Lock
from reconciler.engine.switches import Switches
from reconciler.engine.trip import (
    CROWDED,
    Trip,
    awaits_work,
    is_silent,
    is_stepping,
    left_nothing_behind,
    verdict,
)
from reconciler.lifecycle import (
    Next,
    Step,
    Transition,
    Wait,
    during_steps,
    needs_new_fence,
    next_step,
)
from reconciler.model.errors import RefusedError
from reconciler.model.frozen import frozen
from reconciler.model.names import fold
from reconciler.model.plan import Move
from reconciler.model.run import Outcome
from reconciler.model.snapshot import Snapshot
from reconciler.model.steps import StagedStep
from reconciler.planner.guards.in_flight import in_flight_limit, next_wave

SETTLE_S = 60
"""How long we stay for a service that we have just started or stopped."""

ANSWER_S = 5
"""How long a loop stays for a scheduler to hear from a node after its steps."""

POLL_S = 0.2
"""How often we ask whether one of the site's steps has ended, which contacts no host."""

SHORTEST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 5
"""Between two readings of the nodes that we wait for."""

STALE_S = 30
"""After this long, as at a prompt, nodes are read again before their moves begin."""

REDRAIN_S = 900
"""How often a drain that doesn't show is repeated during a wait, since a restart may lift it."""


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
    loops: bool = False
    """A later run of this process goes on with the site's steps, so this one doesn't stay."""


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
        self._stepping = Stepping(cluster, ledger, journal, lock)
        self._limit = in_flight_limit(cluster.policy, cluster.fleet)
        self._queued: dict[str, Move] = {}
        self._trips: dict[str, Trip] = {}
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
            self._see_steps_out()
            raise
        self._see_steps_out()

    def _see_steps_out(self) -> None:
        """A playbook that is cut short may leave its node worse off than one that ends."""
        while self._stays_for_steps() and self._lock.held():
            self._cluster.clock.advance(POLL_S)
            with suppress(RefusedError):
                self._collect()

    def _stays_for_steps(self) -> bool:
        return bool(self._stepping.running) and not self._pace.loops

    def _collect(self) -> bool:
        """False when none of the site's steps has ended."""
        ended = self._stepping.collect()
        for name, failure in ended.items():
            trip = self._trips.get(name)
            if failure and not (trip and failure.state == "yielded"):
                self._trips.pop(name, None)
                self._queued.pop(name, None)
                self._over[name] = failure
                self._failures += failure.state == "failed"
            elif trip:
                trip.rest, trip.stepped = None, self._cluster.clock.time
                if failure:
                    self._turn_back(trip, failure)
        if ended:
            # Someone may have taken the node meanwhile, and a reboot shows in its systems.
            look_again(self._cluster, self._survey, ended)
            self._fence_for_good([n for n in ended if self._ledger.state.record(n).is_quarantined])
        return bool(ended)

    def _fence_for_good(self, quarantined: Sequence[str]) -> None:
        """A fence that names no destination holds its node even if the state is lost."""
        batches: dict[Step, list[Move]] = {}
        for name in quarantined:
            for driver, seen in self._survey.views[name].items():
                if needs_new_fence(seen, None):
                    move = Move(name, None, None, "settle", "quarantined")
                    batches.setdefault(Step("drain", driver), []).append(move)
        self.fence(batches)

    def _work(self, snapshot: Snapshot) -> None:
        clock = self._cluster.clock
        deadline = clock.time + timedelta(seconds=self._pace.wait_s)
        switches = Switches(self._cluster, snapshot)
        self._collect()
        self._begin([self._queued[name] for name in self._conflicts(snapshot)], snapshot)
        while True:
            if self._collect() and self._is_outdated(switches):
                return
            if self._take_steps() or (not self._settling("steady") and self._begin_wave(snapshot)):
                continue
            left, pause = (deadline - clock.time).total_seconds(), self._pause()
            if self._settling("steady") or self._settling("answering"):
                clock.advance(min(pause, 2))
                self._look_again()
            elif self._cluster.steps and self._cluster.steps.has_news:
                continue
            elif self._stays_for_steps() or (
                self._trips and left > 0 and not self._pace.stopping()
            ):
                self._doze(pause if self._stepping.running else min(pause, left))
                self._look_again()
                if self._is_outdated(switches):
                    return
            else:
                return

    def _pause(self) -> float:
        """A tenth of the time since the last step: quick at first, and light on a long wait."""
        now = self._cluster.clock.time
        last = max((trip.stepped for trip in self._trips.values()), default=now)
        return min(max((now - last).total_seconds() / 10, SHORTEST_PAUSE_S), LONGEST_PAUSE_S)

    def _conflicts(self, snapshot: Snapshot) -> list[str]:
        return [n.name for n in snapshot.nodes if n.conflict and n.name in self._queued]

    def _next(self, trip: Trip) -> Next:
        name, is_spared = trip.planned.node, trip.is_spared or trip.turned_back
        trip.transition.progress = None if is_spared else self._stepping.progress(name)
        trip.transition.stepping = name in self._stepping.running
        trip.transition.saw(trip.view)
        move = trip.transition.move
        if move.timeout_s is not None and (transit := self._ledger.transit(move)):
            drained_s = (self._cluster.clock.time - transit.since).total_seconds()
            trip.transition.overdue = drained_s >= move.timeout_s
        trip.transition.early = bool(move.due and move.due > self._cluster.clock.time)
        return next_step(trip.transition, trip.view, self._cluster.policy)

    def _is_outdated(self, switches: Switches) -> bool:
        self._left_because = self._outdated(switches)
        return bool(self._left_because)

    def _outdated(self, switches: Switches) -> str:
        """Why a plan that has been waited for may not go on."""
        trips = self._trips.values()
        if switches.overturn([*(trip.planned for trip in trips), *self._queued.values()]):
            return "the schedule in force has changed"
        moving = (self._next(trip) for trip in trips if trip.rest is None)
        ready = any(not (awaits_work(step) or is_stepping(step)) for step in moving)
        return self._pace.edited() if ready else ""

    def outcomes(self) -> dict[str, Outcome]:
        why = self._left_because
        unstarted = Outcome("queued", why or self._halted() or CROWDED.detail)
        cut_short = Outcome("waiting", why or "the next run finishes or undoes it")
        under_way = {
            name: verdict(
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
        queued, limit = list(self._queued.values()), self._limit
        if self._halted():
            return False
        if self._cluster.steps:
            for move in queued:
                if obstacle := self._stepping.obstacle(move):
                    self._over[self._queued.pop(move.node).node] = obstacle
            queued = list(self._queued.values())
            # Unlike other idle nodes, those with steps stay out of service for long.
            out = sum(move.has_site_steps and move.started and not move.busy for move in queued)
            out += sum(
                trip.planned.has_site_steps and not trip.planned.at_once
                for trip in self._trips.values()
                if trip.rest and trip.rest.until in ("stepped", "answering")
            )
            limit = limit and max(0, limit - out)
        wave = next_wave(queued, self._draining(), limit)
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
        staying_out = {move.node for move in wave if self._stays_out(move)}
        for move in wave:
            self._stepping.begin(move, stays_out=move.node in staying_out)
        self._ledger.begin(wave)
        now = cluster.clock.time
        for move in wave:
            view, record = self._survey.views[move.node], self._ledger.state.record(move.node)
            transition = Transition(
                move,
                snapshot.exclusive,
                intact=bool(record.transit and record.transit.intact),
                stays_out=move.node in staying_out,
                began_held=any(each.held and each.groups for each in view.values()),
            )
            del self._queued[move.node]
            trip = Trip(move, transition, view, now, move.node in resumed)
            is_held = any(each.held for each in view.values())
            is_held &= not self._stepping.has_begun(move.node)
            trip.is_spared = transition.stays_out or (move.cause == "retire" and is_held)
            self._trips[move.node] = trip

    def _stays_out(self, move: Move) -> bool:
        record, view = self._ledger.state.record(move.node), self._survey.views[move.node]
        out = record.removal or any(each.opted_out for each in view.values())
        return bool(out) and move.destination is None

    def _draining(self) -> int:
        rests = (trip.rest for trip in self._trips.values() if not trip.planned.at_once)
        return sum(rest is not None and rest.until in ("empty", "steady") for rest in rests)

    def _settling(self, until: str) -> bool:
        is_brief = until == "answering" and self._pace.loops
        recently = self._cluster.clock.time - timedelta(seconds=ANSWER_S if is_brief else SETTLE_S)
        return any(
            trip.rest
            and trip.rest.until == until
            and trip.transition.touched
            and trip.stepped > recently
            for trip in self._trips.values()
        )

    def _take_steps(self) -> bool:
        """Give every trip that can go on its next step. False when none could."""
        batches: dict[Step, list[Trip]] = {}
        site_steps: dict[StagedStep, list[Trip]] = {}
        moving = [trip for trip in self._trips.values() if trip.rest is None]
        draining = self._draining()
        for trip in moving:
            step = self._next(trip)
            if isinstance(step, Step):
                batches.setdefault(step, []).append(trip)
            elif isinstance(step, StagedStep):
                site_steps.setdefault(step, []).append(trip)
            elif is_silent(step) and self._stepping.is_overdue(trip.transition):
                self._finish(trip, Outcome("failed", f"it did not come back: {step.reason}"))
            elif awaits_work(step) and self._crowds(trip, draining):
                self._turn_back(trip, CROWDED)
            elif isinstance(step, Wait):
                trip.rest = step
                draining += not trip.planned.at_once
            else:
                self._finish(trip, step)
        for step, trips in batches.items():
            self._take(step, trips)
        # Nodes that are a driver's step behind the others join their batch.
        for site_step, trips in () if batches else site_steps.items():
            self._start(site_step, trips)
        return bool(moving)

    def _start(self, step: StagedStep, trips: Sequence[Trip]) -> None:
        names = []
        for trip in trips:
            held_back = self._stepping.obstacle(trip.planned)
            if held_back or self._pace.stopping():
                why = held_back.detail if held_back else "the run was stopped"
                self._finish(trip, Outcome("waiting", why))
            else:
                trip.transition.touched = True
                names.append(trip.planned.node)
        if names:
            self._report(f"{step.label}: {len(names)}")
            self._stepping.start(step, names)

    def _crowds(self, trip: Trip, draining: int) -> bool:
        """Whether a node that was planned as idle has taken work, with no room to wait for it."""
        planned = trip.planned
        expected = planned.busy or planned.started or planned.source == planned.destination
        expected |= planned.cause in ("conflict", "recall") or bool(planned.due) or planned.at_once
        full = self._limit is not None and draining >= self._limit
        return full and not expected and not trip.turned_back

    def _take(self, step: Step, trips: Sequence[Trip]) -> None:
        moves = [trip.transition.move_for(step) for trip in trips]
        if any(move.cause == "retire" for move in moves):
            self._ledger.note_halts(moves, self._survey.views)
            self._ledger.save()
        sightings = self._ask(step, moves)
        now = self._cluster.clock.time
        for trip in trips:
            trip.transition.took(step, trip.view[step.driver])
            trip.stepped = now
            sighting = sightings.get(trip.planned.node)
            if step.action == "stop":
                trip.transition.stop_error = sighting.error if sighting else ""
                if sighting and (sighting.stopped or not (sighting.error or sighting.busy)):
                    trip.stopped = f"its time was up: {sighting.stopped or 'its work has ended'}"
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

    def _finish(self, trip: Trip, outcome: Outcome) -> None:
        move, view = trip.planned, trip.view.values()
        # After a timeout the step may yet take effect, so nothing more is done until it is known.
        certain = not any(sighting.unknown for sighting in view)
        if outcome.state == "failed" and trip.transition.is_changed:
            self._failures += 1
            self._over[self._trips.pop(move.node).planned.node] = outcome
            # Unless a scheduler can't be read, the fault is the node's, and there is no way back.
            if not any(each.unknown for each in during_steps(trip.view).values()):
                self._over |= self._stepping.quarantine({move.node: outcome.detail})
                self._fence_for_good([move.node])
            return
        if outcome.state == "failed" and not trip.turned_back:
            self._failures += not move.at_once
            if certain:
                self._ledger.set_back(move, outcome.detail, joining=trip.transition.joining)
            if certain and not trip.transition.began_held:
                self._turn_back(trip, outcome)
                return
        del self._trips[move.node]
        if outcome.state == "done" and not trip.turned_back:
            record = self._ledger.state.record(move.node)
            if not (trip.transition.stays_out or move.cause == "prepare" or record.is_off):
                record.progress = None
            self._ledger.arrive(
                move, trip.stepped, drained=any(sighting.drained for sighting in view)
            )
        elif outcome.state == "done" or left_nothing_behind(trip, outcome, certain):
            self._ledger.abandon(move, trip.view)
        if trip.turned_back is CROWDED and outcome.state == "done":
            self._queued[move.node] = replace(move, busy=True, drains=True)
        else:
            self._over[move.node] = verdict(trip, outcome)

    def _turn_back(self, trip: Trip, why: Outcome) -> None:
        trip.turned_back = why
        trip.transition.turn_back()

    def _doze(self, seconds: float) -> None:
        steps, running = self._cluster.steps, self._stepping.running
        self._report(
            f"steps: {len(running)}" if running else f"waiting for {len(self._trips)} to drain"
        )
        self._pace.waiting(len(self._over))
        tick = POLL_S if running else 1
        while seconds > 0 and (running or not self._pace.stopping()):
            if steps and steps.has_news:
                return
            self._cluster.clock.advance(min(seconds, tick))
            seconds -= tick

    def _look_again(self) -> None:
        self._lock.check()
        # A node that is rebooting would keep us waiting for its answer.
        names = [
            name for name in (*self._trips, *self._queued) if name not in self._stepping.running
        ]
        look_again(self._cluster, self._survey, names)
        self._looked = self._cluster.clock.time
        for trip in self._trips.values():
            # A node that doesn't answer for a moment is still worth waiting for.
            is_known = not any(each.unknown and not each.asleep for each in trip.view.values())
            if is_known or is_silent(trip.rest):
                trip.rest = None
                long = self._looked - trip.stepped > timedelta(seconds=REDRAIN_S)
                trip.transition.waited(trip.view, long=long)

    def _report(self, doing: str) -> None:
        total = len(self._over) + len(self._trips) + len(self._queued)
        self._pace.progress(doing, len(self._over), total)

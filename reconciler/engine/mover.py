"""Taking the steps of the moves under way, each batched over all the nodes that are at it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from reconciler.drivers.interface import Sightings
from reconciler.engine.observe import look_again
from reconciler.engine.run_context import RunContext
from reconciler.engine.stepping import Stepping
from reconciler.engine.trip import (
    CROWDED,
    Trip,
    awaits_work,
    is_silent,
    left_nothing_behind,
    verdict,
)
from reconciler.engine.worklist import Worklist
from reconciler.lifecycle import (
    Next,
    Step,
    Wait,
    during_steps,
    needs_new_fence,
    next_step,
)
from reconciler.model.names import fold
from reconciler.model.plan import Move
from reconciler.model.run import Outcome
from reconciler.model.steps import StagedStep


class Mover:
    def __init__(self, run: RunContext, stepping: Stepping, work: Worklist) -> None:
        self._run = run
        self._stepping = stepping
        self._work = work

    def fence(self, missing: Mapping[Step, Sequence[Move]]) -> tuple[str, ...]:
        """Close conflicts that the plan may have no move for. Gives what went wrong."""
        failed: dict[str, list[str]] = {}
        for step, moves in missing.items():
            for name, seen in self._ask(step, moves).items():
                if seen.error:
                    failed.setdefault(seen.error, []).append(name)
        return tuple(f"{fold(names)} could not be fenced: {why}" for why, names in failed.items())

    def next_step(self, trip: Trip) -> Next:
        name, is_spared = trip.planned.node, trip.is_spared or trip.turned_back
        trip.transition.progress = None if is_spared else self._stepping.progress(name)
        trip.transition.stepping = name in self._stepping.running
        trip.transition.saw(trip.view)
        move = trip.transition.move
        if move.timeout_s is not None and (transit := self._run.writer.transit(move)):
            drained_s = (self._run.cluster.clock.time - transit.since).total_seconds()
            trip.transition.overdue = drained_s >= move.timeout_s
        trip.transition.early = bool(move.due and move.due > self._run.cluster.clock.time)
        return next_step(trip.transition, trip.view, self._run.cluster.policy)

    def take_steps(self) -> bool:
        """Give every trip that can go on its next step. False when none could."""
        batches: dict[Step, list[Trip]] = {}
        site_steps: dict[StagedStep, list[Trip]] = {}
        moving = [trip for trip in self._work.trips.values() if trip.rest is None]
        draining = self._work.draining()
        for trip in moving:
            step = self.next_step(trip)
            self._run.writer.clock(trip.planned, held_up=awaits_work(step))
            if isinstance(step, Step):
                batches.setdefault(step, []).append(trip)
            elif isinstance(step, StagedStep):
                site_steps.setdefault(step, []).append(trip)
            elif is_silent(step) and self._stepping.is_overdue(trip.transition):
                self._finish(trip, Outcome("failed", f"it did not come back: {step.reason}"))
            elif awaits_work(step) and self._crowds(trip, draining):
                trip.turn_back(CROWDED)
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

    def collect(self) -> bool:
        """False when none of the site's steps has ended."""
        ended = self._stepping.collect()
        for name, failure in ended.items():
            trip = self._work.trips.get(name)
            if failure and not (trip and failure.state == "yielded"):
                self._work.trips.pop(name, None)
                self._work.queued.pop(name, None)
                self._work.over[name] = failure
                self._work.failures += failure.state == "failed"
            elif trip:
                trip.rest, trip.stepped = None, self._run.cluster.clock.time
                if failure:
                    trip.turn_back(failure)
        if ended:
            # Someone may have taken the node meanwhile, and a reboot shows in its systems.
            look_again(self._run.cluster, self._run.survey, ended)
            self._fence_for_good(
                [n for n in ended if self._run.writer.state.record(n).is_quarantined]
            )
        return bool(ended)

    def _start(self, step: StagedStep, trips: Sequence[Trip]) -> None:
        names = []
        for trip in trips:
            held_back = self._stepping.obstacle(trip.planned)
            if held_back or self._run.pace.stopping():
                why = held_back.detail if held_back else "the run was stopped"
                self._finish(trip, Outcome("waiting", why))
            else:
                trip.transition.touched = True
                names.append(trip.planned.node)
        if names:
            self._work.report(f"{step.label}: {len(names)}")
            self._stepping.start(step, names)

    def _crowds(self, trip: Trip, draining: int) -> bool:
        """Whether a node that was planned as idle has taken work, with no room to wait for it."""
        planned = trip.planned
        expected = planned.busy or planned.started or planned.source == planned.destination
        expected |= planned.cause in ("conflict", "recall") or bool(planned.due) or planned.at_once
        full = self._work.limit is not None and draining >= self._work.limit
        return full and not expected and not trip.turned_back

    def _take(self, step: Step, trips: Sequence[Trip]) -> None:
        moves = [trip.transition.move_for(step) for trip in trips]
        if any(move.cause == "retire" for move in moves):
            self._run.writer.note_halts(moves, self._run.survey.views)
            self._run.writer.save()
        sightings = self._ask(step, moves)
        now = self._run.cluster.clock.time
        for trip in trips:
            trip.transition.took(step, trip.view[step.driver])
            trip.stepped = now
            sighting = sightings.get(trip.planned.node)
            if step.action == "stop":
                if transit := self._run.writer.transit(trip.planned):
                    transit.stopped = transit.stopped or now
                trip.transition.stop_error = sighting.error if sighting else ""
                if sighting and (sighting.stopped or not (sighting.error or sighting.busy)):
                    trip.stopped = f"its time was up: {sighting.stopped or 'its work has ended'}"
            # Work that can't be requeued is simply awaited.
            if sighting and sighting.error and step.action not in ("evict", "stop"):
                self._finish(trip, Outcome("failed", f"{step.action}: {sighting.error}"))

    def _ask(self, step: Step, moves: Sequence[Move]) -> Sightings:
        self._work.report(f"{step.action}: {len(moves)} in {', '.join(step.driver.groups)}")
        self._run.journal.step(step, moves)
        self._run.lock.check()
        sightings: Sightings = getattr(step.driver, step.action)(moves)
        self._run.survey.update(step.driver, sightings)
        return sightings

    def _finish(self, trip: Trip, outcome: Outcome) -> None:
        move, view = trip.planned, trip.view.values()
        self._run.writer.clock(move, held_up=outcome.state != "done")
        # After a timeout the step may yet take effect, so nothing more is done until it is known.
        certain = not any(sighting.unknown for sighting in view)
        if outcome.state == "failed" and trip.transition.is_changed:
            self._work.failures += 1
            self._work.over[self._work.trips.pop(move.node).planned.node] = outcome
            # Unless a scheduler can't be read, the fault is the node's, and there is no way back.
            if not any(each.unknown for each in during_steps(trip.view).values()):
                self._work.over |= self._stepping.quarantine({move.node: outcome.detail})
                self._fence_for_good([move.node])
            return
        if outcome.state == "failed" and not trip.turned_back:
            self._work.failures += not move.at_once
            if certain:
                self._run.writer.set_back(move, outcome.detail, joining=trip.transition.joining)
            if certain and not trip.transition.began_held:
                trip.turn_back(outcome)
                return
        del self._work.trips[move.node]
        if outcome.state == "done" and not trip.turned_back:
            record = self._run.writer.state.record(move.node)
            if not (trip.transition.stays_out or move.cause == "prepare" or record.is_off):
                record.progress = None
            self._run.writer.arrive(
                move, trip.stepped, drained=any(sighting.drained for sighting in view)
            )
        elif outcome.state == "done" or left_nothing_behind(trip, outcome, certain):
            self._run.writer.abandon(move, trip.view)
        if trip.turned_back is CROWDED and outcome.state == "done":
            self._work.queued[move.node] = replace(move, busy=True, drains=True)
        else:
            self._work.over[move.node] = verdict(trip, outcome)

    def _fence_for_good(self, quarantined: Sequence[str]) -> None:
        """A fence that names no destination holds its node even if the state is lost."""
        batches: dict[Step, list[Move]] = {}
        for name in quarantined:
            for driver, seen in self._run.survey.views[name].items():
                if needs_new_fence(seen, None):
                    move = Move(name, None, None, "settle", "quarantined")
                    batches.setdefault(Step("drain", driver), []).append(move)
        self.fence(batches)

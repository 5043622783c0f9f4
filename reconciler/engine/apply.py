"""Carrying out a plan: the loop that begins moves, takes their steps and waits for nodes."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from reconciler.engine.mover import Mover
from reconciler.engine.observe import look_again
from reconciler.engine.run_context import RunContext
from reconciler.engine.stepping import Stepping
from reconciler.engine.switches import Switches
from reconciler.engine.trip import (
    CROWDED,
    awaits_work,
    is_silent,
    is_stepping,
)
from reconciler.engine.waves import Waves
from reconciler.engine.worklist import Worklist
from reconciler.model.errors import RefusedError
from reconciler.model.plan import Move
from reconciler.model.run import Outcome
from reconciler.model.snapshot import Snapshot
from reconciler.planner.guards.in_flight import in_flight_limit

SETTLE_S = 60
"""How long we stay for a service that we have just started or stopped."""

ANSWER_S = 5
"""How long a loop stays for a scheduler to hear from a node after its steps."""

POLL_S = 0.2
"""How often we ask whether one of the site's steps has ended, which contacts no host."""

SHORTEST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 5
"""Between two readings of the nodes that we wait for."""

REDRAIN_S = 900
"""How often a drain that doesn't show is repeated during a wait, since a restart may lift it."""


class Applier:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        cluster = run.cluster
        self._stepping = stepping = Stepping(run)
        limit = in_flight_limit(cluster.policy, cluster.fleet)
        self._work = work = Worklist(limit, cluster.clock.time, run.pace.progress)
        self._waves = Waves(run, stepping, work)
        self.mover = Mover(run, stepping, work)
        self._left_because = ""

    def outcomes(self) -> dict[str, Outcome]:
        return self._work.outcomes(self._left_because, self._waves.halted() or CROWDED.detail)

    def run(self, moves: Sequence[Move], snapshot: Snapshot) -> None:
        """Raises FailedError or RefusedError when it must stop writing. `outcomes` still holds."""
        self._work.queued = {move.node: move for move in moves}
        self._work.looked = snapshot.time
        try:
            self._loop(snapshot)
        except RefusedError:
            self._left_because = "the fleet was frozen"
            self._waves.requeue_untouched()
            self._see_steps_out()
            raise
        self._see_steps_out()

    def _see_steps_out(self) -> None:
        """A playbook that is cut short may leave its node worse off than one that ends."""
        while self._stays_for_steps() and self._run.lock.held():
            self._run.cluster.clock.advance(POLL_S)
            with suppress(RefusedError):
                self.mover.collect()

    def _stays_for_steps(self) -> bool:
        return bool(self._stepping.running) and not self._run.pace.loops

    def _loop(self, snapshot: Snapshot) -> None:
        clock = self._run.cluster.clock
        deadline = clock.time + timedelta(seconds=self._run.pace.wait_s)
        switches = Switches(self._run.cluster, snapshot)
        self.mover.collect()
        self._waves.begin([self._work.queued[name] for name in self._conflicts(snapshot)], snapshot)
        while True:
            if self.mover.collect() and self._is_outdated(switches):
                return
            if self.mover.take_steps() or (
                not self._settling("steady") and self._waves.begin_next(snapshot)
            ):
                continue
            left, pause = (deadline - clock.time).total_seconds(), self._pause()
            if self._settling("steady") or self._settling("answering"):
                clock.advance(min(pause, 2))
                self._look_again()
            elif self._run.cluster.steps and self._run.cluster.steps.has_news:
                continue
            elif self._stays_for_steps() or (
                self._work.trips and left > 0 and not self._run.pace.stopping()
            ):
                self._doze(pause if self._stepping.running else min(pause, left))
                self._look_again()
                if self._is_outdated(switches):
                    return
            else:
                return

    def _pause(self) -> float:
        """A tenth of the time since the last step: quick at first, and light on a long wait."""
        now = self._run.cluster.clock.time
        last = max((trip.stepped for trip in self._work.trips.values()), default=now)
        return min(max((now - last).total_seconds() / 10, SHORTEST_PAUSE_S), LONGEST_PAUSE_S)

    def _conflicts(self, snapshot: Snapshot) -> list[str]:
        return [n.name for n in snapshot.nodes if n.conflict and n.name in self._work.queued]

    def _is_outdated(self, switches: Switches) -> bool:
        self._left_because = self._outdated(switches)
        return bool(self._left_because)

    def _outdated(self, switches: Switches) -> str:
        """Why a plan that has been waited for may not go on."""
        trips = self._work.trips.values()
        if switches.overturn([*(trip.planned for trip in trips), *self._work.queued.values()]):
            return "the schedule in force has changed"
        moving = (self.mover.next_step(trip) for trip in trips if trip.rest is None)
        ready = any(not (awaits_work(step) or is_stepping(step)) for step in moving)
        return self._run.pace.edited() if ready else ""

    def _settling(self, until: str) -> bool:
        is_brief = until == "answering" and self._run.pace.loops
        recently = self._run.cluster.clock.time - timedelta(
            seconds=ANSWER_S if is_brief else SETTLE_S
        )
        return any(
            trip.rest
            and trip.rest.until == until
            and trip.transition.touched
            and trip.stepped > recently
            for trip in self._work.trips.values()
        )

    def _doze(self, seconds: float) -> None:
        steps, running = self._run.cluster.steps, self._stepping.running
        self._work.report(
            f"steps: {len(running)}" if running else f"waiting for {len(self._work.trips)} to drain"
        )
        self._run.pace.waiting(len(self._work.over))
        tick = POLL_S if running else 1
        while seconds > 0 and (running or not self._run.pace.stopping()):
            if steps and steps.has_news:
                return
            self._run.cluster.clock.advance(min(seconds, tick))
            seconds -= tick

    def _look_again(self) -> None:
        self._run.lock.check()
        # A node that is rebooting would keep us waiting for its answer.
        names = [
            name
            for name in (*self._work.trips, *self._work.queued)
            if name not in self._stepping.running
        ]
        look_again(self._run.cluster, self._run.survey, names)
        self._work.looked = self._run.cluster.clock.time
        for trip in self._work.trips.values():
            # A node that doesn't answer for a moment is still worth waiting for.
            is_known = not any(each.unknown and not each.asleep for each in trip.view.values())
            if is_known or is_silent(trip.rest):
                trip.rest = None
                long = self._work.looked - trip.stepped > timedelta(seconds=REDRAIN_S)
                trip.transition.waited(trip.view, long=long)

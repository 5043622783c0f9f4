"""The simulated cluster's drivers: one that behaves as Slurm does, and one as a service."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from reconciler.drivers.interface import (
    Context,
    Driver,
    Observation,
    Sighting,
    Sightings,
    all_unknown,
    all_unread,
)
from reconciler.lifecycle import Action
from reconciler.model.errors import FailedError
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.remote.commands import Result
from reconciler.remote.presence import ASLEEP
from reconciler.simulation.seats import Seat
from reconciler.simulation.services import immovable, move_services
from reconciler.simulation.world import World, system_of


@dataclass(slots=True)
class Faults:
    unreadable: set[str] = field(default_factory=set)
    """Groups whose whole system can't be read or written."""
    failing: set[tuple[str, str]] = field(default_factory=set)
    """Pairs of a step and a node. The step fails and changes nothing."""
    unanswered: set[tuple[str, str]] = field(default_factory=set)
    """Pairs of a step and a node. The step takes effect, but its answer is lost."""
    step_s: float = 0
    """How long each of the site's steps takes."""
    logged_in: set[str] = field(default_factory=set)


class SimulatedService(Driver):
    def __init__(
        self, groups: Sequence[Group], context: Context, world: World, faults: Faults
    ) -> None:
        super().__init__(groups, context)
        self._world = world
        self._faults = faults
        self._first = groups[0]
        self._often_off = world.policy.intermittent
        self.system = system_of(self._first)

    @property
    def asks_nodes(self) -> bool:
        return not self.hosts_spares

    def observe(
        self, nodes: Sequence[str], answers: Sequence[Result], *, queue: bool
    ) -> Observation:
        if fault := self._outage():
            return all_unread(self.groups, fault)
        sightings = {name: self.sight(self._seat(name)) for name in self._known(nodes)}
        jobs = [job for job in self._world.jobs() if job.group in self.groups] if queue else []
        return Observation(sightings, jobs)

    def drain(self, moves: Sequence[Move]) -> Sightings:
        return self._step("drain", moves)

    def remove(self, moves: Sequence[Move]) -> Sightings:
        return self._step("remove", moves)

    def add(self, moves: Sequence[Move]) -> Sightings:
        return self._step("add", moves)

    def evict(self, moves: Sequence[Move]) -> Sightings:
        return self._step("evict", moves)

    def stop(self, moves: Sequence[Move]) -> Sightings:
        return self._step("stop", moves)

    def cut_off(self, moves: Sequence[Move]) -> Sightings:
        return self._step("cut_off", moves)

    def take(self, action: Action, move: Move, delay_s: float = 0) -> None:
        """One step for one node, with no faults. It takes work `delay_s` after an add."""
        seat = self._seat(move.node)
        match action:
            case "drain":
                self._world.drain(seat, move.destination)
            case "evict":
                self._evict(seat, move)
            case "stop":
                if all(task.job.group == move.source or task.scavenges for task in seat.tasks):
                    self._world.requeue(seat.tasks)
            case "remove":
                self._remove(seat)
            case "cut_off":
                self._world.cut_off(seat, move.cutoff)
            case "add":
                self._world.join(seat, move.destination, delay_s)

    def _remove(self, seat: Seat) -> None:
        if seat.group and self._world.policy.groups[seat.group].stops_at_once:
            self._world.requeue(seat.tasks)
        # Only a drained node is known to be busy. Any other is stopped, whatever it has taken on.
        if not seat.tasks or seat.open:
            self._world.leave(seat)

    def _evict(self, seat: Seat, move: Move) -> None:
        """Only the work of the group that the node is leaving, and scavengers."""
        leaving = [task for task in seat.tasks if task.job.group == move.source or task.scavenges]
        if move.source in self.groups and self.groups[move.source].driver.consolidates:
            leaving = [task for task in leaving if move.evict and not task.job.service]
            move_services(self._world, seat)
        if move.source in self.groups and self._world.policy.groups[move.source].requeue:
            self._world.requeue(leaving)
        else:
            self._world.kill(seat, leaving, "evicted without preempt: requeue")

    def _step(self, action: Action, moves: Sequence[Move]) -> Sightings:
        if fault := self._outage():
            return all_unknown((move.node for move in moves), FailedError(fault))
        seats = {move.node: self._seat(move.node) for move in moves}
        for move in moves:
            seat = seats[move.node]
            forced = move.cause == "retire" or (move.cause, action) == ("conflict", "drain")
            ours = forced or action == "cut_off" or (seat.reachable and not seat.held)
            if ours and self._answers(seat) and (action, move.node) not in self._faults.failing:
                self.take(action, move)
        # Schedulers don't wait for us: queued work starts as soon as there is room.
        self._world.run_until(self._world.now)
        return {name: self._read_back(action, seat) for name, seat in seats.items()}

    def _read_back(self, action: str, seat: Seat) -> Sighting:
        if (action, seat.node) in self._faults.unanswered:
            return Sighting(unknown=_LOST, error=_LOST)
        seen = self.sight(seat)
        failed = (action, seat.node) in self._faults.failing
        unread = "" if seen.asleep else seen.unknown
        return replace(seen, error="simulated failure" if failed else unread)

    def _outage(self) -> str:
        if self._faults.unreadable.isdisjoint(self.groups):
            return ""
        return f"{', '.join(self.groups)} can't be read: simulated outage"

    def _known(self, asked: Sequence[str]) -> Sequence[str]:
        return asked

    def _answers(self, seat: Seat) -> bool:
        return seat.reachable

    def _seat(self, node: str) -> Seat:
        return self._world.seat(node, self._first.name)

    def sight(self, seat: Seat) -> Sighting:
        if not self._answers(seat):
            asleep = seat.node in self._often_off
            return Sighting(unknown=ASLEEP if asleep else "no route to host", asleep=asleep)
        silent = "" if seat.reachable else "not responding"
        begun = seat.cutoff if seat.cutoff and seat.cutoff.begun else None
        return Sighting(
            groups=(seat.group,) if seat.group and seat.group in self.groups else (),
            open=seat.open and not begun,
            drained=seat.drained or bool(begun),
            fenced_for=begun.to or "" if begun else seat.fenced_for,
            refence="its cutoff ends soon" if begun else "",
            cutoff=seat.cutoff,
            busy=bool(seat.tasks),
            immovable=immovable(self._world, seat),
            held=seat.held or silent,
            absent=bool(silent) and not seat.held,
            cpus=seat.hardware.cpus,
            memory_mib=seat.hardware.memory_mib,
            gpus=seat.hardware.gpus,
            features=seat.hardware.features,
        )


class SimulatedSlurm(SimulatedService):
    hosts_spares = True

    def _known(self, asked: Sequence[str]) -> Sequence[str]:
        seats = self._world.seats
        return [*asked, *(name for name in self.context.fleet if self.system in seats[name])]

    def _answers(self, seat: Seat) -> bool:
        """The controller answers for a node that doesn't."""
        return True


def drivers_of(world: World, context: Context, faults: Faults) -> list[SimulatedService]:
    systems: dict[str, list[Group]] = {}
    for group in world.policy.groups.values():
        systems.setdefault(system_of(group), []).append(group)
    return [
        (SimulatedSlurm if groups[0].system else SimulatedService)(groups, context, world, faults)
        for groups in systems.values()
    ]


_LOST = "the answer was lost"

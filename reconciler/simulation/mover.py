"""Plans carried out in a replay, as a watch loop would, with what it remembers between cycles."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reconciler.drivers.interface import Context, Driver, Sighting
from reconciler.lifecycle import Step, Transition, Wait, next_step
from reconciler.model.errors import FailedError
from reconciler.model.frozen import frozen
from reconciler.model.plan import Move, Plan
from reconciler.model.progress import ended, progress_of, started
from reconciler.model.scale import Reading
from reconciler.model.snapshot import Lease, MoveTime, NodeState, Snapshot, State
from reconciler.model.steps import Progress, StagedStep
from reconciler.planner.guards.in_flight import in_flight_limit, next_wave
from reconciler.remote.commands import Command, Result
from reconciler.simulation.driver import Faults, drivers_of
from reconciler.simulation.seats import Hardware, Seat, takes_part
from reconciler.simulation.world import World, moment

HOUR_S = 3600


class Made(NamedTuple):
    """A move, at the time when the node had left its source."""

    time: float
    node: str
    source: str | None
    destination: str | None


@dataclass(slots=True)
class Memory:
    """Of one node."""

    group: str | None
    since: float | None = None
    idle_since: float | None = None
    lease: Lease | None = None


class _NoHosts:
    def run(self, commands: Sequence[Command]) -> list[Result]:
        return []


@frozen
class MoveTimes:
    """How long moves really take, whatever the policy that is replayed states."""

    usual_s: float
    into: Mapping[str, float] = field(default_factory=dict)
    """For the groups that differ."""

    def to(self, destination: str | None) -> float:
        return self.into.get(destination or "", self.usual_s)


class Mover:
    def __init__(self, world: World, move_s: float | MoveTimes, boot_s: float = 0) -> None:
        self.world, groups = world, world.policy.groups
        self._takes = move_s if isinstance(move_s, MoveTimes) else MoveTimes(move_s)
        self._measured = tuple(MoveTime(name, self._takes.to(name)) for name in groups)
        self.move_s = {name: group.move_time(self._measured) for name, group in groups.items()}
        """What the planner counts on."""
        self.memory = {
            name: Memory(next((seat.group for seat in seats.values() if seat.group), None))
            for name, seats in world.seats.items()
        }
        self.sizes = Counter(each.group for each in self.memory.values() if each.group)
        self.draining: dict[str, Move] = {}
        self.drained_at: dict[str, float] = {}
        """For each of `draining`, when its drain began."""
        self.recent: deque[float] = deque()
        """When the last hour's moves began."""
        self.made: list[Made] = []
        self.arriving: dict[str, Seat] = {}
        self.readings: dict[str, Reading] = {}
        self.cut_off: dict[str, Seat] = {}
        """It may hold some whose cutoff has gone since."""
        self.in_maintenance: dict[str, tuple[float, Progress]] = {}
        """Until when. All of a node's steps together take as long as a move."""
        self.off: dict[str, Progress] = {}
        self.boots = 0
        self._boot_s = boot_s
        self._booted: dict[str, float] = {}
        self._maintained: dict[str, tuple[str, ...]] = {}
        self._drivers = drivers_of(world, Context(_NoHosts(), world.fleet, {}), Faults())
        self._cursor: str | None = None
        self._limit = in_flight_limit(world.policy, world.fleet)
        self._hardware = {name: Hardware.of(node) for name, node in world.fleet.items()}
        self._absent = {name for name, node in world.fleet.items() if not takes_part(node)}
        self._timed: set[str | None] = {
            name
            for groups in world.policy.group_variants
            for name, group in groups.items()
            if group.minds_idleness
        }
        if world.policy.power:
            self._timed.add(None)
        self._states = {name: self._state(name) for name in world.fleet}

    def snapshot(self) -> Snapshot:
        world = self.world
        for name in [name for name, (end, _) in self.in_maintenance.items() if end <= world.now]:
            del self.in_maintenance[name]
            world.touched.add(name)
        self._look()
        while self.recent and self.recent[0] <= world.now - HOUR_S:
            self.recent.popleft()
        return Snapshot(
            time=moment(world.now),
            nodes=tuple(self._states.values()),
            jobs=tuple(world.jobs()),
            cursor=self._cursor,
            moves_last_hour=len(self.recent),
            applied_policy=world.policy.digest,
            simulated=True,
            scales=self._read_scales(),
            move_times=self._measured,
        )

    def _read_scales(self) -> tuple[Reading, ...]:
        """A group's value is the number of its tasks, running and queued."""
        world = self.world
        for group, scale in world.policy.scales.items():
            tasks = sum(job.group == group for job in world.jobs())
            lows = self.readings[group].lows if group in self.readings else ()
            self.readings[group] = scale.reading(group, tasks, lows, moment(world.now))
        return tuple(self.readings.values())

    def apply(self, plan: Plan) -> bool:
        """Do all that can be done now. False when that was nothing."""
        before = (len(self.made), dict(self.draining), len(self.in_maintenance))
        queued: Sequence[Move] = (*plan.moves, *plan.repairs)
        waiting = turns = 0
        while wave := next_wave(queued, waiting, self._limit):
            # Only one wave is out of service at a time, so each waits for the one before.
            turns += any(move.in_flight and not (move.busy or move.due) for move in wave)
            for move in wave:
                turn = max(turns, 1) if move.in_flight and not move.due else 1
                waiting += not (
                    self._carry(move, self._takes.to(move.destination) * turn) or move.at_once
                )
            begun = {move.node for move in wave}
            queued = [move for move in queued if move.node not in begun]
        if plan.moves:
            self._cursor = plan.cursor or self._cursor
        if self._timed:
            self._look()
        marked = any(move.cause in ("prepare", "power_off", "power_on") for move in plan.repairs)
        return marked or before != (len(self.made), self.draining, len(self.in_maintenance))

    def _look(self) -> None:
        for name in self.world.touched:
            self._states[name] = self._state(name)
        self.world.touched.clear()

    def _carry(self, move: Move, delay_s: float) -> bool:
        """False while it waits for the node's work."""
        world, node, destination = self.world, move.node, move.destination
        if not (move.started or move.at_once) and move.source != destination:
            self.recent.append(world.now)
        world.touched.add(node)
        seats = world.seats[node]
        drivers = [driver for driver in self._drivers if driver.system in seats]
        began = self.drained_at.get(node, world.now)
        overdue = move.timeout_s is not None and began + move.timeout_s <= world.now
        early = bool(move.due and move.due > moment(world.now))
        progress = progress_of(move, self.off.get(node), world.policy)
        if progress and progress.power == "on":
            del self.off[node]
            self._booted[node], self.boots = world.now + self._boot_s, self.boots + 1
        delay_s += max(0, self._booted.get(node, 0) - world.now) if self._booted else 0
        transition = Transition(move, overdue=overdue, early=early, progress=progress)
        view: dict[Driver, Sighting] = {each: each.sight(seats[each.system]) for each in drivers}
        while True:
            step = next_step(transition, view, world.policy)
            if isinstance(step, StagedStep) and transition.progress:
                world.take_step(node, step.label)
                begun = started(transition.progress, step, world.policy)
                transition.progress = ended(begun, step, world.policy)
                view = {driver: driver.sight(seats[driver.system]) for driver in drivers}
                continue
            if not isinstance(step, Step):
                break
            driver = drivers[list(view).index(step.driver)]
            driver.take(step.action, move, delay_s)
            if step.action == "cut_off":
                self.cut_off[node] = seats[driver.system]
            transition.took(step, view[driver])
            view[driver] = driver.sight(seats[driver.system])
        if isinstance(step, Wait):
            self.drained_at[node], earlier = began, self.draining.get(node)
            if not earlier or (earlier.destination, earlier.timeout_s) != (
                destination,
                move.timeout_s,
            ):
                self.draining[node] = move
            return False
        assert not isinstance(step, StagedStep)
        if step.state != "done":
            raise FailedError(f"The replay could not move {node}: {step.detail}")
        self.draining.pop(node, None)
        self.drained_at.pop(node, None)
        if transition.progress and transition.progress.is_off:
            self.off[node] = transition.progress
        if move.maintenance and transition.progress:
            self._maintained[node] = (*self._maintained.get(node, ()), move.maintenance)
            self.in_maintenance[node] = world.now + delay_s, transition.progress
            if destination:
                self.arriving[node] = world.seat(node, destination)
        self._arrive(move, delay_s)
        return True

    def _arrive(self, move: Move, delay_s: float) -> None:
        world, node, destination = self.world, move.node, move.destination
        source = self.memory[node].group
        if source == destination:
            return
        self.memory[node] = Memory(destination, world.now + delay_s, lease=move.lease)
        self.made.append(Made(world.now, node, source, destination))
        self.arriving.pop(node, None)
        if source:
            self.sizes[source] -= 1
        if destination:
            self.sizes[destination] += 1
            self.arriving[node] = world.seat(node, destination)

    def _is_scavenged(self, name: str) -> bool:
        world = self.world
        partitions = (group for group in world.policy.groups.values() if group.system)
        if not (world.scavengers and any(name in group.owns for group in partitions)):
            return False
        return all(task.scavenges for seat in world.seats[name].values() for task in seat.tasks)

    def _state(self, name: str) -> NodeState:
        memory, hardware, move = self.memory[name], self._hardware[name], self.draining.get(name)
        busy, cutoff = False, None
        for seat in self.world.seats[name].values():
            busy, cutoff = busy or bool(seat.tasks), cutoff or seat.cutoff
        scavenged = busy and bool(memory.group) and not move and self._is_scavenged(name)
        if (busy and not scavenged) or move or memory.group not in self._timed or name in self.off:
            memory.idle_since = None
        elif memory.idle_since is None:
            memory.idle_since = max(self.world.now, memory.since or self.world.now)
        begun = cutoff if cutoff and cutoff.begun and memory.group else None
        state: State = "draining" if move or begun else "busy" if busy else "idle"
        state = "off" if name in self.off else state
        return NodeState(
            name,
            "held" if name in self._absent else state,
            memory.group,
            hardware.cpus,
            hardware.memory_mib,
            hardware.gpus,
            features=hardware.features,
            block=hardware.block,
            since=None if memory.since is None else moment(memory.since),
            idle_since=None if memory.idle_since is None else moment(memory.idle_since),
            to=move.destination if move else begun.to if begun else None,
            empty=state == "draining" and not busy,
            cutoff=cutoff,
            scavenged=scavenged and state == "busy",
            draining_since=moment(self.drained_at[name]) if move else None,
            lease=memory.lease,
            progress=self.in_maintenance[name][1]
            if name in self.in_maintenance
            else self.off.get(name),
            maintained=self._maintained.get(name, ()),
        )

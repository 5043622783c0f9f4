"""The `threshold` reference: an autoscaler that gives idle nodes to the oldest waiting job."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from heapq import merge
from itertools import chain, islice
from math import inf
from operator import attrgetter

from reconciler.model.backtest import Autoscaler
from reconciler.simulation.controller import Controller, Timing
from reconciler.simulation.mover import Made
from reconciler.simulation.scheduler import BACKFILL_DEPTH
from reconciler.simulation.seats import Hardware, Room, Seat, Task
from reconciler.simulation.world import World


class Threshold(Controller):
    """It drains no busy node, requeues scavengers, and is paced by no guard."""

    def __init__(self, world: World, settings: Autoscaler, timing: Timing) -> None:
        super().__init__(world, timing.interval_s)
        self._settings = settings
        self._takes = timing.move_times(world.policy)
        self._hardware = {name: Hardware.of(node) for name, node in world.fleet.items()}
        self._homes: dict[str, Seat] = {
            name: seat for name in world.fleet for seat in world.seats[name].values() if seat.group
        }
        self._idle = dict.fromkeys(world.fleet, -inf)
        """Since when. For a node on its way, that is when it will be ready."""
        self._arriving: Counter[tuple[float, str]] = Counter()
        self.made = []
        self.sizes = Counter(seat.group for seat in self._homes.values() if seat.group)

    def notice(self) -> None:
        world = self._world
        for name in world.touched:
            if (seat := self._homes.get(name)) and seat.free.tasks:
                self._idle.pop(name, None)
            else:
                self._idle.setdefault(name, world.now)
        world.touched.clear()
        if self._idle and self._queued():
            self.next = min(self.next, self._cycle_from(world.now))

    def run(self) -> None:
        self.notice()
        now, idle_s = self._world.now, self._settings.idle_s
        for name, group in self._claims().items():
            if self._group_of(name) != group:
                self._move(name, group)
        ripe = (since + idle_s for since in self._idle.values() if since + idle_s > now)
        soonest = min(ripe, default=inf) if self._queued() else inf
        self.next = soonest if soonest == inf else self._cycle_from(soonest)

    def losses(self) -> Iterator[tuple[str | None, float]]:
        for ready_at, group in list(self._arriving):
            if ready_at > self._world.now:
                yield group, self._arriving[ready_at, group]
            else:
                del self._arriving[ready_at, group]

    def _claims(self) -> dict[str, str]:
        """The group that each idle node is wanted in, with the oldest job served first."""
        world, hardware = self._world, self._hardware
        latest = world.now - self._settings.idle_s
        # Plain nodes go first, which leaves GPUs and memory to the jobs that need them.
        ranked = ((hardware[n].gpus, hardware[n].memory_mib, at, n) for n, at in self._idle.items())
        unclaimed = {name: self._group_of(name) for *_, name in sorted(ranked)}
        takeable = {name: None for name in unclaimed if self._idle[name] <= latest}
        rooms: dict[str, dict[str, Room]] = defaultdict(dict)
        claims, unserved = {}, set()
        for task in self._waiting():
            job, group = task.job, task.job.group
            if not takeable:
                break
            if (group, task.shape) in unserved:
                continue
            may_join = world.policy.groups[group].nodes
            choices = chain(
                (name for name, room in rooms[group].items() if room.holds(job)),
                (name for name, home in unclaimed.items() if home == group),
                (name for name in takeable if unclaimed[name] != group and name in may_join),
            )
            found = list(islice((name for name in choices if hardware[name].suits(job)), job.nodes))
            if len(found) < job.nodes:
                unserved.add((group, task.shape))
                found = found if self._settings.gathers else []
            for name in found:
                size, claims[name] = hardware[name], group
                unclaimed.pop(name, None)
                takeable.pop(name, None)
                room = rooms[group].setdefault(name, Room(size.cpus, size.memory_mib, size.gpus))
                room.charge(job, size, 1)
                if not room.cpus:
                    del rooms[group][name]
        return claims

    def _waiting(self) -> Iterator[Task]:
        queues = (each.queue[:BACKFILL_DEPTH] for each in self._world.schedulers.values())
        return iter(merge(*queues, key=attrgetter("serial")))

    def _group_of(self, name: str) -> str | None:
        return self._homes[name].group if name in self._homes else None

    def _move(self, name: str, group: str) -> None:
        world, source = self._world, self._group_of(name)
        for seat in world.seats[name].values():
            if seat.open:
                world.requeue(seat.tasks)
                world.drain(seat, group)
                world.leave(seat)
        self._homes[name] = seat = world.seat(name, group)
        world.join(seat, group, self._takes.to(group))
        self._idle[name] = seat.ready_at
        self._arriving[seat.ready_at, group] += 1
        self.made.append(Made(world.now, name, source, group))
        self.sizes[group] += 1
        if source:
            self.sizes[source] -= 1

"""A scavenger partition: its jobs fill whatever room is left, and are requeued to make way.

They are no demand, and no group's scheduler counts them. But a drain waits for them.
"""

from bisect import insort
from collections.abc import Callable, Hashable
from itertools import islice
from operator import attrgetter

from reconciler.simulation.scheduler import BACKFILL_DEPTH
from reconciler.simulation.seats import Room, Seat, Task


class Scavengers:
    def __init__(self) -> None:
        self.queue: list[Task] = []
        self.running = 0
        self._vacancies: dict[Seat, Room] = {}
        self._stirred = False

    def enqueue(self, task: Task) -> None:
        insort(self.queue, task, key=attrgetter("serial"))
        self._stirred = True

    def offer(self, seat: Seat, now: float) -> None:
        """Take note of a node as it is now."""
        is_usable = seat.hosts_spares and seat.open and seat.reachable and seat.ready_at <= now
        if is_usable and (room := _left(seat)).cpus > 0:
            self._vacancies[seat] = room
            self._stirred = True
        else:
            self._vacancies.pop(seat, None)

    def dispatch(self, now: float, start: Callable[[Task, list[Seat]], None]) -> None:
        """Oldest first, and with no reservations. `start` must `offer` the seats again."""
        crowded: set[tuple[Hashable, float]] = set()
        for task in self.queue[:BACKFILL_DEPTH] if self._stirred else ():
            if not self._vacancies:
                break
            if (task.shape, task.limit_s) in crowded:
                continue
            fitting = (
                seat
                for seat, room in self._vacancies.items()
                if room.holds(task.job) and task.may_use(seat) and seat.takes(task, now)
            )
            if len(seats := list(islice(fitting, task.job.nodes))) == task.job.nodes:
                self.queue.remove(task)
                start(task, seats)
            else:
                crowded.add((task.shape, task.limit_s))
        self._stirred = False


def in_the_way(seat: Seat) -> Task | None:
    """The scavenger that started last, while the node has more work than it can hold."""
    room = _left(seat)
    if min(room.cpus, room.memory_mib, room.gpus) >= 0:
        return None
    return next((task for task in reversed(seat.tasks) if task.scavenges), None)


def _left(seat: Seat) -> Room:
    room = seat.free.copy()
    for task in seat.tasks:
        if task.scavenges:
            room.charge(task.job, seat.hardware, 1)
    return room

"""One group's scheduler: first come, first served, with EASY backfilling.

The first job that must wait gets a reservation. A later job may go ahead of it only if it will have
ended by then, or keeps off the reserved nodes. A job too wide for the group reserves nothing.
A node with a cutoff takes only the jobs that will have ended by then.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from itertools import chain, islice
from math import inf
from operator import itemgetter

from reconciler.model.snapshot import Job
from reconciler.simulation.seats import Room, Seat, Task

BACKFILL_DEPTH = 500
"""How far down the queue one pass looks, as Slurm's bf_max_job_test."""

_Entry = tuple[float, str]


class Scheduler:
    def __init__(self) -> None:
        self.queue: list[Task] = []
        self._members: dict[str, Seat] = {}
        """Those that are in service. Each is in one of the next two lists."""
        self._vacancies: list[_Entry] = []
        """Free CPUs and name, fullest first, so that small jobs leave whole nodes free."""
        self._occupied: list[_Entry] = []
        """The earliest time at which it could have room, and name."""
        self._limited: set[str] = set()
        """Members that refuse some tasks for their length."""
        self._listed: dict[str, tuple[list[_Entry], _Entry]] = {}

    def enqueue(self, task: Task) -> None:
        insort(self.queue, task, key=lambda each: (-each.job.priority, each.serial))

    def withdraw(self, seat: Seat) -> None:
        if self._members.pop(seat.node, None):
            self._limited.discard(seat.node)
            entries, entry = self._listed.pop(seat.node)
            del entries[bisect_left(entries, entry)]

    def offer(self, seat: Seat, now: float) -> None:
        """Take note of a member as it is now."""
        self.withdraw(seat)
        if not (seat.open and seat.reachable):
            return
        if seat.ready_at > now:
            entries, key = self._occupied, seat.ready_at
        elif seat.free.cpus > 0:
            entries, key = self._vacancies, seat.free.cpus
        else:
            entries, key = self._occupied, min(task.due for task in seat.tasks)
        self._members[seat.node] = seat
        if seat.is_limited:
            self._limited.add(seat.node)
        self._listed[seat.node] = entries, (key, seat.node)
        insort(entries, (key, seat.node))

    def has_enough(self) -> bool:
        """Whether every waiting task could have empty nodes to itself, once they have arrived."""
        if not self.queue:
            return True
        if self._limited or len(self.queue) > len(self._members):
            return False
        empty = [seat for seat in self._members.values() if not seat.tasks]
        if len(empty) < sum(task.job.nodes for task in self.queue):
            return False
        shapes = {task.shape: task for task in self.queue}.values()
        return all(t.may_use(seat) and not t.job.one_block for t in shapes for seat in empty)

    def without_room(self, tasks: Iterable[Task]) -> Task | None:
        """The first of these one-node tasks that would find no room, were they started in turn."""
        rooms: dict[Seat, Room] = {}
        for task in tasks:
            fitting = [s for s, room in rooms.items() if room.holds(task.job) and task.may_use(s)]
            fitting += islice(self._fitting(task, {seat.node for seat in rooms}), 1)
            if not fitting:
                return task
            seat = min(fitting, key=lambda each: (rooms.get(each, each.free).cpus, each.node))
            rooms.setdefault(seat, seat.free.copy()).charge(task.job, seat.hardware, 1)
        return None

    def dispatch(self, now: float, start: Callable[[Task, list[Seat]], None]) -> None:
        """Call `start` for each task that can begin. It must `offer` the seats again."""
        when, reserved = inf, frozenset[str]()
        # Room only shrinks during a pass, so a shape that found none is not tried again,
        # unless a shorter task of that shape might suit a limited member.
        crowded: dict[tuple[Hashable, bool], float] = {}
        # A reservation is dear, and matters only once a later task could start.
        blocked: list[Task] = []
        for task in self.queue[:BACKFILL_DEPTH] if self._vacancies else ():
            if blocked and task.limit_s < crowded.get((task.shape, False), inf):
                for first in blocked if self._find(task, now, ()) else ():
                    when, reserved = self._reserve(first, now)
                    if reserved or first is blocked[-1]:
                        blocked = []
                        break
            outlasts = now + task.limit_s > when
            if task.limit_s >= crowded.get((task.shape, outlasts), inf):
                continue
            if seats := self._find(task, now, reserved if outlasts else ()):
                self.queue.remove(task)
                start(task, seats)
                if not self._vacancies:
                    return
            else:
                crowded[task.shape, outlasts] = task.limit_s if self._limited else 0
                if not reserved:
                    blocked.append(task)

    def _fitting(self, task: Task, excluded: Collection[str]) -> Iterator[Seat]:
        """The members with room for it, fullest first. None, if too few have the CPUs."""
        job, vacancies = task.job, self._vacancies
        first = bisect_left(vacancies, (job.cpus, ""))
        if len(vacancies) - first < job.nodes:
            return iter(())
        names = (vacancies[index][1] for index in range(first, len(vacancies)))
        seats = (self._members[name] for name in names if name not in excluded)
        return (seat for seat in seats if seat.free.holds(job) and task.may_use(seat))

    def _find(self, task: Task, now: float, reserved: Collection[str]) -> list[Seat]:
        job, fitting = task.job, self._fitting(task, reserved)
        if self._limited:
            fitting = (seat for seat in fitting if seat.takes(task, now))
        found = list(islice(fitting, job.nodes))
        if len(found) < job.nodes:
            return []
        if job.nodes > 1 and any(seat.hardware.block for seat in found):
            return _in_fewest_blocks([*found, *fitting], job)
        return found

    def _reserve(self, task: Task, now: float) -> tuple[float, frozenset[str]]:
        """When the task can start at the latest, and on which nodes. None, if it never can."""
        width = task.job.nodes
        members = chain(((-inf, name) for _, name in self._vacancies), self._occupied)
        if not task.job.one_block:
            return self._soonest(task, now, members if width <= len(self._members) else ())
        blocks = defaultdict(list)
        for earliest, name in members:
            blocks[self._members[name].hardware.block].append((earliest, name))
        options = (self._soonest(task, now, block) for block in blocks.values())
        return min(options, key=itemgetter(0), default=(inf, frozenset()))

    def _soonest(
        self, task: Task, now: float, members: Iterable[_Entry]
    ) -> tuple[float, frozenset[str]]:
        width = task.job.nodes
        times: list[_Entry] = []
        for earliest, name in members:
            if len(times) >= width and earliest > times[width - 1][0]:
                break
            if task.may_use(seat := self._members[name]):
                free = seat.free_by(task.job)
                if seat.takes(task, max(free, now)):
                    insort(times, (free, name))
        if len(times) < width:
            return inf, frozenset()
        when = times[width - 1][0]
        # Of those that are free by then, the last to be free leave the most to backfill on.
        in_time = [name for time, name in times if time <= when]
        return when, frozenset(in_time[-width:])


def _in_fewest_blocks(seats: list[Seat], job: Job) -> list[Seat]:
    """As Slurm's topology plugins choose: the smallest block that will do, else the largest."""
    blocks = defaultdict(list)
    for seat in seats:
        blocks[seat.hardware.block or seat.node].append(seat)
    by_size = sorted(blocks.values(), key=len)
    found: list[Seat] = []
    while lacks := job.nodes - len(found):
        enough = next((block for block in by_size if len(block) >= lacks), None)
        if job.one_block and not enough:
            return []
        found += (enough or by_size.pop())[:lacks]
    return found

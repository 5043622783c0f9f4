"""Nodes, schedulers and a clock. It does whatever it is told, and records the harm that follows."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import Literal

from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group, Policy
from reconciler.model.snapshot import CUTOFF_S, Cutoff, Job
from reconciler.simulation.scavengers import Scavengers, in_the_way
from reconciler.simulation.scheduler import Scheduler
from reconciler.simulation.seats import Hardware, Seat, Task, is_asleep


@frozen
class Harm:
    kind: Literal["job killed", "two systems", "outside drain lifted", "step in service"]
    node: str
    detail: str


def system_of(group: Group) -> str:
    return f"slurm on {','.join(group.system)}" if group.system else f"group {group.name}"


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class World:
    def __init__(self, policy: Policy, fleet: Fleet, now: float) -> None:
        self.now = now
        self.seats: dict[str, dict[str, Seat]] = {}
        """By node, then by system."""
        self.schedulers: dict[str, Scheduler] = defaultdict(Scheduler)
        self.running: dict[int, Task] = {}
        """The groups' tasks."""
        self.scavengers: Scavengers | None = None
        self.harm: list[Harm] = []
        self.steps: dict[str, list[str]] = defaultdict(list)
        """The site's steps that each node has been through."""
        self.off: set[str] = set()
        self.queue_entries: list[str] | None = []
        """What `simulated_queue` had at the last run. None if an older release saved this."""
        self.last_id = 0
        self.touched: set[str] = set()
        """The nodes that have changed since the reader last cleared this."""
        self.on_end: Callable[[Task], None] = lambda task: None
        self._serials = count()
        self._order = count()
        self._events: list[tuple[float, int, Task | Seat]] = []
        self._stirred: set[str] = set()
        self.adopt(policy, fleet)

    def adopt(self, policy: Policy, fleet: Fleet) -> None:
        """Go on under an edited policy or inventory. No node moves."""
        self.policy, self.fleet = policy, fleet
        self._owners = {node: policy.groups[name] for node, name in policy.owners().items()}
        for name in fleet:
            self.seats.setdefault(name, {})
        for rules in policy.group_variants:
            for group in rules.values():
                for name in group.nodes & fleet.keys():
                    self.seat(name, group.name)

    def seat(self, node: str, group: str) -> Seat:
        """The node in that group's system. A scheduler that is new to a node at work lends it."""
        rules, seats = self.policy.groups[group], self.seats[node]
        system = system_of(rules)
        if system not in seats:
            seat = Seat(node, system, Hardware.of(self.fleet[node]), bool(rules.system))
            seat.drained = seat.hosts_spares and any(each.group for each in seats.values())
            seat.reachable = all(each.reachable for each in seats.values())
            seat.reachable &= not is_asleep(self.fleet[node])
            seats[system] = seat
        return seats[system]

    def enrol(self, node: str, group: str) -> Seat:
        """Make a spare node a member from the start, lent by every other scheduler."""
        seat = self.seat(node, group)
        for other in self.seats[node].values():
            other.drained = other.hosts_spares and other is not seat
        self.join(seat, group)
        return seat

    def admit_scavengers(self) -> None:
        self.scavengers = Scavengers()
        for seats in self.seats.values():
            for seat in seats.values():
                self.scavengers.offer(seat, self.now)

    def drain(self, seat: Seat, destination: str | None = None) -> None:
        if seat.hosts_spares:
            seat.drained, seat.fenced_for = True, destination or ""
        seat.drained = seat.drained or seat.open
        self._lift_begun(seat)
        self.refresh(seat)

    def cut_off(self, seat: Seat, cutoff: Cutoff | None) -> None:
        """One that has begun goes on as the fence that it is."""
        if seat.cutoff and seat.cutoff.begun:
            self.drain(seat, seat.cutoff.to)
        seat.cutoff = cutoff
        if cutoff:
            for due in (cutoff.at.timestamp(), cutoff.at.timestamp() + CUTOFF_S):
                self._expect(max(due, self.now), seat)
        self.refresh(seat)

    def hold(self, node: str, reason: str) -> None:
        """An administrator drains a node where it works."""
        seats = self.seats[node].values()
        for seat in [each for each in seats if each.group] or seats:
            seat.held = f"drained by root: {reason}"
            self.refresh(seat)

    def leave(self, seat: Seat) -> None:
        """Out of its group. A scheduler keeps it drained, and a service stops with its work."""
        self._regroup(seat, None)
        seat.drained &= seat.hosts_spares
        if not seat.hosts_spares:
            self.kill(seat, seat.tasks, "its service was stopped")
        self.refresh(seat)

    def join(self, seat: Seat, group: str | None, delay_s: float = 0) -> None:
        """Into service in `group`, or in none. An administrator's drain survives only the last."""
        was_in_service = seat.in_service
        if group != seat.group:
            self._regroup(seat, group)
            seat.ready_at = self.now + delay_s
            if delay_s:
                self._expect(seat.ready_at, seat)
        seat.drained, seat.fenced_for = False, None
        self._lift_begun(seat)
        if group is not None:
            self._preempt(seat, self.policy.groups[group])
            if not was_in_service:
                self._check_holds(seat)
            seat.held = ""
        self._check_systems(seat)
        self.refresh(seat)

    def take_step(self, node: str, step: str) -> None:
        """One of the site's steps, any of which may reboot the node."""
        self.steps[node].append(step)
        for seat in self.seats[node].values():
            self.kill(seat, seat.tasks, step)
            if seat.open or seat.held:
                self.harm.append(Harm("step in service", node, step))

    def switch(self, node: str, *, on: bool) -> None:
        (self.off.discard if on else self.off.add)(node)
        for seat in self.seats[node].values():
            self.kill(seat, () if on else seat.tasks, "its node was switched off")
            seat.reachable = on
            self.refresh(seat)

    def requeue(self, tasks: Iterable[Task]) -> None:
        """Send running work back to its queue, to run again from its beginning."""
        for task in list(tasks):
            self._stop(task)
            task.job = replace(task.job, state="pending", started=None, runs_on=())
            self._enqueue(task)

    def refresh(self, seat: Seat) -> None:
        """To be called after any change to a seat."""
        self.touched.add(seat.node)
        if seat.hosts_spares:
            owner = self._owners.get(seat.node)
            seat.longest_s = (owner and owner.longest_job_s(seat.group)) or inf
        if seat.group is not None:
            self.schedulers[seat.group].offer(seat, self.now)
            self._stirred.add(seat.group)
        if self.scavengers:
            self.scavengers.offer(seat, self.now)

    def submit(self, job: Job, runtime_s: float, only_on: frozenset[str] | None = None) -> None:
        """Queue one task. It starts, if it can, at the next `run_until`."""
        self._enqueue(Task(job, runtime_s, next(self._serials), only_on))

    def resume(self, job: Job, runtime_s: float, seats: Iterable[Seat], started: float) -> None:
        """Take in a task that is already running."""
        self._run(Task(job, runtime_s, next(self._serials)), seats, started)

    def jobs(self) -> list[Job]:
        pending = (task.job for each in self.schedulers.values() for task in each.queue)
        return [*(task.job for task in self.running.values()), *pending]

    @property
    def is_working(self) -> bool:
        return bool(self.running or (self.scavengers and self.scavengers.running))

    @property
    def next_event(self) -> float:
        return self._events[0][0] if self._events else inf

    def run_until(self, until: float) -> None:
        self._dispatch()
        while self.next_event <= until:
            self.pass_to(self.next_event)
            self._dispatch()
        self.now = until

    def pass_to(self, now: float) -> None:
        """Move the clock, no further than `next_event`, and start nothing yet."""
        self.now = now
        while self.next_event <= now:
            what = heappop(self._events)[2]
            if isinstance(what, Seat):
                self._age_cutoff(what)
                self.refresh(what)
            # A task that was requeued leaves its old end behind.
            elif what.seats and what.started + what.runtime_s <= now:
                self._stop(what)
                self.on_end(what)

    def _age_cutoff(self, seat: Seat) -> None:
        if seat.cutoff and (age_s := self.now - seat.cutoff.at.timestamp()) >= 0:
            seat.cutoff = replace(seat.cutoff, begun=True) if age_s < CUTOFF_S else None

    def _lift_begun(self, seat: Seat) -> None:
        if seat.cutoff and seat.cutoff.begun:
            seat.cutoff = None

    def _dispatch(self) -> None:
        for group in sorted(self._stirred):
            self.schedulers[group].dispatch(self.now, self._start)
        if self.scavengers:
            self.scavengers.dispatch(self.now, self._start)
        self._stirred.clear()

    def _enqueue(self, task: Task) -> None:
        if self.scavengers and task.scavenges:
            self.scavengers.enqueue(task)
        else:
            self.schedulers[task.job.group].enqueue(task)
            self._stirred.add(task.job.group)

    def _start(self, task: Task, seats: list[Seat]) -> None:
        self._run(task, seats, self.now)

    def _run(self, task: Task, seats: Iterable[Seat], started: float) -> None:
        task.seats, task.started = tuple(seats), started
        names = tuple(seat.node for seat in task.seats)
        task.job = replace(task.job, state="running", started=moment(started), runs_on=names)
        if self.scavengers and task.scavenges:
            self.scavengers.running += 1
        else:
            self.running[task.serial] = task
        self._expect(started + task.runtime_s, task)
        for seat in task.seats:
            seat.tasks.append(task)
            if not task.scavenges:
                seat.free.charge(task.job, seat.hardware, 1)
            while self.scavengers and (scavenger := in_the_way(seat)):
                self.requeue([scavenger])
            self.refresh(seat)

    def _stop(self, task: Task) -> None:
        if self.scavengers and task.scavenges:
            self.scavengers.running -= 1
        else:
            del self.running[task.serial]
        for seat in task.seats:
            seat.tasks.remove(task)
            if not task.scavenges:
                seat.free.charge(task.job, seat.hardware, -1)
            self.refresh(seat)
        task.seats = ()

    def _expect(self, when: float, what: Task | Seat) -> None:
        heappush(self._events, (when, next(self._order), what))

    def _regroup(self, seat: Seat, group: str | None) -> None:
        if seat.group is not None:
            self.schedulers[seat.group].withdraw(seat)
            self._stirred.add(seat.group)
        seat.group = group

    def kill(self, seat: Seat, tasks: Iterable[Task], how: str) -> None:
        for task in list(tasks):
            self._stop(task)
            self.harm.append(Harm("job killed", seat.node, f"job {task.job.id}: {how}"))

    def _preempt(self, seat: Seat, group: Group) -> None:
        if group.exclusive:
            strangers = (task for task in seat.tasks if task.job.group != group.name)
            self.kill(seat, strangers, f"preempted by {group.name}")

    def _check_holds(self, seat: Seat) -> None:
        for each in self.seats[seat.node].values():
            if each.held:
                self.harm.append(Harm("outside drain lifted", seat.node, each.held))

    def _check_systems(self, seat: Seat) -> None:
        claims = [each for each in self.seats[seat.node].values() if each.open or each.tasks]
        if len(claims) > 1 and any(each.in_service or each.tasks for each in claims):
            systems = " and ".join(sorted(each.system for each in claims))
            self.harm.append(Harm("two systems", seat.node, systems))

"""The watch loop of a replay. It asks the planner only when the answer could have changed."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from math import inf

from reconciler.model.errors import FailedError
from reconciler.model.plan import Plan
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Job
from reconciler.planner.passes.recall import SCHEDULING_S
from reconciler.planner.plan import decide
from reconciler.planner.state import State
from reconciler.planner.state.outlook import Outlook
from reconciler.planner.state.schedules import (
    SCHEDULED,
    boundaries,
    in_force_at,
    longest_prepare,
    under,
)
from reconciler.planner.state.urgency import Urgency
from reconciler.simulation.controller import Controller, PowerUse, Switched
from reconciler.simulation.mover import HOUR_S, Mover
from reconciler.simulation.seats import takes_part
from reconciler.simulation.world import World, moment

_FOLLOW_WAITING_WORK = ("static", "deadline", "fair_share")
"""With nothing queued, these move nothing just because running work has ended."""


def arrange(world: World) -> None:
    """Before the first job, and for free: static splits and minimums."""
    mover, policy = Mover(world, move_s=0), replace(world.policy, power=None)
    policy = replace(policy, maintenance=(), guards=replace(policy.guards, per_hour=None))
    mover.apply(_plan(policy, mover)[0])


class Cycles(Controller):
    def __init__(self, mover: Mover, interval_s: float, *, skip: bool = True) -> None:
        super().__init__(world := mover.world, interval_s)
        self.mover, self.made, self.sizes = mover, mover.made, mover.sizes
        self._skip = skip
        self._usable = sum(map(takes_part, world.fleet.values()))
        self._schedule = in_force_at(world.policy, moment(world.now))
        self._changed = True
        self._calm = False
        """The last plan was empty, and so is the next, as long as nothing is queued."""
        self._alarm = inf
        self._only_for_jobs = skip and _moves_only_for_jobs(world.policy)
        self._is_done = False
        """All of the last plan has been carried out."""
        self._awaiting: set[str] = set()
        """The groups in which a job waits for the group's own nodes."""

    def notice(self) -> None:
        if not self._calm or self._queued():
            self._changed = True
            self.next = min(self.next, self._cycle_from(self._world.now))

    def run(self) -> None:
        world = self._world
        schedule = in_force_at(world.policy, moment(world.now))
        is_boundary, self._schedule = schedule is not self._schedule, schedule
        if is_boundary:
            self._judge(self._replan())
        elif self._is_done and all(each.has_enough() for each in world.schedulers.values()):
            self._changed, self._calm, self._alarm = False, not self._queued(), inf
        elif self._changed or self._alarm <= world.now or not self._skip:
            self._replan()
        following = self._cycle_from(world.now + self._interval_s / 2)
        if self._changed or world.policy.schedules or not self._skip:
            self.next = following
        else:
            self.next = inf if self._alarm == inf else max(following, self._cycle_from(self._alarm))

    def losses(self) -> Iterator[tuple[str | None, float]]:
        """A node with a cutoff does take work, so it counts only while a job waits in its group."""
        world, mover = self._world, self.mover
        if not (mover.arriving or mover.cut_off or mover.draining):
            return
        for name in [name for name, seat in mover.arriving.items() if seat.ready_at <= world.now]:
            del mover.arriving[name]
        mover.cut_off = {name: seat for name, seat in mover.cut_off.items() if seat.cutoff}
        bound_for = {
            name: seat.cutoff.to
            for name, seat in mover.cut_off.items()
            if seat.cutoff and seat.group and world.schedulers[seat.group].queue
        }
        bound_for |= {name: seat.group for name, seat in mover.arriving.items()}
        bound_for |= {name: move.destination for name, move in mover.draining.items()}
        for name, group in bound_for.items():
            seats = world.seats[name].values()
            yield group, min(seat.free.cpus / seat.hardware.cpus for seat in seats)

    def count_power(self, use: PowerUse, seconds: float) -> None:
        world, mover = self._world, self.mover
        if world.policy.power:
            busy = {seat.node for task in world.running.values() for seat in task.seats}
            use.idle_node_s += (self._usable - len(busy)) * seconds
            use.off_node_s += len(mover.off) * seconds
            use.boots = mover.boots

    def _judge(self, decided: Plan) -> None:
        for move in (*decided.moves, *decided.deferred):
            if move.cause in SCHEDULED and not (move.due and move.due > decided.time):
                seats, to = self._world.seats[move.node].values(), move.destination
                tasks = (task for seat in seats for task in seat.tasks if not task.scavenges)
                is_free = all(to in (None, task.job.group) for task in tasks)
                is_there = self.mover.memory[move.node].group == to
                self.switched.append(Switched(move.source, is_there and is_free))

    def _replan(self) -> Plan:
        rules = under(self._world.policy, self._schedule)
        pools = rules.pools.values()
        queued = self._queued()
        decided, state = _plan(self._world.policy, self.mover)
        self._awaiting = {state.jobs.queue[rank].group for rank in state.record.own_starts}
        self.plans += 1
        # A plugin may do anything with the time that it is shown.
        self._changed = self.mover.apply(decided) or any(pool.plugin for pool in pools)
        # What a scale wants is always due an `sla` from now, so time alone lets a job overtake it.
        self._changed |= queued and bool(rules.scales)
        unfinished = self.mover.draining or decided.deferred or decided.stuck
        self._is_done = self._only_for_jobs and not unfinished
        self._calm = (
            not (queued or rules.scales or self._changed or decided.moves or decided.deferred)
            and not (decided.prepared or rules.power)
            and all(pool.algorithm in _FOLLOW_WAITING_WORK for pool in pools)
            and _keeps_idle_nodes(rules)
        )
        if self._calm or self._changed:
            self._alarm = inf
        else:
            self._alarm = min((at for at in self._expiries() if at > self._world.now), default=inf)
        self._alarm = min([self._alarm, *self._preparations(decided)])
        return decided

    def _preparations(self, decided: Plan) -> list[float]:
        """When one begins, or a drain for one. They are looked for a day ahead."""
        policy, now = self._world.policy, decided.time
        if not (ahead := longest_prepare(policy)):
            return []
        tomorrow = now + timedelta(days=1)
        times = [each.prepares_from for each in boundaries(policy, now, tomorrow + ahead)]
        times += (each.drains_at for each in decided.prepared if each.drains_at)
        if policy.power:
            times += (e.at - timedelta(seconds=policy.power.timeout_s) for e in decided.prepared)
        return [time.timestamp() for time in (*times, tomorrow) if time > now]

    def _expiries(self) -> Iterator[float]:
        """The moments at which time alone can change a plan."""
        rules = under(self._world.policy, self._schedule)
        if rules.guards.per_hour is not None and self.mover.recent:
            yield self.mover.recent[0] + HOUR_S
        urgency = Urgency(rules.groups, moment(self._world.now))
        pending = [task.job for each in self._world.schedulers.values() for task in each.queue]
        yield from (self._world.now + seconds for seconds in urgency.turning_points(pending))
        yield from (self._world.now + seconds for seconds in self._outlooks(pending, urgency))
        for group, reading in self.mover.readings.items():
            cooldown_s = rules.scales[group].cooldown_s
            yield from (low.since.timestamp() + cooldown_s for low in reading.lows)
        yield from (until for until, _ in self.mover.in_maintenance.values())
        stay_s = rules.guards.min_stay or 0
        for memory in self.mover.memory.values():
            if memory.since is not None and memory.since + stay_s > self._world.now:
                yield memory.since + stay_s
            if memory.lease:
                yield memory.lease.until.timestamp()
            if rules.power and not memory.group and memory.idle_since is not None:
                yield memory.idle_since + (rules.power.off_after_s or 0)
            if memory.group and memory.idle_since is not None:
                home = rules.groups[memory.group]
                yield memory.idle_since + (home.idle_timeout_s or 0)
                if home.owns:
                    yield memory.idle_since + home.loans.after_s
        for name, move in self.mover.draining.items():
            yield self.mover.drained_at[name] + (move.timeout_s or 0)
        owners = {name for name, group in rules.groups.items() if group.owns}
        for job in pending if owners else ():
            if job.submitted and job.group in owners:
                yield job.submitted.timestamp() + SCHEDULING_S

    def _outlooks(self, pending: list[Job], urgency: Urgency) -> Iterator[float]:
        world = self._world
        for group in {job.group for job in pending if self.mover.move_s[job.group]}:
            outlook = Outlook(moment(world.now), self.mover.move_s[group])
            waiting = [job for job in pending if job.group == group]
            yield from map(outlook.patience, waiting, urgency.dues(waiting))
            running = (task.job for task in world.running.values() if task.job.group == group)
            for job in (*running, *waiting):
                # A step that is reached just now is passed a moment later.
                points = outlook.turning_points(job, is_awaited=group in self._awaiting)
                yield from (seconds or 1 for seconds in points)


def _moves_only_for_jobs(policy: Policy) -> bool:
    """Whether its plan is empty while every group has an empty node for each that its jobs want."""
    pools = policy.pools.values()
    return (
        len({(pool.nodes, frozenset(pool.groups)) for pool in pools}) == 1
        and all(pool.algorithm in ("deadline", "fair_share") for pool in pools)
        and policy.placement.target_load == 1
        and not (policy.schedules or policy.scales or policy.maintenance)
        and _keeps_idle_nodes(policy)
    )


def _keeps_idle_nodes(policy: Policy) -> bool:
    groups = policy.groups.values()
    return all(g.idle_timeout_s is None and not (g.owns or g.headroom) for g in groups)


def _plan(policy: Policy, mover: Mover) -> tuple[Plan, State]:
    decided, state = decide(policy, mover.world.fleet, mover.snapshot())
    if decided.problems:
        messages = "\n".join(problem.message for problem in decided.problems)
        raise FailedError(f"At {decided.time:%Y-%m-%d %H:%M} UTC of the replay: {messages}")
    return decided, state

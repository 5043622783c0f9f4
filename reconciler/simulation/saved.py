"""The simulated cluster between two runs."""

import time
from pathlib import Path

import msgspec

from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Cutoff, Job
from reconciler.simulation.seats import Hardware, Seat, is_asleep
from reconciler.simulation.world import World


@frozen
class _Seat:
    node: str
    system: str
    hosts_spares: bool
    group: str | None
    drained: bool
    held: str
    fenced_for: str | None = None
    cutoff: Cutoff | None = None


@frozen
class _Task:
    job: Job
    runtime_s: float
    started: float
    system: str | None
    """None while it waits."""


@frozen
class _Saved:
    now: float
    wall_clock: float
    seats: list[_Seat]
    tasks: list[_Task]
    off: tuple[str, ...] = ()
    queue_entries: list[str] | None = None
    last_id: int | None = None


def save(world: World, path: Path) -> None:
    seats = [
        _Seat(
            seat.node,
            seat.system,
            seat.hosts_spares,
            seat.group,
            seat.drained,
            seat.held,
            seat.fenced_for,
            cutoff=seat.cutoff,
        )
        for systems in world.seats.values()
        for seat in systems.values()
    ]
    queued = (task for scheduler in world.schedulers.values() for task in scheduler.queue)
    tasks = [
        _Task(task.job, task.runtime_s, task.started, task.seats[0].system if task.seats else None)
        for task in sorted((*world.running.values(), *queued), key=lambda task: task.serial)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    incoming = path.with_suffix(".new")
    off = tuple(sorted(world.off))
    saved = _Saved(world.now, time.time(), seats, tasks, off, world.queue_entries, world.last_id)
    incoming.write_bytes(msgspec.json.encode(saved))
    incoming.replace(path)


def restore(policy: Policy, fleet: Fleet, path: Path) -> World:
    """As it was saved, and then as much later as the wall clock says."""
    try:
        saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
    except msgspec.DecodeError as error:
        advice = f"is damaged ({error}). Delete its folder to start the simulated cluster afresh."
        raise InputError(Mistake(str(path), None, advice)) from error
    world = World(policy, fleet, saved.now)
    ids = (int(task.job.id) for task in saved.tasks if task.job.id.isdecimal())
    world.queue_entries, world.last_id = saved.queue_entries, saved.last_id or max(ids, default=0)
    world.seats = {name: {} for name in fleet}
    for each in saved.seats:
        if each.node in fleet:
            hardware = Hardware.of(fleet[each.node])
            seat = Seat(each.node, each.system, hardware, each.hosts_spares)
            seat.group, seat.drained, seat.held = each.group, each.drained, each.held
            seat.fenced_for = each.fenced_for
            seat.reachable = not is_asleep(fleet[each.node])
            world.seats[each.node][each.system] = seat
            world.cut_off(seat, each.cutoff)
    world.adopt(policy, fleet)
    for name in fleet.keys() & saved.off:
        world.switch(name, on=False)
    for task in saved.tasks:
        if task.system is None:
            world.submit(task.job, task.runtime_s)
        elif all(name in fleet for name in task.job.runs_on):
            seats = [world.seats[name][task.system] for name in task.job.runs_on]
            world.resume(task.job, task.runtime_s, seats, task.started)
    # At least a second, or the journal couldn't tell which of two quick runs came first.
    world.run_until(saved.now + max(1, round(time.time() - saved.wall_clock)))
    return world

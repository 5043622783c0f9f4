"""The simulated cluster as the inventory's `simulated_*` variables describe it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from reconciler.documents.units import parse_duration, parse_time
from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.model.fleet import Fleet
from reconciler.model.snapshot import Job
from reconciler.simulation.seats import Hardware, Seat, takes_part
from reconciler.simulation.world import World, moment

MAX_TASKS = 1_000_000
_QUEUED = re.compile(r"(\S+) +([0-9]{1,7}) *x *(\S+)(?: +(\S+))?")
_REPLICAS = re.compile(r"([0-9]{1,3})/([1-9][0-9]{0,2})")
_Readers = dict[str, Callable[[str, str], None]]

Members = Mapping[str, str]
"""The group of each node that has one."""


def seat_members(world: World, members: Members | None = None) -> None:
    """The start of a replay: no queue, and only the nodes that take part.

    `members` replace the inventory's. Those of a group that the policy lacks begin spare.
    """

    def join(node: str, group: str) -> None:
        if takes_part(world.fleet[node]):
            _join(world, node, group)

    if members is None:
        _each(world.fleet, {"simulated_group": join})
    for node, group in (members or {}).items():
        if node in world.fleet and group in world.policy.groups:
            join(node, group)


def time_set(fleet: Fleet) -> float | None:
    """The latest `simulated_time`, in seconds since the epoch."""
    times: list[float] = []
    _each(fleet, {"simulated_time": lambda _, text: times.append(parse_time(text).timestamp())})
    return max(times, default=None)


def begin(world: World) -> None:
    readers: _Readers = {
        "simulated_group": partial(_join, world),
        "simulated_busy": partial(_occupy, world),
        "simulated_services": partial(_serve, world),
        "simulated_held": world.hold,
    }
    _read_with_queue(world, readers)


def go_on(world: World) -> None:
    """Follows the edits since the last run: a later time, and new entries of the queue."""
    world.run_until(max(world.now, time_set(world.fleet) or 0))
    _read_with_queue(world, {})


def _read_with_queue(world: World, readers: _Readers) -> None:
    seen, before = set[str](), world.queue_entries
    entries, earlier = list[str](), Counter(before)

    def queue(node: str, text: str) -> None:
        # Many hosts inherit one value, which is still one queue.
        if text in seen:
            return
        seen.add(text)
        for entry in map(str.strip, text.split(",")):
            entries.append(entry)
            earlier[entry] -= 1
            if before is not None and earlier[entry] < 0:
                for job in _queued(world, entry):
                    world.submit(job, job.runtime_s)

    _each(world.fleet, readers | {"simulated_queue": queue})
    world.queue_entries = entries
    world.run_until(world.now)


def _each(fleet: Fleet, readers: _Readers) -> None:
    mistakes: dict[tuple[str, str], Mistake] = {}
    for variable, read in readers.items():
        for name, node in fleet.items():
            try:
                if value := node.vars.get(variable):
                    read(name, str(value))
            except ValueError as error:
                mistake = Mistake(f"{variable} of {name}", None, str(error))
                mistakes.setdefault((variable, str(error)), mistake)
    if mistakes:
        raise InputError(*mistakes.values())


def _group(world: World, name: str) -> str:
    groups = world.policy.groups
    if name not in groups:
        raise ValueError(f'the policy has no group "{name}".{did_you_mean(name, groups)}')
    return name


def _join(world: World, node: str, group: str) -> None:
    world.enrol(node, _group(world, group))


def _home(world: World, node: str) -> tuple[Seat, str]:
    for seat in world.seats[node].values():
        if seat.group:
            return seat, seat.group
    raise ValueError("it needs a simulated_group too.")


def _occupy(world: World, node: str, text: str) -> None:
    seat, group = _home(world, node)
    job = _job(world, group, seat.hardware, parse_duration(text), "user1")
    world.resume(job, job.runtime_s, [seat], world.now)


def _serve(world: World, node: str, text: str) -> None:
    seat, group = _home(world, node)
    match = _REPLICAS.fullmatch(text)
    if not match or int(match[1]) > int(match[2]) or seat.tasks:
        raise ValueError(
            f'"{text}" must be such as "2/4": two replicas, of four that would fill a node that '
            "has no other work."
        )
    size, fill = seat.hardware, int(match[2])
    for number in range(1, int(match[1]) + 1):
        job = Job(f"{group}-{node}-{number}", group, "pending", "user3", service=True)
        job = replace(job, cpus=size.cpus * 1000 // fill / 1000, gpus=size.gpus // fill)
        world.resume(job, 0, [seat], world.now)


def _queued(world: World, entry: str) -> Iterator[Job]:
    match = _QUEUED.fullmatch(entry)
    if not match or int(match[2]) > MAX_TASKS:
        raise ValueError(
            f'"{entry}" is not GROUP COUNTxDURATION [USER], such as "batch 4x2h ann", '
            f"with at most {MAX_TASKS:,} tasks."
        )
    group, runtime_s = _group(world, match[1]), parse_duration(match[3])
    nodes = sorted(world.policy.groups[group].nodes)
    if not nodes:
        raise ValueError(f"no node may join {group}.")
    smallest = min((Hardware.of(world.fleet[n]) for n in nodes), key=lambda each: each.cpus)
    for _ in range(int(match[2])):
        yield _job(world, group, smallest, runtime_s, match[4] or "user2")


def _job(world: World, group: str, fills: Hardware, runtime_s: float, user: str) -> Job:
    world.last_id += 1
    number, now = str(world.last_id), moment(world.now)
    return Job(number, group, "pending", user, cpus=fills.cpus, runtime_s=runtime_s, submitted=now)

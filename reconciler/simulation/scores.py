"""From the history of a replay to its figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from math import ceil, inf
from statistics import fmean
from typing import Literal, NamedTuple

from reconciler.model.backtest import SCAVENGER, Result, Scores, Timeline, Traffic, Worse
from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen
from reconciler.simulation.controller import Timing
from reconciler.simulation.replay import History, Steps
from reconciler.simulation.seats import Hardware
from reconciler.simulation.workload import Arrival
from reconciler.simulation.world import moment

SHORTEST_S = 10
"""Bounded slowdown takes any shorter job to be this long, as is usual."""
POINTS = 400
NOTICEABLE = 1.1
"""A wait is worse when it is this many times as long, and longer by more than a cycle."""


class _Capacity(NamedTuple):
    cpu_s: float
    gpu_s: float


@frozen
class Fate:
    arrival: Arrival
    wait_s: float
    """All the time until it ended but for its last run, so a requeued job's lost run counts."""
    started: bool
    late: bool

    @property
    def slowdown(self) -> float:
        runtime_s = self.arrival.runtime_s
        return max(1, (self.wait_s + runtime_s) / max(runtime_s, SHORTEST_S))


def fates(arrivals: Sequence[Arrival], history: History, slas: Mapping[str, float]) -> list[Fate]:
    """A job is late when it waits for longer than its group's `sla`."""
    last = _last(arrivals, history)
    found = []
    for arrival in arrivals:
        end = history.ends.get(arrival.job.id)
        if end is None:
            found.append(Fate(arrival, last - arrival.time, started=False, late=True))
        else:
            wait_s = max(0, round(end - arrival.time - arrival.runtime_s, 3))
            found.append(Fate(arrival, wait_s, True, wait_s > slas.get(arrival.job.group, inf)))
    return found


def result(
    everyone: Sequence[Fate], history: History, groups: Sequence[str], fleet: Fleet
) -> Result:
    arrivals = [fate.arrival for fate in everyone]
    start, end = arrivals[0].time, _last(arrivals, history)
    nodes, span_s = list(map(Hardware.of, fleet.values())), max(end - start, 1)
    cpus, gpus = sum(node.cpus for node in nodes), sum(node.gpus for node in nodes)
    capacity = _Capacity(max(cpus, 1) * span_s, max(gpus, 1) * span_s)
    by_group = _by(everyone, lambda fate: fate.arrival.job.group)
    scavengers = by_group.get(SCAVENGER, [])
    served = [fate for fate in everyone if fate.arrival.job.group != SCAVENGER]
    shown = [*groups, SCAVENGER] if scavengers else groups
    waits = sorted(fate.wait_s for fate in served)
    moves_into = Counter(move.destination for move in history.moves)
    step_s = span_s / POINTS
    return Result(
        scores=_scores(served, capacity, scavengers),
        traffic=Traffic(len(history.moves), round(sum(history.lost_node_s.values()), 3)),
        groups={name: _scores(by_group[name], capacity) for name in shown},
        traffic_into={
            name: Traffic(moves_into[name], round(history.lost_node_s[name], 3)) for name in shown
        },
        users={name: _scores(each, capacity) for name, each in sorted(_by_user(served).items())},
        wait_quantiles_s=[percentile(waits, 100 * index / POINTS) for index in range(POINTS + 1)],
        timeline=Timeline(
            moment(start),
            step_s,
            {name: _means(steps, start, step_s) for name, steps in history.nodes.items()},
            {name: _means(_depth(by_group[name]), start, step_s) for name in groups},
        ),
        plans=history.plans,
    )


def worse(
    groups: Mapping[str, Scores], without: Mapping[str, Scores], than: str | None, timing: Timing
) -> list[Worse]:
    """Each group's first measure that is worse than it is `without`."""
    waits: tuple[Literal["mean_wait_s", "p95_wait_s"], ...] = ("mean_wait_s", "p95_wait_s")
    found = []
    for name in (name for name in groups if name in without):
        now, before = groups[name], without[name]
        if now.never_started > before.never_started:
            found.append(
                Worse(name, than, "never_started", now.never_started, before.never_started)
            )
            continue
        # Where more jobs never started, the waits say only how long that replay went on.
        for measure in waits if now.never_started == before.never_started else ():
            value, was = getattr(now, measure), getattr(before, measure)
            if value > max(was * NOTICEABLE, was + timing.interval_s):
                found.append(Worse(name, than, measure, value, was))
                break
    return found


def percentile(ordered: Sequence[float], percent: float) -> float:
    """By nearest rank."""
    return ordered[max(ceil(len(ordered) * percent / 100) - 1, 0)]


def _last(arrivals: Sequence[Arrival], history: History) -> float:
    return max(arrivals[-1].time, *history.ends.values(), 0)


def _by(some: Sequence[Fate], key: Callable[[Fate], str]) -> dict[str, list[Fate]]:
    parts = defaultdict(list)
    for fate in some:
        parts[key(fate)].append(fate)
    return parts


def _by_user(some: Sequence[Fate]) -> dict[str, list[Fate]]:
    return _by(some, lambda fate: fate.arrival.job.user)


def _scores(some: Sequence[Fate], capacity: _Capacity, scavengers: Sequence[Fate] = ()) -> Scores:
    if not some:
        return Scores(
            0, 0, 0, 0, 0, bounded_slowdown=1, utilisation=0, gpu_utilisation=0, fairness=1
        )
    waits = sorted(fate.wait_s for fate in some)
    users = [fmean(fate.slowdown for fate in each) for each in _by_user(some).values()]
    done = [fate.arrival for fate in (*some, *scavengers) if fate.started]
    return Scores(
        jobs=len(some),
        never_started=sum(not fate.started for fate in some),
        mean_wait_s=round(fmean(waits), 3),
        p95_wait_s=round(percentile(waits, 95), 3),
        missed_deadlines=sum(fate.late for fate in some),
        bounded_slowdown=round(fmean(fate.slowdown for fate in some), 3),
        utilisation=round(sum(each.cpu_s for each in done) / capacity.cpu_s, 6),
        gpu_utilisation=round(sum(each.gpu_s for each in done) / capacity.gpu_s, 6),
        fairness=round(sum(users) ** 2 / (len(users) * sum(each**2 for each in users)), 4),
    )


def _depth(some: Sequence[Fate]) -> Steps:
    joins = ((fate.arrival.time, 1) for fate in some)
    changes = sorted((*joins, *((fate.arrival.time + fate.wait_s, -1) for fate in some)))
    depths = accumulate(change for _, change in changes)
    return list(zip((time for time, _ in changes), depths, strict=True))


def _means(steps: Steps, start: float, step_s: float) -> list[float]:
    """Means rather than samples, which would miss most bursts."""
    sums = [0.0] * POINTS
    points = [((time - start) / step_s, count) for time, count in steps]
    for (begin, count), (end, _) in pairwise([*points, (POINTS, 0)]):
        for index in range(int(begin), min(ceil(end), POINTS)):
            sums[index] += count * (min(end, index + 1) - max(begin, index))
    return [round(each, 2) for each in sums]

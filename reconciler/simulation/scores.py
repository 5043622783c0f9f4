"""From the history of a replay to its figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from math import ceil
from statistics import fmean

from reconciler.model.backtest import Result, Scores, Timeline, Traffic
from reconciler.model.frozen import frozen
from reconciler.simulation.replay import History, Steps
from reconciler.simulation.workload import Arrival
from reconciler.simulation.world import moment

SHORTEST_S = 10
"""Bounded slowdown takes any shorter job to be this long, as is usual."""
POINTS = 400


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
    """A job is late when it ends more than its group's `sla` after it arrived."""
    last = _last(arrivals, history)
    found = []
    for arrival in arrivals:
        end = history.ends.get(arrival.job.id)
        if end is None:
            found.append(Fate(arrival, last - arrival.time, started=False, late=True))
        else:
            taken = end - arrival.time
            late = taken > slas[arrival.job.group]
            found.append(Fate(arrival, max(0, taken - arrival.runtime_s), True, late))
    return found


def result(everyone: Sequence[Fate], history: History, groups: Sequence[str], cpus: int) -> Result:
    arrivals = [fate.arrival for fate in everyone]
    start, end = arrivals[0].time, _last(arrivals, history)
    capacity = cpus * max(end - start, 1)
    by_group = _by(everyone, lambda fate: fate.arrival.job.group)
    waits = sorted(fate.wait_s for fate in everyone)
    moves_into = Counter(move.destination for move in history.moves)
    step_s = max(end - start, 1) / POINTS
    return Result(
        scores=_scores(everyone, capacity),
        traffic=Traffic(len(history.moves), round(sum(history.lost_node_s.values()), 3)),
        groups={name: _scores(by_group[name], capacity) for name in groups},
        traffic_into={
            name: Traffic(moves_into[name], round(history.lost_node_s[name], 3)) for name in groups
        },
        users={name: _scores(each, capacity) for name, each in sorted(_by_user(everyone).items())},
        wait_quantiles_s=[percentile(waits, 100 * index / POINTS) for index in range(POINTS + 1)],
        timeline=Timeline(
            moment(start),
            step_s,
            {name: _means(steps, start, step_s) for name, steps in history.nodes.items()},
            {name: _means(_depth(by_group[name]), start, step_s) for name in groups},
        ),
        plans=history.plans,
    )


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


def _scores(some: Sequence[Fate], capacity: float) -> Scores:
    if not some:
        return Scores(0, 0, 0, 0, 0, bounded_slowdown=1, utilisation=0, fairness=1)
    waits = sorted(fate.wait_s for fate in some)
    users = [fmean(fate.slowdown for fate in each) for each in _by_user(some).values()]
    return Scores(
        jobs=len(some),
        never_started=sum(not fate.started for fate in some),
        mean_wait_s=round(fmean(waits), 3),
        p95_wait_s=round(percentile(waits, 95), 3),
        missed_deadlines=sum(fate.late for fate in some),
        bounded_slowdown=round(fmean(fate.slowdown for fate in some), 3),
        utilisation=round(sum(fate.arrival.cpu_s for fate in some if fate.started) / capacity, 6),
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

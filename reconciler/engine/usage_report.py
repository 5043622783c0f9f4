"""The usage ledger, summed over a period."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from reconciler.documents.usage import (
    HOUR_S,
    Hour,
    Table,
    accumulate,
    cells,
    month_file,
    parse_hours,
    parse_latest,
)
from reconciler.engine.cluster import Cluster, require_store
from reconciler.engine.store import USAGE, Store
from reconciler.model.errors import InputError, Mistake
from reconciler.model.usage import Gap, Interval, Usage, Use

_STEPS_H = (1, 6, 24, 168, 720)
_MOST_INTERVALS = 100
_LONGEST = timedelta(days=3660)
_SHORTEST_MONTH_S = 28 * 86400


@dataclass(slots=True)
class _Sum:
    observed_s: int = 0
    moves: int = 0
    seconds: dict[tuple[str, ...], Table] = field(default_factory=dict)
    """By the order of the states in their rows."""

    def add(self, hour: Hour) -> None:
        self.observed_s += hour.observed_s
        self.moves += hour.moves
        accumulate(self.seconds.setdefault(hour.states, {}), hour.seconds)

    def cells(self) -> Iterator[tuple[str, str, str, int, int]]:
        return (cell for states, table in self.seconds.items() for cell in cells(table, states))


def usage_report(
    cluster: Cluster, since: datetime | timedelta, until: datetime | timedelta | None
) -> Usage:
    """Both ends go back to the start of their hour, but for an end that is now."""
    store = require_store(cluster)
    first, now = cluster.moment(since), cluster.moment(timedelta())
    start, end = _hour_of(first), int(now.timestamp())
    if until is not None and (last := cluster.moment(until)) < now:
        end = _hour_of(last)
    if start > end or first > now or now - first > _LONGEST:
        raise InputError(Mistake("--since", None, "must be before the end, by at most ten years."))
    hours = (end - start) / HOUR_S
    step_s = HOUR_S * next((h for h in _STEPS_H if hours <= h * _MOST_INTERVALS), _STEPS_H[-1])
    sums, observed, damaged = defaultdict[int, _Sum](_Sum), dict[int, int](), list[str]()
    began, found = _read_hours(store, start, end, damaged)
    for hour in found:
        observed[hour.start] = hour.observed_s
        sums[hour.start // step_s].add(hour)
    # There are earlier hours if the latest one's file was deleted, and the months were kept.
    if start < began < end and min(observed, default=began) > began - HOUR_S:
        start = began
    gaps = tuple(_gaps(observed, start, end))
    return Usage(
        since=_time(start),
        until=_time(end),
        observed_hours=sum(observed.values()) / HOUR_S,
        unobserved_hours=sum(gap.unobserved_hours for gap in gaps),
        moves=sum(each.moves for each in sums.values()),
        uses=tuple(_uses(sums)),
        gaps=gaps,
        timeline=tuple(
            _interval(sums[at // step_s], max(at, start), min(at + step_s, end))
            for at in range(start - start % step_s, end, step_s)
        ),
        damaged=tuple(damaged),
        simulated=cluster.simulated,
    )


def _read_hours(
    store: Store, since: int, until: int, damaged: list[str]
) -> tuple[int, Iterator[Hour]]:
    """When the ledger began, and its hours that start from `since` and before `until`."""
    times = (*range(since, until, _SHORTEST_MONTH_S), until)
    names = list(dict.fromkeys(map(month_file, reversed(times))))
    # Read first, so that an hour that ends meanwhile is in its month's file and is not missed.
    stored, *months = store.read([USAGE, *names])
    latest = parse_latest(stored)
    if stored is not None and not latest:
        damaged.append(f"{store.where(USAGE)} is damaged, so its hour counts as not observed.")

    def newest_first() -> Iterator[Hour]:
        for name, data in zip(names, months, strict=True):
            yield from parse_hours(data or b"", store.where(name), damaged)
        yield from [latest.hour] if latest else []

    hours = (hour for hour in newest_first() if since <= hour.start < until)
    return (latest.first if latest else 0), _each_once(hours)


def _each_once(hours: Iterable[Hour]) -> Iterator[Hour]:
    """A run that was killed between its two writes leaves an hour to be written again."""
    seen: set[int] = set()
    for hour in hours:
        if hour.start not in seen:
            seen.add(hour.start)
            yield hour


def _uses(sums: Mapping[int, _Sum]) -> Iterator[Use]:
    totals: dict[tuple[str, str, str], tuple[int, int]] = defaultdict(lambda: (0, 0))
    for each in sums.values():
        for group, owner, state, nodes, gpus in each.cells():
            had = totals[group, owner, state]
            totals[group, owner, state] = had[0] + nodes, had[1] + gpus
    for (group, owner, state), (nodes, gpus) in sorted(totals.items()):
        yield Use(group or None, owner or None, state, nodes / HOUR_S, gpus / HOUR_S)


def _interval(total: _Sum, start: int, end: int) -> Interval:
    hours: dict[str | None, dict[str, float]] = {}
    for group, _, state, nodes, _ in total.cells():
        mine = hours.setdefault(group or None, {})
        mine[state] = mine.get(state, 0) + nodes / HOUR_S
    length = (end - start) / HOUR_S
    return Interval(_time(start), length, total.observed_s / HOUR_S, total.moves, hours)


def _gaps(observed: Mapping[int, int], start: int, end: int) -> Iterator[Gap]:
    began, missed_s = start, 0
    for hour in (*range(start - start % HOUR_S, end, HOUR_S), end):
        opens = max(hour, start)
        if (short_s := min(hour + HOUR_S, end) - opens - observed.get(hour, 0)) > 0:
            began, missed_s = began if missed_s else opens, missed_s + short_s
        elif missed_s:
            yield Gap(_time(began), _time(hour), missed_s / HOUR_S)
            missed_s = 0


def _hour_of(time: datetime) -> int:
    return int(time.timestamp()) // HOUR_S * HOUR_S


def _time(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

"""Keeping the usage ledger, and reading it back."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

import msgspec

from reconciler.documents import usage
from reconciler.documents.usage import HOUR_S, Hour, Latest, Table
from reconciler.engine.store import USAGE, Lock, Store
from reconciler.model.conditions import condition
from reconciler.model.snapshot import NodeState

LONGEST_GAP_S = 1800
"""An observation stands until the next. If that takes longer than this, it says nothing."""

_SHORTEST_MONTH_S = 28 * 86400


class Meter:
    """Writes without waiting, so that no run is slower for it, and none fails by it."""

    def __init__(self, lock: Lock, stored: bytes | None, owners: Mapping[str, str]) -> None:
        self._lock = lock
        self._latest = usage.parse_latest(stored)
        self._is_new = stored is None
        self._owners = owners

    def observe(self, time: datetime, nodes: Iterable[NodeState], moves: int = 0) -> None:
        now = int(time.timestamp())
        first = now if self._is_new else 0
        latest = self._latest = self._latest or Latest(1, now, {}, Hour(now - now % HOUR_S), first)
        if abs(now - latest.time) > LONGEST_GAP_S:
            self._turn_to(latest, now)
        while latest.time < now:
            seconds = min(now, latest.hour.start + HOUR_S) - latest.time
            latest.hour.observed_s = min(latest.hour.observed_s + seconds, HOUR_S)
            usage.accumulate(latest.hour.seconds, latest.counts, seconds)
            self._turn_to(latest, latest.time + seconds)
        latest.counts = self._count(nodes, latest.hour)
        latest.hour.moves += moves

    def save(self) -> None:
        self._lock.jot(USAGE, msgspec.json.encode(self._latest))

    def _turn_to(self, latest: Latest, time: int) -> None:
        hour, latest.time = latest.hour, time
        if (start := time - time % HOUR_S) != hour.start:
            if hour.observed_s or hour.moves:
                self._lock.jot(usage.month_file(hour.start), usage.dump_hour(hour), append=True)
            latest.hour = Hour(start, states=hour.states)

    def _count(self, nodes: Iterable[NodeState], hour: Hour) -> Table:
        owner = self._owners.get
        kinds = Counter((n.group, owner(n.name, ""), condition(n), n.gpus) for n in nodes)
        table: Table = {}
        for (group, owned_by, state, gpus), count in kinds.items():
            if state not in hour.states:
                hour.states += (state,)
            at = 2 * hour.states.index(state)
            row = table.setdefault(group or "", {}).setdefault(owned_by, [])
            row += [0] * (at + 2 - len(row))
            row[at] += count
            row[at + 1] += count * (gpus or 0)
        return table


def read_hours(
    store: Store, since: int, until: int, damaged: list[str]
) -> tuple[int, Iterator[Hour]]:
    """When the ledger began, and its hours that start from `since` and before `until`."""
    times = (*range(since, until, _SHORTEST_MONTH_S), until)
    names = list(dict.fromkeys(map(usage.month_file, reversed(times))))
    # Read first, so that an hour that ends meanwhile is in its month's file and is not missed.
    stored, *months = store.read([USAGE, *names])
    latest = usage.parse_latest(stored)
    if stored is not None and not latest:
        damaged.append(f"{store.where(USAGE)} is damaged, so its hour counts as not observed.")

    def newest_first() -> Iterator[Hour]:
        for name, data in zip(names, months, strict=True):
            yield from usage.parse_hours(data or b"", store.where(name), damaged)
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

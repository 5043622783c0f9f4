"""Keeping the usage ledger."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime

import msgspec

from reconciler.documents import usage
from reconciler.documents.usage import HOUR_S, Hour, Latest, Table
from reconciler.engine.store import USAGE, Lock
from reconciler.model.conditions import condition
from reconciler.model.snapshot import NodeState

LONGEST_GAP_S = 1800
"""An observation stands until the next. If that takes longer than this, it says nothing."""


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

"""The state file during an apply: changed as moves begin and end, and stored under the lock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from statistics import median_low

from reconciler.documents.state import (
    BadFiles,
    Burst,
    Halt,
    Removal,
    Setback,
    State,
    Transit,
    dump_state,
)
from reconciler.engine.cluster import Cluster
from reconciler.engine.node_status import UNTIL_ADDED, standing
from reconciler.engine.store import STATE, Lock
from reconciler.lifecycle import View
from reconciler.model.plan import Move

BACKOFF = timedelta(minutes=15)
_TIMED_RUNS = 5


class StateWriter:
    def __init__(self, cluster: Cluster, state: State, lock: Lock, stored: bytes | None) -> None:
        self.state = state
        self._cluster = cluster
        self._lock = lock
        self._stored = stored
        self._left: dict[str | None, set[str]] = {}
        """Members that have gone since the last save, which must not look as if they vanished."""
        self._earlier = dict(state.move_times or {})
        self._took: dict[str, list[float]] = {}
        """By group, the seconds that each of this run's moves there took."""

    def begin(self, moves: Sequence[Move]) -> None:
        """Stored before the first step, so that another runner can finish or undo these moves."""
        now = self._cluster.clock.time
        for move in moves:
            record = self.state.record(move.node)
            earlier = record.transit or Transit(None, move.destination, now, intact=True)
            intact = move.stays and earlier.intact and earlier.destination == move.destination
            record.transit = Transit(move.source, move.destination, earlier.since, intact)
            if earlier.destination == move.destination:
                record.transit.emptied, record.transit.stopped = earlier.emptied, earlier.stopped
            for group in (move.source, move.destination):
                if group in self._cluster.recorded:
                    self._cluster.recorded[group].discard(move.node)
        paced = (move for move in moves if not (move.started or move.at_once))
        if fresh := sum(move.source != move.destination for move in paced):
            self.state.recent.append(Burst(now, fresh))
        self.save()

    def note_halts(self, moves: Sequence[Move], views: Mapping[str, View]) -> None:
        """A retirement wipes out the sign that someone stopped a worker, so the state keeps it."""
        for move in moves:
            if move.cause == "retire":
                record, view = self.state.record(move.node), views[move.node]
                halted = (each for each in view.values() if each.halted)
                halts = (Halt(each.held, group) for each in halted for group in each.groups)
                record.halt = next(halts, standing(record.halt, view, self._cluster.policy))

    def transit(self, move: Move) -> Transit | None:
        return self.state.record(move.node).transit

    def clock(self, move: Move, *, held_up: bool) -> None:
        """A move's time leaves out the wait for its node's work, and a boot."""
        record, now = self.state.record(move.node), self._cluster.clock.time
        if transit := record.transit:
            transit.emptied = None if held_up or record.is_off else transit.emptied or now

    def arrive(self, move: Move, time: datetime, *, drained: bool) -> None:
        record = self.state.record(move.node)
        began = record.transit.emptied if record.transit else None
        if began and began < time and move.destination and move.destination != move.source:
            self._took.setdefault(move.destination, []).append((time - began).total_seconds())
        record.transit, record.drained = None, drained or record.is_off
        if move.source != move.destination:
            record.since, record.idle_since = time, None
            record.group, record.lease = move.destination, move.lease
            self._left.setdefault(move.source, set()).add(move.node)

    def abandon(self, move: Move, view: View) -> None:
        """The node is at rest, though not where the move would have taken it."""
        self.state.record(move.node).transit = None
        if not any(each.unknown or move.source in each.groups for each in view.values()):
            self._left.setdefault(move.source, set()).add(move.node)

    def quarantine(self, node: str, error: str) -> str:
        """It stays behind its fences, as if it had been removed by hand. Gives the reason."""
        record, now = self.state.record(node), self._cluster.clock.time
        progress, reason = record.progress, f"quarantined: {error}; {UNTIL_ADDED}"
        assert progress
        record.removal, record.transit = Removal(reason, progress.destination, now), None
        record.progress = replace(progress, silent_since=None)
        for group in (progress.source, progress.destination):
            self._left.setdefault(group, set()).add(node)
        return reason

    def keep_on(self, node: str) -> None:
        """It was to go off, and its `off_after` starts again."""
        record = self.state.record(node)
        record.progress = record.idle_since = None

    def set_back(self, move: Move, error: str, *, joining: bool) -> None:
        until, policy = self._cluster.clock.time + BACKOFF, self._cluster.policy.digest
        record = self.state.record(move.node)
        if record.transit and move.source != move.destination:
            # The way back leads through a drain of its destination.
            record.transit.intact = False
        others = [each for each in record.setbacks if each.group != move.destination]
        record.setbacks = [*others, Setback(move.destination, until, policy, error)]
        if joining and move.cause == "files" and move.destination:
            self.state.bad_files[move.destination] = BadFiles(policy, move.node, error)

    def save(self) -> None:
        for name, took in self._took.items():
            times = [*self._earlier.get(name, ()), round(median_low(took), 1)]
            self.state.move_times = (self.state.move_times or {}) | {name: times[-_TIMED_RUNS:]}
        for name, group in self.state.groups.items():
            if left := self._left.pop(name, None):
                group.members = [member for member in group.members if member not in left]
        data = dump_state(self.state)
        if data != self._stored:
            self._lock.put(STATE, data)
            self._stored = data

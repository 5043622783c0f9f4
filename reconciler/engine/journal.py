"""Writing a run's journal, and keeping the whole within its bounds."""

import gzip
import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TypeVar

from reconciler.documents.journal import (
    Began,
    Ended,
    Intent,
    Origin,
    Ran,
    Reached,
    Record,
    Stepped,
    dump_records,
)
from reconciler.engine.cluster import Cluster
from reconciler.engine.passage import Step
from reconciler.engine.store import JOURNAL, Lock, Store
from reconciler.model.plan import Move, Plan
from reconciler.model.run import Run
from reconciler.model.snapshot import Snapshot
from reconciler.remote.commands import Result

MAX_RUNS = 1000
MAX_BYTES = 256 << 20
RECORDS, SNAPSHOT = ".jsonl", ".snapshot.json.gz"

K = TypeVar("K")


class Journal:
    """Written only once a run has something to tell, so that idle runs push out no history."""

    def __init__(
        self,
        cluster: Cluster,
        store: Store,
        lock: Lock,
        origin: Origin,
        snapshot: Snapshot,
        plan: Plan,
    ) -> None:
        self._cluster = cluster
        self._store = store
        self._lock = lock
        self._run = _run_id(cluster.clock.time)
        self._opening: tuple[Origin, Snapshot, Plan] | None = origin, snapshot, plan
        self._torn = False

    def _begin(self, origin: Origin, snapshot: Snapshot, plan: Plan) -> Began:
        from reconciler.documents.snapshot import dump_snapshot

        stored = gzip.compress(dump_snapshot(snapshot), compresslevel=1)
        self._make_room(len(stored))
        self._lock.put(f"{JOURNAL}/{self._run}{SNAPSHOT}", stored)
        moves = (*plan.moves, *plan.repairs)
        alike = _gather(((m.source, m.destination, m.reason), m.node) for m in moves)
        intents = [Intent(*key, nodes) for key, nodes in alike.items()]
        return Began(1, self._run, snapshot.time, origin, self._cluster.policy.source, intents)

    def step(self, step: Step, moves: Sequence[Move]) -> None:
        """Its success also proves, just before a write, that the lock is still ours."""
        if self._opening and step.action == "drain" and all(move.started for move in moves):
            return
        groups, nodes = list(step.driver.groups), [move.node for move in moves]
        self._write(Stepped(self._cluster.clock.time, step.action, groups, nodes))

    def end(self, run: Run, *, news: bool) -> None:
        if self._opening and not news:
            return
        plan = run.plan
        alike = _gather(((each.state, each.detail), node) for node, each in run.outcomes.items())
        outcomes = [Reached(*key, nodes) for key, nodes in alike.items()]
        errors = [each.message for each in plan.problems] + [each.message for each in plan.refusals]
        self._write(Ended(self._cluster.clock.time, run.status, outcomes, [*errors, *run.errors]))

    def _write(self, record: Record) -> None:
        if self._torn:
            return
        # What a failed write leaves may be half a line, so nothing is added after it.
        opening, self._opening, self._torn = self._opening, None, True
        began = [self._begin(*opening)] if opening else []
        written = self._cluster.runner.written
        alike = _gather((_summary(result), result.command.host) for result in written)
        written.clear()
        records = [*began, *(Ran(*key, hosts) for key, hosts in alike.items()), record]
        self._lock.append(f"{JOURNAL}/{self._run}{RECORDS}", dump_records(records))
        self._torn = False

    def _make_room(self, size: int) -> None:
        sizes = self._store.journal_sizes()
        runs = _gather((name.partition(".")[0], name) for name in sorted(sizes, reverse=True))
        for count, names in enumerate(runs.values(), start=2):
            size += sum(sizes[name] for name in names)
            if count > MAX_RUNS or size > MAX_BYTES:
                for name in names:
                    self._lock.delete(name)


def _run_id(time: datetime) -> str:
    """Ids sort by time."""
    return f"{time:%Y%m%d-%H%M%S}-{time.microsecond // 1000:03}{os.urandom(2).hex()}"


def _summary(result: Result) -> tuple[str, str, str]:
    command = result.command
    return command.label, command.redact(command.script), "ok" if result.ok else result.complaint


def _gather(pairs: Iterable[tuple[K, str]]) -> dict[K, list[str]]:
    gathered: dict[K, list[str]] = {}
    for key, name in pairs:
        gathered.setdefault(key, []).append(name)
    return gathered

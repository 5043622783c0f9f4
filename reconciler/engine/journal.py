"""Writing a run's journal, and keeping the whole within its bounds."""

import gzip
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from reconciler.documents.journal import (
    Began,
    Ended,
    Entry,
    Intent,
    Origin,
    Ran,
    Reached,
    Record,
    Stepped,
    dump_records,
)
from reconciler.documents.state import Removal
from reconciler.engine.cluster import Cluster
from reconciler.engine.history import RECORDS, SNAPSHOT, last_entry
from reconciler.engine.store import JOURNAL, Lock, Store
from reconciler.lifecycle import Step
from reconciler.model.plan import Move, Plan
from reconciler.model.run import Run
from reconciler.model.snapshot import Snapshot, Stuck
from reconciler.model.steps import Progress
from reconciler.remote.commands import Result

MAX_RUNS = 1000
MAX_BYTES = 256 << 20

_MENDS = ("conflict", "settle")

K = TypeVar("K")


class Journal:
    """Written only once a run has something new to tell, so that no loop pushes out history."""

    def __init__(
        self,
        cluster: Cluster,
        store: Store,
        lock: Lock,
        origin: Origin,
        snapshot: Snapshot,
        plan: Plan,
        undoes: str | None,
        removals: Mapping[str, Removal | None],
    ) -> None:
        self._undoes = undoes
        self._removals = dict(removals)
        self._cluster = cluster
        self._store = store
        self._lock = lock
        self._run = _run_id(cluster.clock.time)
        self._opening: tuple[Origin, Snapshot, Plan] | None = origin, snapshot, plan
        self._torn = self._retried = False
        self._unwritten: list[Stepped | Ran] = []

    def _begin(self, origin: Origin, snapshot: Snapshot, plan: Plan) -> Began:
        from reconciler.documents.snapshot import dump_snapshot

        stored = gzip.compress(dump_snapshot(snapshot), compresslevel=1)
        self._make_room(len(stored))
        self._lock.put(f"{JOURNAL}/{self._run}{SNAPSHOT}", stored)
        moves = (*plan.moves, *plan.repairs)
        alike = _gather(((m.source, m.destination, m.reason, m.cause), m.node) for m in moves)
        intents = [Intent(*key[:3], nodes, key[3]) for key, nodes in alike.items()]
        policy = self._cluster.policy
        return Began(
            1,
            self._run,
            snapshot.time,
            origin,
            policy.source,
            intents,
            policy.digest,
            self._undoes,
            plan.schedule,
            len(plan.deferred),
            self._removals,
        )

    def step(self, step: Step, moves: Sequence[Move]) -> None:
        """Its success also proves, just before a write, that the lock is still ours."""
        self._note(step.action, step.driver.groups, (move.node for move in moves))
        repeated = step.action in ("drain", "evict", "stop") and all(move.started for move in moves)
        if self._opening and (repeated or self._retries_fence(step, moves)):
            self._lock.renew()
        else:
            self._write()

    def _retries_fence(self, step: Step, moves: Sequence[Move]) -> bool:
        """Whether the last recorded run failed, and tried to mend these same fences."""
        if step.action != "drain" or any(move.cause not in _MENDS for move in moves):
            return False
        last = self._last
        if not (last and last.ended and last.ended.status == "failed"):
            return False
        steps = (each for each in last.actions if isinstance(each, Stepped))
        drains = (s for s in steps if s.step == "drain" and s.groups == list(step.driver.groups))
        is_retry = {move.node for move in moves} <= {node for s in drains for node in s.nodes}
        self._retried |= is_retry
        return is_retry

    @cached_property
    def _last(self) -> Entry | None:
        return last_entry(self._store)

    def site_step(self, label: str, batch: Mapping[str, Progress]) -> None:
        ends = (end for each in batch.values() for end in (each.source, each.destination))
        self._note(label, dict.fromkeys(end or "spare" for end in ends), batch)
        self._write()

    def _note(self, step: str, groups: Iterable[str], nodes: Iterable[str]) -> None:
        self._take_commands()
        self._unwritten.append(Stepped(self._cluster.clock.time, step, list(groups), list(nodes)))

    def end(self, run: Run, *, news: bool) -> None:
        """`news` is a failure or a refusal that the caller has not seen before."""
        plan = run.plan
        alike = _gather(((each.state, each.detail), node) for node, each in run.outcomes.items())
        outcomes = [Reached(*key, nodes) for key, nodes in alike.items()]
        errors = [each.message for each in plan.problems] + [each.message for each in plan.refusals]
        now, stuck = self._cluster.clock.time, list(plan.stuck)
        ended = Ended(now, run.status, outcomes, [*errors, *run.errors], stuck)
        self._take_commands()
        notable = news or bool(stuck) or self._retried
        if not self._opening or self._removals or self._is_new(ended, notable=notable):
            self._write(ended)

    def _is_new(self, ended: Ended, *, notable: bool) -> bool:
        """Asks the journal, since the runs of a timer share no memory."""
        evictions = _evictions(self._unwritten)
        if not (notable or evictions):
            return False
        last = self._last
        if not (last and last.ended):
            return True
        return _gist(ended) != _gist(last.ended) or not evictions <= _evictions(last.actions)

    def _take_commands(self) -> None:
        written = self._cluster.runner.written
        alike = _gather((_summary(result), result.command.host) for result in written)
        written.clear()
        self._unwritten += (Ran(*key[:3], hosts, key[3]) for key, hosts in alike.items())

    def _write(self, *last: Ended) -> None:
        if self._torn:
            return
        # What a failed write leaves may be half a line, so nothing is added after it.
        opening, self._opening, self._torn = self._opening, None, True
        began = [self._begin(*opening)] if opening else []
        records: list[Record] = [*began, *self._unwritten, *last]
        self._unwritten = []
        self._lock.append(f"{JOURNAL}/{self._run}{RECORDS}", dump_records(records))
        self._torn = False

    def _make_room(self, size: int) -> None:
        sizes = self._store.journal_sizes()
        runs = _gather((name.partition(".")[0], name) for name in reversed(list(sizes)))
        for count, names in enumerate(runs.values(), start=2):
            size += sum(sizes[name] for name in names)
            if count > MAX_RUNS or size > MAX_BYTES:
                for name in names:
                    self._lock.delete(name)


def stuck_gist(stuck: Iterable[Stuck]) -> list[tuple[str, str]]:
    """What stays the same while only the counts and ages in the reasons change."""
    return sorted({(each.subject, re.sub(r"\b\d[\d,.:]*", "", each.reason)) for each in stuck})


def _gist(ended: Ended) -> object:
    left = {(each.state, n) for each in ended.outcomes if each.state != "done" for n in each.nodes}
    return ended.status, left, ended.errors, stuck_gist(ended.stuck)


def _evictions(actions: Iterable[Stepped | Ran]) -> set[str | tuple[str, str]]:
    """The nodes whose work was to be evicted, and each command for that with its result."""
    found: set[str | tuple[str, str]] = set()
    evicting = False
    for action in actions:
        if isinstance(action, Stepped):
            evicting = action.step in ("evict", "stop")
            found.update(action.nodes if evicting else ())
        elif evicting:
            found.add((action.script, action.result))
    return found


def _run_id(time: datetime) -> str:
    """Ids sort by time."""
    return f"{time:%Y%m%d-%H%M%S}-{time.microsecond // 1000:03}{os.urandom(2).hex()}"


def _summary(result: Result) -> tuple[str, str, str, tuple[str, ...]]:
    command, said = result.command, "ok" if result.ok else result.complaint
    return command.label, command.redact(command.script), said, result.typed


def _gather(pairs: Iterable[tuple[K, str]]) -> dict[K, list[str]]:
    gathered: dict[K, list[str]] = {}
    for key, name in pairs:
        gathered.setdefault(key, []).append(name)
    return gathered

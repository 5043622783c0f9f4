"""The steps of a move on one HTCondor pool."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from reconciler.drivers.htcondor import jobs, mark, sightings
from reconciler.drivers.htcondor.diagnosis import bad_settings, check_nodes
from reconciler.drivers.htcondor.mark import Fence
from reconciler.drivers.htcondor.reading import Reading
from reconciler.drivers.htcondor.spec import HTCondorSpec
from reconciler.drivers.htcondor.tools import Tools
from reconciler.drivers.interface import (
    Context,
    Driver,
    Observation,
    Sighting,
    Sightings,
    all_unknown,
    all_unread,
    with_errors,
)
from reconciler.model.errors import FailedError
from reconciler.model.finding import Finding
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.snapshot import Problem
from reconciler.remote.commands import Command, Result

_LOOKS = 5
"""At a startd that has been told to reconfigure, which it does in its own time."""

Marks = Callable[[Move, Sighting], Sequence[str]]
"""The marks that a step gives a node, in order."""


def drivers(groups: Sequence[Group], context: Context) -> list[Driver]:
    """A pool has no partitions, so it is one group."""
    return [HTCondorDriver(group, context) for group in groups]


class HTCondorDriver(Driver):
    def __init__(self, group: Group, context: Context) -> None:
        super().__init__([group], context)
        self._group = group
        self._tools = Tools(HTCondorSpec.of(group), context.runner)
        self._stepped: dict[str, bool] = {}
        """Whether each node that this run has taken a step for was left a member."""

    def probes(self, nodes: Sequence[str], *, queue: bool) -> Sequence[Command]:
        return [self._tools.slots(), *([jobs.probe(self._tools)] if queue else [])]

    def observe(
        self, nodes: Sequence[str], answers: Sequence[Result], *, queue: bool
    ) -> Observation:
        group = self._group.name
        try:
            reading = self._read(answers[0])
        except FailedError as error:
            return all_unread(self.groups, error)
        everyone = dict.fromkeys((*nodes, *reading.startds, *reading.unclear))
        if not queue:
            reading.refresh(nodes)
            return Observation(self._sight(reading, everyone))
        stepped, self._stepped = self._stepped, {}
        seen = self._sight(reading, everyone)
        doubtful = [n for n in reading.startds if n in stepped or self._may_be_stale(n, seen[n])]
        reading.refresh(doubtful)
        seen |= self._sight(reading, doubtful)
        # Two pools never share a startd.
        cluster = min((its[0][0].address for its in reading.machines.values()), default="")
        try:
            queued, problems = jobs.read_queue(self._tools, answers[1]), []
        except FailedError as error:
            queued, problems = {}, [Problem(str(error), unread_demand=(group,))]
        work = list(jobs.waiting(self._tools, reading, queued, group, self._group.nodes))
        for name, startd in reading.startds.items():
            work += jobs.running(name, startd, group, queued) if seen[name].groups else ()
            if self._group.requeue and (awaited := jobs.awaited(startd, queued)):
                seen[name] = replace(seen[name], awaited=awaited)
        return Observation(seen, work, problems, cluster=cluster)

    def drain(self, moves: Sequence[Move]) -> Sightings:
        def close(move: Move, seen: Sighting) -> Sequence[str]:
            # The fence leaves a hold as it is, and keeps the node closed once that is lifted.
            if seen.held and move.cause not in ("retire", "conflict"):
                return ()
            return [self._fence(move, is_member=bool(seen.groups))]

        return self._take(moves, close)

    def remove(self, moves: Sequence[Move]) -> Sightings:
        def leave(move: Move, seen: Sighting) -> Sequence[str]:
            if not seen.groups or (seen.held and move.cause != "retire"):
                return ()
            if seen.open and not seen.held:
                return ()
            return [self._fence(move, is_member=seen.open or bool(seen.busy))]

        after = dict(self._take(moves, leave))
        for move in moves:
            # A machine that is gone can't be marked. If it returns, it is a member again.
            if move.cause == "retire" and after[move.node].absent:
                self._stepped[move.node] = False
                after[move.node] = replace(after[move.node], groups=())
        return after

    def add(self, moves: Sequence[Move]) -> Sightings:
        def join(move: Move, seen: Sighting) -> Sequence[str]:
            if seen.held or seen.barred or (seen.open and not seen.unsettled):
                return ()
            # A mark that is stored, but not yet in force, can't be read, and would open the node
            # at its next restart. So the fence first names this group: if we get no further, any
            # other destination has it written again.
            return [self._fence(move, is_member=bool(seen.groups)), mark.IN]

        after = self._take(moves, join)
        bars = {n: s.barred[0].reason for n, s in after.items() if s.barred and not s.groups}
        return with_errors(after, bars)

    def evict(self, moves: Sequence[Move]) -> Sightings:
        return self._vacate([move.node for move in moves], timed_out=False)

    def stop(self, moves: Sequence[Move]) -> Sightings:
        return self._vacate([move.node for move in moves], timed_out=True)

    def diagnose(self, nodes: Sequence[str]) -> Sequence[Finding]:
        try:
            reading = self._read()
        except FailedError as error:
            remedy = "Install HTCondor's tools there, configured for the pool."
            return [Finding("error", "htcondor", str(error), remedy)]
        try:
            jobs.read_queue(self._tools)
            queues = Finding("ok", "htcondor", "every schedd answers", nodes=(self._tools.host,))
        except FailedError as error:
            queues = Finding("error", "htcondor", str(error), "Until it can, demand is unknown.")
        return [queues, *check_nodes(self._tools, reading, self._sight(reading, nodes))]

    def _read(self, fetched: Result | None = None) -> Reading:
        return Reading(self._tools, self.context.fleet, fetched)

    def _was_member(self, name: str) -> bool:
        return self._stepped.get(name, name in self.context.recorded.get(self._group.name, ()))

    def _is_moving(self, name: str) -> bool:
        return name in self._stepped or name in self.context.drained.get(self._group.name, ())

    def _may_be_stale(self, name: str, seen: Sighting) -> bool:
        """The collector may not have heard yet of what the last run did."""
        is_recorded = self._group.name in self.context.recorded
        differs = is_recorded and bool(seen.groups) != self._was_member(name)
        return differs or (seen.drained and bool(seen.groups)) or self._is_moving(name)

    def _sight(self, reading: Reading, names: Iterable[str]) -> dict[str, Sighting]:
        group, fleet = self._group.name, self.context.fences.fleet

        def one(name: str) -> Sighting:
            was_member, may_join = self._was_member(name), name in self._group.nodes
            if name in reading.unclear:
                return Sighting(unknown=reading.unclear[name])
            if startd := reading.startds.get(name):
                return sightings.sight(startd, group, fleet, was_member=was_member)
            if name in reading.silent or was_member or (may_join and self._is_moving(name)):
                return sightings.silent(group, reading.silent.get(name, ""), was_member=was_member)
            return sightings.unlisted(group) if may_join else Sighting()

        return {name: one(name) for name in names}

    def _fence(self, move: Move, *, is_member: bool) -> str:
        return str(Fence(self.context.fences.fleet, is_member, move.destination or ""))

    def _take(self, moves: Sequence[Move], step: Marks) -> Sightings:
        names = [move.node for move in moves]
        try:
            reading = self._read()
        except FailedError as error:
            return all_unknown(names, error)
        reading.refresh(names)
        before = self._sight(reading, names)
        ours = (m for m in moves if m.node in reading.startds and not before[m.node].stuck)
        due = {m.node: marks for m in ours if (marks := list(step(m, before[m.node])))}
        errors = {n: sightings.NOT_SET_UP for n in due if before[n].anchored}
        closing = [n for n in due if reading.startds[n][0].mark == mark.IN and n not in errors]
        errors |= bad_settings(self._tools, reading, closing)
        while due := {name: marks for name, marks in due.items() if marks and name not in errors}:
            errors |= self._write(reading, {name: marks.pop(0) for name, marks in due.items()})
        after = self._sight(reading, names)
        for name, seen in after.items():
            if name in errors and name in reading.silent:
                # It may have been opened, so it must not be turned back to another system.
                after[name] = Sighting(unknown=seen.held)
            else:
                self._stepped[name] = bool(seen.groups)
        return with_errors(after, errors)

    def _write(self, reading: Reading, marks: Mapping[str, str]) -> dict[str, str]:
        """Returns why not, for each node whose startd doesn't then show its mark."""

        def lacking(names: Iterable[str]) -> list[str]:
            shown = ((name, reading.startds.get(name)) for name in names)
            return [n for n, its in shown if not its or any(s.mark != marks[n] for s in its)]

        due = lacking(marks)
        commands = [self._tools.set_mark(n, reading.address(n), marks[n]) for n in due]
        answers = dict(zip(due, self.context.runner.run(commands), strict=True))
        for _ in range(_LOOKS):
            reading.refresh(due)
            due = [name for name in lacking(due) if answers[name].ok]
        ignored = "its startd took it, but doesn't show it"
        return {
            name: f'its mark can\'t be set to "{marks[name]}": '
            + (reading.silent.get(name, ignored) if answers[name].ok else answers[name].complaint)
            for name in lacking(answers)
        }

    def _vacate(self, names: Sequence[str], *, timed_out: bool) -> Sightings:
        """HTCondor puts each job back in its queue. Only a timeout overrides retirement time."""
        try:
            reading = self._read()
            queued = {} if timed_out else jobs.read_queue(self._tools)
        except FailedError as error:
            return all_unknown(names, error)
        reading.refresh(names)
        before = self._sight(reading, names).items()
        fenced = [name for name, seen in before if seen.drained and seen.busy and not seen.held]
        kept = {n: "" if timed_out else jobs.awaited(reading.startds[n], queued) for n in fenced}
        due = [name for name in fenced if not kept[name]]
        commands = [self._tools.vacate(reading.address(name), fast=timed_out) for name in due]
        answers = zip(due, self.context.runner.run(commands), strict=True)
        errors = {n: f"its jobs can't be vacated: {a.complaint}" for n, a in answers if not a.ok}
        reading.refresh(due)
        after = self._sight(reading, names).items()
        return with_errors({n: replace(s, awaited=kept.get(n, "")) for n, s in after}, errors)

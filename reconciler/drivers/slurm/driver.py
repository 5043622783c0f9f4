"""The driver of one cluster, for all of the policy's partitions in it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from reconciler.drivers.interface import Context, Driver, Observation, Sighting, Sightings
from reconciler.drivers.naming import Names, match_names
from reconciler.drivers.slurm import reads, writes
from reconciler.drivers.slurm.controllers import Controllers, Reading
from reconciler.drivers.slurm.jobs import Queue
from reconciler.drivers.slurm.sightings import UNKNOWN_TO_SLURM, sight
from reconciler.drivers.slurm.states import OUR_REASON
from reconciler.model.errors import FailedError, did_you_mean
from reconciler.model.finding import Finding
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.snapshot import Job, Problem
from reconciler.model.specs import SlurmSpec
from reconciler.remote.commands import Command, Result


class SlurmDriver(Driver):
    hosts_spares = True

    def __init__(self, groups: Sequence[Group], context: Context) -> None:
        super().__init__(groups, context)
        self._specs = {g.name: g.driver for g in groups if isinstance(g.driver, SlurmSpec)}
        self._group_of = {spec.partition: name for name, spec in self._specs.items()}
        files: dict[str, list[str]] = {}
        for spec in self._specs.values():
            if spec.membership_file:
                files.setdefault(spec.membership_file, []).append(spec.partition)
        self._controllers = Controllers(self._specs[groups[0].name].controllers, files, context)
        self._last: tuple[Reading, Names] | None = None

    def probes(self, nodes: Sequence[str], *, queue: bool) -> Sequence[Command]:
        return self._controllers.probes(queue=queue)

    def observe(
        self, nodes: Sequence[str], answers: Sequence[Result], *, queue: bool
    ) -> Observation:
        groups = tuple(self.groups)
        try:
            reading, names = self._keep(self._controllers.interpret(answers))
        except FailedError as error:
            return Observation(problems=[Problem(str(error), groups, groups)])
        problems = [
            *self._missing_partitions(reading),
            *map(Problem, reading.unread_files.values()),
        ]
        jobs: list[Job] = []
        if reading.queue:
            try:
                jobs = self._jobs(reading, names, reading.queue)
            except FailedError as error:
                message = f"Slurm's queue can't be read on {self._controllers.active}: {error}"
                problems.append(Problem(message, unread_demand=groups))
        exclusive = groups if reading.cluster.preempts else ()
        sightings = self._sight(reading, names, nodes)
        # Slurm may be running jobs on these very machines under other names.
        for name, group in self.groups.items():
            if group.nodes and group.nodes.isdisjoint(names.in_scheduler):
                message = f"{name}: Slurm knows none of its nodes by name. Set reconcile_name."
                problems.append(Problem(message, (name,), (name,)))
                sightings |= dict.fromkeys(group.nodes, Sighting(unknown=UNKNOWN_TO_SLURM))
        return Observation(sightings, jobs, problems, exclusive, cluster=reading.cluster.identity)

    def drain(self, moves: Sequence[Move]) -> Sightings:
        def reason(move: Move) -> str:
            return " ".join(f"{OUR_REASON} moving to {move.destination or 'spare'}".split())

        return self._step("drain", moves, reason, lambda _, seen: not seen.open)

    def remove(self, moves: Sequence[Move]) -> Sightings:
        def done(_: Move, seen: Sighting) -> bool:
            return bool(seen.busy or not (seen.groups or seen.unsettled))

        return self._step("remove", moves, lambda _: "", done)

    def add(self, moves: Sequence[Move]) -> Sightings:
        def done(move: Move, seen: Sighting) -> bool:
            there = seen.groups == ((move.destination,) if move.destination else ())
            return there and bool(seen.open or seen.held) and not seen.unsettled

        return self._step("add", moves, lambda move: self._partition(move.destination), done)

    def evict(self, moves: Sequence[Move]) -> Sightings:
        # Only the group that gives the node up has agreed to have its jobs requeued.
        ours = [move for move in moves if move.source in self.groups]
        return self._step("evict", ours, lambda move: self._partition(move.source), None)

    def diagnose(self, nodes: Sequence[str]) -> Sequence[Finding]:
        from reconciler.drivers.slurm.diagnosis import diagnose

        try:
            reading, names = self._keep(self._controllers.read())
        except FailedError as error:
            remedy = "`scontrol show config` must work there, and name the cluster that you mean."
            return [Finding("error", "slurm", str(error), remedy)]
        seen = self._sight(reading, names, nodes)
        host, definitions = self._controllers.active, ""
        if reading.files and (conf := reading.cluster.config.get("SLURM_CONF")):
            definitions = self.context.runner.run([reads.definitions(host, conf)])[0].text
        return diagnose(reading, definitions, host, self._specs, names, seen)

    def _partition(self, group: str | None) -> str:
        return self._specs[group].partition if group else ""

    def _keep(self, reading: Reading) -> tuple[Reading, Names]:
        if self._last and self._last[0].cluster.nodes.keys() == reading.cluster.nodes.keys():
            self._last = reading, self._last[1]
        else:
            self._last = reading, match_names(self.context.fleet, reading.cluster.knows)
        return self._last

    def _sight(self, reading: Reading, names: Names, nodes: Iterable[str]) -> dict[str, Sighting]:
        return sight(reading.cluster, names, self._group_of, reading.files, nodes, self.context)

    def _missing_partitions(self, reading: Reading) -> Iterable[Problem]:
        cluster = reading.cluster
        for partition, group in self._group_of.items():
            if partition not in cluster.partitions:
                hint = did_you_mean(partition, cluster.partitions)
                message = (
                    f'{group}: the Slurm cluster {cluster.name} has no partition "{partition}".'
                )
                yield Problem(message + hint, (group,), (group,))

    def _jobs(self, reading: Reading, names: Names, answer: Result) -> list[Job]:
        cluster = reading.cluster
        if cluster.hides("jobs"):
            raise FailedError(
                f"PrivateData=jobs hides other users' jobs from {cluster.account}. "
                "Connect as root, SlurmUser or an operator, or set ansible_become."
            )
        if not answer.ok:
            raise FailedError(answer.complaint)
        try:
            return Queue(cluster, self._group_of, names.in_inventory).jobs(answer.text)
        except ValueError as error:
            raise FailedError(f"squeue's output was not understood ({error})") from error

    def _step(
        self,
        step: str,
        moves: Sequence[Move],
        argument: Callable[[Move], str],
        done: Callable[[Move, Sighting], bool] | None,
    ) -> Sightings:
        """Where `done` can tell, what is read back decides, and not the command's status."""
        if not moves:
            return {}
        nodes = [move.node for move in moves]
        try:
            before, names = self._last or self._keep(self._controllers.read())
            orders = [
                writes.Order(alias, argument(move), move.cause == "retire")
                for move in moves
                if (alias := names.in_scheduler.get(move.node))
                and (move.cause == "retire" or alias not in before.cluster.reserved)
            ]
            after, result = self._controllers.write(step, before, self._group_of, orders)
        except FailedError as error:
            return dict.fromkeys(nodes, Sighting(unknown=str(error), error=str(error)))
        complaint = "" if result.ok else f"{result.command.host}: {result.complaint}"
        if step in ("add", "remove"):
            after, unsaved = self._controllers.save(after, names.in_inventory)
            complaint = complaint or unsaved
        everyone = self._sight(*self._keep(after), nodes)
        sightings = {}
        for move in moves:
            seen = everyone[move.node]
            made = done(move, seen) if done else result.ok
            sightings[move.node] = seen if made else _not_made(move, seen, result, complaint)
        return sightings


def _not_made(move: Move, seen: Sighting, result: Result, complaint: str) -> Sighting:
    if result.fault in ("timeout", "lost"):
        # The command may still be running, so what was read back may not last.
        return Sighting(unknown=complaint, error=complaint)
    if seen.held and (move.cause != "retire" or not complaint):
        return seen
    if seen.barred:
        return replace(seen, error=UNKNOWN_TO_SLURM)
    return replace(seen, error=complaint or "it had no effect: did someone else change the node?")

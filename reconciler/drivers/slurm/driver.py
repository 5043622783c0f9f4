"""The driver of one cluster, for all of the policy's partitions in it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from reconciler.drivers.interface import (
    Context,
    Driver,
    Observation,
    Sighting,
    Sightings,
    all_unknown,
    all_unread,
)
from reconciler.drivers.naming import Names, match_names
from reconciler.drivers.slurm import reads
from reconciler.drivers.slurm.controllers import Controllers, Reading
from reconciler.drivers.slurm.jobs import Queue
from reconciler.drivers.slurm.loans import left_behind
from reconciler.drivers.slurm.orders import Orders
from reconciler.drivers.slurm.running import stopped
from reconciler.drivers.slurm.sightings import IN_RESERVATION, UNKNOWN_TO_SLURM, sight
from reconciler.drivers.slurm.spec import SlurmSpec
from reconciler.drivers.slurm.writes import Order
from reconciler.model.errors import FailedError, did_you_mean
from reconciler.model.finding import Finding
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.snapshot import Job, Problem, satisfies, why_barred
from reconciler.remote.commands import Command, Result

_AS_OPERATOR = "Connect as root, SlurmUser or an operator, or set ansible_become."


def drivers(groups: Sequence[Group], context: Context) -> list[Driver]:
    """One driver for each cluster."""
    clusters: dict[object, list[Group]] = {}
    for group in groups:
        clusters.setdefault(group.system, []).append(group)
    return [SlurmDriver(members, context) for members in clusters.values()]


class SlurmDriver(Driver):
    hosts_spares = True
    notices_reboots = True

    def __init__(self, groups: Sequence[Group], context: Context) -> None:
        super().__init__(groups, context)
        self._specs = {group.name: SlurmSpec.of(group) for group in groups}
        self._group_of = {spec.partition: name for name, spec in self._specs.items()}
        self._partitions = {name: spec.partition for name, spec in self._specs.items()}
        self._requeueing = {self._partitions[group.name] for group in groups if group.requeue}
        files: dict[str, list[str]] = {}
        for spec in self._specs.values():
            if spec.membership_file:
                files.setdefault(spec.membership_file, []).append(spec.partition)
        self._controllers = Controllers(self._specs[groups[0].name].controllers, files, context)
        self._last: tuple[Reading, Names] | None = None
        self._seen: Sightings = {}

    def probes(self, nodes: Sequence[str], *, queue: bool) -> Sequence[Command]:
        return self._controllers.probes(queue=queue, jobs=self._when_to_list_jobs())

    def observe(
        self, nodes: Sequence[str], answers: Sequence[Result], *, queue: bool
    ) -> Observation:
        groups = tuple(self.groups)
        try:
            reading, names = self._keep(self._controllers.interpret(answers))
            _check_fences_show(reading)
        except FailedError as error:
            return all_unread(groups, error)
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
        fleet = self.context.fences.fleet
        exclusive = groups if reading.cluster.preempts else ()
        sightings = self._sight(reading, names, nodes)
        # Slurm may be running jobs on these very machines under other names.
        for name, group in self.groups.items():
            if group.nodes and group.nodes.isdisjoint(names.in_scheduler):
                message = f"{name}: Slurm knows none of its nodes by name. Set reconcile_name."
                problems.append(Problem(message, (name,), (name,)))
                sightings |= dict.fromkeys(group.nodes, Sighting(unknown=UNKNOWN_TO_SLURM))
        return Observation(
            sightings,
            jobs,
            problems,
            exclusive,
            cluster=reading.cluster.identity,
            stuck=list(left_behind(reading.cluster.reservations, fleet, names.in_inventory)),
            refuses_wide=groups if reading.cluster.refuses_wide else (),
        )

    def drain(self, moves: Sequence[Move]) -> Sightings:
        def done(move: Move, seen: Sighting) -> bool:
            return seen.fenced_for == (move.destination or "") and not seen.refence

        return self._step("drain", moves, Orders.drain, done)

    def remove(self, moves: Sequence[Move]) -> Sightings:
        def done(move: Move, seen: Sighting) -> bool:
            listed = move.cause == "retire" and (seen.listed_in or seen.unsettled)
            return bool(seen.busy or not (seen.groups or listed))

        return self._step("remove", moves, Orders.remove, done)

    def add(self, moves: Sequence[Move]) -> Sightings:
        def done(move: Move, seen: Sighting) -> bool:
            there = seen.groups == ((move.destination,) if move.destination else ())
            is_away = seen.listed_in and not seen.groups
            return there and not (seen.drained or is_away or seen.unsettled)

        # Release 0.1's drain gives way to a fence first, so that a failure leaves the node closed.
        inherited = frozenset(self.context.fences.inherited)
        heirs = [move for move in moves if move.node in inherited]
        fenced = self._step("drain", heirs, Orders.take_over)
        failed = {name: seen for name, seen in fenced.items() if seen.error}
        rest = [move for move in moves if move.node not in failed]
        coming_home = {name for name, seen in self._seen.items() if seen.drained}
        added = dict(self._step("add", rest, Orders.add, done))
        # The reservation that a node has come home for holds it from now on, but stopped no move.
        for name in coming_home.intersection(added):
            if added[name].held.startswith(IN_RESERVATION):
                added[name] = replace(added[name], held="")
        return failed | added

    def evict(self, moves: Sequence[Move]) -> Sightings:
        # A schedule may have given the group `preempt: requeue`, and then only the move shows it.
        ours = [move for move in moves if move.source in self.groups]
        requeueing = self._requeueing | {self._partitions[move.source or ""] for move in ours}
        return self._step(
            "evict", ours, lambda orders, moves: orders.evict(moves, requeueing), None, requeueing
        )

    def stop(self, moves: Sequence[Move]) -> Sightings:
        return self._step("stop", moves, Orders.stop)

    def cut_off(self, moves: Sequence[Move]) -> Sightings:
        def done(move: Move, seen: Sighting) -> bool:
            return satisfies(seen.cutoff, move.cutoff)

        return self._step("cut_off", moves, Orders.cut_off, done)

    def revive(self, moves: Sequence[Move]) -> Sightings:
        return self._step("revive", moves, Orders.revive)

    def diagnose(self, nodes: Sequence[str]) -> Sequence[Finding]:
        from reconciler.drivers.slurm.diagnosis import diagnose

        try:
            reading, names = self._keep(self._controllers.read())
        except FailedError as error:
            remedy = "`scontrol show config` must work there, and name the cluster that you mean."
            return [Finding("error", "slurm", str(error), remedy)]
        seen = self._sight(reading, names, nodes)
        return diagnose(reading, self._controllers.active, self._specs, names, seen)

    def _when_to_list_jobs(self) -> reads.Jobs:
        if self._requeueing or self.context.fences.inherited:
            return "always"
        return "if_fenced_or_preempting" if self.context.owners else "if_fenced"

    def _keep(self, reading: Reading) -> tuple[Reading, Names]:
        if self._last and self._last[0].cluster.nodes.keys() == reading.cluster.nodes.keys():
            self._last = reading, self._last[1]
        else:
            self._last = reading, match_names(self.context.fleet, reading.cluster.knows)
        return self._last

    def _sight(
        self, reading: Reading, names: Names, nodes: Iterable[str], requeueing: Collection[str] = ()
    ) -> dict[str, Sighting]:
        cluster, files, requeueing = reading.cluster, reading.files, requeueing or self._requeueing
        self._seen = sight(cluster, names, self._group_of, files, nodes, self.context, requeueing)
        return self._seen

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
                f"PrivateData=jobs hides other users' jobs from {cluster.account}. {_AS_OPERATOR}"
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
        make: Callable[[Orders, Sequence[Move]], Iterable[Order]],
        done: Callable[[Move, Sighting], bool] | None = None,
        requeueing: Collection[str] = (),
    ) -> Sightings:
        """Where `done` can tell, what is read back decides, and not the command's status."""
        if not moves:
            return {}
        nodes = [move.node for move in moves]
        jobs = "always" if requeueing else self._when_to_list_jobs()
        try:
            # Jobs come and go, so those to requeue are chosen from a fresh reading.
            if requeueing or step == "stop" or not self._last:
                self._sight(*self._keep(self._controllers.read(jobs)), nodes, requeueing)
            assert self._last
            before, names = self._last
            _check_fences_show(before)
            giver = Orders(before.cluster, names, self._seen, self._partitions, self.context)
            orders = list(make(giver, moves))
            if step == "add" and not any(order.fenced for order in orders):
                jobs = "never"
            after, result = self._controllers.write(step, before, self._group_of, orders, jobs)
        except FailedError as error:
            return all_unknown(nodes, error)
        complaint = "" if result.ok else f"{result.command.host}: {result.complaint}"
        if step in ("add", "remove"):
            after, unsaved = self._controllers.save(after, names.in_inventory)
            complaint = complaint or unsaved
        everyone = self._sight(*self._keep(after), nodes, requeueing)
        sightings = {}
        for move in moves:
            seen = everyone[move.node]
            made = done(move, seen) if done else result.ok
            sightings[move.node] = seen if made else _not_made(step, move, seen, result, complaint)
        for order in orders if step == "stop" and result.ok else ():
            name = names.in_inventory[order.node]
            if not sightings[name].held:
                sightings[name] = replace(sightings[name], stopped=stopped(order.argument))
        return sightings


def _check_fences_show(reading: Reading) -> None:
    if reading.cluster.hides("reservations"):
        raise FailedError(
            f"PrivateData=reservations hides from {reading.cluster.account} which nodes are fenced "
            f"or reserved. {_AS_OPERATOR}"
        )


def _not_made(step: str, move: Move, seen: Sighting, result: Result, complaint: str) -> Sighting:
    if result.fault in ("timeout", "lost"):
        # The command may still be running, so what was read back may not last.
        return Sighting(unknown=complaint, error=complaint)
    if step == "cut_off":
        return replace(seen, error=complaint or "it had no effect")
    if step != "drain" and move.cause == "retire" and (why := why_barred(seen.barred, None)):
        return replace(seen, error=why)
    if seen.held and (move.cause != "retire" or not complaint):
        return seen
    if any(bar.reason == UNKNOWN_TO_SLURM for bar in seen.barred):
        return replace(seen, error=UNKNOWN_TO_SLURM)
    if step == "add" and (why := why_barred(seen.barred, move.destination)):
        return replace(seen, error=why)
    return replace(seen, error=complaint or "it had no effect: did someone else change the node?")

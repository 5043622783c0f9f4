"""Reading and changing a cluster through the first of its controllers that answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from reconciler.drivers.interface import Context
from reconciler.drivers.slurm import reads, squeue, writes
from reconciler.drivers.slurm.cluster import Cluster, read_cluster
from reconciler.drivers.slurm.membership import MembershipFile, parse_file
from reconciler.model.errors import FailedError
from reconciler.model.frozen import frozen
from reconciler.model.names import hostlist
from reconciler.remote.commands import Command, Result


@frozen
class Reading:
    cluster: Cluster
    queue: Result | None
    files: Sequence[MembershipFile]
    unread_files: Mapping[str, str]
    """By controller, why a membership file could not be read there."""


class Controllers:
    """`files` gives the partitions that each membership file keeps."""

    def __init__(
        self, hosts: Sequence[str], files: Mapping[str, Sequence[str]], context: Context
    ) -> None:
        self.active = hosts[0]
        self._hosts, self._files, self._context = hosts, files, context
        self._jobs: reads.Jobs = "if_fenced"
        """What the last probes asked, so that a backup controller is asked the same."""
        self._copies = [(host, path) for host in hosts for path in files]

    def probes(
        self, *, queue: bool, only: str = "", jobs: reads.Jobs = "if_fenced"
    ) -> list[Command]:
        self._jobs = jobs
        files = (reads.file(*copy) for copy in self._copies)
        return [*files, *self._ask(self.active, queue, only)]

    def read(self, jobs: reads.Jobs = "if_fenced") -> Reading:
        return self.interpret(self._context.runner.run(self.probes(queue=False, jobs=jobs)))

    def interpret(self, answers: Sequence[Result]) -> Reading:
        """Takes the answers to `probes`. Raises FailedError if no controller can be used."""
        copies = len(self._copies)
        cluster, queue = self._first_to_answer(answers[copies:])
        expected = self._context.hosts[self.active].cluster
        # Slurm itself folds a cluster's name to lower case.
        if expected is not None and expected.lower() != cluster.name.lower():
            raise FailedError(
                f'{self.active} controls the Slurm cluster "{cluster.name}", but its '
                f'reconcile_cluster is "{expected}". Is this the right inventory?'
            )
        return Reading(cluster, queue, *self._parse_files(answers[:copies]))

    def write(
        self,
        step: str,
        last: Reading,
        managed: Collection[str],
        orders: Sequence[writes.Order],
        jobs: reads.Jobs,
    ) -> tuple[Reading, Result]:
        """Take a step and read back, in one round trip.

        Only its own nodes are read back, unless a membership file is to be written from them all.
        """
        wanted = hostlist(order.node for order in orders)
        only = "" if self._files else wanted
        for _ in self._hosts:
            host = self.active
            command = writes.step(
                step, host, last.cluster.name, self._context.fences.fleet, managed, orders, wanted
            )
            result, *answers = self._context.runner.run(
                [command, *self.probes(queue=False, only=only, jobs=jobs)]
            )
            reading = self.interpret(answers)
            if result.ok or self.active == host:
                break
        if only:
            nodes = dict(last.cluster.nodes)
            for order in orders:
                nodes.pop(order.node, None)
            cluster = replace(reading.cluster, nodes=nodes | dict(reading.cluster.nodes))
            reading = replace(reading, cluster=cluster)
        return reading, result

    def save(self, reading: Reading, fleet: Collection[str]) -> tuple[Reading, str]:
        """Bring every membership file up to date. Also gives why that failed, if so."""
        commands = [
            writes.save(file.host, reading.cluster.name, file.path, lines)
            for file in reading.files
            if (lines := file.new_lines(reading.cluster, fleet))
        ]
        if not commands:
            return reading, ""
        results = self._context.runner.run([*commands, *(reads.file(*c) for c in self._copies)])
        files, unread = self._parse_files(results[len(commands) :])
        failures = [
            f"{result.command.host}: can't {result.command.label}: {result.complaint}"
            for result in results[: len(commands)]
            if not result.ok
        ]
        return replace(reading, files=files, unread_files=unread), "; ".join(failures)

    def _ask(self, host: str, queue: bool, only: str = "") -> list[Command]:
        return [reads.cluster(host, only, self._jobs), *([squeue.queue(host)] if queue else [])]

    def _first_to_answer(self, first: Sequence[Result]) -> tuple[Cluster, Result | None]:
        queue = len(first) > 1
        causes: list[str] = []
        for host in dict.fromkeys((self.active, *self._hosts)):
            answers = self._context.runner.run(self._ask(host, queue)) if causes else first
            try:
                cluster = read_cluster(answers[0])
            except FailedError as error:
                causes.append(f"{host}: {error}")
            else:
                self.active = host
                return cluster, answers[1] if queue else None
        raise FailedError(f"Slurm can't be read on {'; nor on '.join(causes)}")

    def _parse_files(
        self, answers: Sequence[Result]
    ) -> tuple[list[MembershipFile], dict[str, str]]:
        files, unread = [], {}
        for (host, path), answer in zip(self._copies, answers, strict=True):
            try:
                if not answer.ok:
                    raise ValueError(answer.complaint)
                files.append(parse_file(host, path, answer.text, self._files[path]))
            except ValueError as error:
                unread[host] = f"{path} can't be read on {host}, so it is not kept up: {error}"
        return files, unread

"""Jobs: those that wait come from every schedd's queue, and those that run from the slots.

A schedd calls a job running while it still tries a claim that our fence will refuse.
"""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from reconciler.drivers.htcondor.reading import Reading
from reconciler.drivers.htcondor.requirements import machines_for
from reconciler.drivers.htcondor.slots import PARALLEL_UNIVERSE, Slot, Startd
from reconciler.drivers.htcondor.table import Table, flag, number, text
from reconciler.drivers.htcondor.tools import Tools
from reconciler.model.errors import FailedError
from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Job
from reconciler.remote.commands import Command, Result

MOST_CHECKED = 100
"""Kinds of waiting job whose Requirements are put to the collector, at a query each."""

_IDLE, _RUNNING, _HELD = 1, 2, 5
# Jobs of the scheduler, grid and local universes take no slot.
_NEEDS_SLOT = (
    f"member(JobStatus, {{{_IDLE}, {_RUNNING}, {_HELD}}}) && !member(JobUniverse, {{7, 9, 12}})"
)


@frozen
class Queued:
    global_id: str = text("GlobalJobId")
    autocluster: str = text("AutoClusterId")
    """Jobs that the schedd's matchmaking can't tell apart share one."""
    status: int = number("JobStatus")
    user: str = text("User ?: Owner")
    cpus: int = number("RequestCpus")
    memory_mib: int = number("RequestMemory")
    gpus: int = number("RequestGPUs")
    slots: int = number(f"JobUniverse == {PARALLEL_UNIVERSE} ? MinHosts : 1")
    runtime_s: int = number("AllowedExecuteDuration ?: AllowedJobDuration ?: MaxRuntime")
    submitted: int = number("QDate")
    is_interactive: bool = flag("InteractiveJob")
    reason: str = text(f"JobStatus == {_HELD} ? HoldReason : LastRejMatchReason")

    @property
    def kind(self) -> tuple[str, str]:
        """Its autocluster, or its submission until the schedd has given it one."""
        schedd, _, number = _id(self.global_id).partition("#")
        return schedd, self.autocluster or f"{number.partition('.')[0]}."


QUEUE = Table(Queued)

Queue = Mapping[str, Queued]
"""By id, such as `submit.example.org#812.0`."""


def probe(tools: Tools) -> Command:
    """`condor_q -global` would pass over a schedd whose jobs the collector has yet to hear of."""
    question = shlex.join(["-allusers", "-constraint", _NEEDS_SLOT, *QUEUE.options])
    script = f"""\
schedds=$({tools.line("condor_status", "-schedd", "-af", "Name")}) || exit
[ -n "$schedds" ] || {{ echo 'the collector lists no schedd' >&2; exit 1; }}
printf '%s\\n' "$schedds" | while read -r schedd; do
  {tools.line("condor_q")} -name "$schedd" {question} </dev/null ||
    {{ echo "(from the schedd $schedd)" >&2; exit 1; }}
done"""
    return Command(tools.host, script, timeout_s=180, label="list HTCondor's queues")


def read_queue(tools: Tools, fetched: Result | None = None) -> Queue:
    if fetched is None or fetched.command.host != tools.host:
        [fetched] = tools.runner.run([probe(tools)])
    try:
        return {_id(job.global_id): job for job in QUEUE.read(fetched)}
    except FailedError as error:
        raise FailedError(f"can't list HTCondor's jobs: on {tools.host}, {error}") from error


def running(name: str, startd: Startd, group: str, queue: Queue) -> Iterator[Job]:
    for slot in startd:
        if slot.job and slot.is_busy:
            queued = queue.get(_id(slot.job))
            yield Job(
                _id(slot.job),
                group,
                "running",
                user=slot.user.partition("@")[0],
                cpus=slot.cpus,
                memory_mib=slot.memory_mib,
                gpus=slot.gpus,
                runtime_s=queued.runtime_s if queued else 0,
                submitted=_time(queued.submitted) if queued else None,
                started=_time(slot.job_started),
                runs_on=(name,),
                requeueable=not _why_kept(slot, queue),
            )


def awaited(startd: Startd, queue: Queue) -> str:
    """The jobs that are not to be evicted."""
    kept = ((slot, _why_kept(slot, queue)) for slot in startd if slot.job)
    return "; ".join(f"job {_id(slot.job)} is {why}" for slot, why in kept if why)


def _why_kept(slot: Slot, queue: Queue) -> str:
    if slot.universe == PARALLEL_UNIVERSE:
        return "parallel, and would lose its other nodes too"
    queued = queue.get(_id(slot.job))
    return "interactive" if queued and queued.is_interactive else ""


def waiting(
    tools: Tools, reading: Reading, queue: Queue, group: str, eligible: Collection[str]
) -> Iterator[Job]:
    """The like jobs of one submission are one entry, under the id of the first."""
    alike: dict[Queued, list[str]] = {}
    # The negotiator gives its reason to only the first job of a kind.
    reasons = {job.kind: job.reason for job in queue.values() if job.status == _IDLE and job.reason}
    for job_id, job in queue.items():
        if job.status != _RUNNING:
            reason = reasons.get(job.kind, "") if job.status == _IDLE else job.reason
            submission = replace(job, global_id=job_id.rpartition(".")[0], reason=reason)
            alike.setdefault(submission, []).append(job_id)
    allowed = _allowed_machines(tools, {j: ids for j, ids in alike.items() if not _obstacle(j)})
    listed = sum(name in eligible for name in reading.node_of.values())

    @cache
    def only_on(machines: frozenset[str]) -> tuple[str, ...] | None:
        """None if no node will do, and empty if any will."""
        nodes = sorted(n for m in machines if (n := reading.node_of.get(m, "")) in eligible)
        return None if not nodes else () if len(nodes) == listed else tuple(nodes)

    for job, ids in alike.items():
        nodes = only_on(allowed[job]) if job in allowed else ()
        obstacle = _obstacle(job)
        if nodes is None:
            obstacle = "no node that may join meets its Requirements"
        yield Job(
            ids[0],
            group,
            "blocked" if obstacle else "pending",
            user=job.user.partition("@")[0],
            count=len(ids) * max(job.slots, 1),
            cpus=max(job.cpus, 1),
            memory_mib=job.memory_mib,
            gpus=job.gpus,
            only_on=nodes or (),
            runtime_s=job.runtime_s,
            submitted=_time(job.submitted),
            reason=obstacle or job.reason,
        )


def _obstacle(job: Queued) -> str:
    """What it waits for, if another node would not help."""
    if job.status == _HELD:
        return f"held: {job.reason}".removesuffix(": ")
    return job.reason if "concurrency limit" in job.reason.lower() else ""


def _allowed_machines(
    tools: Tools, alike: Mapping[Queued, Sequence[str]]
) -> dict[Queued, frozenset[str]]:
    """One job of each of the commonest kinds answers for the rest."""
    examples: dict[object, str] = {}
    example_of = {}
    counts = Counter[str]()
    for job, ids in alike.items():
        kind = (job.kind, job.cpus, job.memory_mib, job.gpus)
        example_of[job] = examples.setdefault(kind, ids[0])
        counts[example_of[job]] += len(ids)
    found = machines_for(tools, [example for example, _ in counts.most_common(MOST_CHECKED)])
    return {job: found[example] for job, example in example_of.items() if example in found}


def _id(global_id: str) -> str:
    """Less the time at its end, which a pool may be set to leave out."""
    return "#".join(global_id.split("#")[:2])


def _time(seconds: int) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None

"""The `deadline` algorithm: jobs are served by the latest time at which they can start."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, partial
from itertools import accumulate, takewhile
from math import inf

from reconciler.balance.supply import Supply, Tenants
from reconciler.balance.veto import Veto, all_give_up
from reconciler.model.policy import Group
from reconciler.model.snapshot import Job

MARGIN_S = 60
"""Running work gives way only to work that is due at least this much earlier."""
PRESSED = 0.1
"""A job is pressed in this last part of its leeway: the time from submission to latest start."""


class Urgency:
    """Times are in seconds from `now`."""

    def __init__(self, groups: Mapping[str, Group], now: datetime) -> None:
        self._slas = {name: group.sla_s for name, group in groups.items()}
        self._now = now

    def due(self, job: Job) -> float:
        """Its latest start."""
        return self.dues((job,))[0]

    def dues(self, jobs: Sequence[Job]) -> list[float]:
        return self._dues(jobs, self._submissions(jobs))

    def margin(self, job: Job) -> float:
        """How much later running work must be due to give way to the job.

        Nodes drained for a wide job stand idle until the last is free, so that takes real urgency.
        """
        if job.nodes == 1:
            return MARGIN_S
        due, [submitted] = self.due(job), self._submissions((job,))
        return max(MARGIN_S, due - submitted) if _pressed_in(due, submitted) > 0 else MARGIN_S

    def turning_points(self, pending: Sequence[Job]) -> Iterator[float]:
        """When time alone can change how these jobs are served: see also placement.gatherings."""
        submissions = self._submissions(pending)
        dues = self._dues(pending, submissions)
        earliest: dict[tuple[str, int], float] = {}
        for job, due in zip(pending, dues, strict=True):
            earliest[job.group, job.nodes] = min(due, earliest.get((job.group, job.nodes), due))

        @cache
        def narrower(own: str, nodes: int) -> float:
            others = (
                at for (group, width), at in earliest.items() if width < nodes and group != own
            )
            return min(others, default=inf)

        for job, due, submitted in zip(pending, dues, submissions, strict=True):
            if job.nodes > 1 and due > 0:
                yield from (_pressed_in(due, submitted), due)
            elif job.nodes > 1:
                yield (due + narrower(job.group, job.nodes)) / 2

    def order(self, jobs: Sequence[Job]) -> list[int]:
        """Places in `jobs`. Ties go to the earlier submission, then to the lower id."""
        submissions, ids = self._submissions(jobs), [job.id for job in jobs]
        places = list(range(len(jobs)))
        if len(set(ids)) < len(ids):
            places.sort(key=lambda place: jobs[place].group)
        # Stable sorts by one plain value each are twice as fast as one sort by a tuple.
        for column in (ids, list(map(len, ids)), submissions, self._dues(jobs, submissions)):
            places.sort(key=column.__getitem__)
        return places

    def _submissions(self, jobs: Sequence[Job]) -> list[float]:
        now = self._now
        return [(job.submitted - now).total_seconds() if job.submitted else 0.0 for job in jobs]

    def _dues(self, jobs: Sequence[Job], submissions: Sequence[float]) -> list[float]:
        """Under an `sla` the run time is left out, or asking for more time would win nodes."""
        now, sla = self._now, self._slas.get
        return [
            (job.deadline - now).total_seconds() - job.runtime_s
            if job.deadline
            else at + sla(job.group, 0)
            for job, at in zip(jobs, submissions, strict=True)
        ]


def _pressed_in(due: float, submitted: float) -> float:
    return due - PRESSED * max(0, due - submitted)


def _in_turn(supply: Supply) -> Iterator[int]:
    for ticket in supply.waiting(range(0 if supply.is_spent else len(supply.jobs))):
        yield ticket
        if supply.is_spent:
            return


def serve(supply: Supply) -> None:
    for ticket in _in_turn(supply):
        supply.serve(ticket)


def preempt(
    supply: Supply, urgency: Urgency, running: Sequence[Job], vetoes: Sequence[Veto]
) -> None:
    """A wide task drains all that it lacks or nothing.

    A part would go to the jobs that may overtake it, and be drained from them again, for ever.
    """

    def yields(job: Job, tenants: Tenants, _: int) -> bool:
        due, *others = urgency.dues([job, *(tenant for tenant, _ in tenants)])
        is_later = min(others, default=inf) >= due + urgency.margin(job)
        return is_later and all_give_up(vetoes, tenants)

    @cache
    def latest_first() -> list[tuple[float, Job]]:
        return sorted(zip(urgency.dues(running), running, strict=True), key=lambda each: -each[0])

    def yielding(job: Job) -> Iterator[Job]:
        due = urgency.due(job) + urgency.margin(job)
        later = takewhile(lambda each: each[0] >= due, latest_first())
        return (other for _, other in later if other.group != job.group)

    too_many: dict[str, int] = {}
    """By group, a number of nodes that an earlier job couldn't get. It saves asking again."""

    def could_complete(ticket: int, job: Job) -> bool:
        supply.preempt(ticket, None, one_turn=True)
        lacks = min(job.nodes, supply.lacks[ticket])
        if not 0 < lacks < too_many.get(job.group, inf):
            return False
        widths = (len(other.runs_on) or other.count * other.nodes for other in yielding(job))
        is_enough = any(total >= lacks for total in accumulate(widths))
        if is_enough and all(veto.could_give_up(yielding(job), lacks) for veto in vetoes):
            return True
        too_many[job.group] = lacks
        return False

    for ticket in _in_turn(supply):
        job = supply.jobs[ticket]
        may_drain = job.nodes == 1 or could_complete(ticket, job)
        supply.preempt(ticket, partial(yields, job) if may_drain else None)

"""How soon each job must start."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import groupby
from math import inf

from reconciler.model.policy import Group
from reconciler.model.snapshot import Job

MARGIN_S = 60
"""Running work gives way only to work that is due at least this much earlier."""
PRESSED = 0.1
"""A job is pressed in this last part of its leeway: the time from submission to latest start."""


class Urgency:
    """Times are in seconds from `now`."""

    def __init__(
        self, groups: Mapping[str, Group], now: datetime, *, services: bool = False
    ) -> None:
        self._slas = {name: group.sla_s for name, group in groups.items()}
        self._now = now
        # Under `requeue` alone a service ages like other work, or any job might take it down.
        self._services = {
            name: inf if group.driver.consolidates else group.sla_s
            for name, group in groups.items()
            if services and (group.driver.consolidates or not group.requeue)
        }
        """By group, when a running service is due, however long it has run."""

    def due(self, job: Job) -> float:
        """Its latest start."""
        return self.dues((job,))[0]

    def dues(self, jobs: Sequence[Job]) -> list[float]:
        dues = self._dues(jobs, self._submissions(jobs))
        if not self._services:
            return dues
        return [
            self._services.get(job.group, due) if job.service and job.state == "running" else due
            for job, due in zip(jobs, dues, strict=True)
        ]

    def margin(self, job: Job, *, idles: bool = False) -> float:
        """How much later running work must be due to give way to the job.

        Nodes drained for a multi-node job idle until the last is free, so that takes real urgency.
        So does a shared node, which `idles` in part from its first job's end to its last's.
        """
        if job.nodes == 1 and not idles:
            return MARGIN_S
        due, [submitted] = self.due(job), self._submissions((job,))
        return max(MARGIN_S, due - submitted) if _pressed_in(due, submitted) > 0 else MARGIN_S

    def turning_points(self, pending: Sequence[Job]) -> Iterator[float]:
        """When time alone can change how these jobs are served: see `margin`, and `rules.gang`."""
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
            if due > 0:
                yield from (_pressed_in(due, submitted), due)
            elif job.nodes > 1:
                yield (due + narrower(job.group, job.nodes)) / 2

    def order(self, jobs: Sequence[Job]) -> list[int]:
        """Places in `jobs`. Ties go to the earlier submission, then to the lower id."""
        submissions, ids = self._submissions(jobs), [job.id for job in jobs]
        places = list(range(len(jobs)))
        if len(set(ids)) < len(ids):
            places.sort(key=lambda place: jobs[place].group)
        # Ids mostly rise already, and such a list is quick to sort.
        length = list(map(len, ids)).__getitem__
        runs = groupby(sorted(places, key=length), length)
        places = [place for _, run in runs for place in sorted(run, key=ids.__getitem__)]
        # Stable sorts by one plain value each are twice as fast as one sort by a tuple.
        for column in (submissions, self._dues(jobs, submissions)):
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

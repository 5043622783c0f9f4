"""When running work is expected to end, and how long a waiting job can afford to find out."""

from collections.abc import Iterator
from datetime import datetime
from math import ceil, inf, log2

from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Job

OF_LIMIT = 0.1
"""Most jobs end well before their time limits. One is hoped to go on for only this part of it."""


@frozen
class Outlook:
    """Times are in seconds, rounded up to half the move time or one of its doublings.

    They are rough in any case, and so a plan doesn't change with every tick of the clock.
    """

    now: datetime
    move_s: float

    def left(self, job: Job) -> tuple[float, float]:
        """How long a running job goes on: by its stated run time, and as hoped.

        With nothing else to go by, it goes on for as long again as it has run.
        """
        if job.service or not job.started:
            return inf, inf
        if (age := self._since(job.started)) >= job.runtime_s:
            stated = hoped = age
        else:
            stated = job.runtime_s - age
            hoped = min(stated, max(age, job.runtime_s * OF_LIMIT))
        return self._rounded(stated), self._rounded(hoped)

    def length(self, job: Job) -> float:
        """What a running job suggests of how long its group's jobs take."""
        if job.service or not job.started:
            return inf
        return self._rounded(max(2 * self._since(job.started), job.runtime_s * OF_LIMIT))

    def waited(self, job: Job, nodes: int) -> float:
        """Rounded down: nothing under a move time, and at most two for each of the `nodes`."""
        seconds = self._since(job.submitted)
        rounded = self._rounded(seconds) / 2 if seconds > self.move_s else 0
        return min(rounded, 2 * nodes * self.move_s)

    def patience(self, job: Job, due: float) -> float:
        """For how much longer a waiting job may be kept waiting to save moves."""
        if not job.submitted:
            return 0
        most = job.nodes**3 * self.move_s - self._since(job.submitted)
        return min(most, due - (job.nodes + 1) * self.move_s)

    def turning_points(self, job: Job, *, is_awaited: bool) -> Iterator[float]:
        """When a job next looks different. Its age matters only while jobs await others' ends."""
        age = self._since(job.started or job.submitted)
        if is_awaited and job.started:
            yield self._rounded(max(2 * age, job.runtime_s * OF_LIMIT)) / 2 - age
        elif is_awaited and self.waited(job, job.nodes) < 2 * job.nodes * self.move_s:
            yield self._rounded(2 * age) / 2 - age
        if job.started and (stated := job.runtime_s - age) > 0:
            rounded = self._rounded(stated)
            yield stated - (rounded / 2 if rounded >= self.move_s else 0)

    def _since(self, time: datetime | None) -> float:
        return (self.now - time).total_seconds() if time else 0

    def _rounded(self, seconds: float) -> float:
        if seconds == inf:
            return inf
        return self.move_s * 2.0 ** ceil(log2(max(seconds / self.move_s, 0.5)))

"""Faults in a list of records that their types can't express."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from reconciler.documents.faults import MAX_FAULTS, Fault, Place, shown
from reconciler.documents.units import YEARS


def repeats(keys: Iterable[str | None], place: Place, what: str) -> list[Fault]:
    """A key of None may repeat."""
    seen, faults = set(), list[Fault]()
    for index, key in enumerate(keys):
        if key is not None and key in seen and len(faults) <= MAX_FAULTS:
            faults.append(((*place, index), f"the {what} {shown(key)} is listed twice."))
        seen.add(key)
    return faults


def far_times(records: Sequence[Any], place: Place, *fields: str) -> Iterator[Fault]:
    """Programs write the year 1 or 9999 for "none", which must not be taken for a moment."""
    for field in fields:
        moment_of = attrgetter(field)
        years = set(map(attrgetter("year"), filter(None, map(moment_of, records))))
        if all(year in YEARS for year in years):
            continue
        for index, moment in enumerate(map(moment_of, records)):
            if moment and moment.year not in YEARS:
                yield (*place, index, field), f"{moment.date()} is too far from the present."


def review_jobs(jobs: Sequence[Any], place: Place) -> list[Fault]:
    """Also makes each numeric id text."""
    first, last, is_far = YEARS[0], YEARS[-1], False
    # One pass, since a large queue is too large for the processor's cache.
    for job in jobs:
        job.id = str(job.id)
        for moment in job.submitted, job.deadline, job.started:
            if moment and not first <= moment.year <= last:
                is_far = True
    return list(far_times(jobs, place, "submitted", "deadline", "started")) if is_far else []

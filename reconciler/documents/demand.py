"""A demand source's jobs, as JSON or CSV."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from reconciler.documents.faults import Fault, Place
from reconciler.documents.json_file import FILE_LIMIT_MIB, parse_json
from reconciler.documents.layout import layout, to_jobs
from reconciler.documents.review import repeats, review_jobs
from reconciler.documents.table import parse_table
from reconciler.documents.text import read_bytes
from reconciler.model.errors import InputError, Mistake
from reconciler.model.snapshot import Job

_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*(.?)")
_REMARKS = (
    "name",
    "title",
    "description",
    "comment",
    "note",
    "notes",
    "remarks",
    "project",
    "account",
    "url",
)
"""Read and ignored. Any other key, such as `tasks` or `status`, may be meant to change the plan."""


def load_jobs(path: Path, group: str) -> list[Job]:
    return parse_jobs(read_bytes(path, FILE_LIMIT_MIB), str(path), group)


def parse_jobs(data: bytes, source: str, group: str) -> list[Job]:
    """`group` is that of the jobs which name none."""
    job, versioned = demand_layouts(group)
    opening = _OPENING.match(data)
    match opening and opening[1]:
        case b"":
            advice = "is empty. An empty queue is [], or a CSV header with no rows."
            raise InputError(Mistake(source, None, advice))
        case b"[":
            listed: Any = tuple
            records = parse_json(data, source, listed[job, ...], _review)
        case b"{":
            records = parse_json(data, source, versioned, lambda d: _review(d.jobs, ("jobs",))).jobs
        case _:
            records = parse_table(data, source, job, _review)
    return to_jobs(list(records))


@cache
def demand_layouts(group: str) -> tuple[Any, Any]:
    """One job, and the object that may stand around the list of them."""
    base, defaults = layout(Job), {"group": group, "state": "pending"}
    fields: list[Any] = [
        (name, base.__annotations__[name], value) for name, value in defaults.items()
    ]
    fields += [(name, str | None, None) for name in _REMARKS]
    job = msgspec.defstruct("Job", fields, bases=(base,), kw_only=True)
    listed: Any = tuple
    around: list[Any] = [("jobs", listed[job, ...]), ("version", Literal[1], 1)]
    return job, msgspec.defstruct("Demand", around, forbid_unknown_fields=True)


def _review(jobs: Sequence[Any], place: Place = ()) -> list[Fault]:
    faults = review_jobs(jobs, place)
    # A job's running tasks may be listed one by one, but a repeated queue entry would count twice.
    keys = (f"{job.group}/{job.id}" if job.state == "pending" else None for job in jobs)
    return [*faults, *repeats(keys, place, "pending job")]

"""The Standard Workload Format: 18 numbers a job, with -1 for unknown."""

import re
from dataclasses import replace
from math import ceil

from reconciler.simulation.traces import records
from reconciler.simulation.traces.records import Record, Trace, number

_FIELDS = 18
_NUMBERS = {
    1: "submit time",
    2: "wait time",
    3: "run time",
    4: "allocated processors",
    7: "requested processors",
    8: "requested time",
    9: "requested memory",
    10: "status",
}
_USER, _QUEUE, _PARTITION = 11, 14, 15
_CANCELLED = 5
_PARTIAL = (2, 3, 4)
_START = re.compile(r";\s*UnixStartTime:\s*([0-9]{1,10})\s*$", re.IGNORECASE)
_NAME = re.compile(r";\s*(Queue|Partition):\s*([0-9]+)\s+(\S+)", re.IGNORECASE)


def parse_swf(text: str, source: str) -> Trace:
    trace, start = Trace(source), 0
    for line, content in trace.lines(text):
        if header := _START.match(content):
            start = int(header[1])
        elif named := _NAME.match(content):
            trace.names[named[1].lower(), named[2]] = named[3]
        elif content[0] not in ";#":
            try:
                job = _job(content)
            except ValueError as error:
                trace.reject(line, str(error))
                continue
            trace.take(
                job if isinstance(job, str) else replace(job, submitted=start + job.submitted)
            )
    return trace


def _job(line: str) -> Record | str:
    fields = line.split()
    if len(fields) < _FIELDS:
        if "|" in line:
            raise ValueError("looks like sacct's output with no header. Export it without -n.")
        raise ValueError(
            f"an SWF job has {_FIELDS} fields with spaces between them, and this has {len(fields)}."
        )
    submitted, wait, runtime, allocated, requested, limit, memory_kib, status = (
        number(fields[index], name) for index, name in _NUMBERS.items()
    )
    processors = ceil(allocated if allocated > 0 else requested)
    if status in _PARTIAL:
        return "part of a job that has its own line"
    if status == _CANCELLED and runtime <= 0:
        return records.NEVER_STARTED
    if runtime < 0:
        return records.NO_RUNTIME
    if processors <= 0:
        return records.NO_PROCESSORS
    if submitted < 0:
        return records.NO_SUBMISSION
    user, queue, partition = (_label(fields[index]) for index in (_USER, _QUEUE, _PARTITION))
    memory_mib = max(memory_kib, 0) * processors / 1024
    return Record(
        fields[0],
        submitted,
        runtime,
        processors,
        user,
        partition,
        queue,
        max(limit, 0),
        memory_mib,
        waited_s=wait if wait >= 0 else None,
    )


def _label(field: str) -> str:
    """Tools that keep every column as a float write 3 as 3.0."""
    whole = field.removesuffix(".0")
    return "" if whole == "-1" else whole

"""Any CSV of jobs: a header, then a job a row. `--column` says which header holds what."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from itertools import islice
from math import ceil
from pathlib import PurePath

from reconciler.documents.table import TOTALS, csv_rows
from reconciler.documents.units import (
    parse_duration,
    parse_memory_mib,
    parse_time,
    refuse_thousands,
)
from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.simulation.traces import records
from reconciler.simulation.traces.records import TITLE_LINES, Record, Trace, number

COLUMNS = {
    "submit": ("submitted", "submit_time", "submission_time"),
    "runtime": ("run_time", "duration"),
    "start": ("started", "start_time"),
    "end": ("ended", "end_time"),
    "wait": ("wait_time",),
    "cpus": ("num_cpu", "num_cpus"),
    "gpus": ("num_gpu", "num_gpus"),
    "nodes": ("num_nodes",),
    "memory": (),
    "limit": ("time_limit",),
    "id": ("job_id",),
    "user": (),
    "partition": ("group",),
    "queue": (),
}
"""Each with the other headers that need no `--column`."""

_SIZES = ("cpus", "gpus", "nodes")
_NO_LIMIT = ("unlimited", "partition_limit")
_NOTHING = {"", "-", "-1", "unknown", "none", "null", "nan", "na", "n/a", *_NO_LIMIT}
_KNOWN = {header: name for name, more in COLUMNS.items() for header in (name, *more)}
_SPREADSHEET_DAYS = range(36526, 54789)
"""The years 2000 to 2049."""
_MOST_MIB = 2**30
_GPU_REMEDY = "Name their column with --column gpus=HEADER."


def check_columns(columns: Mapping[str, str]) -> None:
    if wrong := [name for name in columns if name not in COLUMNS]:
        hint = did_you_mean(wrong[0], COLUMNS) or f" They are {', '.join(COLUMNS)}."
        raise InputError(Mistake("--column", None, f'there is no column "{wrong[0]}".{hint}'))


def is_table(text: str) -> bool:
    """By a header that sacct would not print."""
    ours = _KNOWN.keys() - {"submit", "start", "end", "user", "partition", "group"}
    return any(
        "jobid" not in (titles := _titles(line)) and len(ours & titles) >= 2
        for line in _top(text)
        if not line.startswith((";", "#"))
    )


def parse_table(text: str, source: str, zone: tzinfo, columns: Mapping[str, str]) -> Trace:
    wanted = _KNOWN.keys() | set(map(_plain, columns.values()))
    top = _top(text)
    above = max(range(len(top)), key=lambda line: len(wanted & _titles(top[line])), default=0)
    # Empty lines in place of a title keep the rows' numbers.
    rows = csv_rows("\n" * above + text[sum(map(len, top[:above])) :], source)
    line, header = next(rows, (1, []))
    places = _places(header, columns, source, line)
    trace = Trace(source, gpu_remedy=_GPU_REMEDY)
    has_decimal_comma = bool(top) and ";" in top[above]
    name = PurePath(source.removesuffix(".gz")).stem
    for line, cells in rows:
        try:
            if len(cells) <= max(places.values()) or any(cells[len(header) :]):
                raise ValueError(f"has {len(cells)} cells, but the header has {len(header)}.")
            if cells != header and cells[0].lower() not in TOTALS:
                row = _Row({column: cells[at] for column, at in places.items()}, has_decimal_comma)
                trace.take(_job(row, f"{name}:{line}", name, zone))
        except ValueError as error:
            trace.reject(line, str(error))
    if trace.mistakes:
        raise InputError(*trace.mistakes)
    times = [record.submitted for record in trace.records]
    if any(time % 1 for time in times) and all(int(time) in _SPREADSHEET_DAYS for time in times):
        message = (
            f"a time such as {times[0]} may be a spreadsheet's count of days. "
            "Write the times like 2027-01-04 09:00:00, or in whole seconds."
        )
        raise InputError(Mistake(source, None, message))
    return trace


def _top(text: str) -> list[str]:
    lines = re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text[: TITLE_LINES * records.MAX_LINE])
    return [line[0] for line in islice(lines, TITLE_LINES)]


def _titles(line: str) -> set[str]:
    return set(map(_plain, re.split(r"[,;\t|]", line)))


def _plain(header: str) -> str:
    return re.sub(r"[\s-]+", "_", header.strip().strip('"').strip().lower())


def _places(
    header: Sequence[str], columns: Mapping[str, str], source: str, line: int
) -> dict[str, int]:
    titles, faults = list(map(_plain, header)), []
    named = {name: _plain(title) for name, title in columns.items()}
    places = {}
    for name, more in COLUMNS.items():
        usual = [title for title in (name, *more) if title not in named.values()]
        choices = [named[name]] if name in named else usual
        found = [place for place, title in enumerate(titles) if title in choices]
        if len(found) == 1:
            places[name] = found[0]
        elif found:
            both = " and ".join(f'"{header[place]}"' for place in found[:2])
            faults.append(
                f"{both} could each be {name}. Rename one, or use --column {name}=HEADER."
            )
        elif name in named:
            hint = did_you_mean(columns[name], header)
            faults.append(f'the header has no "{columns[name]}", for --column {name}.{hint}')
    needed = {
        "submit": ("the submission time", "submit" in places),
        "runtime": (
            "the run time, or start and end",
            "runtime" in places or {"start", "end"} <= places.keys(),
        ),
        "cpus": ("cpus, gpus or nodes", not places.keys().isdisjoint(_SIZES)),
    }
    faults = faults or [
        f"no column gives {what}. Name one, as in --column {name}=HEADER."
        for name, (what, is_there) in needed.items()
        if not is_there
    ]
    if faults:
        raise InputError(*(Mistake(source, line, fault) for fault in faults))
    return places


class _Row:
    def __init__(self, cells: Mapping[str, str], has_decimal_comma: bool) -> None:
        self.cells = cells
        self._has_decimal_comma = has_decimal_comma

    def text(self, name: str) -> str:
        text = self.cells.get(name, "")
        return "" if text.lower() in _NOTHING else text

    def time(self, name: str, zone: tzinfo) -> float | None:
        """A number is seconds, from any beginning."""
        if not (text := self.text(name)):
            return None
        if re.fullmatch(r"[0-9.,]+([eE]\+?[0-9]+)?", text):
            return self._number(name)
        if " " in text[:3]:
            with suppress(ValueError):
                text = datetime.strptime(text, "%d %b %Y %H:%M:%S").replace(tzinfo=zone).isoformat()
        return parse_time(text, zone).timestamp()

    def duration(self, name: str) -> float | None:
        if not (text := self.text(name)):
            return None
        is_number = re.fullmatch(r"-?[0-9.,]+([eE][+-]?[0-9]+)?", text)
        return self._number(name) if is_number else parse_duration(text)

    def count(self, name: str) -> int:
        if not (text := self.text(name)):
            return 0
        refuse_thousands(text)
        if (value := self._number(name)) < 0:
            raise ValueError(f"{name}: {text!r} is negative.")
        return ceil(value)

    def memory_mib(self) -> int:
        text = self.text("memory") or "0"
        if (mib := parse_memory_mib(text)) > _MOST_MIB:
            raise ValueError(f"memory: {text!r} is over a petabyte. A number is MiB, not bytes.")
        return mib

    def _number(self, name: str) -> float:
        text = self.text(name)
        if self._has_decimal_comma:
            refuse_thousands(text)
            text = text.replace(",", ".")
        return number(text, name)


def _job(row: _Row, identity: str, partition: str, zone: tzinfo) -> Record | str:
    submitted, start, end = (row.time(name, zone) for name in ("submit", "start", "end"))
    runtime, wait = row.duration("runtime"), row.duration("wait")
    cpus, gpus, nodes = map(row.count, _SIZES)
    if submitted is None:
        return records.NO_SUBMISSION
    if "start" in row.cells and start is None:
        return records.NEVER_STARTED
    if runtime is None and start is not None and end is not None:
        runtime = end - start
    if runtime is None or runtime < 0:
        return records.NO_RUNTIME
    if not (cpus or gpus or nodes):
        return records.NO_PROCESSORS
    if wait is None and start is not None:
        wait = start - submitted
    return Record(
        id=row.text("id") or identity,
        submitted=submitted,
        runtime_s=runtime,
        processors=cpus or gpus,
        user=row.cells.get("user", ""),
        partition=row.cells.get("partition", partition),
        queue=row.cells.get("queue", ""),
        limit_s=max(row.duration("limit") or 0, 0),
        memory_mib=row.memory_mib(),
        gpus=gpus,
        nodes=nodes,
        waited_s=wait if wait is not None and wait >= 0 else None,
    )

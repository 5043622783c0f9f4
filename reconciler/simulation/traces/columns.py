"""sacct's output as rows. It quotes nothing, so a job's name may hold a "|" or a line break."""

import csv
import re
from collections.abc import Iterator, Mapping

from reconciler.model.errors import InputError, Mistake
from reconciler.simulation.traces.records import MAX_LINE, Trace

EXPORT = (
    "sacct --allusers --allocations --parsable2 --starttime now-30days --format "
    "JobID,User,Partition,QOS,Submit,Eligible,Start,End,Timelimit,NNodes,AllocTRES,State"
)

_NEEDED = {
    "JobID": ("jobid", "jobidraw"),
    "Submit": ("submit", "eligible"),
    "Elapsed, or Start and End": ("elapsed", "elapsedraw", "end"),
    "NCPUS or AllocTRES": ("ncpus", "alloccpus", "reqcpus", "alloctres", "reqtres"),
}
_FREE_TEXT = ("jobname", "comment", "admincomment", "submitline", "workdir", "constraints")
_HEADER = re.compile(r'(?i)(?:^|[|,;\t])[ "]*(?:jobid|jobidraw|submit)[ "]*(?:[|,;\t]|$)')
_TIMES = {"submit", "eligible", "start", "end"}
_TIME = re.compile(r"[0-9]{4}-|[0-9]{9}|Unknown|None")
_TITLE_LINES = 20
"""Above the header there may be a title, or sacct's own warnings."""

Row = Mapping[str, str]
"""By the column's name, in lower case."""


def rows(trace: Trace, text: str) -> Iterator[tuple[int, Row]]:
    header: _Header | None = None
    begun: tuple[int, str] | None = None
    for line, content in trace.lines(text):
        if not re.search("[0-9]", content) and _HEADER.search(content):
            header = _Header(content, trace.source, line)
        elif header is None:
            if line > _TITLE_LINES:
                break
        elif content.strip('|,;\t "') and (begun or not header.is_tail(content)):
            line, content = (begun[0], f"{begun[1]} {content}") if begun else (line, content)
            begun = (line, content) if header.ends_in_text(content) else None
            try:
                if not begun:
                    yield line, header.row(content)
            except (ValueError, csv.Error) as error:
                trace.reject(line, str(error))
    if begun:
        raise InputError(Mistake(trace.source, begun[0], "ends in the middle of a job."))
    if header is None:
        advice = f"is neither SWF nor sacct's parsable output with a header. Export by: {EXPORT}"
        raise InputError(Mistake(trace.source, None, advice))


class _Header:
    def __init__(self, text: str, source: str, line: int) -> None:
        self._delimiter = max("|,;\t", key=text.count)
        self._names = names = [name.strip(' "').lower() for name in text.split(self._delimiter)]
        self._quoted = self._delimiter != "|" or text.startswith('"')
        self._loose = [i for i, name in enumerate(names) if name in _FREE_TEXT and not self._quoted]
        usable = {name for name in names if name != "end" or "start" in names}
        if missing := [name for name, any_of in _NEEDED.items() if usable.isdisjoint(any_of)]:
            message = f"the header lacks {'; '.join(missing)}. Export by: {EXPORT}"
            raise InputError(Mistake(source, line, message))

    def is_tail(self, text: str) -> bool:
        """Whether a line is more of the free text that ended the one before."""
        return len(self._names) - 1 in self._loose and "|" not in text

    def ends_in_text(self, text: str) -> bool:
        """Whether a line stops short in free text, which then goes on in the next."""
        last = text.count("|")
        return last < len(self._names) - 1 and last in self._loose and len(text) < MAX_LINE

    def row(self, text: str) -> Row:
        fields = (
            next(csv.reader([text], delimiter=self._delimiter)) if self._quoted else text.split("|")
        )
        if len(fields) == len(self._names):
            return dict(zip(self._names, map(str.strip, fields), strict=True))
        if len(fields) < len(self._names) or not self._loose:
            raise ValueError(f"has {len(fields)} fields, and the header has {len(self._names)}.")
        readings = self._readings(fields)
        if not readings or any(other != readings[0] for other in readings):
            raise ValueError('a "|" in its text hides its columns. Export it without JobName.')
        return readings[0]

    def _readings(self, fields: list[str]) -> list[Row]:
        """The row if each free text in turn held the extra "|", where times are then times."""
        extra = len(fields) - len(self._names)
        shortened = (fields[:column] + fields[column + extra :] for column in self._loose)
        pairs = (zip(self._names, map(str.strip, each), strict=True) for each in shortened)
        found = ({name: text for name, text in each if name not in _FREE_TEXT} for each in pairs)
        return [row for row in found if all(_TIME.match(row[name]) for name in _TIMES & row.keys())]

"""sacct's output as rows. It quotes nothing, so free text may hold a "|" or a line break."""

import csv
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import combinations_with_replacement, islice

from reconciler.model.errors import InputError, Mistake
from reconciler.simulation.traces.records import MAX_LINE, TITLE_LINES, Trace

EXPORT = (
    "sacct --allusers --allocations --duplicates --parsable2 --starttime now-30days --format "
    "JobID,User,Partition,QOS,Submit,Eligible,Start,End,Timelimit,NNodes,AllocTRES,State"
)

_NEEDED = {
    "JobID": ("jobid", "jobidraw"),
    "Submit": ("submit", "eligible"),
    "Elapsed, or Start and End": ("elapsed", "elapsedraw", "end"),
    "NCPUS or AllocTRES": ("ncpus", "alloccpus", "reqcpus", "alloctres", "reqtres"),
}
_FREE_TEXT = {
    *("jobname", "comment", "admincomment", "systemcomment", "extra", "submitline", "wckey"),
    *("workdir", "container", "stdin", "stdout", "stderr", "constraints", "licenses"),
    *("reservation", "reqreservation", "mcslabel"),
}
_ALTERNATIVES = {"constraints", "licenses"}
"""Here "|" is Slurm's own word for "or"."""
_NAMES = {"user", "group", "account", "partition", "qos", "cluster"}
_SHAPES = {
    name: re.compile(shape)
    for names, shape in {
        "jobid jobidraw": r"[0-9].*",
        "submit eligible start end": r"[0-9].{8,}|Unknown|None|",
        "elapsed elapsedraw timelimit timelimitraw": r"[0-9:.-]*|UNLIMITED|Partition_Limit|INVALID",
        "ncpus alloccpus reqcpus nnodes allocnodes reqnodes uid": r"[0-9.]*K?",
        "reqmem": r"([0-9].*)?",
        "alloctres reqtres": r"([^=]+=.*)?",
        "state": r"[A-Z_]{4,}\b.*",
        " ".join(_NAMES): r"\S*",
        " ".join(_ALTERNATIVES): r"([^|]+(\|[^|]+)*)?",
    }.items()
    for name in names.split()
}
_MOST_READINGS = 1000
_HEADER = re.compile(r'(?i)(?:^|[|,;\t])[ "]*(?:jobid|jobidraw|submit)[ "]*(?:[|,;\t]|$)')

Row = Mapping[str, str]
"""By the column's name, in lower case."""


def rows(trace: Trace, text: str) -> Iterator[tuple[int, Row]]:
    header: _Header | None = None
    headers: dict[str, _Header] = {}
    begun: tuple[int, str] | None = None
    for line, content in trace.lines(text):
        if not re.search("[0-9]", content) and _HEADER.search(content):
            header = headers.setdefault(content, _Header(content, trace.source, line, text))
        elif header is None:
            if line > TITLE_LINES:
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
        advice = (
            "is neither SWF nor sacct's parsable output with a header. For any other CSV, name its "
            f"columns with --column NAME=HEADER. From Slurm, export by: {EXPORT}"
        )
        raise InputError(Mistake(trace.source, None, advice))


class _Header:
    def __init__(self, text: str, source: str, line: int, export: str) -> None:
        self._export = export
        self._titles = text.split("|")
        self._delimiter = max("|,;\t", key=text.count)
        self._names = names = [name.strip(' "').lower() for name in text.split(self._delimiter)]
        self._quoted = self._delimiter != "|" or text.startswith('"')
        self._loose = [i for i, name in enumerate(names) if name in _FREE_TEXT and not self._quoted]
        usable = {name for name in names if name != "end" or "start" in names}
        if missing := [name for name, any_of in _NEEDED.items() if usable.isdisjoint(any_of)]:
            message = (
                f"the header lacks {'; '.join(missing)}. Export by: {EXPORT}\n"
                "If it is not from sacct, name its columns with --column NAME=HEADER."
            )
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
        return self._likeliest(fields)

    def _likeliest(self, fields: list[str]) -> Row:
        """Of all the ways to share the extra "|" among the free texts, the one that fits best."""
        extra = len(fields) - len(self._names)
        shares = combinations_with_replacement(range(extra + 1), len(self._loose) - 1)
        tried = [self._reading(fields, (*one, extra)) for one in islice(shares, _MOST_READINGS)]
        readings = [] if next(shares, None) else list(filter(None, tried))
        if len(readings) > 1:
            best = max(map(self._likelihood, readings))
            readings = [row for row in readings if self._likelihood(row) == best]
        fixed = [{name: row[name] for name in row.keys() - _FREE_TEXT} for row in readings]
        if not fixed or any(other != fixed[0] for other in fixed):
            texts = " and ".join(self._titles[column].strip() for column in self._loose)
            raise ValueError(f'a "|" in its text hides its columns. Export it without {texts}.')
        return fixed[0]

    def _reading(self, fields: list[str], totals: tuple[int, ...]) -> Row | None:
        """`totals` counts the extra "|" up to the end of each free text. None if it doesn't fit."""
        extras = dict(zip(self._loose, totals, strict=True))
        row, start = {}, 0
        for column, name in enumerate(self._names):
            end = column + extras[column] + 1 if column in extras else start + 1
            row[name], start = "|".join(fields[start:end]).strip(), end
            if name in _SHAPES and not _SHAPES[name].fullmatch(row[name]):
                return None
        return row

    def _likelihood(self, row: Row) -> tuple[int, int]:
        """A user could be called anything, but most likely as in some other row."""
        familiar = sum((name, row[name]) in self._familiar for name in _NAMES & row.keys())
        return familiar, sum(row[name].count("|") for name in _ALTERNATIVES & row.keys())

    @cached_property
    def _familiar(self) -> set[tuple[str, str]]:
        split = (line[0].split("|") for line in re.finditer(r".+", self._export))
        plain = (fields for fields in split if len(fields) == len(self._names))
        columns = [(i, name) for i, name in enumerate(self._names) if name in _NAMES]
        return {(name, fields[i].strip()) for fields in plain for i, name in columns}

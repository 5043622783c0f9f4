"""A trace in any format, and what the parsers share."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen

MAX_MISTAKES = 20
MAX_LINE = 65536
TITLE_LINES = 20
"""Above the header there may be a title, or sacct's own warnings."""
LARGEST = 1e10
"""Above any real count, size or time in seconds, and still a date when added to the epoch."""

NEVER_STARTED = "never started"
NO_RUNTIME = "with no run time"
NO_PROCESSORS = "with no processor count"
NO_SUBMISSION = "with no submission time"


@frozen
class Record:
    """One job. Resources are totals over its nodes, and 0 or "" is unknown."""

    id: str
    submitted: float
    """In seconds since the epoch."""
    runtime_s: float
    processors: int
    user: str = ""
    partition: str = ""
    queue: str = ""
    limit_s: float = 0
    memory_mib: float = 0
    gpus: int = 0
    nodes: int = 0
    waited_s: float | None = None


@dataclass(slots=True)
class Trace:
    source: str
    records: list[Record] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    names: dict[tuple[str, str], str] = field(default_factory=dict)
    """What the header calls a numbered partition or queue, as in ("queue", "1")."""
    mistakes: list[Mistake] = field(default_factory=list)
    gpu_remedy: str = "Its format has no field for them."

    def notes(self, fleet: Fleet) -> Iterator[str]:
        """What the trace seems to lack for a replay on this fleet."""
        if any(node.gpus for node in fleet.values()) and not any(job.gpus for job in self.records):
            yield (
                "The fleet has GPUs, but no job of the trace has any, so all replay as CPU jobs. "
                f"{self.gpu_remedy}"
            )

    def take(self, job: Record | str) -> None:
        """A job, or the reason to skip it."""
        if isinstance(job, Record):
            self.records.append(job)
        else:
            self.skipped[job] += 1

    def lines(self, text: str) -> Iterator[tuple[int, str]]:
        """Those that aren't blank, numbered. Raises the mistakes after the last, or at too many."""
        number, position = 1, 0
        for match in re.finditer(r"\S[^\r\n]*", text):
            number += text.count("\n", position, match.start())
            position = match.end()
            if position - match.start() > MAX_LINE:
                self.reject(number, f"is longer than the limit of {MAX_LINE:,} characters.")
            else:
                yield number, match[0].rstrip(" ")
        if self.mistakes:
            raise InputError(*self.mistakes)

    def reject(self, line: int, message: str) -> None:
        self.mistakes.append(Mistake(self.source, line, message))
        if len(self.mistakes) >= MAX_MISTAKES:
            raise InputError(*self.mistakes, Mistake(self.source, None, "was not read further."))


def number(text: str, what: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise ValueError(f"{what}: {text[:40]!r} is not a number.") from None
    if not -LARGEST < value < LARGEST:
        raise ValueError(f"{what}: {text[:40]!r} is out of range.")
    return value

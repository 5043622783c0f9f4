"""The journal of one run: a line of JSON for each record, appended as the run goes."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from reconciler.documents.state import Removal
from reconciler.model.run import Status
from reconciler.model.snapshot import Stuck

QUARANTINE = "quarantine"
"""The step that records one."""


class Origin(Struct, frozen=True):
    """Who started a run, and from what."""

    actor: str
    commit: str | None = None
    arguments: tuple[str, ...] = ()


class Intent(Struct, omit_defaults=True):
    """Moves that differ only in their node."""

    source: str | None
    destination: str | None
    reason: str
    nodes: list[str]
    cause: str = ""


class Began(Struct, tag="began", omit_defaults=True):
    version: Literal[1]
    run: str
    time: datetime
    origin: Origin
    policy: str
    moves: list[Intent]
    policy_digest: str = ""
    undoes: str | None = None
    """The run that it undoes."""
    schedule: str | None = None
    deferred: int = 0
    removals: dict[str, Removal | None] = {}
    """Those that `reconcile node` recorded. None is one that it ended."""


class Stepped(Struct, tag="step"):
    """Stored before the step is taken."""

    time: datetime
    step: str
    groups: list[str]
    nodes: list[str]


class Ran(Struct, tag="command", omit_defaults=True):
    """A command that writes, and the hosts on which it had this result."""

    label: str
    script: str
    result: str
    hosts: list[str]
    typed: tuple[str, ...] = ()
    """What a person would have typed in place of `script`."""


class Reached(Struct):
    state: str
    detail: str
    nodes: list[str]


class Ended(Struct, tag="ended", omit_defaults=True):
    time: datetime
    status: Status
    outcomes: list[Reached]
    errors: list[str]
    stuck: list[Stuck] = []


Record = Began | Stepped | Ran | Ended


class Entry(Struct):
    """One run. It has no end if it was killed, or is still going."""

    began: Began
    actions: list[Stepped | Ran]
    ended: Ended | None


def dump_records(records: Iterable[Record]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


def parse_entry(data: bytes, source: str, damaged: list[str]) -> Entry | None:
    """The records that can be read, or None without the first. The rest are told in `damaged`."""
    # A record counts once its newline is there. Nothing is appended after a failed write.
    *lines, cut = data.split(b"\n")
    records = list(map(_record, lines))
    began = records[0] if records and isinstance(records[0], Began) else None
    if not began or None in records:
        line = records.index(None) + 1 if began else 1
        damaged.append(f"{source}:{line} is damaged, or was written by a newer reconcile.")
    elif cut:
        damaged.append(f"{source} ends in the middle of a record.")
    if not began:
        return None
    actions = [record for record in records if isinstance(record, Stepped | Ran)]
    return Entry(began, actions, records[-1] if isinstance(records[-1], Ended) else None)


_DECODER = msgspec.json.Decoder(Record)


def _record(line: bytes) -> Record | None:
    try:
        record: Record = _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return record

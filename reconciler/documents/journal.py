"""The journal of one run: a line of JSON for each record, appended as the run goes."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from reconciler.model.errors import FailedError
from reconciler.model.run import Status


class Origin(Struct, frozen=True):
    """Who started a run, and from what."""

    actor: str
    commit: str | None = None
    arguments: tuple[str, ...] = ()


class Intent(Struct):
    """Moves that differ only in their node."""

    source: str | None
    destination: str | None
    reason: str
    nodes: list[str]


class Began(Struct, tag="began"):
    version: Literal[1]
    run: str
    time: datetime
    origin: Origin
    policy: str
    moves: list[Intent]


class Stepped(Struct, tag="step"):
    """Stored before the step is taken."""

    time: datetime
    step: str
    groups: list[str]
    nodes: list[str]


class Ran(Struct, tag="command"):
    """A command that writes, and the hosts on which it had this result."""

    label: str
    script: str
    result: str
    hosts: list[str]


class Reached(Struct):
    state: str
    detail: str
    nodes: list[str]


class Ended(Struct, tag="ended"):
    time: datetime
    status: Status
    outcomes: list[Reached]
    errors: list[str]


Record = Began | Stepped | Ran | Ended


class Entry(Struct):
    """One run. It has no end if it was killed, or is still going."""

    began: Began
    actions: list[Stepped | Ran]
    ended: Ended | None


def dump_records(records: Iterable[Record]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


def parse_entry(data: bytes, source: str) -> Entry | None:
    """None where not even the first record is whole."""
    # A record counts once its newline is there. Nothing is appended after a failed write.
    whole = data[: data.rfind(b"\n") + 1]
    try:
        records: list[Record] = msgspec.json.Decoder(Record).decode_lines(whole)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FailedError(
            f"{source} is damaged, or was written by a newer reconcile ({error})."
        ) from error
    if not records or not isinstance(records[0], Began):
        return None
    actions = [record for record in records if isinstance(record, Stepped | Ran)]
    return Entry(records[0], actions, records[-1] if isinstance(records[-1], Ended) else None)

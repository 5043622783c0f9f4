"""The usage ledger: node-seconds and GPU-seconds, summed by the hour. Times are Unix seconds."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

HOUR_S = 3600

Table = dict[str, dict[str, dict[str, tuple[int, int]]]]
"""Nodes and GPUs by group, owner and condition. Spare, and no owner, are ""."""

_Time = Annotated[int, Meta(ge=0, lt=1 << 35)]


class Hour(Struct):
    start: _Time
    observed_s: Annotated[int, Meta(ge=0, le=HOUR_S)] = 0
    moves: int = 0
    seconds: Table = {}


class Latest(Struct):
    """The last observation, and its hour so far."""

    version: Literal[1]
    time: _Time
    counts: Table
    hour: Hour


def month_file(time: int) -> str:
    return f"usage-{datetime.fromtimestamp(time, UTC):%Y-%m}.jsonl"


def cells(table: Table) -> Iterator[tuple[str, str, str, int, int]]:
    for group, owners in table.items():
        for owner, conditions in owners.items():
            for condition, (nodes, gpus) in conditions.items():
                yield group, owner, condition, nodes, gpus


def add(table: Table, group: str, owner: str, condition: str, nodes: int, gpus: int) -> None:
    conditions = table.setdefault(group, {}).setdefault(owner, {})
    had = conditions.get(condition, (0, 0))
    conditions[condition] = had[0] + nodes, had[1] + gpus


def dump_hour(hour: Hour) -> bytes:
    """The newline comes first, so that a line which was cut short spoils no other."""
    return b"\n" + msgspec.json.encode(hour)


def parse_hours(data: bytes, source: str, damaged: list[str]) -> Iterator[Hour]:
    """The last line first. Those that can't be read are told in `damaged`."""
    decoder, lines = msgspec.json.Decoder(Hour), data.split(b"\n")
    for number in range(len(lines), 0, -1):
        try:
            if lines[number - 1].strip():
                yield decoder.decode(lines[number - 1])
        except (msgspec.DecodeError, UnicodeDecodeError):
            damaged.append(f"{source}:{number} is damaged, so its hour counts as not observed.")


def parse_latest(data: bytes | None) -> Latest | None:
    """It is written with no sync, so a crash may have emptied it. Its hour is then unobserved."""
    try:
        return msgspec.json.decode(data or b"", type=Latest)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None

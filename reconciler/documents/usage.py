"""The usage ledger: node-seconds and GPU-seconds, summed by the hour. Times are Unix seconds."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from operator import add
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

HOUR_S = 3600

Table = dict[str, dict[str, list[int]]]
"""By group and owner: nodes and GPUs for each of the hour's `states` in turn, as far as needed.

Spare, and no owner, are "".
"""

_Time = Annotated[int, Meta(ge=0, lt=1 << 35)]


class Hour(Struct):
    start: _Time
    observed_s: Annotated[int, Meta(ge=0, le=HOUR_S)] = 0
    moves: int = 0
    states: tuple[str, ...] = ()
    seconds: Table = {}


class Latest(Struct):
    """The last observation, and its hour so far."""

    version: Literal[1]
    time: _Time
    counts: Table
    hour: Hour
    first: _Time = 0
    """The first observation of all. Zero where that is not known."""


def month_file(time: int) -> str:
    return f"usage-{datetime.fromtimestamp(time, UTC):%Y-%m}.jsonl"


def accumulate(total: Table, more: Table, times: int = 1) -> None:
    for group, owners in more.items():
        sums = total.setdefault(group, {})
        for owner, row in owners.items():
            had = sums.get(owner, [])
            added = row if times == 1 else [number * times for number in row]
            sums[owner] = [*map(add, had, added), *had[len(added) :], *added[len(had) :]]


def cells(table: Table, states: Sequence[str]) -> Iterator[tuple[str, str, str, int, int]]:
    """The group, the owner, the state, its nodes and its GPUs."""
    for group, owners in table.items():
        for owner, row in owners.items():
            for state, nodes, gpus in zip(states, row[::2], row[1::2], strict=False):
                if nodes:
                    yield group, owner, state, nodes, gpus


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

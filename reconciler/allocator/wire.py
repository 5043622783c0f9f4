"""The daemon's request and reply, as bytes."""

import os
import struct
from collections.abc import Callable
from pathlib import Path

from reconciler.allocator.request import ALGORITHMS, Request, parse_algorithm
from reconciler.documents.units import parse_load
from reconciler.model.allocation import Allocation, PlacedMachine
from reconciler.model.errors import FailedError

FIELDS = 5
MAX_REQUEST = 16_384

_HEADER = struct.Struct("!ifi256s")
_MACHINE = struct.Struct("!256sfiff256s")
_FLOAT = struct.Struct("!f")


def encode_request(request: Request) -> bytes:
    algorithm = ALGORITHMS.index(request.algorithm) + 1
    paths = request.network_file.absolute(), request.host_file.absolute()
    fields = *paths, request.target_load, algorithm, request.additional_info
    return b"".join(os.fsencode(str(field)) + b"\0" for field in fields)


def decode_request(data: bytes, root: Path) -> Request:
    """Raises ValueError with the cause."""
    network, hosts, load, algorithm, info = map(os.fsdecode, data.split(b"\0")[:FIELDS])
    if not network or not hosts:
        raise ValueError("a request starts with the paths of a network file and a host file.")
    return Request(root / network, root / hosts, parse_load(load), parse_algorithm(algorithm), info)


def encode_reply(allocation: Allocation) -> bytes:
    info = _padded(allocation.additional_info)
    return _HEADER.pack(1, allocation.target_load, len(allocation.vms), info) + b"".join(
        _MACHINE.pack(
            _padded(vm.name), vm.cpu, vm.memory, vm.nw, vm.completion_rate, _padded(vm.hostname)
        )
        for vm in allocation.vms
    )


def encode_failure(cause: str) -> bytes:
    return _HEADER.pack(0, 0, 0, _padded(cause))


def decode_reply(read: Callable[[int], bytes]) -> Allocation:
    """Raises FailedError for result 0, and struct.error for a reply that is cut short."""
    result, load, count, info = _HEADER.unpack(read(_HEADER.size))
    if result == 0:
        raise FailedError(_text(info))
    if result != 1:
        raise struct.error(f"unknown result {result}")
    vms = []
    for _ in range(count):
        name, cpu, memory, nw, rate, host = _MACHINE.unpack(read(_MACHINE.size))
        cpu, nw, rate = map(_shortest, (cpu, nw, rate))
        vms.append(PlacedMachine(_text(name), cpu, memory, nw, rate, _text(host)))
    return Allocation(_shortest(load), _text(info), vms)


def _padded(text: str) -> bytes:
    """Cut between characters, leaving room for a C client's final NUL."""
    return text.encode(errors="replace")[:255].decode(errors="ignore").encode()


def _text(field: bytes) -> str:
    text = field.partition(b"\0")[0].decode(errors="replace")
    return "".join(character if character.isprintable() else " " for character in text)


def _shortest(number: float) -> float:
    """0.8, where a float32 holds 0.800000011920929."""
    rounded = float(f"{number:.6g}")
    return rounded if _FLOAT.pack(rounded) == _FLOAT.pack(number) else number

"""Reading a user's file, within a limit on its size."""

import os
from collections.abc import Callable
from pathlib import Path

from reconciler.model.errors import InputError, Mistake

MIB = 1 << 20

Opener = Callable[[str, int], int]
"""As for the built-in `open`."""

_piped: dict[Path, str] = {}


def read_text(path: Path, limit_mib: int, opener: Opener | None = None) -> str:
    """Line endings are left as they are. A pipe can be read only once, so its text is kept."""
    if opener is None and path in _piped:
        return _piped[path]
    text = decode(read_bytes(path, limit_mib, opener), str(path))
    if opener is None and path.is_fifo():
        _piped[path] = text
    return text


def read_bytes(path: Path, limit_mib: int, opener: Opener | None = None) -> bytes:
    """Also for a pipe, whose size can't be asked for beforehand."""
    chunks: list[bytes] = []
    try:
        with open(path, "rb", opener=opener) as file:
            size = os.fstat(file.fileno()).st_size
            too_large, read = size > limit_mib * MIB, 0
            while not too_large and (chunk := file.read(max(size - read, MIB))):
                chunks.append(chunk)
                read += len(chunk)
                too_large = read > limit_mib * MIB
    except OSError as error:
        raise InputError(Mistake(str(path), None, f"can't be read: {error.strerror}.")) from error
    if too_large:
        raise InputError(Mistake(str(path), None, f"is larger than the limit of {limit_mib} MiB."))
    return b"".join(chunks)


def decode(data: bytes, source: str) -> str:
    advice = "is not UTF-8 text. Save it as UTF-8."
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(Mistake(source, data.count(b"\n", 0, error.start) + 1, advice)) from error
    if "\0" in text:
        raise InputError(Mistake(source, text.count("\n", 0, text.index("\0")) + 1, advice))
    return text

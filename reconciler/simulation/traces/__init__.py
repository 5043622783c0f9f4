"""Job histories, as schedulers and archives export them."""

import gzip
import zlib
from datetime import tzinfo
from io import BytesIO
from pathlib import Path

from reconciler.documents.text import MIB, decode, read_bytes
from reconciler.model.errors import InputError, Mistake
from reconciler.simulation.traces.records import Trace
from reconciler.simulation.traces.sacct import parse_sacct
from reconciler.simulation.traces.swf import parse_swf

TRACE_LIMIT_MIB = 256


def load_trace(path: Path, zone: tzinfo) -> Trace:
    data = read_bytes(path, TRACE_LIMIT_MIB)
    if data.startswith(b"\x1f\x8b"):
        data = _unzip(data, str(path))
    return parse_trace(decode(data, str(path)), str(path), zone)


def parse_trace(text: str, source: str, zone: tzinfo) -> Trace:
    """`zone` is for times that name none."""
    first = text.lstrip()[:1]
    if first in ("", ";") or first.isdigit() or (first == "#" and "|" not in text[:4096]):
        trace = parse_swf(text, source)
    else:
        trace = parse_sacct(text, source, zone)
    if not (trace.records or trace.skipped):
        raise InputError(Mistake(source, None, "holds no jobs."))
    return trace


def _unzip(data: bytes, source: str) -> bytes:
    chunks: list[bytes] = []
    try:
        with gzip.GzipFile(fileobj=BytesIO(data)) as file:
            while len(chunks) <= TRACE_LIMIT_MIB and (chunk := file.read(MIB)):
                chunks.append(chunk)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(Mistake(source, None, f"is a damaged gzip file: {error}.")) from error
    if len(chunks) > TRACE_LIMIT_MIB:
        message = f"unpacks to more than the limit of {TRACE_LIMIT_MIB} MiB."
        raise InputError(Mistake(source, None, message))
    return b"".join(chunks)

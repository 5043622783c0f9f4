"""Job histories, as schedulers and archives export them."""

import gzip
import zlib
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from io import BytesIO
from pathlib import Path

from reconciler.documents.text import MIB, decode, read_bytes
from reconciler.model.errors import InputError, Mistake
from reconciler.simulation.traces.records import Trace
from reconciler.simulation.traces.sacct import parse_sacct
from reconciler.simulation.traces.swf import parse_swf
from reconciler.simulation.traces.table import check_columns, is_table, parse_table

TRACE_LIMIT_MIB = 256
_SUFFIXES = (".csv", ".tsv", ".swf", ".txt", ".gz")


def load_traces(paths: Sequence[Path], zone: tzinfo, columns: Mapping[str, str]) -> Trace:
    """All as one, each file once. A folder stands for the traces in it."""
    check_columns(columns)
    files = {file.resolve(): file for path in paths for file in _files(path)}
    whole, *more = (load_trace(file, zone, columns) for file in files.values())
    for part in more:
        whole.records += part.records
        whole.skipped += part.skipped
        whole.names |= part.names
    whole.source = str(paths[0]) + (f" and {len(paths) - 1} more" if paths[1:] else "")
    return whole


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    named = (file for file in sorted(path.glob("[!.]*")) if file.suffix.lower() in _SUFFIXES)
    if not (files := list(named)):
        raise InputError(Mistake(str(path), None, f"has no file ending in {', '.join(_SUFFIXES)}."))
    return files


def load_trace(path: Path, zone: tzinfo, columns: Mapping[str, str] | None = None) -> Trace:
    data = read_bytes(path, TRACE_LIMIT_MIB)
    if data.startswith(b"\x1f\x8b"):
        data = _unzip(data, str(path))
    return parse_trace(decode(data, str(path)), str(path), zone, columns)


def parse_trace(
    text: str, source: str, zone: tzinfo, columns: Mapping[str, str] | None = None
) -> Trace:
    """`zone` is for times that name none."""
    first = text.lstrip()[:1]
    if first and (columns or is_table(text)):
        trace = parse_table(text, source, zone, columns or {})
    elif first in ("", ";") or first.isdigit() or (first == "#" and "|" not in text[:4096]):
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

"""`sacct --parsable2`: a header, then a job or a job's step a line, in whichever columns."""

import re
from datetime import tzinfo

from reconciler.documents.units import (
    parse_duration,
    parse_memory_mib,
    parse_time,
    refuse_thousands,
)
from reconciler.model.errors import InputError, Mistake
from reconciler.simulation.traces import records
from reconciler.simulation.traces.columns import Row, rows
from reconciler.simulation.traces.records import LARGEST, Record, Trace, number

_NOTHING = {"", "unknown", "none", "n/a", "unlimited", "partition_limit", "invalid"}
_UNFINISHED = ("RUNNING", "SUSPENDED")
_GPU_REMEDY = "sacct shows them in AllocTRES, if AccountingStorageTRES has gres/gpu."


def parse_sacct(text: str, source: str, zone: tzinfo) -> Trace:
    trace = Trace(source, gpu_remedy=_GPU_REMEDY)
    seen: dict[tuple[str, ...], Record | str] = {}
    has_steps = False
    for line, row in rows(trace, text):
        identity = _first(row, "jobid", "jobidraw")
        if "." in identity:
            has_steps = True
            continue
        try:
            # Exports of adjoining months both list a job that spans them. The later knows its end.
            key = (identity, row.get("cluster", ""), row.get("submit", ""))
            job = _job(identity, row, zone)
            if isinstance(job, Record) or key not in seen:
                seen[key] = job
        except ValueError as error:
            trace.reject(line, str(error))
    if has_steps and not seen:
        advice = "has only steps of jobs, such as 17.0. Export it with --allocations."
        raise InputError(Mistake(source, None, advice))
    for job in seen.values():
        trace.take(job)
    return trace


def _job(identity: str, row: Row, zone: tzinfo) -> Record | str:
    if not identity[:1].isdigit():
        raise ValueError(f"{identity[:40]!r} is not a job's id.")
    state = row.get("state", "").upper()
    start, end = _time(row, zone, "start"), _time(row, zone, "end")
    if state.startswith("PENDING") or ("start" in row and start is None):
        return records.NEVER_STARTED
    if state.startswith(_UNFINISHED) or ("end" in row and end is None):
        return "still running when the trace was exported"
    runtime = _duration(row, "elapsedraw", "elapsed")
    if runtime is None and start is not None and end is not None:
        runtime = end - start
    if runtime is None or runtime < 0:
        return records.NO_RUNTIME
    if not runtime and state.startswith("CANCELLED"):
        return records.NEVER_STARTED
    # A job that waits for another, or for its begin time, is not demand until it is eligible.
    submitted = _time(row, zone, "eligible", "submit")
    if submitted is None:
        return records.NO_SUBMISSION
    tres = dict(re.findall(r"([^,=]+)=([^,]*)", _first(row, "alloctres", "reqtres").lower()))
    processors = _count(_first(row, "ncpus", "alloccpus", "reqcpus") or tres.get("cpu", ""), "CPUs")
    if processors <= 0:
        return records.NO_PROCESSORS
    nodes = _count(_first(row, "nnodes", "allocnodes", "reqnodes") or tres.get("node", ""), "nodes")
    return Record(
        id=identity,
        submitted=submitted,
        runtime_s=runtime,
        processors=processors,
        user=_first(row, "user", "uid"),
        partition=row.get("partition", "").partition(",")[0],
        queue=row.get("qos", ""),
        limit_s=_duration(row, "timelimit") or 60 * (_duration(row, "timelimitraw") or 0),
        memory_mib=_memory_mib(tres.get("mem") or row.get("reqmem", ""), processors, nodes),
        gpus=_gpus(tres),
        nodes=nodes,
        waited_s=None if start is None else max(start - submitted, 0),
    )


def _first(row: Row, *names: str) -> str:
    return next((row[name] for name in names if row.get(name, "").lower() not in _NOTHING), "")


def _time(row: Row, zone: tzinfo, *names: str) -> float | None:
    text = _first(row, *names)
    if not text:
        return None
    if re.fullmatch(r"[0-9]{9,10}", text):
        return float(text)
    try:
        return parse_time(text, zone).timestamp()
    except ValueError as error:
        raise ValueError(f"{error} Export with SLURM_TIME_FORMAT=standard.") from None


def _duration(row: Row, *names: str) -> float | None:
    text = _first(row, *names)
    if not text:
        return None
    return parse_duration(f"0:{text}" if text.count(":") == 1 else text)


def _count(text: str, what: str) -> int:
    """Without --noconvert, sacct shortens 2048 to 2K."""
    scale = 1024 if text[-1:] in ("K", "k") else 1
    if scale == 1 and "." in text:
        refuse_thousands(text)
    value = scale * number(text.rstrip("Kk"), what) if text else 0
    if value < 0:
        raise ValueError(f"{what}: {text!r} is negative.")
    return round(value)


def _memory_mib(text: str, processors: int, nodes: int) -> float:
    """Before Slurm 21.08, ReqMem ends in c for each CPU or n for each node."""
    amount = text.lower().rstrip("?cn")
    if amount in _NOTHING or text.lower() in _NOTHING:
        return 0
    each = {"c": processors, "n": max(nodes, 1)}.get(text[-1].lower(), 1)
    return min(parse_memory_mib(amount) * each, LARGEST)


def _gpus(tres: Row) -> int:
    """The untyped count, where there is one, already includes the typed ones."""
    if "gres/gpu" in tres:
        return _count(tres["gres/gpu"], "GPUs")
    return sum(_count(text, "GPUs") for name, text in tres.items() if name.startswith("gres/gpu:"))

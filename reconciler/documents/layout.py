"""The model's dataclasses as strict msgspec types.

msgspec can't refuse a dataclass's unknown keys or leave out its defaults, so each gets a Struct
with the same fields. A field that is added to the model reaches the documents by itself.
"""

import dataclasses
from collections.abc import Mapping
from datetime import datetime
from functools import cache, reduce
from itertools import repeat, starmap
from operator import attrgetter, or_
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from reconciler.documents.units import LONGEST_S
from reconciler.model.plan import Move, Plan, Preparation
from reconciler.model.run import Outcome, Status
from reconciler.model.scale import Reading
from reconciler.model.snapshot import Job, NodeState, Snapshot

MAX_NUMBER = 10**12
MAX_TASKS = 10**9

_Name = Annotated[str, Meta(min_length=1)]
_Positive = Annotated[int, Meta(ge=1, le=MAX_TASKS)]
_NARROWED: dict[Any, Any] = {
    int: Annotated[int, Meta(ge=0, le=MAX_NUMBER)],
    float: Annotated[float, Meta(ge=0, le=MAX_NUMBER)],
    datetime: Annotated[datetime, Meta(tz=True)],
}
_TYPES: dict[type, dict[str, Any]] = {
    NodeState: {"name": _Name},
    Reading: {"value": Annotated[float, Meta(ge=0)]},
    Job: {
        "id": _Name | int,
        "group": _Name,
        "count": Annotated[int, Meta(ge=0, le=MAX_TASKS)],
        "nodes": _Positive,
        "concurrent": _Positive | None,
        "runtime_s": Annotated[float, Meta(ge=0, le=LONGEST_S)],
    },
}
_KEYS: dict[type, dict[str, str]] = {
    Move: {"source": "from", "destination": "to"},
    Preparation: {"source": "from", "destination": "to"},
    Plan: {"sidelined": "held"},
}
_ADDED: dict[type, list[tuple[Any, ...]]] = {
    Move: [("outcome", Outcome | None, None)],
    Plan: [
        ("status", Status, "changes"),
        ("applied", bool, False),
        ("errors", tuple[str, ...], ()),
        ("policy_digest", str | None, None),
        ("inventory_digest", str | None, None),
    ],
}
_VERSIONED = (Snapshot, Plan)
_ALWAYS_WRITTEN: dict[type, tuple[str, ...]] = {
    NodeState: ("group", "cpus", "memory_mib", "gpus", "features"),
    Job: ("user", "count", "nodes", "cpus", "memory_mib", "gpus"),
}
"""These two come by the thousand, so their other fields are written only where they are set."""


@cache
def layout(model: type, writing: bool = False) -> Any:
    hints, always = get_type_hints(model), _ALWAYS_WRITTEN.get(model, ()) if writing else ()
    narrowed = {} if writing else _TYPES.get(model, {})
    fields: list[tuple[Any, ...]] = []
    if model in _VERSIONED:
        fields.append(("version", Literal[1], 1 if writing else msgspec.NODEFAULT))
    for field in dataclasses.fields(model):
        if field.name != "version":
            hint = narrowed.get(field.name) or _strict(hints[field.name], writing)
            fields.append((field.name, hint, _default(field, required=field.name in always)))
    fields += [(n, _strict(hint, writing), default) for n, hint, default in _ADDED.get(model, ())]
    return msgspec.defstruct(
        model.__name__,
        fields,
        kw_only=True,
        forbid_unknown_fields=True,
        omit_defaults=bool(always),
        rename=_KEYS.get(model),
        gc=False,
    )


def thrifty_snapshot() -> Any:
    """A layout whose jobs share equal values as they are read: slower, and a third smaller."""
    names, amounts, memories, times = (dict[Any, Any]().setdefault for _ in range(4))

    def share(job: Any) -> None:
        job.group, job.user = names(job.group, job.group), names(job.user, job.user)
        job.cpus, job.priority = amounts(job.cpus, job.cpus), amounts(job.priority, job.priority)
        job.runtime_s = amounts(job.runtime_s, job.runtime_s)
        job.memory_mib = memories(job.memory_mib, job.memory_mib)
        job.submitted = times(job.submitted, job.submitted)

    job = msgspec.defstruct("Job", [], bases=(layout(Job),), namespace={"__post_init__": share})
    listed: Any = tuple
    fields: list[Any] = [("jobs", listed[job, ...], ())]
    return msgspec.defstruct("Snapshot", fields, bases=(layout(Snapshot),), kw_only=True)


def to_document(value: Any) -> Any:
    model: type = type(value)
    return msgspec.convert(value, layout(model, True), from_attributes=True)


def to_model(document: Any, model: Any) -> Any:
    return msgspec.convert(document, model, from_attributes=True)


def to_jobs(records: list[Any]) -> list[Job]:
    """Faster than `to_model`. It empties the list, so that jobs reuse their records' memory."""
    names = tuple(field.name for field in dataclasses.fields(Job))
    is_alike = records and records[0].__struct_fields__ == names
    values: Any = msgspec.structs.astuple if is_alike else attrgetter(*names)
    records.reverse()
    return list(starmap(Job, map(values, starmap(records.pop, repeat((), len(records))))))


def encode(document: Any) -> bytes:
    """One record a line, so that documents can be searched and compared as text."""
    encoder, parts = msgspec.json.Encoder(), []
    for field in msgspec.structs.fields(document):
        value = getattr(document, field.name)
        if isinstance(value, tuple) and value:
            records = encoder.encode_lines(value)[:-1].replace(b"\n", b",\n    ")
            text = b"[\n    %s\n  ]" % records
        else:
            text = encoder.encode(value)
        parts.append(b'  "%s": %s' % (field.encode_name.encode(), text))
    return b"{\n%s\n}\n" % b",\n".join(parts)


def _strict(hint: Any, writing: bool) -> Any:
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return layout(hint, writing)
    origin = get_origin(hint)
    if origin not in (Union, UnionType, tuple, Mapping):
        return hint if writing else _NARROWED.get(hint, hint)
    parts = tuple(_strict(part, writing) for part in get_args(hint))
    if origin in (Union, UnionType):
        return reduce(or_, parts)
    container: Any = tuple if origin is tuple else dict
    return container[parts]


def _default(field: dataclasses.Field[Any], required: bool) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return msgspec.field(default_factory=field.default_factory)
    return msgspec.NODEFAULT if required or field.default is dataclasses.MISSING else field.default

"""Reading a JSON document: at msgspec's speed when it is exact, else with every fault located."""

from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from reconciler.documents.coerce import coerce
from reconciler.documents.faults import Fault, shown
from reconciler.documents.json_places import located
from reconciler.documents.repeated_keys import repeated_keys
from reconciler.documents.text import decode
from reconciler.model.errors import InputError, Mistake

FILE_LIMIT_MIB = 256
MAX_RECORDS = 2_000_000


class Lookalike(NamedTuple):
    """Another document that is easily passed by mistake."""

    keys: set[str]
    advice: str


def parse_json(
    data: bytes,
    source: str,
    layout: Any,
    review: Callable[[Any], Sequence[Fault]],
    lookalike: Lookalike | None = None,
) -> Any:
    """`review` finds the faults that no single value shows."""
    check_count(data.count(b"{"), source)
    data = data.removeprefix(BOM_UTF8)
    try:
        document = msgspec.json.decode(data, type=layout)
    except (msgspec.DecodeError, UnicodeDecodeError):
        document = _coerced(data, source, layout, lookalike)
    if faults := [*repeated_keys(data), *review(document)]:
        raise located(faults, decode(data, source), source)
    return document


def check_count(records: int, source: str) -> None:
    if records > MAX_RECORDS:
        raise InputError(
            Mistake(source, None, f"has more than the limit of {MAX_RECORDS:,} records.")
        )


def _coerced(data: bytes, source: str, layout: Any, lookalike: Lookalike | None) -> Any:
    text, faults = decode(data, source), list[Fault]()
    parsed = _any_json(data, source)
    top = parsed if isinstance(parsed, dict) else {}
    if lookalike and lookalike.keys <= top.keys():
        raise InputError(Mistake(source, None, lookalike.advice))
    version = top.get("version", 1)
    if type(version) is int and version > 1:
        newer = f"this reconcile reads version 1, not {shown(version)}. Upgrade it."
        raise located([(("version",), newer)], text, source)
    exact = coerce(parsed, msgspec.inspect.type_info(layout), (), faults)
    if faults:
        raise located(faults, text, source)
    return msgspec.convert(exact, layout)


def _any_json(data: bytes, source: str) -> Any:
    if not data.strip():
        raise InputError(Mistake(source, None, "is empty."))
    try:
        return msgspec.json.decode(data)
    except RecursionError:
        raise InputError(Mistake(source, None, "is nested too deeply.")) from None
    except msgspec.DecodeError as error:
        cause, _, byte = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
        at = int(byte[:-1]) if byte[:-1].isdigit() else len(data) - 1
        there = data[at : at + 20].decode(errors="ignore").splitlines() if byte else []
        cause += f" at {shown(there[0])}" if there and there[0] else ""
        line = data.count(b"\n", 0, at) + 1
        raise InputError(Mistake(source, line, f"not valid JSON: {cause}.")) from None

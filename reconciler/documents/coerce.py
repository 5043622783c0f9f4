"""Values as people and their scripts write them, made exact or refused with the cause.

This is the slow path: for a document that msgspec has refused, and for the cells of a CSV file.
"""

import re
from itertools import takewhile
from typing import Any

from msgspec import inspect

from reconciler.documents.faults import MAX_FAULTS, Fault, Place, shown, unknown
from reconciler.documents.units import (
    FLAGS,
    parse_duration,
    parse_memory_mib,
    parse_time,
    refuse_thousands,
)
from reconciler.model.errors import did_you_mean

_NUMBER = re.compile(
    r"[-+]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?"
)
_WITH_UNITS = {"runtime_s": parse_duration, "memory_mib": parse_memory_mib}
_SYNONYMS = {"queued": "pending", "waiting": "pending"}


def coerce(value: Any, kind: inspect.Type, place: Place, faults: list[Fault]) -> Any:
    """What is returned is of that kind, unless something was added to `faults`."""
    if isinstance(kind, inspect.UnionType):
        if value is None and kind.includes_none:
            return None
        kind = kind.types[0]
    try:
        if isinstance(kind, inspect.StructType):
            return _record(_expect(value, dict, "an object"), kind, place, faults)
        if isinstance(kind, inspect.DictType):
            items = _expect(value, dict, "an object").items()
            return {key: coerce(v, kind.value_type, (*place, key), faults) for key, v in items}
        if isinstance(kind, inspect.VarTupleType):
            listed = takewhile(lambda _: len(faults) <= MAX_FAULTS, enumerate(_list(value, kind)))
            return [coerce(v, kind.item_type, (*place, index), faults) for index, v in listed]
        return _scalar(value, kind, str(place[-1]))
    except ValueError as error:
        faults.append((place, str(error)))
        return None


def _record(
    given: dict[str, Any], kind: inspect.StructType, place: Place, faults: list[Fault]
) -> dict[str, Any]:
    fields = {field.encode_name: field for field in kind.fields}
    record = {}
    for key, value in given.items():
        field = fields.get(key)
        if field is None and len(faults) <= MAX_FAULTS:
            faults.append(((*place, key), unknown("key", key, fields)))
        elif field and (value is not None or field.required):
            record[key] = coerce(value, field.type, (*place, key), faults)
    faults += [
        (place, f'"{k}" is missing.') for k in fields if fields[k].required and k not in given
    ]
    return record


def _list(value: Any, kind: inspect.VarTupleType) -> list[Any]:
    if isinstance(value, str) and isinstance(kind.item_type, inspect.StrType):
        return value.replace(",", " ").replace(";", " ").split()
    return list(_expect(value, list, "a list"))


def _scalar(value: Any, kind: inspect.Type, key: str) -> Any:
    if isinstance(kind, inspect.IntType | inspect.FloatType):
        return _number(value, kind, key)
    if isinstance(kind, inspect.DateTimeType):
        return parse_time(_expect(value, str, "a time such as 2027-01-04T19:00:00Z"))
    word = str(value).strip().lower()
    if isinstance(kind, inspect.BoolType):
        return _expect(FLAGS.get(word, value), bool, "true or false")
    if isinstance(kind, inspect.LiteralType):
        choices = {str(choice): choice for choice in kind.values}
        if _SYNONYMS.get(word, word) not in choices:
            hint = did_you_mean(word, choices)
            raise ValueError(f"expected {' or '.join(choices)}, not {shown(value)}.{hint}")
        return choices[_SYNONYMS.get(word, word)]
    if not word and isinstance(kind, inspect.StrType) and kind.min_length:
        raise ValueError("is empty.")
    return str(value) if type(value) is int else _expect(value, str, "text")


def _number(value: Any, kind: inspect.IntType | inspect.FloatType, key: str) -> float:
    number: float = _from_text(value.strip(), key) if isinstance(value, str) else value
    if type(number) not in (int, float):
        raise ValueError(f"expected a number, not {shown(value)}.")
    if kind.ge is not None and number < kind.ge:
        raise ValueError(f"must be at least {kind.ge:,}, not {shown(value)}.")
    if kind.le is not None and number > kind.le:
        raise ValueError(f"must be at most {kind.le:,}, not {shown(value)}.")
    if isinstance(kind, inspect.IntType) and number != int(number):
        raise ValueError(f"expected a whole number, not {shown(value)}.")
    return int(number) if isinstance(kind, inspect.IntType) else number


def _from_text(text: str, key: str) -> float:
    refuse_thousands(text)
    if _NUMBER.fullmatch(pointed := text.replace(",", ".")):
        return float(pointed)
    if key in _WITH_UNITS:
        return _WITH_UNITS[key](text)
    raise ValueError(f"expected a number such as 4096 or 0.5, not {shown(text)}.")


def _expect(value: Any, kind: type, words: str) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"expected {words}, not {shown(value)}.")
    return value

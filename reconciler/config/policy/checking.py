"""Checking an entry against a schema.

Importing jsonschema takes longer than loading a whole site. So a value that plainly conforms is
passed here, and jsonschema judges every other.
"""

import re
from collections.abc import Callable
from typing import Any

from reconciler.schema.entry import Entry
from reconciler.schema.shapes import Schema

_TYPES: dict[type, set[str]] = {
    type(None): {"null"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    str: {"string"},
    list: {"array"},
    dict: {"object"},
}
_NOTES = {"$schema", "title", "description", "examples", "patternErrorMessage", "then"}
_NUMBERS, _ANY = (int, float), tuple(_TYPES)

# For each keyword: the values that it is about, and its test of (value, argument, schema).
_RULES: dict[str, tuple[tuple[type, ...], Callable[[Any, Any, Schema], Any]]] = {
    "type": (_ANY, lambda value, names, _: _TYPES[type(value)].intersection(names)),
    "const": (_ANY, lambda value, only, _: type(value) is type(only) and value == only),
    "enum": (_ANY, lambda value, words, _: value in words),
    "allOf": (_ANY, lambda value, schemas, _: all(conforms(value, each) for each in schemas)),
    "if": (_ANY, lambda v, test, schema: not conforms(v, test) or conforms(v, schema["then"])),
    "minimum": (_NUMBERS, lambda value, limit, _: value >= limit),
    "exclusiveMinimum": (_NUMBERS, lambda value, limit, _: value > limit),
    "maximum": (_NUMBERS, lambda value, limit, _: value <= limit),
    "pattern": ((str,), lambda value, pattern, _: re.search(pattern, value)),
    "minLength": ((str,), lambda value, least, _: len(value) >= least),
    "minItems": ((list,), lambda value, least, _: len(value) >= least),
    "items": ((list,), lambda value, each, _: all(conforms(item, each) for item in value)),
    "minProperties": ((dict,), lambda value, least, _: len(value) >= least),
    "required": ((dict,), lambda value, keys, _: value.keys() >= set(keys)),
    "propertyNames": ((dict,), lambda value, each, _: all(conforms(key, each) for key in value)),
    "properties": (
        (dict,),
        lambda value, known, _: all(conforms(value[k], known[k]) for k in value if k in known),
    ),
    "additionalProperties": (
        (dict,),
        lambda value, each, schema: all(
            each and conforms(value[key], each)
            for key in value
            if key not in schema.get("properties", ())
        ),
    ),
}


def check(entry: Entry, schema: Schema) -> None:
    """Reports each violation and marks its entry as faulty."""
    if not conforms(entry.plain(), schema):
        from reconciler.config.policy.violations import report_violations

        report_violations(entry, schema)


def conforms(value: object, schema: Schema) -> bool:
    for keyword in schema.keys() - _NOTES:
        about, test = _RULES[keyword]
        if type(value) in about and not test(value, schema[keyword], schema):
            return False
    return True

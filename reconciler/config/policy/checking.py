"""What jsonschema finds wrong with an entry, in a person's words."""

from collections.abc import Collection, Iterator
from typing import Any

from jsonschema import Draft7Validator, ValidationError

from reconciler.config.policy.schema import SCHEMA, group_keys
from reconciler.documents.faults import shown
from reconciler.documents.schema_words import LIMITS, TYPES
from reconciler.model.errors import did_you_mean
from reconciler.schema.entry import Entry
from reconciler.schema.shapes import Schema


def check(root: Entry, schema: Schema) -> None:
    """Reports each violation, and marks its entry as faulty."""
    meant: set[tuple[str, str]] = set()
    errors = Draft7Validator(schema).iter_errors(root.plain())
    # Unknown keys come first, so that a misspelt key is not reported as missing too.
    for error in sorted(errors, key=lambda error: error.validator != "additionalProperties"):
        entry = root
        for step in error.absolute_path:
            entry = entry.value[step]
        rules: Any = error.schema
        if error.validator == "additionalProperties":
            meant.update((entry.path, key) for key in _unknown_keys(entry, rules))
        elif error.validator == "required":
            for key in rules["required"]:
                if key not in entry.fields and (entry.path, key) not in meant:
                    entry.report(f'"{key}" is missing.')
        elif "propertyNames" in error.schema_path and isinstance(entry.value, dict):
            _bad_key(entry, error, rules)
        else:
            entry.fail(_complaint(error, rules))


def _unknown_keys(entry: Entry, rules: Schema) -> list[str]:
    """Reports them. Returns the known keys that they seem to stand for."""
    meant, driver = [], entry["driver"] if "driver" in rules["properties"] else None
    known = group_keys(driver.value) if driver and driver.given else rules["properties"]
    for key, value in entry.fields.items():
        if key not in rules["properties"] and not value.faulty:
            hint = did_you_mean(key.lower(), known)
            meant += [name for name in known if f'"{name}"' in hint]
            entry.report(f'unknown key "{key}".{hint or _home(key) or _listing(known)}', value.line)
            value.faulty = True
    return meant


def _home(key: str) -> str:
    home = next((path for path, keys in _sections(SCHEMA, "") if key in keys), None)
    if home is None:
        return ""
    return f" It belongs under {home}." if home else " It belongs at the top level."


def _sections(schema: Schema, path: str) -> Iterator[tuple[str, Collection[str]]]:
    properties = schema.get("properties", {})
    yield path, properties
    for key, inner in properties.items():
        yield from _sections(inner, f"{path}.{key}".lstrip("."))
    for keyword, step in (("additionalProperties", ".NAME"), ("items", "[]")):
        if schema.get(keyword):
            yield from _sections(schema[keyword], path + step)


def _listing(known: Collection[str]) -> str:
    return f" The keys are {', '.join(known)}." if known else " It takes none."


def _bad_key(entry: Entry, error: ValidationError, rules: Schema) -> None:
    key = str(error.instance)
    if not entry[key].faulty:
        fault = f'the {rules["title"]} has no "{key}".' if "enum" in rules else None
        entry.report(fault or _complaint(error, rules), entry[key].line)
        entry[key].faulty = True


def _complaint(error: ValidationError, rules: Schema) -> str:
    rule, found = str(error.validator), shown(error.instance)
    if rule == "const":
        return f"must be {rules[rule]}, not {found}."
    if rule in LIMITS and not (rule == "maximum" and rules[rule] == 1):
        return f"must be {LIMITS[rule]} {rules[rule]:,}, not {found}."
    if rule in ("minLength", "minItems", "minProperties"):
        return "is empty."
    if "enum" in rules:
        hint = did_you_mean(str(error.instance).lower(), rules["enum"])
        return f"expected one of {', '.join(rules['enum'])}, not {found}.{hint}"
    kinds = " or ".join(TYPES[name] for name in rules["type"] if name != "null")
    if "patternErrorMessage" not in rules and rules["type"] == ["object"]:
        # What stands where a plugin's options belong may be a password.
        return f"expected {kinds}."
    if rules.get("writeOnly"):
        return f"expected {rules['patternErrorMessage']}, not its value and with no $."
    bracketed = rules["type"] == ["string"] and isinstance(error.instance, list | dict)
    hint = " Put text that starts with [ or { in quotes." if bracketed else ""
    return f"expected {rules.get('patternErrorMessage', kinds)}, not {found}.{hint}"

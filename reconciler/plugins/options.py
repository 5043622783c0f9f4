"""A plugin's options against its schema. No message quotes a value, which may be a password."""

import json
import re
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError

from reconciler.documents.schema_words import LIMITS, TYPES
from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.model.specs import PluginRef
from reconciler.plugins.description import Schema, properties

_TYPES = TYPES | {"string": "text (put it in quotes)"}


def check_schema(reference: PluginRef, schema: Schema) -> None:
    try:
        Draft202012Validator.check_schema(dict(schema))
    except SchemaError as error:
        message = f'The plugin "{reference.name}" has OPTIONS that are not a JSON Schema'
        mistake = Mistake(reference.source, reference.line, f"{message}: {error.message}")
        raise InputError(mistake) from error


def checked(reference: PluginRef, schema: Schema) -> dict[str, object]:
    """The options over their defaults, or InputError with every mistake."""
    rules = properties(schema)
    defaults = {name: rule["default"] for name, rule in rules.items() if "default" in rule}
    if mistakes := dict.fromkeys(_mistakes(reference, schema)):
        raise InputError(*sorted(mistakes, key=lambda mistake: mistake.line or 0))
    return defaults | dict(reference.options)


def _mistakes(reference: PluginRef, schema: Schema) -> Iterator[Mistake]:
    for error in Draft202012Validator(schema).iter_errors(dict(reference.options)):
        for path, cause in _explain(error):
            line = reference.option_lines.get(path[0] if path else "", reference.line)
            where = ".".join(("options", *path))
            yield Mistake(reference.source, line, f'plugin "{reference.name}": {where}: {cause}')


def _explain(error: ValidationError) -> Iterator[tuple[list[str], str]]:
    path = list(map(str, error.absolute_path))
    rule: Any = error.schema
    given: Any = error.instance
    if error.validator == "additionalProperties":
        known = properties(rule)
        listing = f" It takes {', '.join(known) or 'none'}."
        patterns = rule.get("patternProperties", ())
        for name in given:
            if name not in known and not any(re.search(one, name) for one in patterns):
                yield [*path, name], f"unknown option.{did_you_mean(name, known) or listing}"
    elif error.validator == "required":
        yield from ((path, f'"{key}" is required.') for key in rule["required"] if key not in given)
    else:
        yield path, f"must {_requirement(str(error.validator), error.validator_value)}."


def _requirement(keyword: str, wanted: Any) -> str:
    if keyword == "type":
        kinds = [wanted] if isinstance(wanted, str) else wanted
        return f"be {' or '.join(_TYPES[kind] for kind in kinds)}"
    if keyword == "enum":
        return f"be one of {', '.join(dict.fromkeys(map(str, wanted)))}"
    if keyword in LIMITS:
        return f"be {LIMITS[keyword]} {wanted}"
    return f"satisfy {keyword}: {json.dumps(wanted)}"

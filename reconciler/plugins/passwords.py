"""Which of a plugin's options are passwords, and the forms in which they may show."""

import json
import re
from collections.abc import Iterator, Mapping

from reconciler.plugins.description import Schema, properties

_SECRET_NAME = re.compile("passw|secret|token|api.?key", re.IGNORECASE)


def is_secret(rule: Schema) -> bool:
    # An optional password is commonly written as a choice between it and null.
    parts = (part for key in ("anyOf", "oneOf", "allOf") for part in rule.get(key, ()))
    marked = rule.get("format") == "password" or bool(rule.get("writeOnly"))
    return marked or any(is_secret(part) for part in parts if isinstance(part, Mapping))


def secrets_in(value: object, rule: Schema, *, secret: bool = False) -> Iterator[str]:
    secret = secret or is_secret(rule)
    if isinstance(value, Mapping):
        rules = properties(rule)
        for name, inner in value.items():
            # A resource-control plugin has no schema to say so.
            by_name = name not in rules and bool(_SECRET_NAME.search(str(name)))
            yield from secrets_in(inner, rules.get(name, {}), secret=secret or by_name)
    elif isinstance(value, list | tuple):
        items = rule.get("items")
        for inner in value:
            yield from secrets_in(inner, items if isinstance(items, dict) else {}, secret=secret)
    elif secret and not isinstance(value, bool | None):
        # A printed dict shows it escaped, and our messages put an exception's text on one line.
        forms = {str(value), repr(str(value))[1:-1], json.dumps(str(value))[1:-1]}
        yield from forms | {" ".join(form.split()) for form in forms}

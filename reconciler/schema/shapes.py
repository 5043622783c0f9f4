"""The pieces of JSON Schema that the policy's schema is made of."""

from typing import Any

Schema = dict[str, Any]

MAX_COUNT = 10**9


def typed(types: str, description: str = "", **rules: Any) -> Schema:
    return {"type": types.split(), **({"description": description} if description else {}), **rules}


def form(types: str, regex: str, advice: str, description: str = "", **rules: Any) -> Schema:
    # In Python "$" also matches before a last newline. Editors show patternErrorMessage too.
    pattern = f"^(?:{regex})$(?!\\n)"
    return typed(types, description, pattern=pattern, patternErrorMessage=advice, **rules)


def keys(description: str, properties: Schema, *required: str, types: str = "object") -> Schema:
    closed = typed(types, description, properties=properties, additionalProperties=False)
    return closed | ({"required": list(required)} if required else {})


def named(description: str, value: Schema, **rules: Any) -> Schema:
    return typed("object", description, propertyNames=_NAME, additionalProperties=value, **rules)


def text(description: str = "") -> Schema:
    return typed("string", description, minLength=1)


def variable(description: str) -> Schema:
    """`writeOnly` keeps a mistake from quoting the value, which may be the secret itself."""
    advice = "the name of an environment variable"
    return form("string", "[A-Za-z_][A-Za-z0-9_]*", advice, description, writeOnly=True)


def line(description: str = "") -> Schema:
    return form("string", r"[^\u0000-\u001f]+", "one line of text", description)


def texts(description: str) -> Schema:
    return typed("string array", description, minLength=1, minItems=1, items=text())


def choice(description: str, *choices: str) -> Schema:
    return typed("string", description, enum=list(choices))


def count(description: str = "", least: int = 0) -> Schema:
    return typed("integer", description, minimum=least, maximum=MAX_COUNT)


def number(description: str) -> Schema:
    return typed("number", description, minimum=0, maximum=MAX_COUNT)


def duration(description: str) -> Schema:
    advice = "a duration such as 90s, 15m, 1h30m or 2d"
    return form("string number", "[0-9.][0-9A-Za-z.: -]*", advice, description, minimum=0)


def amount(description: str, rest: bool = True) -> Schema:
    regex = f"{_PERCENT}|rest" if rest else _PERCENT
    advice = "a percentage such as 60%" + (", a count or rest" if rest else " or a count")
    return count(description) | form("string integer", regex, advice)


def load(description: str) -> Schema:
    return form("string", f"{_PERCENT}|[01]|[01]?\\.[0-9]{{1,9}}", "a percentage such as 90%") | {
        "type": ["string", "number"],
        "description": description,
        "minimum": 0,
        "maximum": 1,
    }


def nullable(schema: Schema) -> Schema:
    regex = f"{schema['pattern']}|none" if "pattern" in schema else "none"
    advice = f"{schema.get('patternErrorMessage', 'a whole number')}, or none"
    types = " ".join(dict.fromkeys([*schema["type"], "string", "null"]))
    return schema | form(types, regex, advice)


def bound(description: str, each: Schema) -> Schema:
    types = [*each["type"], "object"]
    return each | {"type": types, "description": description, "additionalProperties": each}


def plugin(description: str, built_in: list[str], **more: Schema) -> Schema:
    own = {
        "plugin": line("A file or folder, or an entry point's name."),
        "options": OPTIONS,
        "timeout": duration("How long one call may take."),
    }
    reference = keys(description, own | more, "plugin", types="string object")
    return reference | {"examples": built_in}


def when(key: str, value: Schema, then: Schema) -> Schema:
    given = {"type": ["object"], "properties": {key: value}, "required": [key]}
    return {"if": given, "then": then}


_PERCENT = r"[0-9]{1,4}(?:\.[0-9]{1,9})? ?%"
_NAME = form("string", r"\w[\w.-]{0,127}", "a name made of letters, digits, _, . and -")
OPTIONS = typed("object", "The plugin's own options.")

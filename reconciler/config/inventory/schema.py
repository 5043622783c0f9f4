"""The variables that we read, and their types. Ansible's own typing of them is unreliable."""

import re
from collections.abc import Callable
from typing import Any

from reconciler.config.inventory.scopes import Scopes
from reconciler.config.inventory.values import FROM_INI, Variable
from reconciler.documents.units import parse_flag, parse_memory_mib

Parser = Callable[[Any], Any]

_WHOLE = re.compile(r"\+?([0-9]{1,12})(\.0)?")
_COMMENT = re.compile(r"\s[#;].*")


def text(value: Any) -> str:
    if isinstance(value, list | dict) or not str(value).isprintable():
        raise ValueError("expected one line of text.")
    return str(value).strip()


def flag(value: Any) -> bool:
    return parse_flag(text(value))


def whole(value: Any) -> int:
    if not (match := _WHOLE.fullmatch(text(value))):
        raise ValueError(f'expected a whole number, not "{value}".')
    return int(match[1])


def _words(value: Any) -> tuple[str, ...]:
    if isinstance(value, list):
        return tuple(dict.fromkeys(map(text, value)))
    # An INI line loses the quotes of ["a","b"] before anything reads it as a list.
    return tuple(dict.fromkeys(re.findall(r"[^\s,;\[\]'\"]+", text(value))))


NODE_FIELDS: dict[str, tuple[str, Parser]] = {
    "reconcile_name": ("scheduler_name", text),
    "reconcile_cpus": ("cpus", whole),
    "reconcile_memory": ("memory_mib", lambda value: parse_memory_mib(text(value))),
    "reconcile_gpus": ("gpus", whole),
    "reconcile_features": ("features", _words),
    "reconcile_hold": ("hold", flag),
    "reconcile_retire": ("retire", flag),
}
SKIP_VAULT = "reconcile_skip_vault"
OWN_VARIABLES = (*NODE_FIELDS, "reconcile_cluster", SKIP_VAULT)


def read(scopes: Scopes, host: str, name: str, variable: Variable, parse: Parser) -> Any:
    """None for a variable that is set to nothing."""
    value = scopes.setting(host, name, variable)
    if variable.parsed is FROM_INI and name in OWN_VARIABLES and isinstance(value, str):
        # Under [group:vars], Ansible takes a comment for more of the value.
        value = _COMMENT.sub("", value)
    try:
        return None if value is None or value == "" else parse(value)
    except ValueError as error:
        whose = name if variable.line else f"{name} of {host}"
        raise variable.error(f"{whose}: {error}") from None

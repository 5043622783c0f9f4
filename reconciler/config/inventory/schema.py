"""The variables that we read, and their types. Ansible's own typing of them is unreliable."""

import re
from collections.abc import Callable
from typing import Any

from reconciler.config.inventory.scopes import Scopes
from reconciler.config.inventory.values import FROM_INI, Variable
from reconciler.documents.units import FLAGS, parse_memory_mib

Parser = Callable[[Any], Any]

_WHOLE = re.compile(r"\+?([0-9]{1,12})(\.0)?")
_BMC = re.compile(
    r"(\w[\w.-]*|\[[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:]*\])(:(?P<port>[0-9]{1,5}))?(/[\w./:%~-]+)?",
    re.ASCII,
)
_COMMENT = re.compile(r"\s[#;].*")


def text(value: Any) -> str:
    if isinstance(value, list | dict) or not str(value).isprintable():
        raise ValueError("expected one line of text.")
    return str(value).strip()


def flag(value: Any) -> bool:
    if (word := text(value).lower()) not in FLAGS:
        raise ValueError("expected true or false.")
    return FLAGS[word]


def _memory(value: Any) -> int:
    try:
        return parse_memory_mib(text(value))
    except ValueError:
        advice = "Write it like 512M or 256G, with no mark between thousands."
        raise ValueError(f"expected an amount of memory. {advice}") from None


def whole(value: Any) -> int:
    if not (match := _WHOLE.fullmatch(text(value))):
        raise ValueError("expected a whole number, with no mark between thousands.")
    return int(match[1])


def _words(value: Any) -> tuple[str, ...]:
    if isinstance(value, list):
        return tuple(dict.fromkeys(map(text, value)))
    # An INI line loses the quotes of ["a","b"] before anything reads it as a list.
    return tuple(dict.fromkeys(re.findall(r"[^\s,;\[\]'\"]+", text(value))))


def _block(value: Any) -> str:
    parts = [part.strip() for part in text(value).strip("/").split("/")]
    if not all(parts) or any(mark in part for part in parts for mark in ",;"):
        raise ValueError("expected one path from the top down, such as spine1/leaf3.")
    return "/".join(parts)


def _bmc(value: Any) -> str:
    match = _BMC.fullmatch(text(value).removeprefix("https://").rstrip("/"))
    if not match or int(match["port"] or 0) > 65535:
        raise ValueError("expected HOST, HOST:PORT or an https:// address, with no password.")
    return match[0]


def _mac(value: Any) -> str:
    if not re.fullmatch(r"[0-9a-f]{2}([:-][0-9a-f]{2}){5}", mac := text(value).lower()):
        raise ValueError('expected an address such as "3c:ec:ef:12:34:56", in quotes.')
    return mac.replace("-", ":")


NODE_FIELDS: dict[str, tuple[str, Parser]] = {
    "reconcile_name": ("scheduler_name", text),
    "reconcile_cpus": ("cpus", whole),
    "reconcile_memory": ("memory_mib", _memory),
    "reconcile_gpus": ("gpus", whole),
    "reconcile_features": ("features", _words),
    "reconcile_block": ("block", _block),
    "reconcile_bmc": ("bmc", _bmc),
    "reconcile_mac": ("mac", _mac),
    "reconcile_hold": ("hold", flag),
    "reconcile_retire": ("retire", flag),
}
SKIP_VAULT = "reconcile_skip_vault"
OWN_VARIABLES = (*NODE_FIELDS, "reconcile_cluster", SKIP_VAULT)


def read(scopes: Scopes, host: str, name: str, variable: Variable, parse: Parser) -> Any:
    """None for a variable that is set to nothing. No error has the value, which may be secret."""
    value = scopes.setting(host, name, variable)
    if variable.parsed is FROM_INI and name in OWN_VARIABLES and isinstance(value, str):
        # Under [group:vars], Ansible takes a comment for more of the value.
        value = _COMMENT.sub("", value)
    try:
        return None if value is None or value == "" else parse(value)
    except ValueError as error:
        whose = name if variable.line else f"{name} of {host}"
        raise variable.error(f"{whose}: {error}") from None

"""A key that a mapping has twice. Ansible keeps the last value, and warns."""

from typing import Any

from reconciler.config.inventory.values import quoted
from reconciler.model.errors import InputError, Mistake


def repeat_warning(key: object, first: Any, last: Any, source: str, line: int | None) -> str:
    """Raises InputError where that would lose one of our variables."""
    message = f"the key {quoted(key)} is repeated, so"
    if lost := _lost(key, first, last):
        raise InputError(Mistake(source, line, f"{message} the first {lost} is lost. Keep one."))
    return str(Mistake(source, line, f"{message} only its last value counts."))


def _lost(key: object, first: Any, last: Any) -> str | None:
    if str(key).startswith("reconcile_"):
        return None if first == last else str(key)
    kept = last if isinstance(last, dict) else {}
    inner = first.items() if isinstance(first, dict) else ()
    return next(filter(None, (_lost(name, value, kept.get(name)) for name, value in inner)), None)

"""What is wrong in a document, and how that is put to its author."""

import json
from collections.abc import Iterable, Sequence

from reconciler.model.errors import InputError, Mistake, did_you_mean

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""
Fault = tuple[Place, str]

MAX_FAULTS = 20


def first_of(mistakes: Sequence[Mistake]) -> InputError:
    """A fault in what a program writes is on every line, and the first few say it all."""
    if len(mistakes) <= MAX_FAULTS:
        return InputError(*mistakes)
    more = Mistake(mistakes[0].source, None, f"only the first {MAX_FAULTS} mistakes are shown.")
    return InputError(*mistakes[:MAX_FAULTS], more)


def unknown(what: str, key: str, known: Iterable[str]) -> str:
    hint = did_you_mean(key.lower(), known) or f" The {what}s are {', '.join(known)}."
    return f"unknown {what} {shown(key)}.{hint}"


def shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:57]}..."

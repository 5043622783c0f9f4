"""The small values of a policy, from text that the schema has passed."""

from collections.abc import Callable
from fractions import Fraction
from typing import TypeVar

from reconciler.documents.units import parse_duration
from reconciler.model.policy import Amount

T = TypeVar("T")


def parse_amount(text: str) -> Amount:
    if text == "rest":
        return Amount("rest")
    if text == "1.0":
        raise ValueError("1.0 is ambiguous. Write 100% for all of the nodes, or 1 for one.")
    if not text.endswith("%"):
        return Amount("count", Fraction(text))
    percent = Fraction(text.rstrip(" %"))
    if percent > 100:
        raise ValueError(f"{text} is more than 100%.")
    return Amount("percent", percent)


def parse_count(text: str) -> int:
    # JSON Schema takes 2.0 for an integer.
    return int(float(text))


def parse_with_unit(text: str) -> float:
    """A duration that is usually minutes or hours. Slurm's users would read `30` as minutes."""
    seconds = parse_duration(text)
    if seconds and text.replace(".", "").isdigit():
        raise ValueError(f'"{text}" needs a unit, as in {text}s, {text}m or {text}h.')
    return seconds


def parse_timeout(text: str) -> float:
    seconds = parse_duration(text)
    if not seconds:
        raise ValueError("must be above zero.")
    return seconds


def parse_long_timeout(text: str) -> float:
    return parse_timeout(text) and parse_with_unit(text)


def or_none(parse: Callable[[str], T]) -> Callable[[str], T | None]:
    return lambda text: None if text.lower() == "none" else parse(text)

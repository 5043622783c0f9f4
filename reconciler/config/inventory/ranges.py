"""A host entry such as `n[01:16].example.org:2222`, as names and a port."""

import re
from collections.abc import Sequence
from itertools import product
from math import prod
from string import ascii_letters

from reconciler.config.inventory.values import quoted

MAX_HOSTS = 200_000
MAX_NAME = 255

_RANGE = re.compile(r"\[([^\[\]]*)\]")
_BRACKETED_ADDRESS = re.compile(r"\[([\w.-]+|.*:.*:.*)\]:([0-9]+)")
_WITH_PORT = re.compile(r"((?:[^:\[\]]|\[[^\[\]]*\])+):([0-9]+)")
_NUMBER = re.compile(r"[0-9]{1,18}")


def checked_name(name: str) -> str:
    if len(name) > MAX_NAME or not name.isprintable() or not name.strip():
        raise ValueError(f"a host's name must be 1 to {MAX_NAME} printable characters.")
    if "reconcile_hold" in name:
        raise ValueError(f"{quoted(name)} stands where a host's name belongs.")
    return name


def expand_entry(entry: str) -> tuple[list[str], int | None]:
    checked_name(entry)
    if "[" not in entry and ":" not in entry:
        return [entry], None
    if entry.endswith(":") and not entry.endswith("::"):
        raise ValueError(f'{quoted(entry)} ends in ":", which must be followed by a port.')
    if match := _BRACKETED_ADDRESS.fullmatch(entry) or _WITH_PORT.fullmatch(entry):
        return _expand(match[1]), int(match[2])
    return _expand(entry), None


def _expand(entry: str) -> list[str]:
    pieces = _RANGE.split(entry)
    if any("[" in text or "]" in text for text in pieces[::2]):
        raise ValueError(
            f"the brackets in {quoted(entry)} don't pair up. A range is like n[01:16]."
        )
    choices = [_steps(text, entry) if i % 2 else [text] for i, text in enumerate(pieces)]
    _check_count(prod(map(len, choices)), entry)
    return list(map("".join, product(*choices)))


def _steps(bounds: str, entry: str) -> Sequence[str]:
    if ":" not in bounds:
        raise ValueError(_not_a_range(entry))
    first, last, *rest = bounds.split(":")
    first, stride = first or "0", ":".join(rest or ["1"])
    if not _NUMBER.fullmatch(stride) or not int(stride):
        raise ValueError(f"the stride in {quoted(entry)} must be a number above 0, as in n[1:9:2].")
    steps: Sequence[str]
    if _NUMBER.fullmatch(first) and _NUMBER.fullmatch(last):
        steps = _numbers(first, last, int(stride), entry)
    elif len(first) == len(last) == 1 and first in ascii_letters and last in ascii_letters:
        steps = ascii_letters[
            ascii_letters.index(first) : ascii_letters.index(last) + 1 : int(stride)
        ]
    else:
        raise ValueError(
            f"the range in {quoted(entry)} needs two numbers or two letters, as in n[1:9]."
        )
    if not steps:
        raise ValueError(f"the range in {quoted(entry)} ends before it begins.")
    return steps


def _numbers(first: str, last: str, stride: int, entry: str) -> list[str]:
    width = len(first) if first.startswith("0") and len(first) > 1 else 0
    if width and len(last) != width:
        raise ValueError(f"both ends of the padded range in {quoted(entry)} need as many digits.")
    numbers = range(int(first), int(last) + 1, stride)
    _check_count(len(numbers), entry)
    return [str(number).zfill(width) for number in numbers]


def _check_count(count: int, entry: str) -> None:
    if count > MAX_HOSTS:
        raise ValueError(
            f"{quoted(entry)} names {count:,} hosts or more; the limit is {MAX_HOSTS:,}."
        )


def _not_a_range(entry: str) -> str:
    rewritten = re.sub(r"\[(\w+)-(\w+)\]", r"[\1:\2]", entry)
    if rewritten != entry and "," not in entry:
        return f"Ansible's ranges take a colon: write {quoted(rewritten)} for {quoted(entry)}."
    return f"{quoted(entry)} is not an Ansible range. Write one range a line, such as n[01:16]."

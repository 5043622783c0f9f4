"""Node names in their folded form, such as `n[001-128]`.

ClusterShell's NodeSet reads `!`, `&`, `^`, `@` and `*` in a name as operators and is slow with
thousands of names, so only its RangeSet is used.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from math import prod

MAX_NAMES = 1_000_000

_LAST_NUMBER = re.compile(r"([^][,]*(?<![0-9]))([0-9]{1,15})([^][,0-9]*)")
_FINAL_NUMBER = re.compile(r"([^][,]*(?<![0-9]))([0-9]{1,15})()")
_NUMBER_BEFORE_DOMAIN = re.compile(
    r"([^][,.]*(?<![0-9]))([0-9]{1,15})([^][,.0-9]*\.[a-zA-Z][^][,]*)"
)
_ITEM = re.compile(r"(?:[^][,]+|\[[^][]*\])+")
_BRACKETS = re.compile(r"\[([^][]*)\]")
_RANGE = re.compile(r"\s*([0-9]{1,15})(?:-([0-9]{1,15}))?\s*")


def fold(names: Iterable[str]) -> str:
    """For people to read. Any name is fine."""
    return _fold(names, _NUMBER_BEFORE_DOMAIN, _LAST_NUMBER)


def hostlist(names: Iterable[str]) -> str:
    """For Slurm to read, which in 22.05 refuses text after the brackets, as in `n[1-2]-ib`."""
    return _fold(names, _FINAL_NUMBER)


def expand(folded: str) -> list[str]:
    """Each name once, in the order written. Raises ValueError if the text is no list of names."""
    if _ITEM.sub("", folded).strip(","):
        raise ValueError(f'the brackets in "{folded[:80]}" don\'t match')
    names: list[str] = []
    for item in filter(None, map(str.strip, _ITEM.findall(folded))):
        names += _expand_item(item, MAX_NAMES - len(names)) if "[" in item else [item]
    return list(dict.fromkeys(names))


def _fold(names: Iterable[str], *shapes: re.Pattern[str]) -> str:
    numbers: dict[tuple[str, str], list[str]] = defaultdict(list)
    plain = []
    for name in set(names):
        for shape in shapes:
            if found := shape.fullmatch(name):
                numbers[found[1], found[3]].append(found[2])
                break
        else:
            plain.append((name, "", ""))
    folded = [(before, after, _ranges(digits)) for (before, after), digits in numbers.items()]
    return ",".join(before + middle + after for before, after, middle in sorted(plain + folded))


def _ranges(numbers: list[str]) -> str:
    if len(numbers) == 1:
        return numbers[0]
    from ClusterShell.RangeSet import RangeSet

    ranges = RangeSet()
    ranges.update(numbers)
    return f"[{ranges}]"


def _expand_item(item: str, room: int) -> list[str]:
    parts = _BRACKETS.split(item)
    ranges = [[_range(text) for text in part.split(",")] for part in parts[1::2]]
    if prod(sum(len(numbers) for numbers, _ in part) for part in ranges) > room:
        raise ValueError(f'"{item[:80]}" makes more than {MAX_NAMES:,} names')
    choices = [[text] for text in parts]
    choices[1::2] = [
        [str(number).zfill(width) for numbers, width in part for number in numbers]
        for part in ranges
    ]
    return list(map("".join, product(*choices)))


def _range(text: str) -> tuple[range, int]:
    found = _RANGE.fullmatch(text)
    numbers = range(int(found[1]), int(found[2] or found[1]) + 1) if found else None
    if not (found and numbers):
        raise ValueError(f'"{text[:80]}" is no range of numbers, such as 01-16')
    return numbers, len(found[1])

"""Slurm's notations for generic resources, memory, time limits, arrays and feature constraints."""

import re
from collections import Counter
from collections.abc import Iterator
from math import ceil

_GPUS = re.compile(
    r"(?:^|,)(?:gres[:/])?gpu(?::(?!\d+(?:[,(]|$))([^:=,(]+))?(?::no_consume)?(?:[:=](\d+))?(?=[,(]|$)"
)
_GRES = re.compile(
    r"(?:^|,)gres[:/]([^:=,]+(?::(?!\d+[KMGTP]?(?:,|$))[^:=,]+)?)(?:[:=](\d+)([KMGTP]?))?(?=,|$)"
)
_MEBIBYTES = {"K": 1 / 1024, "M": 1, "G": 1024, "T": 1024**2, "P": 1024**3}
_NO_LIMIT_S = 365 * 24 * 3600
_MOST_CLAUSES = 64

Clauses = list[frozenset[str]]
"""A node needs one feature from each."""


def gpus_in(text: str) -> Counter[str]:
    """Counts by type, where empty is any, from such as `gpu:a100:2(S:0-1)` or `gres/gpu=4`."""
    counts: Counter[str] = Counter()
    for kind, count in _GPUS.findall(text):
        counts[kind] += int(count or 1)
    return counts


def gres_in(text: str) -> Counter[str]:
    """What a job asks for, by such names as `shard:a100`, from such as `gres/shard:a100:2`."""
    counts: Counter[str] = Counter()
    for name, count, unit in _GRES.findall(text):
        counts[name] += int(count or 1) * 1024 ** " KMGTP".index(unit or " ")
    return counts


def tres_in(text: str) -> dict[str, int]:
    """From such as `cpu=8,mem=2G,gres/gpu=4`, with memory in MiB."""
    pairs = (part.partition("=") for part in text.split(","))
    return {name: mebibytes(amount) for name, _, amount in pairs if amount}


def licenses_in(text: str) -> dict[str, int]:
    """From such as `nuke:2,ansys`. Of a choice, as in `a|b`, none is certain to be needed."""
    if text == "(null)" or "|" in text:
        return {}
    found = re.findall(r"([^,;:*=]+)(?:[:*=](\d+))?", text)
    return {name: int(count or 1) for name, count in found}


def mebibytes(text: str) -> int:
    if text[-1:] in _MEBIBYTES:
        return ceil(float(text[:-1]) * _MEBIBYTES[text[-1]])
    return int(text)


def seconds(limit: str) -> int:
    """A limit such as `2-12:00:00`. Having none gives 0, and Slurm also shows that as a year."""
    if not limit[:1].isdigit():
        return 0
    days, _, clock = limit.rpartition("-")
    parts = enumerate(reversed(clock.split(":")))
    total: int = int(days or 0) * 24 * 3600 + sum(int(part) * 60**i for i, part in parts)
    return total if total < _NO_LIMIT_S else 0


def array_tasks(text: str) -> tuple[int, int | None]:
    """How many tasks `1-99:2,200%5` names, and how many of the array may run at once."""
    ranges, _, throttle = text.partition("%")
    count = 0
    for part in ranges.split(","):
        span, _, stride = part.partition(":")
        first, _, last = span.partition("-")
        count += (int(last or first) - int(first)) // max(1, int(stride or 1)) + 1
    return count, int(throttle or 0) or None


def required_features(constraint: str, nodes: int) -> tuple[str, ...]:
    """What the nodes of a job must have, in the form of `Job.features`."""
    features = {"|".join(sorted(clause)) for clause in on_every_node(constraint, nodes)}
    for choice in re.findall(r"\[([^][()&,*]+\|[^][()&,*]+)\]", constraint) if nodes > 1 else ():
        either = "|".join(sorted(set(choice.split("|"))))
        if either in features:
            features ^= {either, f"[{either}]"}
    for names, count in re.findall(r"(\([^][()|*]+\)|[^][()&|,*]+)\*(\d+)", constraint):
        if 0 < int(count) < nodes:
            features.update(f"{name}*{int(count)}" for name in re.findall("[^()&,]+", names))
    return tuple(sorted(features))


def on_every_node(constraint: str, nodes: int) -> Clauses:
    """A feature that only some of the nodes need, as in `gpu*1` for four nodes, is left out."""
    if constraint in ("", "(null)"):
        return []
    tokens = re.findall(r"\([^][()]*\)\*\d+|[][()&|,]|[^][()&|,]+", constraint)
    return _clauses(iter(tokens), nodes)


def _clauses(tokens: Iterator[str], nodes: int, depth: int = 0) -> Clauses:
    """Slurm works from left to right, with no precedence of `&` over `|`."""
    clauses: Clauses = []
    either = False
    for token in tokens:
        if token in ")]":
            break
        if token in "&|,":
            either = token == "|"
        elif not token.startswith("*"):
            nested = token in "([" and depth < _MOST_CLAUSES
            term = _clauses(tokens, nodes, depth + 1) if nested else _feature(token, nodes)
            clauses = [a | b for a in clauses for b in term] if either else clauses + term
            del clauses[_MOST_CLAUSES:]
    return clauses


def _feature(token: str, nodes: int) -> Clauses:
    name, _, count = token.partition("*")
    if count.isdecimal() and int(count) < nodes:
        return []
    return on_every_node(name, nodes) if name.startswith("(") else [frozenset({name})]

"""What is stuck, with the subjects of one reason folded together."""

from collections.abc import Iterable

from reconciler.model.snapshot import Stuck
from reconciler.report.words import folded

_NAMES_WIDTH = 80


def by_reason(stuck: Iterable[Stuck]) -> dict[str, list[str]]:
    subjects: dict[str, list[str]] = {}
    for each in dict.fromkeys(stuck):
        subjects.setdefault(each.reason, []).append(each.subject)
    return subjects


def stuck_lines(stuck: Iterable[Stuck]) -> list[str]:
    named = ((folded(subjects, _NAMES_WIDTH), why) for why, subjects in by_reason(stuck).items())
    return [
        why if why.startswith((f"{who} ", f"{who}:")) else f"{who}: {why}" for who, why in named
    ]

"""Wording that both the planner's reasons and the reports use."""

from datetime import UTC, datetime


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%F %H:%M} UTC"

"""Wording that both the planner's reasons and the reports use."""

from datetime import UTC, datetime


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def utc(then: datetime, now: datetime | None = None) -> str:
    """With its date, unless that is today's."""
    then = then.astimezone(UTC)
    is_today = now and then.date() == now.astimezone(UTC).date()
    return f"{then:%H:%M} UTC" if is_today else f"{then:%Y-%m-%d %H:%M} UTC"

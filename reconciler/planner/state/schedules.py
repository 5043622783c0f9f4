"""Which schedule is in force."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from reconciler.model.policy import Dated, Policy, Schedule, Weekly


def in_force_at(policy: Policy, moment: datetime) -> Schedule | None:
    """A dated window wins over a weekly one, and otherwise the first that is open."""
    opened = [schedule for schedule in policy.schedules if _is_open(schedule.when, moment)]
    return min(opened, key=lambda schedule: isinstance(schedule.when, Weekly), default=None)


def under(policy: Policy, schedule: Schedule | None) -> Policy:
    return replace(policy, pools=schedule.pools, groups=schedule.groups) if schedule else policy


def _is_open(when: Weekly | Dated, moment: datetime) -> bool:
    if isinstance(when, Dated):
        return when.start <= moment < when.end
    from zoneinfo import ZoneInfo

    zone = ZoneInfo(when.timezone)
    today = moment.astimezone(zone).date()
    length = timedelta(days=when.end <= when.start)
    return any(
        day.weekday() in when.days
        and _instant(day, when.start, zone) <= moment < _instant(day + length, when.end, zone)
        for day in (today, today - timedelta(days=1))
    )


def _instant(day: date, clock: time, zone: tzinfo) -> datetime:
    """The first moment at which the zone's clocks show this time, or have jumped past it.

    Comparing instants, a window doesn't open twice when the clocks go back.
    """
    wall = datetime.combine(day, clock)
    instant = wall.replace(tzinfo=zone).astimezone(UTC)
    minute = timedelta(minutes=1)
    while (instant - minute).astimezone(zone).replace(tzinfo=None) >= wall:
        instant -= minute
    return instant

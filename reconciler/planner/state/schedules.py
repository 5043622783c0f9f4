"""Which schedule is in force, and when that changes."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from reconciler.model.frozen import frozen
from reconciler.model.policy import Dated, Policy, Schedule, Weekly
from reconciler.model.words import utc

SCHEDULED = ("split", "bound")
"""The causes of the moves that a schedule asks for."""
_INSTANT = timedelta(microseconds=1)


@frozen
class Boundary:
    """A moment at which another schedule, or none, comes into force."""

    at: datetime
    ending: Schedule | None
    opening: Schedule | None

    @property
    def prepare_s(self) -> float:
        return max(each.prepare_s for each in (self.ending, self.opening) if each)

    @property
    def prepares_from(self) -> datetime:
        return self.at - timedelta(seconds=self.prepare_s)

    def is_preparing(self, now: datetime) -> bool:
        return self.prepares_from <= now < self.at

    def __str__(self) -> str:
        if self.opening:
            return f"{self.opening.name} opens at {utc(self.at)}"
        assert self.ending
        return f"{self.ending.name} ends at {utc(self.at)}"


def in_force_at(policy: Policy, moment: datetime) -> Schedule | None:
    """A dated window wins over a weekly one, and otherwise the first that is open."""
    opened = [schedule for schedule in policy.schedules if _is_open(schedule.when, moment)]
    return min(opened, key=lambda schedule: isinstance(schedule.when, Weekly), default=None)


def under(policy: Policy, schedule: Schedule | None) -> Policy:
    return replace(policy, pools=schedule.pools, groups=schedule.groups) if schedule else policy


def policy_at(policy: Policy, moment: datetime) -> Policy:
    return under(policy, in_force_at(policy, moment))


def longest_prepare(policy: Policy) -> timedelta:
    return timedelta(seconds=max((each.prepare_s for each in policy.schedules), default=0))


def boundaries(policy: Policy, after: datetime, until: datetime) -> list[Boundary]:
    """In order. A window that opens as it closes, or behind another schedule, makes none."""
    windows = (each for one in policy.schedules for each in _windows(one.when, after, until))
    edges = {edge.astimezone(UTC) for each in windows for edge in each if after < edge <= until}
    found = (
        Boundary(at, in_force_at(policy, at - _INSTANT), in_force_at(policy, at))
        for at in sorted(edges)
    )
    return [each for each in found if each.ending is not each.opening]


def approaching(policy: Policy, now: datetime) -> list[Boundary]:
    """The boundaries to come, up to the last one whose `prepare` has begun."""
    ahead = longest_prepare(policy)
    found = boundaries(policy, now, now + ahead) if ahead else []
    while found and not found[-1].is_preparing(now):
        found.pop()
    return found


def _is_open(when: Weekly | Dated, moment: datetime) -> bool:
    return any(start <= moment < end for start, end in _windows(when, moment, moment))


def _windows(
    when: Weekly | Dated, first: datetime, last: datetime
) -> Iterator[tuple[datetime, datetime]]:
    """At least those that are open at some time from `first` to `last`."""
    if isinstance(when, Dated):
        yield when.start, when.end
        return
    from zoneinfo import ZoneInfo

    zone, one_day = ZoneInfo(when.timezone), timedelta(days=1)
    length = timedelta(days=when.end <= when.start)
    day, last_day = first.astimezone(zone).date() - one_day, last.astimezone(zone).date()
    while day <= last_day:
        if day.weekday() in when.days:
            yield _instant(day, when.start, zone), _instant(day + length, when.end, zone)
        day += one_day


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

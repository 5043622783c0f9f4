"""A schedule's `when`: a weekly window, or one between two dates."""

import re
from datetime import datetime, time, timedelta
from functools import partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from reconciler.documents.units import parse_time
from reconciler.model.errors import did_you_mean
from reconciler.model.policy import Dated, Weekly
from reconciler.schema.entry import Entry

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SPANS = {"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun", "weekend": "sat-sun"}
_DATE = r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}"


def read_window(when: Entry) -> Weekly | Dated | None:
    """None where a mistake has been reported."""
    if not when.usable:
        return None
    zone = when["timezone"].read(_parse_zone, None)
    dated = any(re.match(_DATE, when[key].get("")) for key in ("from", "to"))
    if when["from"].given != when["to"].given:
        when.report('give both "from" and "to".')
    return _dated(when, zone) if dated else _weekly(when, zone)


def _weekly(when: Entry, zone: ZoneInfo | None) -> Weekly | None:
    if not any(when[key].given for key in ("days", "from", "to")):
        when.report('give "days", or "from" and "to", or all three.')
    if not when["timezone"].given:
        when.report('"timezone" is missing. Name one, such as Europe/Berlin or UTC.')
    days = [day for item in when["days"].items for day in item.read(_parse_days, list[int]())]
    start, end = (when[key].read(_parse_clock, time()) for key in ("from", "to"))
    return Weekly(frozenset(days or range(7)), start, end, zone.key) if zone else None


def _dated(when: Entry, zone: ZoneInfo | None) -> Dated | None:
    if when["days"].given:
        when["days"].fail("a window between two dates has no days of the week.")
    if when["timezone"].faulty:
        return None
    start, end = (when[key].read(partial(_parse_moment, zone), None) for key in ("from", "to"))
    if not (start and end):
        return None
    if re.fullmatch(_DATE, when["to"].value):
        end += timedelta(days=1)
    if end <= start:
        when["to"].fail('must be later than "from".')
    return Dated(start, end)


def _parse_moment(zone: ZoneInfo | None, text: str) -> datetime:
    try:
        return parse_time(text, zone)
    except ValueError as error:
        advice = "" if zone else ' With "timezone", a local time will do.'
        raise ValueError(f"{error}{advice}") from None


def _parse_zone(text: str) -> ZoneInfo:
    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError):
        hint = did_you_mean(text.title(), available_timezones())
        hint = hint or " Use an IANA name, such as Europe/Berlin or UTC."
        raise ValueError(f'unknown time zone "{text}".{hint}') from None


def _parse_clock(text: str) -> time:
    clock = re.fullmatch(
        r"([0-9]{1,2})(?::([0-5][0-9])(?::([0-5][0-9]))?)? ?([ap]m)?", text.lower()
    )
    if clock and (clock[2] or clock[4]):
        hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
        if clock[4] and 1 <= hour <= 12:
            return time(hour % 12 + 12 * (clock[4] == "pm"), minute, second)
        if not clock[4] and (hour, minute, second) <= (24, 0, 0):
            return time(hour % 24, minute, second)
    raise ValueError(f'"{text}" is not a time such as 19:00, or a date such as 2027-01-04 19:00.')


def _parse_days(text: str) -> list[int]:
    days = []
    for span in text.lower().replace("–", "-").split(","):
        first, dash, last = _SPANS.get(span.strip(), span).partition("-")
        start, end = _day(first.strip()), _day((last if dash else first).strip())
        days += [(start + step) % 7 for step in range((end - start) % 7 + 1)]
    return days


def _day(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) >= 2 and name.startswith(word):
            return number
    raise ValueError(f'"{word}" is not a day. Write days like mon-fri, or [sat, sun].')

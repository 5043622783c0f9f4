"""Times that a program passes in."""

from datetime import datetime, timedelta

from reconciler.documents.units import parse_past
from reconciler.model.errors import InputError, Mistake


def require_zone(name: str, value: datetime | timedelta | None) -> None:
    if isinstance(value, datetime) and value.tzinfo is None:
        raise InputError(Mistake(name, None, f"{value} needs a time zone, such as tzinfo=UTC."))


def past(name: str, value: datetime | timedelta | str) -> datetime | timedelta:
    if isinstance(value, datetime | timedelta):
        require_zone(name, value)
        return value
    try:
        return parse_past(str(value))
    except ValueError as error:
        raise InputError(Mistake(name, None, str(error))) from error

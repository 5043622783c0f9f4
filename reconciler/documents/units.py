"""Small values, as people write them. Each parser raises ValueError with the cause."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

LONGEST_S = 100 * 365 * 86400
"""Longer than anyone means, and short enough to add to any date."""

YEARS = range(1900, 3000)

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
FLAGS = BOOLEANS | {"1": True, "y": True, "t": True, "0": False, "n": False, "f": False}
"""Where the value can only be a boolean, Ansible's short forms do too."""

_NUMBER = r"([0-9]{1,15}(?:\.[0-9]{1,15})?|\.[0-9]{1,15})"
_SECONDS = {
    name: seconds
    for names, seconds in (
        ("ms", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 604800),
    )
    for name in names.split()
}
_HIGHEST_LOAD = 1e12
_MIB = {"k": 2**-10, "m": 1, "g": 2**10, "t": 2**20}


def parse_duration(text: str) -> float:
    """In seconds, from `90s`, `1h30m`, `2 days` or Slurm's `1-12:00:00`. A number is seconds."""
    seconds = _seconds(text.strip().lower())
    if seconds is None:
        raise ValueError(f'"{text}" is not a duration. Write it like 90s, 15m, 1h30m or 2d.')
    if seconds > LONGEST_S:
        raise ValueError(f'"{text}" is longer than the limit of 100 years.')
    return seconds


def _seconds(text: str) -> float | None:
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if clock := re.fullmatch(r"(?:([0-9]{1,9})-)?([0-9]{1,9}):([0-5][0-9]):([0-5][0-9])", text):
        days, hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    part = rf"{_NUMBER} *([a-z]+) *"
    if not re.fullmatch(f"(?:{part}){{1,6}}", text):
        return None
    parts = re.findall(part, text)
    if any(unit not in _SECONDS for _, unit in parts):
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def parse_time(text: str, zone: tzinfo | None = None) -> datetime:
    """An ISO 8601 moment. One with no offset is in `zone`, and without that an error."""
    spelled = re.sub(r" ?(UTC|GMT|Z)$", "Z", text.strip().upper())
    try:
        moment = datetime.fromisoformat(re.sub(r"^([0-9]{4})/([0-9]{2})/", r"\1-\2-", spelled))
    except ValueError:
        raise ValueError(
            f'"{text}" is not a date and time. Write it like 2027-01-04T19:00:00Z.'
        ) from None
    if moment.year not in YEARS:
        raise ValueError(f'"{text}" is too far from the present.')
    if moment.tzinfo is None and zone is None:
        raise ValueError(
            f'"{text}" has no time zone. Write it like {moment.isoformat()}Z for UTC, '
            "or with an offset such as +01:00."
        )
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def parse_past(text: str) -> datetime | timedelta:
    """A moment, or how long ago it was. A date or a time with no zone is in UTC."""
    with suppress(ValueError):
        return parse_time(text, UTC)
    # 30 may be days, 2027 a year, 09:00:00 a time of day and 3M months.
    if not re.fullmatch(r"[0-9.: ]+M?", text):
        with suppress(ValueError):
            return timedelta(seconds=parse_duration(text))
    raise ValueError(
        f'"{text}" is not clearly a duration or a time. Write it like 30d or 2027-01-04.'
    )


def parse_memory_mib(text: str) -> int:
    """From `512M`, `256 GiB` or `1.5T`. As in Slurm, units are binary and a number is MiB."""
    size = re.fullmatch(rf"{_NUMBER} *(?:([kmgt])(?:i?b|i)?)?", text.strip().lower())
    if not size:
        raise ValueError(f'"{text}" is not an amount of memory. Write it like 512M or 256G.')
    if not size[2]:
        refuse_thousands(size[1])
    return round(float(size[1]) * _MIB[size[2] or "m"])


def refuse_thousands(text: str) -> None:
    """Half of the world writes a thousand as 1.000."""
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", text):
        whole, part = text[:-4], text[-3:]
        small = f"{whole}.{part}0" if int(part) else whole
        raise ValueError(f'"{text}" is ambiguous. Write {whole}{part}, or {small}.')


def parse_flag(text: str) -> bool:
    word = text.strip().lower()
    if word not in FLAGS:
        raise ValueError(f'expected true or false, not "{word}".')
    return FLAGS[word]


def parse_load(text: str) -> float:
    """From `0.8` or `80%`."""
    number = text.strip()
    with suppress(ValueError):
        load = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        if 0 <= load <= _HIGHEST_LOAD:
            return load
    raise ValueError(f"the target load must be a number such as 0.8, not {text[:40]!r}.")

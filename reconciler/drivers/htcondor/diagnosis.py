"""Whether a startd's settings let us close it safely, for a drain and for `reconcile doctor`."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from typing import Literal

from reconciler.drivers.htcondor import mark
from reconciler.drivers.htcondor.reading import Reading
from reconciler.drivers.htcondor.tools import Tools
from reconciler.drivers.interface import Sightings
from reconciler.model.finding import Finding

_ENDS_JOBS = ("PREEMPT", "SUSPEND", "WANT_HOLD")
_PERSISTS, _SETTABLE = "ENABLE_PERSISTENT_CONFIG", "SETTABLE_ATTRS_ADMINISTRATOR"
_NAMES = (*_ENDS_JOBS, _PERSISTS, _SETTABLE)
_FOLLOWS_MARK = re.compile(rf"(?<!target\.)\b(start|requirements|{mark.ATTRIBUTE})\b", re.I)


def bad_settings(tools: Tools, reading: Reading, names: Sequence[str]) -> dict[str, str]:
    """Why each node that has such a setting can't be closed."""
    answers = tools.runner.run([tools.settings(reading.address(name), _NAMES) for name in names])
    found = {}
    for name, answer in zip(names, answers, strict=True):
        values = answer.text.splitlines()
        if not answer.ok or len(values) != len(_NAMES):
            found[name] = f"its startd's settings can't be read: {answer.complaint}"
        elif why := _amiss(dict(zip(_NAMES, values, strict=True))):
            found[name] = why
    return found


def _amiss(settings: dict[str, str]) -> str:
    for key in _ENDS_JOBS:
        if _FOLLOWS_MARK.search(settings[key]):
            return f"its {key} depends on START, so closing it would disturb its jobs"
    if settings[_PERSISTS].strip().lower() not in ("true", "t", "1"):
        return f"its startd lacks {_PERSISTS} = true"
    patterns = re.split(r"[\s,]+", settings[_SETTABLE].lower())
    if not any(fnmatch(mark.ATTRIBUTE.lower(), pattern) for pattern in patterns):
        return f"its startd's {_SETTABLE} lacks {mark.ATTRIBUTE}"
    return ""


def check_nodes(tools: Tools, reading: Reading, sightings: Sightings) -> Iterator[Finding]:
    listed = [name for name in sightings if name in reading.startds]
    amiss = bad_settings(tools, reading, listed)
    pings = [
        tools.command("condor_ping", "-address", reading.address(name), "ADMINISTRATOR")
        for name in listed
    ]
    answers = zip(listed, tools.runner.run(pings), strict=True)
    refused = {name for name, answer in answers if not answer.ok}
    for name, seen in sightings.items():
        where = (name,)
        if why := seen.unknown or seen.stuck:
            yield Finding("error", "htcondor", why, nodes=where)
        elif name in amiss:
            yield Finding("error", "htcondor", amiss[name], f"See {mark.SET_UP}.", where)
        elif name in refused:
            why = f"its startd doesn't take our account on {tools.host} for an administrator"
            yield Finding("error", "htcondor", why, "Add it to ALLOW_ADMINISTRATOR.", where)
        elif seen.anchored:
            level: Literal["error", "warning"] = "error" if name in reading.startds else "warning"
            yield Finding(level, "htcondor", seen.anchored, nodes=where)
        elif why := seen.held or next((bar.reason for bar in seen.barred), ""):
            yield Finding("warning", "htcondor", why, "It stays put while that lasts.", where)
        else:
            yield Finding("ok", "htcondor", "its startd can be opened and closed", nodes=where)

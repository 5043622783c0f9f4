"""Our fence: a reservation whose name bears the fleet and the node's destination."""

import re
from datetime import UTC

from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Cutoff

PREFIX = "reconcile-"
LIFETIME_DAYS = 3650
"""Slurm's `infinite` is only a year."""
RENEWAL_S = 90 * 24 * 3600
"""A fence that ends sooner than this is written again."""

_SPARE = "spare"
_NAME = re.compile(rf"{PREFIX}([0-9a-f]{{8}})-(to|at|by-\d{{8}}T\d{{6}})-(\S+)")
_TIME_LIMIT = re.compile(rf"{PREFIX}([0-9a-f]{{8}})-max-(\d{{1,12}})s")
# Slurm itself adds the ending, when a drained node times out.
_OLD_MARK = re.compile(r"reconcile: moving to (\w[\w.-]*)(?: : Not responding)?")


@frozen
class Fence:
    fleet: str
    destination: str
    """Empty is spare."""
    away: bool
    """The node has left its group, although the partition may still list it."""
    dated: bool = False
    """It is a cutoff, and closes its nodes only once it has begun."""

    @property
    def name(self) -> str:
        return f"{PREFIX}{self.fleet}-{'at' if self.away else 'to'}-{self.destination or _SPARE}"


def cutoff_name(fleet: str, cutoff: Cutoff) -> str:
    return f"{PREFIX}{fleet}-by-{cutoff.at.astimezone(UTC):%Y%m%dT%H%M%S}-{cutoff.to or _SPARE}"


def time_limit_name(fleet: str, seconds: int) -> str:
    """Of a reservation that always starts this far ahead, so that no longer job can start."""
    return f"{PREFIX}{fleet}-max-{seconds}s"


def parse_time_limit(reservation: str) -> tuple[str, int] | None:
    """Its fleet and its seconds."""
    found = _TIME_LIMIT.fullmatch(reservation)
    return (found[1], int(found[2])) if found else None


def parse_fence(reservation: str) -> Fence | None:
    if not (found := _NAME.fullmatch(reservation)):
        return None
    return Fence(found[1], _destination(found[3]), found[2] == "at", found[2].startswith("by"))


def old_destination(reason: str) -> str | None:
    """Where release 0.1 was sending a node, if this is the reason that it gave its drains."""
    found = _OLD_MARK.fullmatch(reason)
    return _destination(found[1]) if found else None


def _destination(word: str) -> str:
    return "" if word == _SPARE else word

"""How the fleet was used over a period, as far as it was observed."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from reconciler.model.frozen import frozen


class Use(NamedTuple):
    """The time that one owner's nodes spent in one group and condition."""

    group: str | None
    """None is spare."""
    owner: str | None
    state: str
    node_hours: float
    gpu_hours: float


@frozen
class Gap:
    """Whole hours, of which some part was not observed."""

    start: datetime
    end: datetime
    unobserved_hours: float


@frozen
class Interval:
    start: datetime
    hours: float
    observed_hours: float
    moves: int
    node_hours: Mapping[str | None, Mapping[str, float]]
    """By group and condition."""


@frozen
class Usage:
    since: datetime
    until: datetime
    observed_hours: float
    unobserved_hours: float
    moves: int
    uses: tuple[Use, ...]
    gaps: tuple[Gap, ...]
    timeline: tuple[Interval, ...]
    damaged: tuple[str, ...] = ()
    simulated: bool = False

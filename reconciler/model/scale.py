"""A group whose size follows a number, such as the length of a queue."""

from collections.abc import Sequence
from dataclasses import field
from datetime import datetime
from math import ceil

from reconciler.model.frozen import frozen
from reconciler.model.specs import DemandCommand

_MOST_NODES = 10**9


@frozen
class Prometheus:
    url: str
    """With no user or password, so that it can be shown."""
    query: str
    timeout_s: float = 10
    max_age_s: float = 180
    credentials_env: str | None = None
    login: str = field(default="", repr=False)
    """The `user:password` that the policy's URL had."""


@frozen
class Low:
    """The value has asked for at most this many nodes, at every reading since then."""

    nodes: int
    since: datetime


@frozen
class Reading:
    """A group's value. One that can't be read has no reading."""

    group: str
    value: float
    lows: tuple[Low, ...] = ()
    """Oldest and highest first. With none, the cooldown has passed."""


@frozen
class Scale:
    source: Prometheus | DemandCommand
    per_node: float = 1
    cooldown_s: float = 300

    def nodes_for(self, value: float) -> int:
        # 2.1 ÷ 0.7 is a hair above 3.
        nodes = ceil(round(min(value / self.per_node, _MOST_NODES), 9))
        return max(nodes, value > 0)

    def reading(self, group: str, value: float, earlier: Sequence[Low], now: datetime) -> Reading:
        """The lows change only with the number of nodes, so a steady value rewrites no state."""
        nodes = self.nodes_for(value)
        since = next((min(low.since, now) for low in earlier if low.nodes <= nodes), now)
        higher = (Low(low.nodes, min(low.since, now)) for low in earlier if low.nodes > nodes)
        lows = (*higher, Low(nodes, since))
        cooled = sum(self.cools_in(low, now) <= 0 for low in lows)
        return Reading(group, value, lows[max(0, cooled - 1) :])

    def cools_in(self, low: Low, now: datetime) -> float:
        """Seconds until the group may shrink to this low."""
        return self.cooldown_s - (now - low.since).total_seconds()

"""What the engine works on: a policy's drivers, its store and a clock."""

import time
from collections.abc import Callable, Sequence
from dataclasses import field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Protocol

from reconciler.drivers.interface import Driver, Fences
from reconciler.engine.store import Store
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy
from reconciler.remote.commands import Command, Remote, Result
from reconciler.remote.presence import Presence

if TYPE_CHECKING:
    from reconciler.steps.interface import StepRunner


class Clock(Protocol):
    @property
    def time(self) -> datetime: ...

    def advance(self, seconds: float) -> None: ...


class WallClock:
    @property
    def time(self) -> datetime:
        return datetime.now(UTC)

    def advance(self, seconds: float) -> None:
        time.sleep(seconds)


class GatedRunner:
    """The drivers' way to the hosts. It lets nothing write unless `may_write` says so."""

    def __init__(self, remote: Remote | None) -> None:
        self._remote = remote
        self.may_write: Callable[[], bool] = lambda: False
        self.written: list[Result] = []
        """The results of writes that the journal has yet to take."""

    def run(self, commands: Sequence[Command]) -> list[Result]:
        if self._remote is None or not commands:
            return []
        if not any(command.writes for command in commands):
            return self._remote.run(commands)
        results = self._remote.run(commands, self.may_write)
        self.written += (result for result in results if result.command.writes)
        return results


@frozen
class Cluster:
    policy: Policy
    fleet: Fleet
    drivers: Sequence[Driver]
    runner: GatedRunner
    store: Store | None
    """None where the policy has no state host. It can then be planned, but not applied."""
    clock: Clock = field(default_factory=WallClock)
    recorded: dict[str, set[str]] = field(default_factory=dict)
    drained: dict[str, set[str]] = field(default_factory=dict)
    """These two are the mappings that the drivers have in their `Context`."""
    simulated: bool = False
    fences: Fences = field(default_factory=Fences)
    """The one that the drivers have in their `Context`."""
    presence: Presence = field(default_factory=Presence)
    steps: "StepRunner | None" = None
    """None where the policy has no steps."""

    def moment(self, past: datetime | timedelta) -> datetime:
        """A time ago goes by the state host's clock, which its first read sets."""
        if isinstance(past, datetime):
            return past
        if self.store:
            self.store.read([])
        return self.clock.time - past

    def eligible(self, driver: Driver) -> frozenset[str]:
        """The nodes that may join the driver's groups, under any schedule."""
        rules = self.policy.group_variants
        sets = (groups[name].nodes for groups in rules for name in driver.groups)
        return frozenset[str]().union(*sets)

    def nodes_of(self, driver: Driver) -> list[str]:
        """The same, in the inventory's order."""
        return list(filter(self.eligible(driver).__contains__, self.fleet))


def require_store(cluster: Cluster) -> Store:
    if cluster.store is None:
        advice = "this policy has no Slurm controller to keep its state. Add `state: {host: NAME}`."
        raise InputError(Mistake(cluster.policy.source, None, advice))
    return cluster.store

"""What moves nodes in a replay: the planner, or the autoscaler that it is compared with."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy
from reconciler.model.snapshot import MOVE_S
from reconciler.simulation.mover import Made, MoveTimes
from reconciler.simulation.world import World


@frozen
class Timing:
    interval_s: float = 60
    move_s: float | None = None
    """How long every move takes. None leaves that to the first policy."""
    skip: bool = True
    """False asks the planner in every cycle, which gives the same result more slowly."""
    boot_s: float = 300

    def move_times(self, first: Policy) -> MoveTimes:
        if self.move_s is not None:
            return MoveTimes(self.move_s)
        stated = {name: group.move_time(()) for name, group in first.groups.items()}
        return MoveTimes(MOVE_S, {name: each for name, each in stated.items() if each != MOVE_S})


@dataclass(slots=True)
class PowerUse:
    idle_node_s: float = 0
    """With no work, on or off."""
    off_node_s: float = 0
    boots: int = 0


class Switched(NamedTuple):
    """A move that a schedule asked for at its boundary."""

    source: str | None
    on_time: bool
    """It was made in that first cycle, and left no work of another group on the node."""


class Controller(ABC):
    made: list[Made]
    sizes: Counter[str]

    def __init__(self, world: World, interval_s: float) -> None:
        self.plans = 0
        self.switched: list[Switched] = []
        self.next = world.now
        """The next cycle in which it may act."""
        self._world = world
        self._start = world.now
        self._interval_s = interval_s

    @abstractmethod
    def notice(self) -> None:
        """A job has arrived, started or ended, or a node has become ready."""

    @abstractmethod
    def run(self) -> None:
        """One cycle."""

    @abstractmethod
    def losses(self) -> Iterator[tuple[str | None, float]]:
        """Nodes' worth that takes no work just now because it is on its way, by destination."""

    def count_power(self, use: PowerUse, seconds: float) -> None:  # noqa: B027
        """Add the coming seconds, where nodes may be off."""

    def _queued(self) -> bool:
        return any(scheduler.queue for scheduler in self._world.schedulers.values())

    def _cycle_from(self, time: float) -> float:
        return self._start + ceil((time - self._start) / self._interval_s) * self._interval_s

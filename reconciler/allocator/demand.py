"""What the machines ask for and what the hosts have, as whole numbers that add up exactly."""

from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from typing import Self

from reconciler.allocator.network import Machine
from reconciler.model.errors import FailedError
from reconciler.model.fleet import Node
from reconciler.model.frozen import frozen

Size = tuple[int, int]
"""CPU in millionths, and memory."""
Attempt = Callable[[list[Size]], list[int] | None]
"""From each host's capacity to each machine's host, if they fit."""

CPU_UNIT = 1_000_000

# Six digits are what a float32 carries unchanged.
_ROUND_UP = Context(prec=6, rounding=ROUND_CEILING)
_PRECISION = 1e-4


@frozen
class Demand:
    machines: list[Size]
    hosts: list[Size]

    @classmethod
    def of(cls, machines: Sequence[Machine], hosts: Sequence[Node]) -> Self:
        demand = cls(
            [(round(machine.cpu * CPU_UNIT), machine.memory) for machine in machines],
            [((host.cpus or 0) * CPU_UNIT, host.memory_mib or 0) for host in hosts],
        )
        asked, held = (sum(size[1] for size in side) for side in (demand.machines, demand.hosts))
        largest = max(memory for _, memory in demand.hosts)
        if giant := next((machine for machine in machines if machine.memory > largest), None):
            raise FailedError(
                f'Memory is short: machine "{giant.name}" asks for {giant.memory:,}, '
                f"and the largest host has {largest:,}."
            )
        if asked > held:
            raise FailedError(
                f"Memory is short by {asked - held:,}: the machines ask for {asked:,}, "
                f"and the hosts have {held:,}."
            )
        return demand

    def capacities(self, load: float) -> list[Size]:
        above, below = Fraction(str(load)).as_integer_ratio()
        return [(cpu * above // below, memory) for cpu, memory in self.hosts]

    def cpu_asked_of_hosts(self, places: Sequence[int]) -> list[int]:
        asked = [0] * len(self.hosts)
        for (cpu, _), place in zip(self.machines, places, strict=True):
            asked[place] += cpu
        return asked

    def peak(self, places: Sequence[int]) -> float:
        """The load of the fullest host, rounded up."""
        pairs = zip(self.cpu_asked_of_hosts(places), self.hosts, strict=True)
        return float(max(_ROUND_UP.divide(asked, cpu) for asked, (cpu, _) in pairs))

    def lowest_load(self, target: float, attempt: Attempt) -> tuple[float, list[int]] | None:
        """The target if the machines fit under it, else the least load found at which they do."""
        total = sum(cpu for cpu, _ in self.machines)
        cpus = [cpu for cpu, _ in self.hosts]
        largest = max((cpu for cpu, _ in self.machines), default=0)
        floor = float(max(_ROUND_UP.divide(total, sum(cpus)), _ROUND_UP.divide(largest, max(cpus))))
        low = load = max(target, floor)
        while (places := attempt(self.capacities(load))) is None:
            if not total or load > total / min(cpus):
                return None  # CPU binds no longer, so it is memory that doesn't fit
            low, load = load, load + max(3 * (load - low), load / 20)
        while (high := self.peak(places)) > low * (1 + _PRECISION):
            middle = (low + high) / 2
            if (tighter := attempt(self.capacities(middle))) is None:
                low = middle
            else:
                places = tighter
        return max(target, high), places

"""The embedded cluster: what the engine is given, and what tests do to it from outside."""

import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Self

from reconciler.drivers.interface import Context, Driver
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Job
from reconciler.simulation import saved
from reconciler.simulation.beginning import begin, go_on, time_set
from reconciler.simulation.driver import Faults, drivers_of
from reconciler.simulation.steps import SimulatedSteps
from reconciler.simulation.world import World, moment

_FILE = "cluster.json"


class SimulatedCluster:
    def __init__(self, world: World, folder: Path | None) -> None:
        self.world = world
        self.faults = Faults()
        self._folder = folder

    @classmethod
    def open(
        cls, policy: Policy, fleet: Fleet, folder: Path | None, start: datetime | None = None
    ) -> Self:
        """As `folder` has it, or else as the inventory describes it. `start` overrides its time."""
        if folder and (folder / _FILE).exists():
            world = saved.restore(policy, fleet, folder / _FILE)
            go_on(world)
        else:
            now = start.timestamp() if start else time_set(fleet) or int(time.time())
            world = World(policy, fleet, now)
            begin(world)
        return cls(world, folder)

    def save(self) -> None:
        if self._folder:
            saved.save(self.world, self._folder / _FILE)

    def drivers(self, context: Context) -> list[Driver]:
        return [*drivers_of(self.world, context, self.faults)]

    def steps(self) -> SimulatedSteps | None:
        return SimulatedSteps(self.world, self.faults) if self.world.policy.has_steps else None

    @property
    def time(self) -> datetime:
        return moment(self.world.now)

    def advance(self, seconds: float) -> None:
        self.world.run_until(self.world.now + seconds)

    def submit(self, job: Job, runtime_s: float | None = None) -> None:
        """Each task runs for `runtime_s`, or else for as long as the job says."""
        task = replace(job, state="pending", count=1, submitted=job.submitted or self.time)
        for index in range(job.count):
            named = replace(task, id=f"{job.id}_{index}") if job.count > 1 else task
            self.world.submit(named, job.runtime_s if runtime_s is None else runtime_s)
        self.advance(0)

    def hold(self, node: str, reason: str) -> None:
        """Drain a node as an administrator would."""
        self.world.hold(node, reason)

    def release(self, node: str) -> None:
        """Lift an administrator's drain."""
        for seat in self.world.seats[node].values():
            seat.held = ""
            self.world.refresh(seat)
        self.advance(0)

    def set_reachable(self, node: str, reachable: bool) -> None:
        """Its running work goes on either way."""
        for seat in self.world.seats[node].values():
            seat.reachable = reachable
            self.world.refresh(seat)
        self.advance(0)

    def members(self, group: str) -> list[str]:
        """Those in service and those drained."""
        seats = (seat for systems in self.world.seats.values() for seat in systems.values())
        return sorted(seat.node for seat in seats if seat.group == group)

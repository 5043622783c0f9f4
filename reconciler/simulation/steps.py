"""The site's steps on the simulated cluster, where none is really run."""

from collections.abc import Callable, Collection, Mapping, Sequence

from reconciler.model.steps import POWER_OFF, POWER_ON, SiteStep, StagedStep
from reconciler.simulation.driver import Faults
from reconciler.simulation.world import World
from reconciler.steps.interface import Batch, Ended


class SimulatedSteps:
    def __init__(self, world: World, faults: Faults) -> None:
        self._world = world
        self._faults = faults
        self._ends: dict[str, tuple[float, StagedStep]] = {}

    @property
    def running(self) -> Collection[str]:
        return set(self._ends)

    @property
    def has_news(self) -> bool:
        return any(end <= self._world.now for end, _ in self._ends.values())

    def lacks(self, node: str, step: SiteStep) -> str:
        return ""

    def start(self, step: StagedStep, batch: Batch, may_start: Callable[[], bool]) -> None:
        for node in batch:
            self._world.take_step(node, step.label)
            self._ends[node] = self._world.now + self._faults.step_s, step

    def ended(self) -> Sequence[Ended]:
        found = []
        for node, (end, step) in list(self._ends.items()):
            if end <= self._world.now:
                del self._ends[node]
                failed = (step.label, node) in self._faults.failing
                if step.stage == "power" and step != POWER_ON and node in self._faults.logged_in:
                    found.append(Ended(node, step, "someone is logged in", fate="declined"))
                    continue
                if step in (POWER_OFF, POWER_ON) and not failed:
                    self._world.switch(node, on=step == POWER_ON)
                found.append(Ended(node, step, "simulated failure" if failed else ""))
        return found

    def ask(self, check: SiteStep, batch: Batch) -> Mapping[str, bool | str]:
        """No answer, so that what the state remembers decides."""
        return {}

    def answering(self, nodes: Sequence[str]) -> Collection[str]:
        return [node for node in nodes if node not in self._world.off]

    def power_faults(self, nodes: Sequence[str]) -> Mapping[str, str]:
        return {}

    def close(self) -> None:
        self._ends.clear()

"""Running a workload on the simulated cluster, from one event to the next."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import inf

from reconciler.model.backtest import MERGED, SCAVENGER
from reconciler.model.policy import Policy
from reconciler.simulation.controller import Controller, PowerUse, Switched
from reconciler.simulation.mover import Made
from reconciler.simulation.seats import Task
from reconciler.simulation.workload import Arrival, scavenged
from reconciler.simulation.world import World

PATIENCE_S = 8 * 86400
"""How long queued jobs are given once nothing runs: enough for a weekly schedule to come round."""

Steps = list[tuple[float, int]]
"""A count, from each time until the next."""


class OutdoneError(Exception):
    """The jobs have waited for too long for the rest of the replay to be of interest."""


@dataclass(slots=True)
class History:
    """What happened in one replay."""

    ends: dict[str, float] = field(default_factory=dict)
    """By job. One that never started has none."""
    nodes: dict[str, Steps] = field(default_factory=lambda: defaultdict(list))
    moves: Sequence[Made] = ()
    lost_node_s: dict[str | None, float] = field(default_factory=lambda: defaultdict(float))
    plans: int = 0
    switched: Sequence[Switched] = ()
    wait_s: float = 0
    """All the time that jobs spent in the groups' queues."""
    power: PowerUse = field(default_factory=PowerUse)


class Replay:
    def __init__(
        self,
        world: World,
        arrivals: Sequence[Arrival],
        controller: Controller | None = None,
        progress: Callable[[int], None] = lambda ended: None,
        most_wait_s: float = inf,
    ) -> None:
        """With no `controller`, no node moves."""
        self._world = world
        self._arrivals = arrivals
        self._controller = controller
        self._progress = progress
        self._most_wait_s = most_wait_s
        self._history = History()
        self._active = world.now
        world.on_end = self._ended

    def run(self, merging: Policy | None = None) -> History:
        """`merging` puts every job in one queue, each kept to the nodes that may join its group."""
        world, controller, history = self._world, self._controller, self._history
        only_on = self._eligible(merging) if merging else {}
        if any(each.job.group == SCAVENGER for each in self._arrivals):
            world.admit_scavengers()
        coming = list(reversed(self._arrivals))
        while len(history.ends) < len(self._arrivals):
            event = min(world.next_event, coming[-1].time if coming else inf)
            now = min(event, controller.next if controller else inf)
            if not (coming or world.is_working) and now > self._active + PATIENCE_S:
                break
            if controller:
                self._count_costs(controller, now - world.now)
            world.pass_to(now)
            while coming and coming[-1].time <= now:
                arrival = coming.pop()
                job, self._active = arrival.job, arrival.time
                if merging and job.group != SCAVENGER:
                    job = replace(job, group=MERGED)
                world.submit(job, arrival.runtime_s, only_on.get(arrival.job.group))
            world.run_until(now)
            if controller:
                self._cycle(controller, stirred=event <= now)
        if controller:
            history.moves, history.plans = controller.made, controller.plans
            history.switched = controller.switched
        return history

    def _eligible(self, policy: Policy) -> dict[str, frozenset[str]]:
        """For the groups that may not have the whole fleet."""
        nodes = {name: group.nodes for name, group in policy.groups.items()}
        nodes[SCAVENGER] = scavenged(policy)
        return {
            name: some for name, some in nodes.items() if not some.issuperset(self._world.fleet)
        }

    def _ended(self, task: Task) -> None:
        self._history.ends[task.job.id] = self._active = self._world.now
        self._progress(len(self._history.ends))

    def _cycle(self, controller: Controller, *, stirred: bool) -> None:
        world = self._world
        if stirred:
            controller.notice()
        if controller.next <= world.now:
            controller.run()
            world.run_until(world.now)
            for group in world.policy.groups:
                steps, size = self._history.nodes[group], controller.sizes[group]
                if not steps or steps[-1][1] != size:
                    steps.append((world.now, size))

    def _count_costs(self, controller: Controller, seconds: float) -> None:
        history = self._history
        controller.count_power(history.power, seconds)
        for group, nodes in controller.losses():
            history.lost_node_s[group] += nodes * seconds
        for scheduler in self._world.schedulers.values():
            history.wait_s += len(scheduler.queue) * seconds
        if history.wait_s >= self._most_wait_s:
            raise OutdoneError

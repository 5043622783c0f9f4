"""Running a workload on the simulated cluster, from one event to the next."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf

from reconciler.model.backtest import MERGED
from reconciler.simulation.cycles import Cycles, Switched
from reconciler.simulation.mover import Made, Mover
from reconciler.simulation.seats import Task
from reconciler.simulation.workload import Arrival
from reconciler.simulation.world import World

PATIENCE_S = 8 * 86400
"""How long queued jobs are given once nothing runs: enough for a weekly schedule to come round."""

Eligible = Mapping[str, frozenset[str] | None]
"""By group. None is the whole fleet."""

Steps = list[tuple[float, int]]
"""A count, from each time until the next."""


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


class Replay:
    def __init__(
        self,
        world: World,
        arrivals: Sequence[Arrival],
        cycles: Cycles | None = None,
        progress: Callable[[int], None] = lambda ended: None,
    ) -> None:
        """With no `cycles`, no node moves."""
        self._world = world
        self._arrivals = arrivals
        self._cycles = cycles
        self._progress = progress
        self._history = History()
        self._active = world.now
        world.on_end = self._ended

    def run(self, merging: Eligible | None = None) -> History:
        """`merging` puts every job in one queue, each kept to the nodes that may join its group."""
        world, cycles, history = self._world, self._cycles, self._history
        coming = list(reversed(self._arrivals))
        while len(history.ends) < len(self._arrivals):
            event = min(world.next_event, coming[-1].time if coming else inf)
            now = min(event, cycles.next if cycles else inf)
            if not (coming or world.running) and now > self._active + PATIENCE_S:
                break
            if cycles:
                self._count_losses(cycles.mover, now)
            world.pass_to(now)
            while coming and coming[-1].time <= now:
                self._submit(coming.pop(), merging)
            world.run_until(now)
            if cycles:
                self._cycle(cycles, stirred=event <= now)
        if cycles:
            history.moves, history.plans = cycles.mover.made, cycles.plans
            history.switched = cycles.switched
        return history

    def _submit(self, arrival: Arrival, merging: Eligible | None) -> None:
        job, self._active = arrival.job, arrival.time
        if merging:
            self._world.submit(replace(job, group=MERGED), arrival.runtime_s, merging[job.group])
        else:
            self._world.submit(job, arrival.runtime_s)

    def _ended(self, task: Task) -> None:
        self._history.ends[task.job.id] = self._active = self._world.now
        self._progress(len(self._history.ends))

    def _cycle(self, cycles: Cycles, *, stirred: bool) -> None:
        world = self._world
        if stirred:
            cycles.notice()
        if cycles.next <= world.now:
            cycles.run()
            world.run_until(world.now)
            for group in world.policy.groups:
                steps, size = self._history.nodes[group], cycles.mover.sizes[group]
                if not steps or steps[-1][1] != size:
                    steps.append((world.now, size))

    def _count_losses(self, mover: Mover, until: float) -> None:
        """The free part of every node that takes no work because it is on its way.

        A node with a cutoff does take work, so it counts only while a job waits in its group.
        """
        world = self._world
        for name in [name for name, seat in mover.arriving.items() if seat.ready_at <= world.now]:
            del mover.arriving[name]
        mover.cut_off = {name: seat for name, seat in mover.cut_off.items() if seat.cutoff}
        bound_for = {
            name: seat.cutoff.to
            for name, seat in mover.cut_off.items()
            if seat.cutoff and seat.group and world.schedulers[seat.group].queue
        }
        bound_for |= {name: seat.group for name, seat in mover.arriving.items()}
        bound_for |= {name: move.destination for name, move in mover.draining.items()}
        for name, group in bound_for.items():
            free = min(seat.free.cpus / seat.hardware.cpus for seat in world.seats[name].values())
            self._history.lost_node_s[group] += free * (until - world.now)

"""One workload, ready to be replayed under any policy or reference."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import inf

from reconciler.model.backtest import (
    CURRENT,
    FIXED,
    MERGED,
    THRESHOLD,
    Autoscaler,
    Result,
    Saving,
    Scores,
)
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Policy
from reconciler.simulation import references, scores
from reconciler.simulation.beginning import Members, seat_members
from reconciler.simulation.controller import Timing
from reconciler.simulation.cycles import Cycles, arrange
from reconciler.simulation.mover import Mover
from reconciler.simulation.replay import History, OutdoneError, Replay
from reconciler.simulation.seats import takes_part
from reconciler.simulation.threshold import Threshold
from reconciler.simulation.workload import Arrival
from reconciler.simulation.world import World

Progress = Callable[[str, int, int], None]

_IDLE_MOVES = (1, 4, 16)
"""The idle times that the autoscaler tries, in moves."""


def usable(fleet: Fleet) -> Fleet:
    return {name: node for name, node in fleet.items() if takes_part(node)}


def usable_gpus(fleet: Fleet) -> int:
    return sum(node.gpus or 0 for node in usable(fleet).values())


class Bench:
    """The jobs, deadlines, move times and references all come from the first policy."""

    def __init__(
        self,
        policy: Policy,
        fleet: Fleet,
        arrivals: Sequence[Arrival],
        progress: Progress = lambda doing, done, total: None,
        members: Members | None = None,
    ) -> None:
        """`members` are a snapshot's. Without them, the inventory says where nodes begin."""
        self._policy = policy
        self._fleet = usable(fleet)
        self._arrivals = arrivals
        self._start = arrivals[0].time
        self._progress = progress
        self._members = members
        self.slas = {name: group.sla_s for name, group in policy.groups.items()}

    @cached_property
    def split(self) -> dict[str, str]:
        return references.fixed_split(self._policy, self._fleet, self._arrivals)

    def under(
        self, name: str, policy: Policy, fleet: Fleet, timing: Timing, most_wait_s: float = inf
    ) -> History:
        """Raises OutdoneError once the jobs have waited for `most_wait_s` in all."""
        # max_change catches a bad edit, and trying edits is what a backtest is for.
        policy = replace(policy, guards=replace(policy.guards, max_change=None))
        world = World(policy, fleet, self._start)
        seat_members(world, self._members)
        if self._members is None:
            arrange(world)
        mover = Mover(world, timing.move_times(self._policy), timing.boot_s)
        cycles = Cycles(mover, timing.interval_s, skip=timing.skip)
        return Replay(world, self._arrivals, cycles, self._reporter(name), most_wait_s).run()

    def current(self) -> History | None:
        """None where no node has a group to begin in."""
        return self._unmoved(CURRENT, self._beginning) if self._beginning else None

    def actual(self) -> History | None:
        """None unless the trace has every job's wait."""
        history = History()
        for each in self._arrivals:
            if each.waited_s is None:
                return None
            history.ends[each.job.id] = each.time + each.waited_s + each.runtime_s
        return history

    def fixed(self) -> History:
        return self._unmoved(FIXED, self.split)

    def threshold(self, timing: Timing) -> tuple[Autoscaler, History]:
        """The settings that gave the least waiting, in hindsight."""
        best = Autoscaler(idle_s=0, gathers=False)
        history = self._scaled(best, timing, inf)

        def improves(settings: Autoscaler) -> bool:
            nonlocal best, history
            with suppress(OutdoneError):
                best, history = settings, self._scaled(settings, timing, history.wait_s)
            return best is settings

        improves(replace(best, gathers=True))
        longest_s = max(map(timing.move_times(self._policy).to, self._policy.groups))
        for moves in _IDLE_MOVES:
            if not improves(replace(best, idle_s=moves * max(longest_s, timing.interval_s))):
                break
        return best, history

    def merged(self) -> History:
        world = references.merged(self._fleet, self._start)
        replay = Replay(world, self._arrivals, progress=self._reporter(MERGED))
        return replay.run(merging=self._policy)

    def unlent(self, policy: Policy) -> dict[str, Scores]:
        """How each owner's jobs would fare on its own nodes, with none lent or borrowed."""
        owners = {node: group for node, group in policy.owners().items() if node in self._fleet}
        names = set(owners.values())
        if not (arrivals := [each for each in self._arrivals if each.job.group in names]):
            return {}
        world = references.seated(policy, self._fleet, owners, self._start)
        history = Replay(world, arrivals).run()
        fates = scores.fates(arrivals, history, self.slas)
        return dict(scores.result(fates, history, sorted(names), self._fleet).groups)

    def saving(self, history: History, policy: Policy, fleet: Fleet, timing: Timing) -> Saving:
        """`history` is the policy's. It is replayed once more, with every node always on."""
        always_on = self.under("no power", replace(policy, power=None), fleet, timing)
        waits = [
            self.score(each, policy, fleet).scores.mean_wait_s for each in (history, always_on)
        ]
        use, cost_s = history.power, round(waits[0] - waits[1], 3)
        return Saving(use.off_node_s, use.idle_node_s, use.boots, timing.boot_s, cost_s)

    def score(self, history: History, policy: Policy, fleet: Fleet) -> Result:
        fates = scores.fates(self._arrivals, history, self.slas)
        return scores.result(fates, history, list(policy.groups), usable(fleet))

    @cached_property
    def _beginning(self) -> dict[str, str]:
        world = World(self._policy, self._fleet, self._start)
        seat_members(world, self._members)
        seats = (seat for systems in world.seats.values() for seat in systems.values())
        return {seat.node: seat.group for seat in seats if seat.group}

    def _unmoved(self, name: str, split: Mapping[str, str]) -> History:
        world = references.seated(self._policy, self._fleet, split, self._start)
        history = Replay(world, self._arrivals, progress=self._reporter(name)).run()
        sizes = Counter(split.values())
        history.nodes = {group: [(self._start, sizes[group])] for group in self._policy.groups}
        return history

    def _scaled(self, settings: Autoscaler, timing: Timing, most_wait_s: float) -> History:
        world = references.seated(self._policy, self._fleet, self._beginning, self._start)
        scaler = Threshold(world, settings, timing)
        return Replay(world, self._arrivals, scaler, self._reporter(THRESHOLD), most_wait_s).run()

    def _reporter(self, name: str) -> Callable[[int], None]:
        total = len(self._arrivals)
        every = max(total // 200, 1)

        def report(ended: int) -> None:
            if ended % every == 0:
                self._progress(f"jobs replayed under {name}", ended, total)

        return report

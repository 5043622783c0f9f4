"""One workload, replayed under each policy and both references."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from reconciler.model.backtest import FIXED, MERGED, Backtest, Result
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet
from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy
from reconciler.simulation import references, scores
from reconciler.simulation.beginning import seat_members
from reconciler.simulation.cycles import Cycles, arrange
from reconciler.simulation.mover import Mover
from reconciler.simulation.replay import History, Replay
from reconciler.simulation.seats import DEFAULT_CPUS, Hardware, takes_part
from reconciler.simulation.traces.records import Trace
from reconciler.simulation.workload import Arrival, Selection, workload
from reconciler.simulation.world import World

Progress = Callable[[str, int, int], None]


@frozen
class Timing:
    interval_s: float = 60
    move_s: float = 120
    skip: bool = True
    """False asks the planner in every cycle, which gives the same result more slowly."""


class Bench:
    """The jobs, deadlines and references all come from the first policy."""

    def __init__(
        self,
        policy: Policy,
        fleet: Fleet,
        arrivals: Sequence[Arrival],
        progress: Progress = lambda doing, done, total: None,
    ) -> None:
        self._policy = policy
        self._fleet = _usable(fleet)
        self._arrivals = arrivals
        self._start = arrivals[0].time
        self._progress = progress
        self.slas = {name: group.sla_s for name, group in policy.groups.items()}
        self.split = references.fixed_split(policy, self._fleet, arrivals)

    def under(self, name: str, policy: Policy, fleet: Fleet, timing: Timing) -> History:
        # max_change catches a bad edit, and trying edits is what a backtest is for.
        policy = replace(policy, guards=replace(policy.guards, max_change=None))
        world = World(policy, fleet, self._start)
        seat_members(world)
        arrange(world)
        cycles = Cycles(Mover(world, timing.move_s), timing.interval_s, skip=timing.skip)
        return Replay(world, self._arrivals, cycles, self._reporter(name)).run()

    def fixed(self) -> History:
        world = references.seated(self._policy, self._fleet, self.split, self._start)
        history = Replay(world, self._arrivals, progress=self._reporter(FIXED)).run()
        sizes = Counter(self.split.values())
        history.nodes = {name: [(self._start, sizes[name])] for name in self._policy.groups}
        return history

    def merged(self) -> History:
        world = references.merged(self._fleet, self._start)
        eligible = {
            name: None if group.nodes.issuperset(self._fleet) else group.nodes
            for name, group in self._policy.groups.items()
        }
        return Replay(world, self._arrivals, progress=self._reporter(MERGED)).run(eligible)

    def score(self, history: History, policy: Policy, fleet: Fleet) -> Result:
        cpus = sum(Hardware.of(node).cpus for node in _usable(fleet).values())
        fates = scores.fates(self._arrivals, history, self.slas)
        return scores.result(fates, history, list(policy.groups), max(cpus, 1))

    def _reporter(self, name: str) -> Callable[[int], None]:
        total = len(self._arrivals)
        every = max(total // 200, 1)

        def report(ended: int) -> None:
            if ended % every == 0:
                self._progress(f"jobs replayed under {name}", ended, total)

        return report


def backtest(
    trace: Trace,
    candidates: Mapping[str, tuple[Policy, Fleet]],
    selection: Selection,
    timing: Timing,
    progress: Progress = lambda doing, done, total: None,
) -> Backtest:
    first, fleet = next(iter(candidates.values()))
    jobs = workload(trace, first, _usable(fleet), selection)
    _check_groups([policy for policy, _ in candidates.values()], jobs.arrivals)
    bench = Bench(first, fleet, jobs.arrivals, progress)
    histories = {name: bench.under(name, *each, timing) for name, each in candidates.items()}
    results = {name: bench.score(histories[name], *each) for name, each in candidates.items()}
    results[FIXED] = bench.score(bench.fixed(), first, fleet)
    results[MERGED] = bench.score(bench.merged(), first, fleet)
    sizes = Counter(bench.split.values())
    return Backtest(
        trace=trace.source,
        nodes=len(_usable(fleet)),
        span_s=jobs.arrivals[-1].time - jobs.arrivals[0].time,
        interval_s=timing.interval_s,
        move_s=timing.move_s,
        load=selection.load,
        skipped=dict(jobs.skipped.most_common()),
        always_late=sum(each.runtime_s > bench.slas[each.job.group] for each in jobs.arrivals),
        fixed_split={name: sizes[name] for name in first.groups},
        notes=[*trace.notes(fleet), *_notes(candidates, results), *_punctuality(histories)],
        results=results,
    )


def _usable(fleet: Fleet) -> Fleet:
    return {name: node for name, node in fleet.items() if takes_part(node)}


def _check_groups(policies: Sequence[Policy], arrivals: Sequence[Arrival]) -> None:
    used = {arrival.job.group for arrival in arrivals}
    mistakes = [
        Mistake(policy.source, None, f'has no group "{name}", where the first policy has jobs.')
        for policy in policies
        for name in sorted(used.difference(policy.groups))
    ]
    if mistakes:
        raise InputError(*mistakes)


def _punctuality(histories: Mapping[str, History]) -> Iterator[str]:
    for name, history in histories.items():
        if switched := history.switched:
            yield (
                f"Under {name}, {sum(each.on_time for each in switched):,} of the "
                f"{len(switched):,} moves that schedules asked for were on time."
            )


def _notes(
    candidates: Mapping[str, tuple[Policy, Fleet]], results: Mapping[str, Result]
) -> Iterator[str]:
    nodes = {name: node for _, fleet in candidates.values() for name, node in fleet.items()}
    if guessed := sum(node.cpus is None for node in nodes.values()):
        yield (
            f"{guessed:,} nodes have no reconcile_cpus and were given {DEFAULT_CPUS} CPUs. "
            "Set it, or pass --snapshot."
        )
    (name, (first, _)), *others = candidates.items()
    for _, (policy, _) in others:
        shared = policy.groups.keys() & first.groups.keys()
        if any(policy.groups[group].sla_s != first.groups[group].sla_s for group in shared):
            yield f"Deadlines are judged by each group's sla in {name}, for every policy."
            break
    for name, result in results.items():
        if stranded := result.scores.never_started:
            yield (
                f"Under {name}, {stranded:,} jobs never got enough nodes. "
                "They count as late, and as waiting until the end."
            )
